#include "core/ir/traits.h"

#include <algorithm>

#include "core/ir/ops.h"

namespace nnc {
namespace {

// ---- Conduct

constexpr Conduct kPure{};
constexpr Conduct kFallible{.can_fail = true};
constexpr Conduct kEffect{.can_fail = true, .has_effect = true};

// ---- Work

const Shape& shape_of(const Node& node, std::size_t input) {
  return node.inputs[input]->type.shape;
}
Dim result_size(const Node& node) { return product(node.outputs[0]->type.shape); }

Work light(const Node&) { return {}; }

Work dot_products(const Node& node) { return {result_size(node) * shape_of(node, 0).back()}; }

Work both_products(const Node& node) {
  const std::span<const Dim> result = node.outputs[0]->type.shape;
  const Shape& key = shape_of(node, Attention::kKey);
  const Dim scores = product(result.first(result.size() - 1)) * key[key.size() - 2];
  return {scores * (key.back() + result.back())};
}

Work taps_of(const Node& node, bool transposed) {
  const Dim taps = product(std::span(shape_of(node, 1)).subspan(1));
  return {taps * (transposed ? product(shape_of(node, 0)) : result_size(node))};
}

Work filter_taps(const Node& node) { return taps_of(node, node.op.as<Conv>()->transposed); }

Work integer_taps(const Node& node) {
  const IntegerConv& op = *node.op.as<IntegerConv>();
  if (!node.input(IntegerConv::kB)) {
    return {.others = result_size(node) * product(op.window.kernel)};
  }
  return taps_of(node, op.transposed);
}

Work pool_taps(const Node& node) {
  return {.others = result_size(node) * product(node.op.as<Pool>()->window.kernel)};
}

Work gate_products(const Node& node) {
  const std::span<const Dim> x = shape_of(node, kX);
  const Dim weights = product(shape_of(node, kW)) + product(shape_of(node, kR));
  return {product(x.first(x.size() - 1)) * weights};
}

Work table_and_head(const Node& node) {
  constexpr int kBiasRows = 2;
  const std::span<const Dim> table = shape_of(node, SmallRecurrent::kTable);
  const Value* head = node.input(SmallRecurrent::kHead);
  const Dim weights = (table[0] - kBiasRows) * table[1] + (head ? product(head->type.shape) : 0);
  return {shape_of(node, kX)[0] * weights};
}

Work state_products(const Node& node) {
  return {shape_of(node, kX)[0] * shape_of(node, kX)[1] * product(shape_of(node, kR))};
}

Work dearer_branch(const Node& node) {
  const If& op = *node.op.as<If>();
  return {max(count_multiply_adds(*op.then_branch), count_multiply_adds(*op.else_branch))};
}

Work every_trip(const Node& node) {
  const Loop& op = *node.op.as<Loop>();
  return {op.trips * count_multiply_adds(*op.body)};
}

// ---- Axes that are kept apart

bool every_axis(const InputAxis&) { return true; }
bool no_axis(const InputAxis&) { return false; }
bool axes_of_x(const InputAxis& at) { return at.input == 0; }
bool leading_axes(const InputAxis& at) { return at.input == 0 && at.axis < at.rank - 1; }
bool outer_axes(const InputAxis& at) { return at.axis < at.rank - 2; }

bool batch_of_images(const InputAxis& at) {
  constexpr std::size_t kResidual = 3;
  return at.axis == 0 && (at.input == 0 || at.input == kResidual);
}

bool batch_of_cell(const InputAxis& at) {
  return at.axis == 0 && (at.input == kX || at.input == kInitialH || at.input == kInitialC);
}

bool batch_of_steps(const InputAxis& at) {
  return at.axis == 1 && (at.input == kX || at.input == kInitialH || at.input == kInitialC);
}

Traits::Axes before(int axis) {
  return [axis](const InputAxis& at) { return at.input == 0 && at.axis < axis; };
}
Traits::Axes all_but(int axis) {
  return [axis](const InputAxis& at) { return at.axis != axis; };
}
Traits::Axes all_but(const Extents& axes) {
  return [&axes](const InputAxis& at) { return std::ranges::count(axes, at.axis) == 0; };
}
Traits::Axes unpadded(const Pad& op) {
  return [&op](const InputAxis& at) { return op.begin[at.axis] == 0 && op.end[at.axis] == 0; };
}
Traits::Axes unindexed(const Gather& op) {
  return [&op](const InputAxis& at) {
    return at.input == 1 || at.axis < op.axis || at.axis >= op.axis + op.depth.value_or(1);
  };
}

// ---- One row for each class. `no_axis` is always safe: streaming then refuses the op.

using enum Role;

// clang-format off
Traits row(const Unary& op)          { return {arithmetic, {op.function.fn}, light, every_axis}; }
Traits row(const Elementwise& op)    { return {arithmetic, {op.function}, light, every_axis}; }
Traits row(const Select&)            { return {plain, kPure, light, every_axis}; }
Traits row(const Cast&)              { return {plain, kPure, light, every_axis}; }
Traits row(const Reduce& op)         { return {arithmetic, kPure, light, all_but(op.axes)}; }
Traits row(const ArgReduce& op)      { return {arithmetic, kPure, light, all_but(op.axis)}; }
Traits row(const Softmax& op)        { return {arithmetic, kPure, light, all_but(op.axis)}; }
Traits row(const Normalize& op)      { return {arithmetic, kPure, light, before(op.axis)}; }
Traits row(const BiasScale&)         { return {arithmetic, kPure, light, axes_of_x}; }

Traits row(const MatMul&)            { return {arithmetic, kPure, dot_products, every_axis}; }
Traits row(const FullyConnected& op) { return {arithmetic, {op.activation.fn}, dot_products,
                                               every_axis}; }
Traits row(const Attention&)         { return {plain, kPure, both_products, outer_axes}; }
Traits row(const Conv& op)           { return {arithmetic, {op.activation.fn}, filter_taps,
                                               batch_of_images}; }
Traits row(const Pool&)              { return {arithmetic, kPure, pool_taps, before(1)}; }

Traits row(const Quantize&)          { return {plain, kPure, light, every_axis}; }
Traits row(const QuantizeToSpan&)    { return {plain, kPure, light, no_axis}; }
Traits row(const Dequantize&)        { return {plain, kPure, light, every_axis}; }
Traits row(const IntegerMatMul& op)  { return {plain, {op.activation.fn}, dot_products,
                                               every_axis}; }

Traits row(const Requantize&)        { return {plain, kPure, light, every_axis}; }
Traits row(const IntegerConv& op)    { return {plain, {op.activation.fn}, integer_taps, before(1)}; }
Traits row(const LookUp&)            { return {plain, kPure, light, axes_of_x}; }
Traits row(const FixedFunction&)     { return {plain, kPure, light, every_axis}; }
Traits row(const DivideBySum&)       { return {plain, kPure, light, leading_axes}; }

Traits row(const Cell&)              { return {arithmetic, {.recurs = true}, gate_products,
                                               batch_of_cell}; }
Traits row(const Recurrent&)         { return {arithmetic, {.can_fail = true, .recurs = true},
                                               gate_products, batch_of_steps}; }
Traits row(const SmallRecurrent&)    { return {plain, {.recurs = true}, table_and_head, no_axis}; }
Traits row(const ForwardSteps&)      { return {plain, {.can_fail = true, .recurs = true},
                                               state_products, no_axis}; }
Traits row(const BackwardSteps&)     { return {plain, {.recurs = true}, state_products, no_axis}; }

Traits row(const Reshape&)           { return {movement, kPure, light, no_axis}; }
Traits row(const Transpose&)         { return {movement, kPure, light, every_axis}; }
Traits row(const Slice& op)          { return {movement, kPure, light, all_but(op.axis)}; }
Traits row(const Expand&)            { return {movement, kPure, light, every_axis}; }
Traits row(const Windows& op)        { return {movement, kPure, light, all_but(op.axis)}; }
Traits row(const Concat& op)         { return {movement, kPure, light, all_but(op.axis)}; }
Traits row(const Pad& op)            { return {plain, kPure, light, unpadded(op)}; }
Traits row(const Gather& op)         { return {movement, kFallible, light, unindexed(op)}; }
Traits row(const Scatter& op)        { return {op.reduction == Fn::Identity ? plain : arithmetic,
                                               kFallible, light, no_axis}; }
Traits row(const TopK& op)           { return {arithmetic, kPure, light, all_but(op.axis)}; }

Traits row(const Cumulative& op)     { return {arithmetic, kPure, light, all_but(op.axis)}; }
Traits row(const Fourier&)           { return {arithmetic, kPure, light, outer_axes}; }
Traits row(const RegionPool&)        { return {arithmetic, kFallible, light, no_axis}; }
Traits row(const Pick&)              { return {plain, kPure, light, no_axis}; }
Traits row(const Random&)            { return {plain, {.varies = true}, light, no_axis}; }
Traits row(const Search&)            { return {plain, kPure, light, axes_of_x}; }
Traits row(const Text& op)           { return {plain, kFallible, light,
                                               op.width ? no_axis : every_axis}; }

Traits row(const Iota&)              { return {plain, kPure, light, no_axis}; }
Traits row(const DimValues&)         { return {plain, kPure, light, no_axis}; }
Traits row(const Measure&)           { return {plain, kEffect, light, no_axis}; }
Traits row(const Assert&)            { return {plain, kEffect, light, no_axis}; }
Traits row(const AssertFinite&)      { return {arithmetic, kEffect, light, no_axis}; }

Traits row(const If&)                { return {plain, kFallible, dearer_branch, no_axis}; }
Traits row(const Loop&)              { return {plain, {.can_fail = true, .recurs = true},
                                               every_trip, no_axis}; }
Traits row(const Gradient&)          { return {plain, kFallible, light, no_axis}; }
Traits row(const Composite&)         { return {plain, kFallible, light, no_axis}; }
// clang-format on

}  // namespace

Traits traits_of(const Op& op) {
  return op.dispatch([](const auto& of_its_class) { return row(of_its_class); });
}

bool is_elementwise(const Op& op) {
  using enum OpKind;
  constexpr OpKind kKinds[] = {Unary,    Elementwise, Select,     Cast,
                               Quantize, Dequantize,  Requantize, FixedFunction};
  return std::ranges::count(kKinds, op.kind()) > 0;
}

bool divides_integers(const Node& node) {
  const Fn function = traits_of(node.op).conduct.applies;
  return (function == Fn::Div || function == Fn::Mod || function == Fn::Fmod) &&
         is_integer(node.outputs[0]->type.dtype);
}

Dim count_multiply_adds(const Graph& graph) {
  Dim total = 0;
  for (const auto& node : graph.nodes()) total += traits_of(node->op).work(*node).multiply_adds;
  return total;
}

}  // namespace nnc
