#include <algorithm>
#include <cmath>
#include <limits>

#include "core/builder/match.h"
#include "core/ops/quantized.h"
#include "core/passes/passes.h"

namespace nnc {
namespace {

// Int32 holds the sum of this many products of two differences of bytes.
constexpr std::int64_t kLongestIntegerSum = std::numeric_limits<std::int32_t>::max() / (255 * 255);

// Whether `values`, broadcast to this rank, varies along `axis` at most. -1 is no axis.
bool varies_only_along(const Shape& values, int rank, int axis) {
  const int first = rank - static_cast<int>(values.size());
  for (int i = first; i < rank; ++i) {
    if (i < 0 || (i != axis && values[i - first] != 1)) return false;
  }
  return true;
}

// What an input of the node was dequantized from, with a scalar or, along `axis`, a vector as its
// scale and zero point. This reads the old graph, since in the new one constants are folded.
std::optional<ops::Quantized> quantized_input(const Site& site, std::size_t index, int axis = -1) {
  const Node* source = site.node.inputs[index]->producer;
  if (!source || !source->op.as<Dequantize>() || !is_byte(source->inputs[0]->type.dtype))
    return std::nullopt;
  ops::Quantized x{site.mapped(source->inputs[0]), site.mapped(source->inputs[1]),
                   site.mapped(source->inputs[2])};
  for (Expr* parameter : {&x.scale, &x.zero}) {
    if (!varies_only_along(parameter->shape(), x.values.rank(), axis)) return std::nullopt;
    *parameter = reshape(*parameter, parameter->size() == 1 ? Shape{} : Shape{parameter->size()});
  }
  return x;
}

Expr integer_product(const Site& site) {
  const Op& op = site.node.op;
  const auto* dense = op.as<FullyConnected>();
  const auto* conv = op.as<Conv>();
  // Grouped convolutions are quicker in float32.
  if (!op.as<MatMul>() && !dense && (!conv || conv->transposed || conv->groups > 1)) return {};
  const bool by_row = conv || (dense && dense->transposed_weights);
  const auto x = quantized_input(site, 0);
  auto weights = quantized_input(site, 1, by_row ? 0 : site.inputs[1].rank() - 1);
  if (!x || !weights || site.node.input(3)) return {};
  const Dim depth =
      conv ? product(std::span(weights->values.shape()).subspan(1)) : x->values.dim(-1);
  if (!provably_le(depth, kLongestIntegerSum)) return {};

  // The kernel takes the product of the two scales, which must not have left float32's range.
  const Tensor* scale = x->scale.constant() ? (x->scale * weights->scale).constant() : nullptr;
  const auto is_normal = [](float value) { return std::isnormal(value); };
  if (scale && !std::ranges::all_of(scale->as<float>(), is_normal)) return {};

  const Expr bias = site.node.input(2) ? site.inputs[2] : Expr();
  if (conv) return unary(conv->activation, quantized_conv({conv->window}, *x, *weights, bias));
  if (by_row) weights->values = transpose(weights->values, {1, 0});
  return unary(dense ? dense->activation : Activation{}, quantized_matmul(*x, *weights, bias));
}

// The inputs of the integer product that makes input `index` of the node, which alone reads it, and
// which has no activation yet. An int32 product that is cast to float32 counts as scaled by
// nothing.
Exprs open_product(const Site& site, std::size_t index) {
  const Value* old = site.node.inputs[index];
  Expr x = site.inputs[index];
  if (old->uses > 1 || x.dtype() != DType::float32 || x.type() != site.node.outputs[0]->type)
    return {};
  if (const auto* conversion = made_by<Cast>(x)) {
    const Value* uncast = old->producer ? old->producer->input(0) : nullptr;
    if (conversion->bitwise || !uncast || uncast->uses > 1) return {};
    x = operand(x);
  }
  const auto* product = made_by<IntegerMatMul>(x);
  if (!product || product->activation.fn != Fn::Identity || product->narrowing.to != DType::int32)
    return {};
  Exprs inputs;
  for (int i = 0; i <= IntegerMatMul::kShift; ++i) inputs.push_back(operand(x, i));
  return inputs;
}

Expr replace_product(const Site& site, const Exprs& inputs, std::size_t replaced,
                     const Activation& activation = {}) {
  const Expr& x = site.inputs[replaced];
  site.builder.absorb(*(made_by<Cast>(x) ? operand(x) : x).value()->producer);
  return site.builder.emit(IntegerMatMul{activation}, inputs);
}

Expr extended_product(const Site& site) {
  using enum IntegerProduct::Input;
  if (const auto* function = site.node.op.as<Unary>()) {
    const Exprs inputs = open_product(site, 0);
    return inputs.empty() || !inputs[kScale] ? Expr()
                                             : replace_product(site, inputs, 0, function->function);
  }
  const auto* op = site.node.op.as<Elementwise>();
  if (!op || site.inputs.size() != 2) return {};
  for (std::size_t side : {0, 1}) {
    Exprs inputs = open_product(site, side);
    const Expr& other = site.inputs[1 - side];
    if (inputs.empty() || inputs[kShift]) continue;
    const int rank = site.inputs[side].rank();
    if (op->function != (inputs[kScale] ? Fn::Sum : Fn::Prod) ||
        !varies_only_along(other.shape(), rank, rank - 1))
      continue;
    inputs[inputs[kScale] ? kShift : kScale] = other;
    return replace_product(site, inputs, side);
  }
  return {};
}

}  // namespace

Graph fuse_quantized(const Graph& graph, const Options& options) {
  return rewrite(graph, options, [](const Site& site) -> std::optional<Exprs> {
    Expr fused = integer_product(site);
    if (!fused) fused = extended_product(site);
    return fused ? std::optional(Exprs{fused}) : std::nullopt;
  });
}

}  // namespace nnc
