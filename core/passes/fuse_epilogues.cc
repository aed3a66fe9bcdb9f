#include <unordered_set>

#include "core/builder/match.h"
#include "core/builder/weights.h"
#include "core/ir/folding.h"
#include "core/ir/weights.h"
#include "core/passes/passes.h"
#include "core/passes/rounding.h"

namespace nnc {
namespace {

// x * scale + bias along one axis. Each is a constant of one element or one for each channel.
struct ChannelAffine {
  std::optional<int> axis{};  // absent if both are scalars
  Expr scale{};
  Expr bias{};
  bool is_normalization = false;
};

// A Conv or FullyConnected node, taken apart.
struct Layer {
  explicit Layer(const Expr& out)
      : node(*out.value()->producer),
        conv(made_by<Conv>(out)),
        dense(made_by<FullyConnected>(out)),
        channel_axis(conv ? 1 : out.rank() - 1),
        channels(out.dim(channel_axis)),
        x(operand(out, 0)),
        weights(operand(out, 1)),
        bias(operand(out, 2)),
        residual(operand(out, 3)),
        activation(conv ? conv->activation : dense->activation) {}

  Expr emit() const {
    x.builder().absorb(node);
    const Op op = conv ? Op(Conv{conv->window, conv->groups, conv->transposed, activation})
                       : Op(FullyConnected{dense->transposed_weights, activation});
    return x.builder().emit(op, {x, weights, bias, residual});
  }

  // These refuse a change that would do more than round differently. Drop the layer then.
  bool apply(const ChannelAffine& affine) {
    if (x.builder().options().swappable) return apply_unseen(affine);
    return (!affine.scale || scale_by(affine.scale)) && (!affine.bias || add_bias(affine.bias));
  }

  // With no values to go by, a layer takes only its own bias, and a normalization after it.
  bool apply_unseen(const ChannelAffine& affine) {
    if (!affine.is_normalization) {
      if (affine.scale || bias || residual || affine.bias.size() != channels) return false;
      bias = affine.bias;
      return true;
    }
    if (!can_take(affine.scale)) return false;
    can_rely_on(x.builder().options(), !holds_huge_factors(affine.scale),
                "a normalization multiplies by more than 2^24");
    weights = scaled_weights(affine.scale);
    bias = bias ? bias * affine.scale + affine.bias : affine.bias;
    return true;
  }

  bool can_take(const Expr& factors) const {
    // Float16 weights have no range to spare, and scaled halves would be halves no more.
    return x.builder().options().weights != DType::float16 && !residual && weights.constant() &&
           weights.size() != 0 && !is_half(StoredForm(*weights.constant()).tensor.dtype()) &&
           factors.constant();
  }

  bool scale_by(const Expr& factors) {
    if (!can_take(factors) || dwarfs(bias)) return false;
    if (largest_magnitude(*factors.constant()) > kLargestMovedFactor) return false;
    if (spoils_exact_sums(factors, weights)) return false;
    const Expr scale = expand(factors, {channels});
    const Expr scaled = scaled_weights(scale);
    // A factor of zero is meant to wipe its weights out.
    const auto without_zeros = [&] {
      return select(0 < unary(Fn::Abs, scale), scale, scalar_like(scale, 1));
    };
    if (!keeps_range(weights, scaled) && !keeps_range(weights, scaled_weights(without_zeros())))
      return false;
    weights = scaled;
    if (bias) bias = bias * scale;
    return true;
  }

  bool add_bias(const Expr& addend) {
    if (dwarfs(addend) || dwarfs(bias)) return false;
    // Such as an epsilon, which counts where the other terms cancel.
    if ((bias || residual) && is_lost_in_products(addend, weights, depth())) return false;
    const Expr before = std::exchange(bias, expand(addend, {channels}));
    if (before) bias = before + bias;
    return !cancels(before, bias);
  }

  bool add_residual(const Expr& addend) {
    const bool may_dwarf = addend.constant() && (!inspected(addend) || dwarfs(addend));
    return !may_dwarf && !std::exchange(residual, addend);
  }

  Dim depth() const { return weights.size() / max(channels, 1); }
  bool dwarfs(const Expr& addend) const { return dwarfs_products(addend, weights, depth()); }

  Expr scaled_weights(const Expr& scale) const {
    const Shape& shape = weights.shape();
    if (dense && !dense->transposed_weights) return weights * scale;
    const bool by_group = conv && conv->transposed;
    const Shape rows =
        by_group ? Shape{conv->groups, shape[0] / conv->groups, shape[1]} : Shape{1, 1, shape[0]};
    const Expr grouped =
        reshape(weights, {rows[0], rows[1], rows[2], weights.size() / product(rows)});
    return reshape(grouped * reshape(scale, {rows[0], 1, rows[2], 1}), shape);
  }

