// What keeps a command from losing a user's files. Both are off until a program's `main` turns them
// on, since they hold for the whole process, and a library has no say over that.
#pragma once

#include <string>

namespace nnc {

// From now on, no file that has been read is written over, under whatever name.
void protect_files_that_are_read();
void note_file_is_read(const std::string& path);
void refuse_if_read(const std::string& path);

// From now on, a signal that ends the process waits until no temporary file is left.
void clean_up_on_interrupt();

// Held for as long as a temporary file exists. The last one to go lets a waiting signal through.
class InterruptDelay {
 public:
  InterruptDelay();
  ~InterruptDelay();
  InterruptDelay(const InterruptDelay&) = delete;
  InterruptDelay& operator=(const InterruptDelay&) = delete;

  static void throw_if_interrupted();
};

}  // namespace nnc
