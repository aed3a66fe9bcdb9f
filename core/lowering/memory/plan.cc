#include "core/lowering/memory/plan.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_set>

#include "core/lowering/memory/demand.h"
#include "core/lowering/memory/growing_plan.h"
#include "core/lowering/memory/task_order.h"
#include "runtime/poison.h"

namespace nnc::memory {
namespace {

// Layouts of the arena that are tried where RAM is scarce. Elsewhere, one is.
constexpr int kPackingAttempts = 200;

class Planner {
 public:
  Planner(Program& program, const std::vector<ScratchBuffer>& buffers)
      : program_(program), buffers_(buffers), moments_(program, buffers) {}

  void plan(bool may_reorder, SymbolNames& names) {
    std::vector<int> as_emitted(moments_.units().size());
    std::iota(as_emitted.begin(), as_emitted.end(), 0);
    Plan best = plan_for(std::move(as_emitted));
    if (may_reorder) try_other_orders(best);
    if (program_.grows) return plan_growth(best, names);

    const std::vector<std::int64_t> offsets = lay_out(best.demand);
    describe_ports(best, offsets);
    rewrite_addresses(best.demand, to_shape(offsets));
    rewrite_steps(best.timeline, {});
  }

 private:
  struct Plan {
    Timeline timeline;
    Demand demand;
  };

  bool saves_ram() const { return program_.profile->scarce == kernels::Scarce::ram; }

  Plan plan_for(std::vector<int> order) const {
    Timeline timeline(moments_, std::move(order), program_, buffers_);
    Demand demand(timeline, moments_, program_, buffers_);
    return {std::move(timeline), std::move(demand)};
  }

  // ---- The order of steps. The slots are the buffers, and then the inputs.

  int input_slot(int input) const { return static_cast<int>(buffers_.size()) + input; }

  std::vector<Slot> slots() const {
    const std::vector<std::optional<int>> replaced = replaced_inputs(program_);
    std::vector<Slot> slots(buffers_.size() + program_.inputs.size());
    for (std::size_t buffer = 0; buffer < buffers_.size(); ++buffer) {
      const std::optional<int>& output = buffers_[buffer].output;
      if (output && replaced[*output]) {
        slots[buffer].replaces = input_slot(*replaced[*output]);
      } else {
        slots[buffer] = {buffers_[buffer].bound, output.has_value()};
      }
    }
    return slots;
  }

  Task task_of(std::span<const Moment> unit) const {
    std::map<int, bool> writes;
    for (const Moment& moment : unit) {
      for (const auto& [address, may_write] : moment.mentions) {
        if (address->space == Space::scratch) writes[address->index] |= may_write;
        if (address->space == Space::input) writes[input_slot(address->index)] = false;
      }
    }
    Task task{.is_barrier = unit.front().step->can_fail};
    for (const auto& [slot, is_written] : writes) {
      (is_written ? task.writes : task.reads).push_back(slot);
    }
    return task;
  }

  void try_other_orders(Plan& best) const {
    std::vector<Task> tasks;
    tasks.reserve(moments_.units().size());
    for (const std::span<const Moment> unit : moments_.units()) tasks.push_back(task_of(unit));
    for (const Walk walk : {Walk::as_given, Walk::depth_first}) {
      if (walk == Walk::depth_first && !saves_ram()) break;
      std::vector<int> order = order_tasks(tasks, slots(), walk);
      if (order == best.timeline.order) continue;
      Plan other = plan_for(std::move(order));
      if (size_of(other.demand) < size_of(best.demand)) best = std::move(other);
    }
  }

  // ---- The layout

  // Only a packing shows what overlaps save.
  std::int64_t size_of(const Demand& demand) const {
    return saves_ram() ? pack(demand.leases, kPackingAttempts).size : peak_of(demand.leases);
  }

  // The interpreter has no use for spares, so they go after its arena unless RAM is scarce.
  std::vector<std::int64_t> lay_out(const Demand& demand) {
    const auto apart =
        saves_ram() ? demand.leases.end() : demand.leases.begin() + demand.buffer_leases;
    auto [offsets, size] = pack({demand.leases.begin(), apart}, saves_ram() ? kPackingAttempts : 1);
    program_.arena_size = size;
    Dim end = size;
    for (const Lease& spare : std::span(apart, demand.leases.end())) {
      offsets.push_back(std::exchange(end, end + spare.size).value());
    }
    program_.arena_size_with_spares = end.value();
    return offsets;
  }

