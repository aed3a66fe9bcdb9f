#include <algorithm>
#include <cmath>
#include <limits>

#include "core/builder/match.h"
#include "core/builder/weights.h"
#include "core/passes/dequantized.h"
#include "core/passes/passes.h"

namespace nnc {
namespace {

using enum IntegerProduct::Input;

// Int32 holds the sum of this many products of two differences of bytes.
constexpr std::int64_t kLongestIntegerSum = std::numeric_limits<std::int32_t>::max() / (255 * 255);

// ---- The integer ops take 16 bits with a sign

bool restores_uint16(const Node& node) {
  return node.op.as<Dequantize>() && node.inputs[0]->type.dtype == DType::uint16;
}

// The values less 2^15, where that costs nothing at run time.
Expr as_int16(const Expr& values) {
  if (values.constant()) return cast(cast(values, DType::int32) + INT16_MIN, DType::int16);
  const auto* rounding = made_by<Quantize>(values);
  if (!rounding) return {};
  Expr moved;
  values.builder().on_behalf_of(values.value()->producer->origins, [&] {
    moved = values.builder().emit(
        Quantize{DType::int16, rounding->halves_away},
        {operand(values, 0), operand(values, 1), operand(values, 2) + INT16_MIN});
  });
  return moved;
}

std::optional<Exprs> through_int16(const Site& site) {
  const Expr values = restores_uint16(site.node) ? as_int16(site.inputs[0]) : Expr();
  if (!values) return std::nullopt;
  return site.builder.emit_all(Dequantize{}, {values, site.inputs[1], site.inputs[2] + INT16_MIN});
}

// ---- Products of dequantized tensors

// The weights of a product, with parameters that are scalars or go by the result's channels.
std::optional<ops::Quantized> integer_weights(const Site& site) {
  const auto* dense = site.node.op.as<FullyConnected>();
  const auto* conv = site.node.op.as<Conv>();
  const Expr& real = site.inputs[1];
  const auto along = [&](int axis) { return dequantized(site, site.node.inputs[1], axis); };
  if (!conv) {
    if (!dense || !dense->transposed_weights) return along(real.rank() - 1);
    auto weights = along(0);
    if (weights) weights->values = transpose(weights->values, {1, 0});
    return weights;
  }
  if (!conv->transposed || (real.dim(0) == conv->groups && real.dim(1) == 1)) return along(0);
  // Every group has the same parameters.
  auto weights = along(1);
  if (!weights) return std::nullopt;
  for (Expr* parameter : {&weights->scale, &weights->zero}) {
    if (parameter->rank() > 0)
      *parameter = ops::flattened(expand(*parameter, {conv->groups, real.dim(1)}));
  }
  return weights;
}

Dim depth_of(const Site& site) {
  const auto* conv = site.node.op.as<Conv>();
  if (!conv) return site.inputs[0].dim(-1);
  return site.inputs[0].dim(1) / conv->groups * product(conv->window.kernel);
}

// A bias that is a whole number of the sums' steps was stored so, and joins them before they are
// scaled. Another stays as it is.
Expr joined_if_whole(const Expr& bias, const Expr& step, const Dim& depth) {
  constexpr float kTolerance = 4 * std::numeric_limits<float>::epsilon();
  constexpr std::int64_t kMostSteps = 1 << 20;
  if (!bias || !provably_le(depth, kLongestIntegerSum - ceil_div(Dim(kMostSteps), 255 * 255)))
    return bias;
  const Expr steps = bias / step;
  const auto is_whole = [](float value) {
    return std::abs(value) < kMostSteps &&
           std::abs(value - std::round(value)) <= std::abs(value) * kTolerance;
  };
  const Tensor* known = inspected(steps);
  if (!known || !std::ranges::all_of(known->as<float>(), is_whole)) return bias;
  return cast(unary(Fn::Round, steps), DType::int32);
}

Expr integer_product(const Site& site) {
  const Op& op = site.node.op;
  const auto* dense = op.as<FullyConnected>();
  const auto* conv = op.as<Conv>();
  if ((!op.as<MatMul>() && !dense && !conv) || site.node.input(3)) return {};
  const auto x = dequantized(site, site.node.inputs[0]);
  if (!x) return {};
  const auto weights = integer_weights(site);
  if (!weights || !is_byte(weights->values.dtype())) return {};
  if (!provably_le(depth_of(site), kLongestIntegerSum)) return {};
  // Sums of 16 bits are quick only where the weights show that they fit.
  if (!is_byte(x->values.dtype()) && !inspected(weights->values)) return {};

  // The kernel takes the product of the two scales, which must not have left float32's range.
  const Expr step = x->scale * weights->scale;
  const auto is_normal = [](float value) { return std::isnormal(value); };
  const bool is_usable =
      !step.constant() || std::ranges::all_of(step.constant()->as<float>(), is_normal);
  if (!can_rely_on(site.builder.options(), is_usable, "a product of two scales underflows"))
    return {};

  const Expr bias = joined_if_whole(site.mapped(site.node.input(2)), step, depth_of(site));
  if (conv) return unary(conv->activation, quantized_conv(*conv, *x, *weights, bias));
  return unary(dense ? dense->activation : Activation{}, quantized_matmul(*x, *weights, bias));
}

// ---- What follows an integer product

// An integer product that has no activation yet, taken apart.
struct OpenProduct {
  // `values` as they go by column, if they vary along no other axis of the result.
  Expr by_column(const Expr& values) const {
    const bool is_conv = node->op.as<IntegerConv>();
    const int rank = static_cast<int>(node->outputs[0]->type.shape.size());
    if (!varies_only_along(values.shape(), rank, is_conv ? 1 : rank - 1)) return {};
    if (!is_conv) return values;
    return reshape(values, values.size() == 1 ? Shape{} : Shape{values.size()});
  }

