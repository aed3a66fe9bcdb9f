#include "core/lowering/held_state.h"

#include <algorithm>

#include "core/ir/ops.h"

namespace nnc {
namespace {

bool are_same_elements(const View& a, const View& b) {
  if (!share_memory(a, b) || a.address.offset != b.address.offset || a.shape != b.shape) {
    return false;
  }
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.shape[axis] != 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

// The slice of a Concat's result that each of its inputs fills.
std::vector<View> slots_of(const Node& concat, const View& result) {
  const int axis = concat.op.as<Concat>()->axis;
  std::vector<View> slots;
  for (Dim start = 0; const Value* part : concat.inputs) {
    slots.push_back(result.sliced(axis, start, part->type.shape[axis]));
    start += part->type.shape[axis];
  }
  return slots;
}

View before_transpose(const View& result, const Extents& permutation) {
  Extents inverse(permutation.size());
  for (int axis = 0; axis < result.rank(); ++axis) inverse[permutation[axis]] = axis;
  return result.transposed(inverse);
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
  for (const Held& held : held_) find_joins(held.next, held.first(held.next_length()), held);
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

// Exporters transpose a cache around its Concat, or stack the keys and the values after theirs.
void HeldState::find_joins(const Value* value, const View& place, const Held& held) {
  const Node* node = value->producer;
  if (const auto* transpose = made_by<Transpose>(value)) {
    find_joins(node->inputs[0], before_transpose(place, transpose->permutation), held);
  } else if (made_by<Reshape>(value)) {
    const std::optional<View> before = place.reshaped(node->inputs[0]->type.shape);
    if (before) find_joins(node->inputs[0], *before, held);
  } else if (const auto* concat = made_by<Concat>(value)) {
    const bool appends = place.shape[concat->axis] == held.next_length() &&
                         place.strides[concat->axis] == held.memory.strides[held.growth->axis];
    if (!joins_.emplace(node, Join{&held, place, appends}).second || appends) return;
    for (std::size_t i = 0; const View& slot : slots_of(*node, place)) {
      find_joins(node->inputs[i++], slot, held);
    }
  }
}

void HeldState::lower(const Node& node) {
  const auto join = joins_.find(&node);
  if (join != joins_.end() && try_in_place(node, join->second)) return;
  lowering_.lower(node);
  if (const auto* measure = node.op.as<Measure>()) {
    known_symbols_.insert(measure->symbol.name);
    check_room_early();
  }
}

// It writes nothing but the positions behind the past.
bool HeldState::try_in_place(const Node& node, const Join& join) {
  const std::vector<View> slots = slots_of(node, join.place);
  const Dim past(join.held->growth->symbol);
  if (join.appends && slots[0].shape[node.op.as<Concat>()->axis] != past) return false;
  const std::size_t kept = join.appends ? 1 : slots.size();
  for (std::size_t i = 0; i < kept; ++i) {
    if (!are_same_elements(lowering_.view(node.inputs[i]), slots[i])) return false;
  }
  check_room(*join.held);
  Emitter::Label outer = emit_.set_label(lowering_.label_of(node));
  for (std::size_t i = kept; i < slots.size(); ++i) {
    emit_.copy(lowering_.view(node.inputs[i]), slots[i]);
  }
  emit_.set_label(std::move(outer));
  lowering_.bind(node.outputs[0], join.place);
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
    const View value = lowering_.view(held.next), place = held.first(held.next_length());
    held.growth->appends = are_same_elements(value, place);
    if (held.growth->appends) continue;
    values.push_back(value);
    places.push_back(place);
  }
  emit_.set_label({"the next state", ""});
  emit_.copy_together(std::move(values), places);
}

}  // namespace nnc