  void plan_growth(const Plan& plan, SymbolNames& names) {
    GrowingPlan growth(moments_, plan.timeline, plan.demand, program_, names);
    describe_ports(plan, {});
    program_.last_failure = std::max(program_.last_failure, growth.last_failure);
    program_.arena_size = peak_of(plan.demand.leases);
    program_.pieces = std::move(growth.pieces);
    rewrite_addresses(plan.demand, growth.starts);
    rewrite_steps(plan.timeline, growth.places);
  }

  void describe_ports(const Plan& plan, const std::vector<std::int64_t>& offsets) {
    const auto with_offsets = [&](auto uses) {
      for (auto& use : uses) {
        if (use.spare) use.spare = offsets[*use.spare];
      }
      return uses;
    };
    program_.input_uses = with_offsets(plan.demand.inputs);
    program_.output_uses = with_offsets(plan.demand.outputs);
    program_.last_failure = plan.timeline.last_failure;
  }

  void list_tensor(Step& step, const ScratchBuffer& buffer, const Dim& offset) const {
    if (program_.grows) {
      const auto start_of = [](const ArenaPiece& piece) { return piece.start.name; };
      const auto piece = std::ranges::find(program_.pieces, offset.symbol()->name, start_of);
      return step.tensors.push_back({offset, piece->size});
    }
    for (std::int64_t copy = 0; copy <= (buffer.part ? buffer.part->range.max : 0); ++copy) {
      step.tensors.push_back({offset + copy * part_stride(buffer, program_), buffer.bound});
    }
  }

  void rewrite_addresses(const Demand& demand, const std::vector<Dim>& offsets) {
    std::vector<Tensor> constants;
    std::map<int, int> constant_indices;
    for (const Moment& moment : moments_.all()) {
      for (const Mention& mention : moment.mentions) {
        Address& address = *mention.address;
        if (address.space == Space::constant) {
          const auto [entry, is_new] = constant_indices.emplace(address.index, constants.size());
          if (is_new) constants.push_back(program_.constants[address.index]);
          address.index = entry->second;
        }
        if (address.space != Space::scratch) continue;
        Address home = demand.homes[address.index];
        if (home.space == Space::scratch) {
          const Dim& offset = offsets[home.index];
          if (kPoisonsMemory) list_tensor(*moment.step, buffers_[address.index], offset);
          home = {Space::scratch, 0, home.offset + offset};
        }
        address = {home.space, home.index, home.offset + address.offset};
      }
    }
    program_.constants = std::move(constants);
  }

  // ---- The steps

  using StepSet = std::unordered_set<const Step*>;

  void rewrite_steps(const Timeline& timeline, const std::map<std::size_t, FindRoom>& places) {
    const StepSet needless(timeline.needless.begin(), timeline.needless.end());
    const auto start_of = [&](std::size_t unit) {
      const auto& units = moments_.units();
      return unit < units.size() ? units[unit].front().step : std::to_address(program_.steps.end());
    };
    Block steps;
    steps.reserve(program_.steps.size());
    const auto add_place = [&](std::size_t position) {
      if (!places.contains(position)) return;
      steps.push_back({.action = places.at(position),
                       .failure = {Fault::bad_dimension, "the tensors need too much memory"},
                       .can_fail = true});
    };
    for (std::size_t position = 0; const int unit : timeline.order) {
      add_place(position++);
      move_steps({start_of(unit), start_of(unit + 1)}, needless, steps);
    }
    add_place(timeline.order.size());
    program_.steps = std::move(steps);
  }

  static void move_steps(std::span<Step> from, const StepSet& needless, Block& to) {
    const auto thin_out = [&](Block& block) {
      Block all = std::exchange(block, {});
      move_steps(all, needless, block);
    };
    for (Step& step : from) {
      if (auto* branch = std::get_if<Branch>(&step.action)) {
        thin_out(branch->then_block);
        thin_out(branch->else_block);
      } else if (auto* repeat = std::get_if<Repeat>(&step.action)) {
        thin_out(repeat->body);
      }
      if (!needless.contains(&step)) to.push_back(std::move(step));
    }
  }

  Program& program_;
  const std::vector<ScratchBuffer>& buffers_;
  const Moments moments_;
};

}  // namespace

void plan(Program& program, const std::vector<ScratchBuffer>& buffers, bool may_reorder,
          SymbolNames& taken) {
  Planner(program, buffers).plan(may_reorder, taken);
}

}  // namespace nnc::memory
