// The loop that executes a Program.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/program.h"

namespace nnc {

// Where a program that grows gets its memory.
class GrowingMemory {
 public:
  // An arena of at least that size. If it moves, its first `kept` bytes move with it.
  virtual std::byte* for_arena(std::int64_t bytes, std::int64_t kept) = 0;
  // Enters memory of at least that size in Frame::outputs.
  virtual void for_output(int index, std::int64_t bytes) = 0;

 protected:
  ~GrowingMemory() = default;
};

// The memory of one run. Outputs overlap neither inputs nor each other.
struct Frame {
  std::span<const void* const> inputs{};
  std::span<void* const> outputs{};
  std::span<const std::int64_t> dims{};  // one for each of Program::symbols, within its range
  std::byte* arena = nullptr;            // Program::arena_size bytes, aligned to kAlignment
  StringTable* strings = nullptr;        // see RunStrings
  GrowingMemory* memory = nullptr;       // stands in for the arena, if the program grows
};

struct CallProfile {
  const Step* step = nullptr;
  std::int64_t count = 0;
  double seconds = 0;
};

// A program made ready to run, by either backend. One thread uses it at a time.
class Executable {
 public:
  virtual ~Executable() = default;

  // Returns null, or why the run stopped. Only a TextCall or a FindRoom allocates or throws.
  virtual const Failure* run(const Frame& frame) = 0;
  // One dimension of one output of the last run.
  virtual std::int64_t output_extent(int output, int axis) const = 0;
  // The time of each call since this was last asked. Only the interpreter keeps any.
  virtual std::vector<CallProfile> take_profile() { return {}; }
};

// The interpreter's. `program` must outlive it.
std::unique_ptr<Executable> make_executor(const Program& program);
// For a block within it, whose Frame::dims are the values of `symbols`.
std::unique_ptr<Executable> make_executor(const Program& program, const Block& steps,
                                          const std::vector<Symbol>& symbols);

// Runs a program once, in memory of its own. A failure is an error.
std::vector<Tensor> execute(const Program& program, std::span<const Tensor> inputs,
                            std::span<const std::int64_t> dims = {});
// The same on any backend.
std::vector<Tensor> execute(const Program& program, Executable& executable,
                            std::span<const Tensor> inputs, std::span<const std::int64_t> dims);

}  // namespace nnc
