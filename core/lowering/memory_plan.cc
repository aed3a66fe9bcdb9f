#include "core/lowering/memory_plan.h"

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "runtime/poison.h"

namespace nnc {
namespace {

constexpr int kForever = std::numeric_limits<int>::max();

// Hands out pieces of the arena, best fit first, and grows it only when nothing fits.
class Arena {
 public:
  std::int64_t take(std::int64_t size) {
    if (const auto fit = by_size_.lower_bound({size, 0}); fit != by_size_.end()) {
      const auto [hole, offset] = *fit;
      erase_hole(offset);
      if (hole > size) add_hole(offset + size, hole - size);
      return offset;
    }
    const std::int64_t offset = erase_hole_ending_at(size_);
    size_ = (Dim(offset) + size).value();
    return offset;
  }

  void give_back(std::int64_t offset, std::int64_t size) {
    std::int64_t end = offset + size;
    if (holes_.contains(end)) end += erase_hole(end);
    const std::int64_t begin = erase_hole_ending_at(offset);
    add_hole(begin, end - begin);
  }

  std::int64_t size() const { return size_; }

 private:
  void add_hole(std::int64_t offset, std::int64_t size) {
    holes_[offset] = size;
    by_size_.insert({size, offset});
  }

  std::int64_t erase_hole(std::int64_t offset) {
    const std::int64_t size = holes_.extract(offset).mapped();
    by_size_.erase({size, offset});
    return size;
  }

  // Returns where that hole began, or `end` if there is none.
  std::int64_t erase_hole_ending_at(std::int64_t end) {
    const auto next = holes_.lower_bound(end);
    if (next == holes_.begin()) return end;
    const auto [offset, size] = *std::prev(next);
    return offset + size == end ? end - erase_hole(offset) : end;
  }

  std::map<std::int64_t, std::int64_t> holes_;
  std::set<std::pair<std::int64_t, std::int64_t>> by_size_;
  std::int64_t size_ = 0;
};

class Planner {
 public:
  Planner(Program& program, const std::vector<ScratchBuffer>& buffers)
      : program_(program), buffers_(buffers), plans_(buffers.size()) {
    for (const ScratchBuffer& buffer : buffers) places_.push_back(buffer.placed_at);
  }

  void plan() {
    collect(program_.steps);
    find_lifetimes();
    reuse_dying_buffers();
    assign_offsets();
    rewrite_addresses();
    remove_steps(program_.steps);
  }

 private:
  // A step, calls that run at once, or the end of a loop. Its position in `moments_` is the time.
  struct Moment {
    Step* step = nullptr;
    std::vector<Address*> addresses{};
  };

  struct Plan {
    int first = kForever;
    int last = -1;
    int successor = -1;  // the buffer that takes over its memory
    Address address{};
  };

  int now() const { return static_cast<int>(moments_.size()) - 1; }

  void mention(Address& address) {
    address = resolve(address);
    moments_.back().addresses.push_back(&address);
  }

  bool is_placed(const Address& address) const {
    return address.space == Space::scratch && places_[address.index];
  }

  Address in_host(const Address& address) const {
    const Address& host = *places_[address.index];
    return {host.space, host.index, host.offset + address.offset};
  }

  // Concats can nest buffers as deep as the graph is long, so each walk halves the path it takes.
  Address resolve(Address address) {
    while (is_placed(address)) {
      Address& place = *places_[address.index];
      if (is_placed(place)) place = in_host(place);
      address = in_host(address);
    }
    return address;
  }

  void collect(Block& block) {
    for (Step& step : block) {
      auto* call = std::get_if<Call>(&step.action);
      if (!call || !call->beside_previous) moments_.push_back({&step});
      if (call) {
        call_times_.push_back(now());
        for (Argument& argument : call->arguments) {
          for (Argument::Value& value : argument.values) {
            if (auto* address = std::get_if<Address>(&value)) mention(*address);
          }
        }
      } else if (auto* branch = std::get_if<Branch>(&step.action)) {
        mention(branch->condition);
        collect(branch->then_block);
        collect(branch->else_block);
      } else if (auto* repeat = std::get_if<Repeat>(&step.action)) {
        const int begin = now();
        if (repeat->condition) mention(*repeat->condition);
        collect(repeat->body);
        moments_.emplace_back();
        loops_.emplace_back(begin, now());
      } else if (auto* text = std::get_if<TextCall>(&step.action)) {
        for (TextCall::Place& input : text->inputs) mention(input.address);
        mention(text->result.address);
      } else if (auto* assign = std::get_if<Assign>(&step.action)) {
        if (auto* address = std::get_if<Address>(&assign->source)) mention(*address);
      }
    }
  }

  template <class Visit>
  void for_each_mention(int begin, int end, const Visit& visit) {
    for (int time = begin; time <= end; ++time) {
      for (const Address* address : moments_[time].addresses) {
        if (address->space == Space::scratch) visit(address->index, time);
      }
    }
  }

