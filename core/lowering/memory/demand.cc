#include "core/lowering/memory/demand.h"

#include <algorithm>

#include "runtime/poison.h"

namespace nnc::memory {
namespace {

class DemandMaker {
 public:
  DemandMaker(Demand& demand, const Timeline& timeline, const Program& program,
              const std::vector<ScratchBuffer>& buffers)
      : demand_(demand), timeline_(timeline), program_(program), buffers_(buffers) {}

  void make(const Moments& moments) {
    for (const Lifetime& input : timeline_.inputs) demand_.inputs.push_back({input.last});
    demand_.outputs.assign(program_.outputs.size(), {timeline_.end});
    for (int buffer = 0; buffer < std::ssize(buffers_); ++buffer) {
      const Lifetime& lifetime = timeline_.buffers[buffer];
      if (lifetime.last >= 0 && !lifetime.has_predecessor) house_chain(buffer);
      if (buffers_[buffer].is_held) demand_.outputs[*buffers_[buffer].output].is_held = true;
    }
    demand_.buffer_leases = demand_.leases.size();
    for (int buffer = 0; buffer < std::ssize(buffers_); ++buffer) {
      if (buffers_[buffer].trail) let_overlap(buffer, moments);
    }
    if (!program_.grows) spare_inputs(spare_outputs());  // only generated code has spares
  }

 private:
  std::int64_t aligned_up(std::int64_t bytes) const {
    const std::int64_t alignment = program_.profile->alignment;
    return (ceil_div(bytes, alignment) * alignment).value();
  }

  int lease(int first, int last, std::int64_t bytes) {
    const Dim size = Dim(std::max<std::int64_t>(bytes, 1)) + kRedZone;
    demand_.leases.push_back({first, last, aligned_up(size.value())});
    return static_cast<int>(demand_.leases.size()) - 1;
  }

  // Buffers that hand their memory on have one home.
  void house_chain(int head) {
    const Lifetime& start = timeline_.buffers[head];
    const int tail = timeline_.tail_of(head);
    Address home;
    if (const std::optional<int>& output = buffers_[tail].output) {
      home = {Space::output, *output};
      demand_.outputs[*output] = {start.first, start.overwrites};
    } else {
      const ScratchBuffer& buffer = buffers_[tail];
      const Dim stride = buffer.part ? part_stride(buffer, program_) : 0;
      const Dim other_parts = buffer.part ? stride * buffer.part->range.max : 0;
      if (buffer.part) home.offset = Dim(*buffer.part) * stride;
      home.index = lease(start.first, timeline_.buffers[tail].last,
                         (Dim(other_parts.typical()) + buffer.bound).value());
      demand_.sizes.push_back(buffer.part ? other_parts + stride : buffer.size);
    }
    for (int link = head; link >= 0; link = timeline_.buffers[link].successor) {
      demand_.homes[link] = home;
    }
  }

  // The loop must be the first to name the buffer and the last to name its source, and may know
  // neither by another name.
  void let_overlap(int buffer, const Moments& moments) {
    const auto [source, lead] = *buffers_[buffer].trail;
    const auto loop = timeline_.loop_ends.find(timeline_.buffers[buffer].first);
    if (!moments.stands_alone(buffer) || !moments.stands_alone(source) ||
        loop == timeline_.loop_ends.end() || loop->second != timeline_.buffers[source].last ||
        demand_.homes[buffer].space != Space::scratch) {
      return;
    }
    demand_.leases[demand_.homes[buffer].index].overlap = {demand_.homes[source].index,
                                                           aligned_up(lead)};
  }

  // Gives the first time at which the state itself is written.
  int spare_outputs() {
    const std::vector<std::optional<int>> replaced = replaced_inputs(program_);
    const bool only_appends = std::ranges::all_of(program_.signature.growths, &Growth::appends);
    int state_changes = only_appends ? timeline_.end : 0;
    for (std::size_t output = 0; output < demand_.outputs.size(); ++output) {
      OutputUse& use = demand_.outputs[output];
      const std::optional<int>& input = replaced[output];
      if (use.is_held) continue;
      if (input && timeline_.last_failure < use.first_write &&
          (demand_.inputs[*input].last_read < use.first_write || use.overwrites == input)) {
        state_changes = std::min(state_changes, use.first_write);
      } else {
        use.spare = lease(use.first_write, timeline_.end, max_byte_size(program_.outputs[output]));
      }
    }
    return state_changes;
  }

  // A caller may point an input into the state.
  void spare_inputs(int state_changes) {
    const Signature& signature = program_.signature;
    std::vector<bool> is_state(program_.inputs.size());
    Dim state_bytes = 0;
    for (const StatePair& pair : signature.states) {
      const int input = signature.inputs[pair.input].first;
      is_state[input] = true;
      state_bytes += max_byte_size(program_.inputs[input]) + sizeof(std::int64_t);  // and padding
    }
    for (std::size_t input = 0; input < is_state.size(); ++input) {
      InputUse& use = demand_.inputs[input];
      if (is_state[input] || use.last_read < state_changes) continue;
      const Type& type = program_.inputs[input];
      if (provably_lt(state_bytes, product(type.shape) * element_size(type.dtype))) continue;
      use.spare = lease(0, use.last_read, std::min(max_byte_size(type), state_bytes.value()));
    }
  }

  Demand& demand_;
  const Timeline& timeline_;
  const Program& program_;
  const std::vector<ScratchBuffer>& buffers_;
};

}  // namespace

Demand::Demand(const Timeline& timeline, const Moments& moments, const Program& program,
               const std::vector<ScratchBuffer>& buffers)
    : homes(buffers.size()) {
  DemandMaker(*this, timeline, program, buffers).make(moments);
}

Dim near_bound(const Dim& bytes, const std::function<bool(const Symbol&)>& is_known) {
  constexpr std::int64_t kLargestFactor = 1 << 22;
  const std::optional<Dim> bound = bytes.bound(is_known, kLargestFactor);
  if (!bound) undecided("{} bytes are needed before that size is known", bytes);
  return *bound;
}

// No two threads write to one cache line.
Dim part_stride(const ScratchBuffer& buffer, const Program& program) {
  const auto is_same_for_all_parts = [&](const Symbol& symbol) {
    const auto assigns_it = [&](const Step& step) {
      const auto* assign = std::get_if<Assign>(&step.action);
      return assign && assign->symbol.name == symbol.name;
    };
    return std::ranges::count(program.symbols, symbol.name, &Symbol::name) > 0 ||
           std::ranges::any_of(program.steps, assigns_it);
  };
  const Dim most = program.grows ? near_bound(buffer.size, is_same_for_all_parts) : buffer.bound;
  return ceil_div(most + kRedZone, kAlignment) * kAlignment;
}

std::vector<std::optional<int>> replaced_inputs(const Program& program) {
  const Signature& signature = program.signature;
  std::vector<std::optional<int>> inputs(program.outputs.size());
  std::vector<int> pairs(program.outputs.size());
  for (const StatePair& pair : signature.states) {
    const int output = signature.outputs[pair.output].first;
    inputs[output] = signature.inputs[pair.input].first;
    if (++pairs[output] > 1) inputs[output].reset();
  }
  return inputs;
}

}  // namespace nnc::memory