  const Node& node;
  const Conv* conv;
  const FullyConnected* dense;
  int channel_axis;
  Dim channels;
  Expr x, weights, bias, residual;
  Activation activation;
};

// The axis of `from` that becomes `axis` of its reshaping `to`, if one stays whole.
std::optional<int> axis_before_reshape(const Shape& from, const Shape& to, int axis) {
  const Dim inner = product(std::span(to).subspan(axis + 1));
  for (int candidate = 0; candidate < std::ssize(from); ++candidate) {
    if (from[candidate] == to[axis] && product(std::span(from).subspan(candidate + 1)) == inner) {
      return candidate;
    }
  }
  return std::nullopt;
}

// `function`(x, constant), if that is a scale or a bias along one axis.
std::optional<ChannelAffine> as_affine(Fn function, const Expr& x, const Expr& constant) {
  if (!constant.constant() || constant.rank() > x.rank()) return std::nullopt;
  ChannelAffine affine;
  for (int axis = 0; axis < constant.rank(); ++axis) {
    if (constant.dim(axis) == 1) continue;
    if (affine.axis) return std::nullopt;
    affine.axis = x.rank() - constant.rank() + axis;
  }
  const Expr flat = reshape(constant, {constant.size()});
  switch (function) {
    case Fn::Sum: affine.bias = flat; break;
    case Fn::Sub: affine.bias = -flat; break;
    case Fn::Prod: affine.scale = flat; break;
    case Fn::Div:
      // Any other reciprocal is rounded, and a sum that divides exactly would then fall just short.
      if (!inspected(constant) || !holds_powers_of_two(constant)) return std::nullopt;
      affine.scale = 1.0 / flat;
      break;
    default: return std::nullopt;
  }
  return affine;
}

class EpilogueFusion {
 public:
  enum Reach { kWeightsOnly, kEpiloguesToo };

  explicit EpilogueFusion(Reach reach) : reach_(reach) {}

  std::optional<Exprs> operator()(const Site& site) {
    for (std::size_t i = 0; i < site.inputs.size(); ++i) {
      if (site.inputs[i] && site.node.inputs[i]->uses > 1) shared_.insert(site.inputs[i].value());
    }
    const bool is_float32 =
        site.node.outputs.size() == 1 && site.node.outputs[0]->type.dtype == DType::float32;
    const Expr fused = is_float32 ? fuse(site) : Expr();
    return fused ? std::optional(Exprs{fused}) : std::nullopt;
  }

 private:
  using Change = std::function<bool(Layer&, std::optional<int> axis)>;

  Expr fuse(const Site& site) {
    const Op& op = site.node.op;
    const Exprs& in = site.inputs;
    if (const auto* unary = op.as<Unary>(); unary && reach_ == kEpiloguesToo)
      return add_activation(in[0], unary->function);
    if (const auto* affine = op.as<BiasScale>())
      return add_affine(in[0], {affine->axis, in[1], in[2], /*is_normalization=*/true});
    const auto* elementwise = op.as<Elementwise>();
    if (!elementwise || in.size() != 2) return {};
    const Fn function = elementwise->function;
    const bool commutes = function == Fn::Sum || function == Fn::Prod;
    for (int side = 0; side < (commutes ? 2 : 1); ++side) {
      const Expr& x = in[side];
      const Expr& other = in[1 - side];
      if (x.type() != site.node.outputs[0]->type) continue;
      Expr fused;
      if (const auto affine = as_affine(function, x, other)) {
        fused = add_affine(x, *affine);
      } else if (function == Fn::Sum && other.shape() == x.shape() && reach_ == kEpiloguesToo) {
        fused = add_residual(x, other);
      }
      if (fused) return fused;
    }
    return {};
  }

  Expr add_activation(const Expr& x, const Activation& function) {
    return change_layer(x, std::nullopt, [&](Layer& layer, std::optional<int>) {
      layer.activation = function;
      return true;
    });
  }

  Expr add_residual(const Expr& x, const Expr& residual) {
    if (!made_by<Conv>(x) && !made_by<FullyConnected>(x)) return {};
    return change_layer(x, std::nullopt, [&](Layer& layer, std::optional<int>) {
      return layer.add_residual(residual);
    });
  }

  Expr add_affine(const Expr& x, const ChannelAffine& affine) {
    return change_layer(x, affine.axis, [&](Layer& layer, std::optional<int> axis) {
      if (axis && *axis != layer.channel_axis) return false;
      return layer.apply(affine);
    });
  }

  // Remakes x with a change to the layer that it comes from, through any reshapes and transposes.
  // `axis` follows them back. Gives nothing if the layer's result is needed as it is.
  Expr change_layer(const Expr& x, std::optional<int> axis, const Change& change, int depth = 0) {
    constexpr int kMaxMovements = 4;
    if (shared_.contains(x.value()) || depth > kMaxMovements) return {};
    if (made_by<Conv>(x) || made_by<FullyConnected>(x)) {
      Layer layer(x);
      return layer.activation.fn == Fn::Identity && change(layer, axis) ? layer.emit() : Expr();
    }
    if (const auto* moved = made_by<Transpose>(x)) {
      if (axis) axis = moved->permutation[*axis];
    } else if (!made_by<Reshape>(x)) {
      return {};
    } else if (axis) {
      axis = axis_before_reshape(operand(x).shape(), x.shape(), *axis);
      if (!axis) return {};
    }
    const Expr changed = change_layer(operand(x), axis, change, depth + 1);
    return changed ? x.builder().emit(x.value()->producer->op, {changed}) : Expr();
  }

  Reach reach_;
  std::unordered_set<const Value*> shared_;  // new values that more than one node reads
};

}  // namespace

Graph fuse_epilogues(const Graph& graph, const Options& options) {
  return rewrite(graph, options, EpilogueFusion(EpilogueFusion::kEpiloguesToo));
}

Graph fuse_scales_and_biases(const Graph& graph, const Options& options) {
  return rewrite(graph, options, EpilogueFusion(EpilogueFusion::kWeightsOnly));
}

}  // namespace nnc
