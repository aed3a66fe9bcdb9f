#include "core/lowering/graph_lowering.h"

#include "core/ir/folding.h"
#include "core/ir/weights.h"
#include "core/lowering/exact_halves.h"
#include "core/lowering/lowering.h"

namespace nnc {

void GraphLowering::bind(const Value* value, View view) {
  ownership_.note(value, view);
  views_[value] = std::move(view);
}

View GraphLowering::stored_view(const Value* value) {
  return value->constant ? emit_.constant(*value->constant) : views_.at(value);
}

// A layer packs its weights from what they were folded from, so the fold is never computed. Other
// targets have no instruction that widens halves, and store them only if they are asked to.
View GraphLowering::weights_view(const Tensor& weights) {
  const StoredForm stored(weights);
  const bool is_narrow = stored.tensor.dtype() != weights.dtype();
  if (is_narrow && &emit_.profile() != &kernels::kDefaultProfile) return emit_.constant(weights);
  View view = emit_.constant(stored.tensor);
  if (is_narrow) view = emit_.add_narrow({view});
  return stored.is_transposed ? view.transposed({1, 0}) : view;
}

void GraphLowering::note_packed_tables(const std::vector<const Node*>& nodes) {
  for (const Node* node : nodes) {
    const auto* layer = node->op.as<FullyConnected>();
    if (!layer || !node->inputs[1]->constant) continue;
    const StoredForm stored(*node->inputs[1]->constant);
    if (stored.is_transposed != layer->transposed_weights) {
      packed_tables_.emplace(stored.tensor.identity(), stored.tensor.extents());
    }
  }
}

bool GraphLowering::is_packed_table(const Value* value) const {
  return value->constant &&
         packed_tables_.contains({value->constant->identity(), value->constant->extents()});
}

DType GraphLowering::panel_type(const Value* weights) const {
  if (!prefers_exact_halves_ || !weights->constant) return weights->type.dtype;
  return exact_type_of(*weights->constant, emit_.target());
}

View GraphLowering::operand(const Node& node, std::size_t input) {
  const std::optional<Tensor>& constant = node.inputs[input]->constant;
  if (constant && takes_weights(node, input)) return weights_view(*constant);
  const bool stays_narrow =
      reads_narrow(node, input) || rearranges(node) || !captured_as(node, input).empty();
  return stays_narrow ? stored_view(node.inputs[input]) : view(node.inputs[input]);
}

bool GraphLowering::release(const Node& node, const Value* target) {
  const auto evicted = ownership_.release(node, target, view(target));
  if (!evicted) return false;
  for (const Value* value : *evicted) views_[value] = emit_.copy_of(views_[value]);
  return true;
}

void GraphLowering::bind_narrow(const Node& node) {
  NarrowConstant constant{view(node.inputs[0])};
  if (const auto* op = node.op.as<Dequantize>()) {
    constant = {constant.elements, view(node.inputs[1]), view(node.inputs[2]), op->packed,
                op->rounds_activations};
  }
  bind(node.outputs[0], emit_.add_narrow(constant));
}

void GraphLowering::lower(const Node& node) {
  if (!node.outputs.empty() && is_narrow_constant(node.outputs[0])) return bind_narrow(node);
  Emitter::Label outer = emit_.set_label(label_of(node));
  std::vector<View> results = Lowering(emit_, *this, node).lower();
  emit_.set_label(std::move(outer));
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    bind(node.outputs[i], std::move(results.at(i)));
  }
}

std::string shapes_of(const std::vector<Value*>& values) {
  constexpr int kMostShown = 8;
  std::string text;
  int shown = 0;
  for (const Value* value : values) {
    if (!value) continue;
    if (shown++ == kMostShown) return text + ", ...";
    text += (text.empty() ? "" : ", ") + to_string(value->type.shape);
  }
  return text;
}

// The names of nodes differ from one export to the next, so a swappable program has only types.
Emitter::Label GraphLowering::label_of(const Node& node) const {
  std::vector<Origin> origins = node.origins;
  if (emit_.options().swappable) {
    for (Origin& origin : origins) origin.name.clear();
  }
  return {to_string(origins), shapes_of(node.inputs) + " -> " + shapes_of(node.outputs)};
}

}  // namespace nnc
