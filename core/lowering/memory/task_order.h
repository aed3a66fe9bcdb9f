// Orders tasks so that few bytes are alive at once. It knows nothing of programs.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace nnc::memory {

// Memory that is taken when a task first writes it, and free after the last one that names it.
struct Slot {
  std::int64_t size = 0;
  bool outlives = false;          // the tasks
  std::optional<int> replaces{};  // it is best written once all have read this other slot
};

struct Task {
  std::vector<int> reads{}, writes{};  // slots. None is listed twice, and a write may also read
  bool is_barrier = false;             // no task moves across it
};

// Where the next task is looked for, once none is ready that takes no more bytes than it frees.
enum class Walk {
  as_given,
  depth_first,  // finishes one branch before it begins another, the hungriest first
};

// An order in which every task reads what it would in the given one.
std::vector<int> order_tasks(const std::vector<Task>& tasks, const std::vector<Slot>& slots,
                             Walk walk);

}  // namespace nnc::memory