  void find_lifetimes() {
    for_each_mention(0, now(), [&](int buffer, int time) {
      plans_[buffer].first = std::min(plans_[buffer].first, time);
      plans_[buffer].last = buffers_[buffer].output ? kForever : time;
    });
    // What crosses a loop's edge must outlast all of its iterations.
    for (const auto& loop : loops_) {
      for_each_mention(loop.first, loop.second, [&](int buffer, int) {
        Plan& plan = plans_[buffer];
        if (plan.first >= loop.first && plan.last <= loop.second) return;
        plan.first = std::min(plan.first, loop.first);
        plan.last = std::max(plan.last, loop.second);
      });
    }
  }

  // The buffer that holds exactly this one, or -1 if it is a part of a larger one.
  int whole_host(int buffer) {
    const int host = resolve({Space::scratch, buffer}).index;
    return buffers_[host].size == buffers_[buffer].size ? host : -1;
  }

  void reuse_dying_buffers() {
    std::vector<bool> has_predecessor(buffers_.size());
    for (int buffer = 0; buffer < std::ssize(buffers_); ++buffer) {
      for (const Reuse& reuse : buffers_[buffer].reuses) {
        const int source = whole_host(reuse.source);
        const int result = whole_host(buffer);
        if (source < 0 || result < 0 || has_predecessor[result]) continue;
        const int time = call_times_[reuse.call - 1];
        if (plans_[source].last != time || plans_[result].first != time) continue;
        if (plans_[source].successor >= 0) continue;
        // A second operand might read the source in another order.
        int reads = 0;
        for_each_mention(time, time, [&](int other, int) { reads += other == source ? 1 : 0; });
        if (reads != 1) continue;
        plans_[source].successor = result;
        has_predecessor[result] = true;
        if (reuse.is_copy) needless_.insert(moments_[time].step);
      }
    }
  }

  std::int64_t padded_size(int buffer) const {
    const Dim size = std::max<std::int64_t>(buffers_[buffer].bound, 1);
    const std::int64_t alignment = program_.profile->alignment;
    return (ceil_div(size + kRedZone, alignment) * alignment).value();
  }

  // A chain of buffers that hand their memory on is planned as one.
  void assign_offsets() {
    std::vector<int> by_birth;
    for (int buffer = 0; buffer < std::ssize(buffers_); ++buffer) {
      if (plans_[buffer].last >= 0) by_birth.push_back(buffer);
    }
    // Among equals the larger goes first, which leaves fewer holes.
    std::ranges::sort(by_birth, {}, [&](int buffer) {
      return std::tuple(plans_[buffer].first, -buffers_[buffer].bound, buffer);
    });

    Arena arena;
    std::vector<bool> planned(buffers_.size());
    std::multimap<int, int> by_death;
    for (const int head : by_birth) {
      if (planned[head]) continue;
      while (!by_death.empty() && by_death.begin()->first < plans_[head].first) {
        const int dead = by_death.extract(by_death.begin()).mapped();
        arena.give_back(plans_[dead].address.offset.value(), padded_size(dead));
      }
      int tail = head;
      while (plans_[tail].successor >= 0) tail = plans_[tail].successor;
      Address address;
      if (const std::optional<int>& output = buffers_[tail].output) {
        address = {Space::output, *output};
      } else {
        address.offset = arena.take(padded_size(tail));
        by_death.emplace(plans_[tail].last, tail);
      }
      for (int link = head; link >= 0; link = plans_[link].successor) {
        plans_[link].address = address;
        planned[link] = true;
      }
    }
    program_.arena_size = arena.size();
  }

  void rewrite_addresses() {
    std::vector<Tensor> constants;
    std::map<int, int> constant_indices;
    for (const Moment& moment : moments_) {
      for (Address* address : moment.addresses) {
        if (address->space == Space::scratch) {
          const Address& base = plans_[address->index].address;
          if (kPoisonsMemory && base.space == Space::scratch) {
            moment.step->tensors.push_back({base.offset.value(), buffers_[address->index].bound});
          }
          *address = {base.space, base.index, base.offset + address->offset};
        } else if (address->space == Space::constant) {
          const auto [entry, is_new] = constant_indices.emplace(address->index, constants.size());
          if (is_new) constants.push_back(program_.constants[address->index]);
          address->index = entry->second;
        }
      }
    }
    program_.constants = std::move(constants);
  }

  void remove_steps(Block& block) {
    Block kept;
    for (Step& step : block) {
      if (auto* branch = std::get_if<Branch>(&step.action)) {
        remove_steps(branch->then_block);
        remove_steps(branch->else_block);
      } else if (auto* repeat = std::get_if<Repeat>(&step.action)) {
        remove_steps(repeat->body);
      }
      if (!needless_.contains(&step)) kept.push_back(std::move(step));
    }
    block = std::move(kept);
  }

  Program& program_;
  const std::vector<ScratchBuffer>& buffers_;
  std::vector<Plan> plans_;
  std::vector<std::optional<Address>> places_;  // of each buffer that lies inside another
  std::vector<Moment> moments_;
  std::vector<int> call_times_;
  std::vector<std::pair<int, int>> loops_;  // inner ones first
  std::set<const Step*> needless_;
};

}  // namespace

void plan_memory(Program& program, const std::vector<ScratchBuffer>& buffers) {
  Planner(program, buffers).plan();
}

}  // namespace nnc
