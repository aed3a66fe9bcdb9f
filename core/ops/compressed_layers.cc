#include "core/ops/compressed_layers.h"

#include <cmath>
#include <limits>
#include <utility>

#include "core/ops/integer_lstm.h"
#include "core/ops/recurrent.h"
#include "core/ops/scan_steps.h"

namespace nnc::ops {
namespace {

// `in` are a Recurrent's inputs, without the axis of directions and with one bias.
Exprs fused_layer(const CellSpec& spec, Exprs in) {
  in[kBias] = concat({in[kBias], in[kX].builder().full(DType::float32, in[kBias].shape(), 0)}, 0);
  for (std::size_t i = kW; i < in.size(); ++i) {
    if (in[i]) in[i] = unsqueeze(in[i], {0});
  }
  Exprs results = in[kX].builder().emit_all(Recurrent{{spec}}, in);
  for (int axis = 1; Expr & result : results) result = squeeze(result, {std::exchange(axis, 0)});
  return results;
}

// An LSTM's gates side by side.
struct FloatLstm {
  CellSpec spec{};
  Matrix w{}, r{};
  Expr bias{}, norms{};  // [4 * H]
  Expr peepholes{};      // as a Cell's
  Matrix projection{};
  Expr projection_bias{};
  std::optional<float> projection_clip{};
};

// Without an input gate, i is 1 - f: the same gate with its terms negated.
FloatLstm side_by_side(const Lstm& given) {
  const bool is_coupled = !given.w[0];
  const auto matrices = [&](const Lstm::Gates& gates) {
    Exprs values, scales;
    for (const int gate : {is_coupled ? 1 : 0, 1, 2, 3}) {
      const Matrix matrix = to_matrix(gates[gate], given.symmetric);
      values.push_back(matrix.values);
      if (matrix.scales) scales.push_back(matrix.scales);
    }
    Expr& factor = scales.empty() ? values[0] : scales[0];
    if (is_coupled) factor = -factor;
    if (!scales.empty()) expect_count(scales.size(), values.size(), "the list of quantized gates");
    return Matrix{concat(values, 0), scales.empty() ? Expr() : concat(scales, 0), given.symmetric};
  };
  const auto vectors = [&](const Lstm::Gates& gates, const Extents& rest, double coupled_sign) {
    if (!gates[1]) return Expr();
    Exprs all{is_coupled ? gates[1].real() * coupled_sign : gates[0].real()};
    for (const std::int64_t gate : rest) all.push_back(gates[gate].real());
    return concat(all, 0);
  };
  return {.spec = {.kind = CellKind::lstm,
                   .gate_order = "ifco",
                   .activations = {{Fn::Sigmoid}, given.activation, given.activation},
                   .cell_clip = given.cell_clip},
          .w = matrices(given.w),
          .r = matrices(given.r),
          .bias = vectors(given.biases, {1, 2, 3}, -1),
          .norms = vectors(given.norms, {1, 2, 3}, 1),
          .peepholes = vectors(given.peepholes, {3, 1}, -1),
          .projection = to_matrix(given.projection, given.symmetric),
          .projection_bias = given.projection_bias,
          .projection_clip = given.projection_clip};
}

Expr projected(const FloatLstm& layer, const Expr& h) {
  if (!layer.projection.values) return h;
  const Expr y = apply(layer.projection, h, layer.projection_bias);
  const std::optional<float>& bound = layer.projection_clip;
  return bound ? unary(Fn::Clip, y, -*bound, *bound) : y;
}

Exprs float_lstm(const Expr& x, const FloatLstm& layer, const Expr& h, const Expr& c) {
  expect_shape(layer.bias, {c.dim(1) * 4}, "the gates' biases");
  if (layer.norms) expect_shape(layer.norms, {c.dim(1) * 4}, "the gates' scales");
  if (layer.peepholes) expect_shape(layer.peepholes, {c.dim(1) * 3}, "the peepholes");
  if (!layer.w.scales && !layer.r.scales && !layer.norms && !layer.projection.values) {
    return fused_layer(layer.spec,
                       {x, layer.w.values, layer.r.values, layer.bias, {}, h, c, layer.peepholes});
  }

  FloatLstm inner = layer;
  const std::array tensors{
      &inner.r.values,          &inner.r.scales,       &inner.bias,
      &inner.peepholes,         &inner.norms,          &inner.projection.values,
      &inner.projection.scales, &inner.projection_bias};
  Exprs captures;
  for (const Expr* tensor : tensors) captures.push_back(*tensor);
  const auto step = [&](const Expr& sums, const Exprs& states, const Exprs& inside) {
    for (std::size_t i = 0; i < tensors.size(); ++i) *tensors[i] = inside[i];
    const Exprs next = lstm_equations(inner.spec, sums + apply(inner.r, states[0]), states[1],
                                      inner.peepholes, {inner.norms, inner.bias});
    return Exprs{projected(inner, next[0]), next[1]};
  };
  // Normalized gates take their bias afterwards.
  return scan_steps(apply(layer.w, x, layer.norms ? Expr() : layer.bias), {h, c}, captures, step);
}

// [B, M, filters], with the newest last.
Expr svdf_memory(const Expr& memory, const Expr& taps, const Expr& features) {
  const Expr before = reshape(memory, {features.dim(0), taps.dim(1), taps.dim(0)});
  return concat({slice(before, 1, 1, taps.dim(1) - 1), unsqueeze(features, {1})}, 1);
}

// From [B, filters] to [B, units].
Expr by_unit(const Expr& sums, std::int64_t rank) {
  const Dim units = sums.dim(1) / positive(rank, "the rank");
  return reduce(Fn::Sum, reshape(sums, {sums.dim(0), units, rank}), {2}, false);
}

// A depthwise convolution, or one for each byte of int16 taps.
Expr integer_svdf_sums(const Expr& memory, const Expr& taps) {
  const Conv geometry{{{taps.dim(1).value()}, {1}, {1}, {0}, {0}}, taps.dim(0).value()};
  const auto sums = [&](const Expr& bytes) {
    return squeeze(integer_layer(move_axis(memory, 2, 1), 0, {geometry, unsqueeze(bytes, {1})}),
                   {2});
  };
  if (is_byte(taps.dtype())) return sums(taps);
  const Expr high = cast(binary(Fn::ShiftRight, taps, scalar_like(taps, 8)), DType::int8);
  const Expr low = cast(binary(Fn::BitwiseAnd, taps, scalar_like(taps, UINT8_MAX)), DType::uint8);
  return requantize({Fn::Sum, {.headroom = 8}}, sums(high), sums(low));
}

}  // namespace

Quantized quantize_rows(const Expr& x, int axis, bool symmetric) {
  // A row of zeros takes any scale.
  constexpr float kLeastRange = std::numeric_limits<float>::min() * (1 << 8);
  const Extents axes = axis_range(axis, x.rank());
  const auto at_least = [](const Expr& values, float least) {
    return unary(Fn::Clip, values, least, HUGE_VALF);
  };
  Quantized result;
  if (symmetric) {
    result.scale = at_least(reduce(Fn::Max, unary(Fn::Abs, x), axes), kLeastRange) / INT8_MAX;
  } else {
    const Expr below = at_least(-reduce(Fn::Min, x, axes), 0);
    result.scale = (at_least(reduce(Fn::Max, x, axes), kLeastRange) + below) / UINT8_MAX;
    result.zero = unary(Fn::Round, below / result.scale) + INT8_MIN;
  }
  result.values = x.builder().emit(Quantize{DType::int8, /*halves_away=*/true},
                                   {x, result.scale, symmetric ? scalar_like(x, 0) : result.zero});
  return result;
}

Matrix to_matrix(const Stored& weights, bool symmetric) {
  if (!weights) return {};
  expect_rank(weights.values, 2, "a matrix of weights");
  if (weights.is_real()) return {weights.values};
  const Quantized bytes = weights.dynamic_weights(0);
  return {bytes.values, bytes.scale, symmetric};
}

Expr apply(const Matrix& matrix, const Expr& x, const Expr& bias) {
  expect_rank(matrix.values, 2, "the weights");
  if (!matrix.scales) {
    return x.builder().emit(FullyConnected{.transposed_weights = true},
                            {x, cast(matrix.values, x.dtype()), bias});
  }
  return quantized_matmul(quantize_rows(x, x.axis(-1), matrix.symmetric),
                          {transpose(matrix.values, {1, 0}), matrix.scales}, bias);
}

Exprs plain_rnn(const Expr& x, const PlainRnn& layer, const Expr& h) {
  const Matrix w = to_matrix(layer.w, layer.symmetric), r = to_matrix(layer.r, layer.symmetric);
  if (!w.scales && !r.scales) {
    return fused_layer({CellKind::rnn, "i", {layer.activation}},
                       {x, w.values, r.values, layer.bias, {}, state_rows(h, x)});
  }
  const auto step = [&](const Expr& sums, const Exprs& states, const Exprs& in) {
    return Exprs{unary(layer.activation, sums + apply({in[0], in[1], r.symmetric}, states[0]))};
  };
  return scan_steps(apply(w, x, layer.bias), {state_rows(h, x)}, {r.values, r.scales}, step);
}

Exprs lstm(const Stored& x, const Lstm& layer, const Stored& h, const Stored& c) {
  const Expr h_rows = state_rows(h.values, x.values), c_rows = state_rows(c.values, x.values);
  if (x.is_real()) return float_lstm(x.values, side_by_side(layer), h_rows, c_rows);
  return integer_lstm(x.coded(), layer, h.with(h_rows).coded(), c.with(c_rows).coded());
}

Exprs svdf(const Stored& x, const Svdf& layer, const Stored& memory, const Wanted& to) {
  expect_rank(x.values, 2, "the input");
  expect_rank(layer.taps.values, 2, "the time weights");
  if (layer.bias)
    expect_shape(layer.bias, {layer.taps.values.dim(0) / positive(layer.rank, "the rank")},
                 "the bias");
  if (x.is_real()) {
    const Expr features = apply(to_matrix(layer.features, layer.symmetric), x.values);
    const Expr next = svdf_memory(memory.values, layer.taps.values, features);
    const Expr products = next * transpose(layer.taps.real(), {1, 0});
    const Expr sums = by_unit(reduce(Fn::Sum, products, {1}, false), layer.rank);
    return {to.activated(layer.bias ? sums + layer.bias : sums), next};
  }

  const Coding from = x.coded().coding, kept = memory.coded().coding, result = to.coding();
  const Coded weights = layer.features.coded(), taps = layer.taps.coded();
  if (kept.zero != 0 || taps.coding.zero != 0 || bit_width(taps.coding.dtype) > 16)
    unsupported("the state and the time weights need 8 or 16 bits, and no zero point");
  const IntegerLayer to_features{
      .weights = weights.values,
      .weights_zero = weights.coding.zero,
      .multipliers = {to_multiplier(from.scale * weights.coding.scale / kept.scale)},
      .narrowing = kept.narrowing()};
  const Expr next =
      svdf_memory(memory.values, taps.values, integer_layer(x.values, from.zero, to_features));
  const Expr sums = by_unit(integer_svdf_sums(next, taps.values), layer.rank);
  const Multiplier multiplier = to_multiplier(kept.scale * taps.coding.scale / result.scale);
  const Requantize finish{
      layer.bias ? Fn::Sum : Fn::Identity, {}, {}, multiplier, result.narrowing()};
  return {requantize(finish, sums, layer.bias), next};
}

}  // namespace nnc::ops
