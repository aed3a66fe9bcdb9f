// Starts other programs, with an argument list and never through a shell.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/files.h"

namespace nnc {

struct ProcessResult {
  int status = 0;  // the exit status, or 128 plus the signal that ended it
  std::string output;
  std::string errors;
  std::int64_t peak_memory = 0;  // bytes
};

// Looks `arguments[0]` up on the PATH, gives it `input`, and waits. It is an error if the program
// cannot be started.
ProcessResult run_process(std::vector<std::string> arguments, std::string_view input = {});

// A running program, which is talked to through its standard input and output.
class Child {
 public:
  explicit Child(std::vector<std::string> arguments);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();  // kills it

  // Each is false if the program has ended.
  bool send(std::string_view bytes) const;
  bool receive(void* bytes, std::size_t size) const;
  // Ends its input, and waits. The result has no output.
  ProcessResult finish();

 private:
  File socket_, errors_;
  int id_ = 0;
};

}  // namespace nnc
