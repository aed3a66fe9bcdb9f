#include "core/lowering/held_state.h"

#include <algorithm>

#include "core/ir/ops.h"

namespace nnc {
namespace {

bool are_same_elements(const View& a, const View& b) {
  return a.address.space == b.address.space && a.address.index == b.address.index &&
         a.address.offset == b.address.offset && a.shape == b.shape && a.strides == b.strides;
}

}  // namespace

HeldState::HeldState(Signature& signature, const std::vector<Value*>& inputs,
                     const std::vector<Value*>& outputs, Emitter& emitter, GraphLowering& lowering)
    : emit_(emitter), lowering_(lowering) {
  for (Growth& growth : signature.growths) {
    const Port& port = signature.inputs[growth.tensor.input];
    const Value* stored = inputs[port.first];
    const int output = signature.outputs[growth.tensor.output].first;
    const View& memory = memories_[output] = emitter.held_output(output, stored->type);
    held_.push_back({&growth, outputs[output], memory, port.name});
    lowering.bind(stored, memory);
  }
  for (const StatePair& pair : signature.states) {
    const Value* stored = inputs[signature.inputs[pair.input].first];
    const int output = signature.outputs[pair.output].first;
    // Strings are numbered anew for each run.
    if (outputs[output] == stored && stored->type.dtype != DType::string &&
        std::ranges::count(signature.states, pair.output, &StatePair::output) == 1 &&
        !memories_.contains(output)) {
      memories_[output] = emitter.held_output(output, stored->type);
    }
  }
  for (const Value* input : inputs) {
    for (const Dim& dim : input->type.shape) {
      for (const Symbol& symbol : dim.symbols()) known_symbols_.insert(symbol.name);
    }
  }
}

void HeldState::lower(const Node& node) {
  for (const Held& held : held_) {
    if (held.next->producer == &node && try_append(node, held)) return;
  }
  lowering_.lower(node);
  if (const auto* measure = node.op.as<Measure>()) {
    known_symbols_.insert(measure->symbol.name);
    check_room_early();
  }
}

bool HeldState::try_append(const Node& node, const Held& held) {
  const auto* concat = node.op.as<Concat>();
  Dim end(held.growth->symbol);
  if (!concat || concat->axis != held.growth->axis ||
      !are_same_elements(lowering_.view(node.inputs[0]), held.first(end))) {
    return false;
  }
  check_room(held);
  Emitter::Label outer = emit_.set_label(lowering_.label_of(node));
  for (const Value* part : std::span(node.inputs).subspan(1)) {
    const Dim& count = part->type.shape[concat->axis];
    emit_.copy(lowering_.view(part), held.memory.sliced(concat->axis, end, count));
    end += count;
  }
  emit_.set_label(std::move(outer));
  lowering_.bind(held.next, held.first(end));
  return true;
}

void HeldState::check_room(const Held& held) {
  const Symbol& symbol = held.growth->symbol;
  if (!checked_lengths_.insert(symbol.name).second) return;
  Emitter::Label outer = emit_.set_label({});
  emit_.check(symbol.range.max - held.next_length(),
              fmt::format("the state {} would grow past its bound, which is --dim {}=0..{}",
                          quote(held.name), printable(symbol.name), symbol.range.max),
              Fault::state_full);
  emit_.set_label(std::move(outer));
}

// A model's table of positions often ends at the bound too, and would fail less clearly.
void HeldState::check_room_early() {
  const auto is_known = [&](const Symbol& symbol) { return known_symbols_.contains(symbol.name); };
  for (const Held& held : held_) {
    if (std::ranges::all_of(held.next_length().symbols(), is_known)) check_room(held);
  }
}

const View* HeldState::memory_of(std::size_t output) const {
  const auto found = memories_.find(output);
  return found == memories_.end() ? nullptr : &found->second;
}

void HeldState::finish() {
  std::vector<View> values, places;
  for (const Held& held : held_) {
    check_room(held);
    values.push_back(lowering_.view(held.next));
    places.push_back(held.first(held.next_length()));
    held.growth->appends = are_same_elements(values.back(), places.back());
  }
  emit_.set_label({"the next state", ""});
  emit_.copy_together(std::move(values), places);
}

}  // namespace nnc
