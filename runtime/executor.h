// The loop that executes a Program.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/program.h"

namespace nnc {

// The memory of one run. Outputs overlap neither inputs nor each other.
struct Frame {
  std::span<const void* const> inputs{};
  std::span<void* const> outputs{};
  std::span<const std::int64_t> dims{};  // one for each of Program::symbols, within its range
  std::byte* arena = nullptr;            // Program::arena_size bytes, aligned to kAlignment
};

// A program made ready to run, by either backend. One thread uses it at a time.
class Executable {
 public:
  virtual ~Executable() = default;

  // Returns null, or why the run stopped. Allocates nothing.
  virtual const Failure* run(const Frame& frame) = 0;
  // One dimension of one output of the last run.
  virtual std::int64_t output_extent(int output, int axis) const = 0;
};

struct CallProfile {
  const Step* step = nullptr;
  std::int64_t count = 0;
  double seconds = 0;
};

class Executor final : public Executable {
 public:
  // `program` must outlive it.
  explicit Executor(const Program& program);
  ~Executor() override;

  const Failure* run(const Frame& frame) override;
  std::int64_t output_extent(int output, int axis) const override;

  // Times every call of later runs.
  void start_profiling();
  std::vector<CallProfile> profile() const;

 private:
  class Machine;
  std::unique_ptr<Machine> machine_;
};

// Runs a program once, in memory of its own. A failure is an error.
std::vector<Tensor> execute(const Program& program, std::span<const Tensor> inputs,
                            std::span<const std::int64_t> dims = {});

}  // namespace nnc
