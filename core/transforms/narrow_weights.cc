// --weights: puts a narrow constant (core/ir/weights.h) in the place of each layer's weights.
#include <map>
#include <tuple>

#include "core/builder/weights.h"
#include "core/ir/weights.h"
#include "core/ops/movement.h"
#include "core/passes/fourier_basis.h"
#include "core/transforms/transforms.h"
#include "core/transforms/weight_rounding.h"

namespace nnc {
namespace {

constexpr std::int64_t kBlockInputs = 64;

// A layer's weights as [groups, terms, channels, terms]: each channel of a group is one sum.
struct Sums {
  static constexpr int kBefore = 1, kChannels = 2, kAfter = 3;

  Shape shape;
  std::int64_t columns;    // the sums that share their activations
  int input_axis;          // kBefore or kAfter: where the layer's input channels are
  std::int64_t block = 0;  // along it, the terms of kBlockInputs of them, if panels can hold that
  std::int64_t taps = 1;   // of each input channel, where they lie with it along kAfter

  // In these weights, or in a copy that is longer along the input axis.
  InputRuns runs_in(const Expr& weights) const {
    const std::int64_t extent = weights.dim(input_axis).value();
    if (input_axis == kAfter) return {extent / taps, taps};
    return {extent, (shape[kChannels] * shape[kAfter]).value()};
  }
  std::int64_t depth() const { return (shape[kBefore] * shape[kAfter]).value(); }
};

// A convolution sums one tap after another, so its blocks must end with the channels.
Sums sums_of(const Conv& conv, const Shape& shape) {
  const Dim in_group = shape[0] / conv.groups, taps = product(std::span(shape).subspan(2));
  const Dim inputs = conv.transposed ? in_group : shape[1];
  const std::int64_t block = taps == 1 || inputs % kBlockInputs == 0 ? kBlockInputs : 0;
  if (conv.transposed) {
    return {{conv.groups, inputs, shape[1], taps}, shape[1].value(), Sums::kBefore, block};
  }
  return {{1, 1, shape[0], inputs * taps},
          in_group.value(),
          Sums::kAfter,
          block * taps.value(),
          taps.value()};
}

Sums sums_of(const Node& node, const Shape& shape) {
  if (const auto* conv = node.op.as<Conv>()) return sums_of(*conv, shape);
  if (node.op.as<Gather>()) {  // Each row is a channel, as it is in a product that is tied to it.
    return {
        {1, 1, shape[0], product(shape) / shape[0]}, shape[0].value(), Sums::kAfter, kBlockInputs};
  }
  const auto* dense = node.op.as<FullyConnected>();
  const Dim size = product(shape);
  const Dim &rows = shape[shape.size() - 2], &columns = shape.back();
  if (node.op.as<MatMul>() || (dense && !dense->transposed_weights)) {
    return {
        {size / (rows * columns), rows, columns, 1}, columns.value(), Sums::kBefore, kBlockInputs};
  }
  return {{1, 1, size / columns, columns}, rows.value(), Sums::kAfter, kBlockInputs};
}

// Whether it saves enough to pay for what it loses.
bool is_worth_narrowing(const Node& node, const Sums& sums, DType to) {
  if (node.op.as<Gather>()) {  // A smaller table is likely to hold exact values, and no embeddings.
    constexpr std::int64_t kFewestRows = 256, kFewestFeatures = 32;
    return to == DType::int8 && sums.columns >= kFewestRows && sums.depth() >= kFewestFeatures;
  }
  constexpr std::int64_t kFewestColumns = 4;  // others are not stored in panels
  if (to != DType::int8) return sums.columns >= kFewestColumns;
  // A depthwise layer's few taps are widened again on every run.
  constexpr std::int64_t kFewestWeights = 1024, kFewestDepthwiseWeights = 4096, kFewestTerms = 8;
  const auto* conv = node.op.as<Conv>();
  const bool is_depthwise = conv && conv->groups > 1 && sums.columns == 1;
  const bool is_differentiated = node.op.as<ForwardSteps>() || node.op.as<BackwardSteps>();
  return !is_differentiated && sums.depth() >= kFewestTerms &&
         (is_depthwise || sums.columns >= kFewestColumns) &&
         product(sums.shape).value() >= (is_depthwise ? kFewestDepthwiseWeights : kFewestWeights);
}

// Blocks get an axis of their own, once the last is filled up.
ops::Quantized round_by_blocks(const Expr& weights, const Sums& sums) {
  const int axis = sums.input_axis;
  const Dim blocks = ceil_div(weights.dim(axis), sums.block);
  Shape split = sums.shape;
  split[axis] = sums.block;
  split.insert(split.begin() + axis, blocks);
  const Expr filled = ops::pad_axis(weights, axis, 0, blocks * sums.block - weights.dim(axis));
  return round_to_span(reshape(filled, split), {axis == Sums::kBefore ? 2 : 1, Sums::kAfter + 1},
                       sums.runs_in(filled));
}

// What rounding with these scales loses, but for a constant factor.
double rounding_noise(const Expr& scales) {
  double sum = 0;
  for (const double scale : scales.constant()->to_doubles()) sum += scale * scale;
  return sum / static_cast<double>(scales.constant()->size());
}

// Blocks take more room and time, so they must gain a bit. They do where a few weights stand out.
ops::Quantized rounded(const Expr& weights, const Sums& sums) {
  constexpr double kNoiseOfOneBit = 4;
  const ops::Quantized by_channel =
      round_to_span(weights, {Sums::kBefore, Sums::kAfter}, sums.runs_in(weights));
  const bool has_blocks = sums.block > 0 && sums.shape[sums.input_axis].value() > sums.block;
  if (!has_blocks || !inspected(weights)) return by_channel;
  const ops::Quantized by_block = round_by_blocks(weights, sums);
  const bool gains =
      rounding_noise(by_block.scale) * kNoiseOfOneBit < rounding_noise(by_channel.scale);
  return gains ? by_block : by_channel;
}

// The inputs of a narrow constant, or none for weights that are too sensitive.
using Stored = std::vector<Tensor>;

Stored store(const Expr& weights, const Sums& sums, DType to) {
  if (to != DType::int8) return {*cast(weights, to).constant()};
  if (is_sensitive(weights, Sums::kChannels)) {
    if (!weights.builder().options().swappable) return {};
    unsupported("its weights do not round to 8 bits, so --swappable needs --keep-float for it");
  }
  const auto [codes, scale, zero] = rounded(weights, sums);
  return {*codes.constant(), *scale.constant(), *zero.constant()};
}

// In the shape of the sums.
Expr narrow_constant(Builder& builder, const Stored& stored, const Sums& sums) {
  Exprs parts;
  for (const Tensor& tensor : stored) parts.push_back(builder.constant(tensor));
  const Op widen = parts.size() == 1 ? Op(Cast{DType::float32}) : Op(Dequantize{});
  const Expr floats = builder.append(widen, parts)[0];  // which emit() would fold
  if (floats.shape() == sums.shape) return floats;
  const int axis = sums.input_axis;
  return slice(ops::merge_axes(floats, axis, axis + 2), axis, 0, sums.shape[axis]);
}

class Narrower {
 public:
  std::optional<Exprs> operator()(const Site& site) {
    if (is_kept_float(site.node, site.builder.options())) return std::nullopt;
    Exprs inputs = site.inputs;
    bool narrows = false, is_spared = false;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Expr& weights = site.inputs[i];
      if (!reads_narrow(site.node, i) || !is_float32_constant(weights)) continue;
      const Sums sums = sums_of(site.node, weights.shape());
      if (!is_worth_narrowing(site.node, sums, site.builder.options().weights)) continue;
      const Stored& stored = store_once(site, i, sums);
      is_spared = stored.empty();
      if (is_spared) continue;
      inputs[i] = reshape(narrow_constant(site.builder, stored, sums), weights.shape());
      narrows = true;
    }
    if (narrows) return site.builder.append(site.node.op, inputs);
    const Expr factored = is_spared ? factored_fourier_layer(site, kExportersError) : Expr();
    return factored ? std::optional(Exprs{factored}) : std::nullopt;
  }

 private:
  static bool is_float32_constant(const Expr& x) {
    return x && x.constant() && x.dtype() == DType::float32 && x.size() != 0;
  }

  // The copies of an unrolled cell share one result.
  const Stored& store_once(const Site& site, std::size_t input, const Sums& sums) {
    const auto [entry, is_new] =
        stored_.try_emplace({site.node.inputs[input], to_extents(sums.shape), sums.block});
    const DType to = site.builder.options().weights;
    if (is_new) entry->second = store(reshape(site.inputs[input], sums.shape), sums, to);
    return entry->second;
  }

  std::map<std::tuple<const Value*, Extents, std::int64_t>, Stored> stored_;
};

}  // namespace

Graph narrow_weights(const Graph& graph, const Options& options) {
  return rewrite(graph, options, Narrower());
}

}  // namespace nnc