  Expr emit(const Activation& activation = {}) const {
    Builder& builder = inputs[kA].builder();
    builder.absorb(*node);
    const auto* conv = node->op.as<IntegerConv>();
    return builder.emit(
        conv ? Op(IntegerConv{conv->window, conv->groups, conv->transposed, activation})
             : Op(IntegerMatMul{activation}),
        inputs);
  }

  const Node* node;
  Exprs inputs{};
};

// The one that makes input `index` of the node, which alone reads it. An int32 product that is cast
// to float32 counts as scaled by nothing.
std::optional<OpenProduct> open_product(const Site& site, std::size_t index) {
  const Value* old = site.node.inputs[index];
  Expr x = site.inputs[index];
  if (old->uses > 1 || x.dtype() != DType::float32 || x.type() != site.node.outputs[0]->type)
    return std::nullopt;
  if (const auto* conversion = made_by<Cast>(x)) {
    const Value* uncast = old->producer ? old->producer->input(0) : nullptr;
    if (conversion->bitwise || !uncast || uncast->uses > 1) return std::nullopt;
    x = operand(x);
  }
  const auto is_open = [](const auto* op) {
    return op && op->activation.fn == Fn::Identity && op->narrowing.to == DType::int32;
  };
  if ((!is_open(made_by<IntegerMatMul>(x)) && !is_open(made_by<IntegerConv>(x))) ||
      operand(x, kMantissas))
    return std::nullopt;
  OpenProduct product{x.value()->producer};
  for (int i = 0; i <= kShift; ++i) product.inputs.push_back(operand(x, i));
  return product;
}

Expr extended_product(const Site& site) {
  if (const auto* function = site.node.op.as<Unary>()) {
    const auto product = open_product(site, 0);
    return product && product->inputs[kScale] ? product->emit(function->function) : Expr();
  }
  const auto* op = site.node.op.as<Elementwise>();
  if (!op || site.inputs.size() != 2) return {};
  for (std::size_t side : {0, 1}) {
    auto product = open_product(site, side);
    if (!product || product->inputs[kShift]) continue;
    const bool is_scaled = bool(product->inputs[kScale]);
    const Expr other = product->by_column(site.inputs[1 - side]);
    if (!other || op->function != (is_scaled ? Fn::Sum : Fn::Prod)) continue;
    product->inputs[is_scaled ? kShift : kScale] = other;
    return product->emit();
  }
  return {};
}

}  // namespace

Graph fuse_quantized(const Graph& graph, const Options& options) {
  const auto fuse = [](const Site& site) -> std::optional<Exprs> {
    Expr fused = integer_product(site);
    if (!fused) fused = extended_product(site);
    return fused ? std::optional(Exprs{fused}) : std::nullopt;
  };
  if (!graph.any_node(restores_uint16)) return rewrite(graph, options, fuse);
  return rewrite(rewrite(graph, options, through_int16), options, fuse);
}

}  // namespace nnc
