#include "core/lowering/memory/task_order.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <tuple>

namespace nnc::memory {
namespace {

using TaskLists = std::vector<std::vector<int>>;

// For each task, the earlier ones that it must follow.
TaskLists find_predecessors(const std::vector<Task>& tasks, std::size_t slot_count) {
  TaskLists predecessors(tasks.size());
  std::vector<int> writers(slot_count, -1);
  TaskLists readers(slot_count);  // since the last write
  int barrier = -1;
  for (int task = 0; task < std::ssize(tasks); ++task) {
    std::vector<int>& before = predecessors[task];
    before.push_back(barrier);
    for (const int slot : tasks[task].reads) {
      before.push_back(writers[slot]);
      readers[slot].push_back(task);
    }
    for (const int slot : tasks[task].writes) {
      before.push_back(std::exchange(writers[slot], task));
      before.insert(before.end(), readers[slot].begin(), readers[slot].end());
      readers[slot].clear();
    }
    if (tasks[task].is_barrier) {
      for (int earlier = barrier + 1; earlier < task; ++earlier) before.push_back(earlier);
      barrier = task;
    }
    std::ranges::sort(before);
    before.erase(std::unique(before.begin(), before.end()), before.end());
    std::erase(before, -1);
  }
  return predecessors;
}

// Sorts each task's predecessors as for the registers of an expression tree: first goes the one
// that needs the most beyond what it leaves behind.
void put_hungriest_first(TaskLists& predecessors, const std::vector<Task>& tasks,
                         const std::vector<Slot>& slots) {
  std::vector<double> needs(tasks.size()), leaves(tasks.size());
  for (std::size_t task = 0; task < tasks.size(); ++task) {
    for (const int slot : tasks[task].writes) leaves[task] += static_cast<double>(slots[slot].size);
    std::ranges::stable_sort(predecessors[task], {}, [&](int p) { return leaves[p] - needs[p]; });
    double held = 0;
    for (const int predecessor : predecessors[task]) {
      needs[task] = std::max(needs[task], held + needs[predecessor]);
      held += leaves[predecessor];
    }
    needs[task] = std::max(needs[task], held + leaves[task]);
  }
}

// Each task's place in a walk that begins at the last ones.
std::vector<int> depth_first_ranks(const TaskLists& predecessors) {
  std::vector<bool> is_needed(predecessors.size());
  for (const std::vector<int>& before : predecessors) {
    for (const int task : before) is_needed[task] = true;
  }
  std::vector<int> ranks(predecessors.size(), -1);
  std::vector<std::pair<int, std::size_t>> path;  // with how many predecessors are seen to
  for (int root = 0, rank = 0; root < std::ssize(ranks); ++root) {
    if (!is_needed[root]) path.emplace_back(root, 0);
    while (!path.empty()) {
      auto& [task, seen] = path.back();
      if (seen == predecessors[task].size()) {
        ranks[task] = rank++;
        path.pop_back();
      } else if (const int next = predecessors[task][seen++]; ranks[next] < 0) {
        path.emplace_back(next, 0);
      }
    }
  }
  return ranks;
}

class Scheduler {
 public:
  Scheduler(const std::vector<Task>& tasks, const std::vector<Slot>& slots,
            const TaskLists& predecessors, std::vector<int> ranks)
      : tasks_(tasks), slots_(slots), uses_(slots.size()), progress_(tasks.size()) {
    for (int task = 0; task < std::ssize(tasks); ++task) {
      progress_[task].rank = ranks[task];
      progress_[task].waits_for = predecessors[task].size();
      for (const int before : predecessors[task]) progress_[before].successors.push_back(task);
      for_each_slot(task, [&](int slot) { uses_[slot].enter(task, 1); });
      for (const int slot : tasks[task].writes) {
        if (const auto& old = slots[slot].replaces; old && !uses_[*old].replacer) {
          uses_[*old].replacer = task;
        }
      }
    }
  }

  std::vector<int> order() {
    std::vector<int> order;
    for (int task = 0; task < std::ssize(tasks_); ++task) file(task);
    while (!ready_.empty()) finish(order.emplace_back(ready_.begin()->second));
    return order;
  }

 private:
  enum class Urgency { frees_memory, takes_memory, spoils_replacement };
  using Priority = std::pair<Urgency, int>;

  // The tasks that are yet to name a slot.
  struct Uses {
    int count = 0;
    int folded = 0;  // their numbers, xored: where one is left, that one's
    bool is_taken = false;
    std::optional<int> replacer{};  // the first task that writes what replaces it

    void enter(int task, int change) {
      count += change;
      folded ^= task;
    }
    bool are_only(int task) const { return count == 0 || (count == 1 && folded == task); }
  };

  struct Progress {
    int rank = 0;
    std::size_t waits_for = 0;
    std::vector<int> successors{};
    Priority priority{};
    bool is_done = false;
  };

  template <class Visit>
  void for_each_slot(int task, const Visit& visit) const {
    for (const int slot : tasks_[task].reads) visit(slot);
    for (const int slot : tasks_[task].writes) visit(slot);
  }

  Urgency urgency_of(int task) const {
    std::int64_t growth = 0;
    bool spoils = false;
    for_each_slot(task, [&](int index) {
      const Slot& slot = slots_[index];
      if (!uses_[index].is_taken) growth += slot.size;
      if (uses_[index].count == 1 && !slot.outlives) growth -= slot.size;
      spoils |= slot.replaces && !uses_[index].is_taken && !uses_[*slot.replaces].are_only(task);
    });
    if (spoils) return Urgency::spoils_replacement;
    return growth <= 0 ? Urgency::frees_memory : Urgency::takes_memory;
  }

  // Enters a task among those that are ready, if it is, or moves it there.
  void file(int task) {
    Progress& progress = progress_[task];
    if (progress.waits_for > 0 || progress.is_done) return;
    ready_.erase({progress.priority, task});
    progress.priority = {urgency_of(task), progress.rank};
    ready_.emplace(progress.priority, task);
  }

  void finish(int task) {
    ready_.erase({progress_[task].priority, task});
    progress_[task].is_done = true;
    for_each_slot(task, [&](int slot) {
      Uses& uses = uses_[slot];
      uses.is_taken = true;
      uses.enter(task, -1);
      if (uses.count == 1) file(uses.folded);
      if (uses.count <= 1 && uses.replacer) file(*uses.replacer);
    });
    for (const int successor : progress_[task].successors) {
      --progress_[successor].waits_for;
      file(successor);
    }
  }

  const std::vector<Task>& tasks_;
  const std::vector<Slot>& slots_;
  std::vector<Uses> uses_;
  std::vector<Progress> progress_;
  std::set<std::pair<Priority, int>> ready_;
};

}  // namespace

std::vector<int> order_tasks(const std::vector<Task>& tasks, const std::vector<Slot>& slots,
                             Walk walk) {
  TaskLists predecessors = find_predecessors(tasks, slots.size());
  std::vector<int> ranks(tasks.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  if (walk == Walk::depth_first) {
    put_hungriest_first(predecessors, tasks, slots);
    ranks = depth_first_ranks(predecessors);
  }
  return Scheduler(tasks, slots, predecessors, std::move(ranks)).order();
}

}  // namespace nnc::memory
