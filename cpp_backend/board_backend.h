// The backend of the Cortex-M targets: it builds a program into an image for a board, and runs that
// under QEMU. One emulator serves all of a program's runs, through its standard input and output.
#pragma once

#include <memory>
#include <vector>

#include "interpreter/session.h"

namespace nnc {

// What a run took. QEMU counts instructions and knows no cycles.
struct BoardCosts {
  std::int64_t instructions = 0;
  std::int64_t flash_bytes = 0;  // the whole image, with its weights
  std::int64_t ram_bytes = 0;    // static data, with the inputs and outputs, and the stack
  std::int64_t stack_bytes = 0;
};

struct StepInstructions {
  const Step* step;
  std::int64_t calls, instructions;
};

class BoardExecutable : public Executable {
 public:
  // Both are of the last run. The second repeats it, in an image that stops a clock at each call.
  virtual BoardCosts costs() const = 0;
  virtual std::vector<StepInstructions> count_steps() const = 0;
};

// It looks for its tools only once it has a program to load.
std::shared_ptr<const Backend> board_backend();

}  // namespace nnc
