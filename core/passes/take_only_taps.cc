#include "core/builder/match.h"
#include "core/passes/passes.h"

namespace nnc {
namespace {

// Where the taps begin along a spatial axis, if there is one dilated window and it lies in x.
template <class Layer>
std::optional<Dim> first_tap(const Layer& op, const Node& node, std::size_t i) {
  const Window& window = op.window;
  const std::size_t axis = kFirstSpatialAxis + i;
  if (node.outputs[0]->type.shape[axis] != 1 || window.dilations[i] == 1 ||
      (op.transposed && window.strides[i] != 1)) {
    return std::nullopt;
  }
  const Dim first =
      op.transposed ? window.pads_begin[i] + 1 - window.span(i) : -window.pads_begin[i];
  const Dim& length = node.inputs[0]->type.shape[axis];
  if (!provably_le(0, first) || !provably_le(first + window.span(i), length)) return std::nullopt;
  return first;
}

template <class Layer>
bool has_one_dilated_window(const Node& node) {
  const Layer* op = node.op.as<Layer>();
  for (std::size_t i = 0; op && i < op->window.kernel.size(); ++i) {
    if (first_tap(*op, node, i)) return true;
  }
  return false;
}

// What is not read need not be rounded either.
Expr sliced_before_rounding(const Expr& x, const Slice& taps) {
  const auto* rounding = made_by<Quantize>(x);
  if (!rounding || operand(x, 1).size() != 1 || operand(x, 2).size() != 1) {
    return x.builder().emit(taps, {x});
  }
  return x.builder().emit(*rounding,
                          {x.builder().emit(taps, {operand(x)}), operand(x, 1), operand(x, 2)});
}

template <class Layer>
Exprs on_its_taps(Layer op, const Site& site) {
  Exprs inputs = site.inputs;
  Window& window = op.window;
  for (std::size_t i = 0; i < window.kernel.size(); ++i) {
    const std::optional<Dim> first = first_tap(op, site.node, i);
    if (!first) continue;
    const int axis = kFirstSpatialAxis + static_cast<int>(i);
    inputs[0] = sliced_before_rounding(
        inputs[0], {axis, *first, window.kernel[i], std::exchange(window.dilations[i], 1)});
    window.pads_begin[i] = window.pads_end[i] = op.transposed ? window.kernel[i] - 1 : 0;
  }
  return site.builder.emit_all(op, inputs);
}

}  // namespace

bool skips_most_of_its_input(const Node& node) {
  return has_one_dilated_window<Conv>(node) || has_one_dilated_window<IntegerConv>(node);
}

Graph take_only_taps(const Graph& graph, const Options& options) {
  return rewrite(graph, options, [](const Site& site) -> std::optional<Exprs> {
    if (!skips_most_of_its_input(site.node)) return std::nullopt;
    const auto* conv = site.node.op.as<Conv>();
    return conv ? on_its_taps(*conv, site) : on_its_taps(*site.node.op.as<IntegerConv>(), site);
  });
}

}  // namespace nnc
