// Runs a Parallel step. Each part has an executor of its own, so no two threads share a kernel's
// struct or the value of a symbol.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/executor.h"

namespace nnc {

class ParallelParts {
 public:
  ParallelParts(const Program& program, const Parallel& parallel);

  // Those that the body takes from outside.
  std::span<const Symbol> symbols() const { return symbols_; }
  void set_symbol(std::size_t index, std::int64_t value) { update(values_[index], value); }

  // Returns null, or why the first part to fail did. It ignores the frame's dimensions.
  const Failure* run(const Frame& frame, std::int64_t count);

  // Shares `seconds`, which all parts took together, among their calls.
  std::vector<CallProfile> take_profile(double seconds);

 private:
  // Each has a cache line to itself.
  struct alignas(kAlignment) Part {
    std::unique_ptr<Executable> executor;
    std::vector<std::int64_t> dims;  // the values, and then its number
    const Failure* failure = nullptr;
  };

  // Other cores need not fetch a cache line again while nothing is written to it.
  template <class T>
  static void update(T& place, T value) {
    if (place != value) place = value;
  }

  void run_part(const Frame& frame, int index);

  std::vector<Symbol> symbols_;
  std::vector<std::int64_t> values_;
  std::vector<Part> parts_;
};

}  // namespace nnc
