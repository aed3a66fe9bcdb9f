#include "core/ops/compressed_layers.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "core/builder/loop.h"

namespace nnc::ops {
namespace {

using StepFunction =
    std::function<Exprs(const Expr& x, const Exprs& states, const Exprs& captures)>;

// `step` gives the next states, of which the first is also its output.
Exprs scan_steps(const Expr& x, const Exprs& states, Exprs captures, const StepFunction& step) {
  if (x.dim(0) == 1) {
    Exprs results = step(element(x, 0, 0), states, captures);
    results.insert(results.begin(), unsqueeze(results[0], {0}));
    return results;
  }
  captures.push_back(x);
  const auto body = [&](const Dim& time, const Exprs& carried, const Exprs& inside) {
    const Expr& steps = inside.back();
    Exprs next = step(gather(steps, steps.builder().dim_scalar(time), 0), carried, inside);
    next.push_back(next[0]);
    return next;
  };
  Exprs results = counted_loop(x.builder(), x.dim(0), states, captures, body);
  std::rotate(results.begin(), results.end() - 1, results.end());
  return results;
}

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

Expr bounded(const Expr& x, const std::optional<float>& bound) {
  return bound ? unary(Fn::Clip, x, -*bound, *bound) : x;
}

// `sums` [B, 4 * H] hold the bias, unless the gates are normalized.
Exprs lstm_variant_step(const Lstm& layer, const Expr& sums, const Expr& before) {
  constexpr float kEpsilon = 1e-8F;
  const Dim& units = before.dim(1);
  const auto gate = [&](int number, const Activation& function, int peephole, const Expr& c) {
    Expr sum = slice(sums, 1, units * number, units);
    if (layer.peepholes && c) sum = sum + c * element(layer.peepholes, 0, peephole);
    if (layer.norms) {
      sum = sum.builder().emit(
          Normalize{1, kEpsilon},
          {sum, element(layer.norms, 0, number), slice(layer.bias, 0, units * number, units)});
    }
    return unary(function, sum);
  };
  const Activation sigmoid{Fn::Sigmoid};
  const Expr added = gate(0, sigmoid, 0, before) * gate(2, layer.activation, 0, {});
  const Expr c = bounded(gate(1, sigmoid, 1, before) * before + added, layer.cell_clip);
  const Expr h = gate(3, sigmoid, 2, c) * unary(layer.activation, c);
  if (!layer.projection.values) return {h, c};
  return {bounded(apply(layer.projection, h, layer.projection_bias), layer.projection_clip), c};
}

// The gates of an integer LSTM have this many bits after the binary point, before and after their
// activations.
constexpr int kGateInputBits = 12, kGateBits = 15;

// All gates' products of a tensor in `from`, in int32.
IntegerLayer gate_layer(const std::vector<Coded>& gates, const Coding& from) {
  IntegerLayer layer{.narrowing = {.rounding = Rounding::twice}};
  Exprs parts;
  for (const auto& [values, coding] : gates) {
    expect_rank(values, 2, "a gate's weights");
    if (coding.zero != 0) unsupported("a gate's weights have a zero point");
    parts.push_back(values);
    layer.multipliers.resize(layer.multipliers.size() + values.dim(0).value(),
                             to_multiplier(std::ldexp(coding.scale * from.scale, kGateInputBits)));
  }
  layer.weights = concat(parts, 0);
  return layer;
}

// From the int16 `sums` of the gates, in the order (i,) f, o, c.
Exprs integer_lstm_step(const IntegerLstm& layer, const Expr& sums, const Coded& before) {
  Builder& builder = sums.builder();
  const Dim& units = before.values.dim(1);
  const int gates = static_cast<int>(layer.w.size());
  const int cell_bits = -std::ilogb(before.coding.scale);
  const Narrowing to_short = Coding{DType::int16}.narrowing(Rounding::half_away);
  const auto times = [&](const Expr& a, const Expr& b, int dropped_bits) {
    return requantize({Fn::Prod, {}, {}, to_multiplier(std::ldexp(1, -dropped_bits)), to_short}, a,
                      b);
  };
  const auto squash = [&](Fn function, const Expr& x, int fraction_bits) {
    return builder.emit(FixedFunction{function, kGateBits - fraction_bits}, {x});
  };
  const Expr open = squash(Fn::Sigmoid, slice(sums, 1, 0, units * (gates - 1)), kGateInputBits);
  const Expr candidate =
      squash(Fn::Tanh, slice(sums, 1, units * (gates - 1), units), kGateInputBits);
  const Expr forget = slice(open, 1, units * (gates - 3), units);
  const Expr input = gates == 4 ? slice(open, 1, 0, units) : INT16_MAX - forget;

  Narrowing to_cell = to_short;
  if (layer.cell_clip) {
    to_cell.high =
        static_cast<int>(std::min<float>(*layer.cell_clip / before.coding.scale, INT16_MAX));
    to_cell.low = -to_cell.high;
  }
  const Expr c = requantize({.function = Fn::Sum, .narrowing = to_cell},
                            times(forget, before.values, kGateBits),
                            times(input, candidate, 2 * kGateBits - cell_bits));
  const auto unit = static_cast<float>(std::ldexp(1.0 / layer.hidden.scale, -2 * kGateBits));
  const Expr h =
      requantize({Fn::Prod, {}, {}, to_multiplier(unit), layer.hidden.narrowing()},
                 slice(open, 1, units * (gates - 2), units), squash(Fn::Tanh, c, cell_bits));
  return {h, c};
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

Matrix joined_rows(const std::vector<Matrix>& parts) {
  Exprs values, scales;
  for (const Matrix& part : parts) {
    values.push_back(part.values);
    if (part.scales) scales.push_back(part.scales);
  }
  return {concat(values, 0), scales.empty() ? Expr() : concat(scales, 0), parts.at(0).symmetric};
}

Expr apply(const Matrix& matrix, const Expr& x, const Expr& bias) {
  expect_rank(matrix.values, 2, "the weights");
  if (!matrix.scales) {
    return x.builder().emit(FullyConnected{.transposed_weights = true}, {x, matrix.values, bias});
  }
  return quantized_matmul(quantize_rows(x, x.axis(-1), matrix.symmetric),
                          {transpose(matrix.values, {1, 0}), matrix.scales}, bias);
}

Exprs plain_rnn(const Expr& x, const Matrix& w, const Matrix& r, const Expr& bias, const Expr& h,
                const Activation& activation) {
  if (!w.scales && !r.scales) {
    return fused_layer({CellKind::rnn, "i", {activation}}, {x, w.values, r.values, bias, {}, h});
  }
  return scan_steps(
      apply(w, x, bias), {h}, {r.values, r.scales},
      [&](const Expr& sums, const Exprs& states, const Exprs& in) {
        return Exprs{unary(activation, sums + apply({in[0], in[1], r.symmetric}, states[0]))};
      });
}

Exprs lstm(const Expr& x, const Lstm& layer, const Expr& h, const Expr& c) {
  expect_rank(c, 2, "the cell state");
  expect_shape(layer.bias, {c.dim(1) * 4}, "the gates' biases");
  if (!layer.w.scales && !layer.r.scales && !layer.norms && !layer.projection.values) {
    Expr peepholes;
    if (const Expr& p = layer.peepholes) {
      peepholes = concat({element(p, 0, 0), element(p, 0, 2), element(p, 0, 1)}, 0);
    }
    const CellSpec spec{.kind = CellKind::lstm,
                        .gate_order = "ifco",
                        .activations = {{Fn::Sigmoid}, layer.activation, layer.activation},
                        .cell_clip = layer.cell_clip};
    return fused_layer(spec, {x, layer.w.values, layer.r.values, layer.bias, {}, h, c, peepholes});
  }

  Lstm inner = layer;
  const std::array tensors{
      &inner.r.values,          &inner.r.scales,       &inner.bias,
      &inner.peepholes,         &inner.norms,          &inner.projection.values,
      &inner.projection.scales, &inner.projection_bias};
  Exprs captures;
  for (const Expr* tensor : tensors) captures.push_back(*tensor);
  const auto step = [&](const Expr& sums, const Exprs& states, const Exprs& inside) {
    for (std::size_t i = 0; i < tensors.size(); ++i) *tensors[i] = inside[i];
    return lstm_variant_step(inner, sums + apply(inner.r, states[0]), states[1]);
  };
  return scan_steps(apply(layer.w, x, layer.norms ? Expr() : layer.bias), {h, c}, captures, step);
}

Exprs integer_lstm(const Coded& x, const IntegerLstm& given, const Coded& h, const Coded& c) {
  expect_rank(x.values, 3, "the input");
  expect_rank(c.values, 2, "the cell state");
  if (c.coding.dtype != DType::int16 ||
      std::abs(std::remainder(std::log2(c.coding.scale), 1)) > 1e-3) {
    unsupported("the cell state must be int16, in steps of a power of two");
  }
  // With the candidate last, one sigmoid serves the other gates.
  IntegerLstm layer = given;
  const auto candidate_last = [](auto& gates) {
    std::swap(gates.at(gates.size() - 2), gates.back());
  };
  candidate_last(layer.w);
  candidate_last(layer.r);
  candidate_last(layer.biases);

  IntegerLayer from_x = gate_layer(layer.w, x.coding), from_h = gate_layer(layer.r, h.coding);
  from_x.bias = concat(layer.biases, 0);
  from_x.narrowing = Coding{DType::int16}.narrowing();
  const Shape& steps = x.values.shape();
  const Expr inputs =
      integer_layer(reshape(x.values, {steps[0] * steps[1], steps[2]}), x.coding.zero, from_x);
  const Coding cell{DType::int16, std::exp2(std::round(std::log2(c.coding.scale)))};
  const auto step = [&](const Expr& input, const Exprs& states, const Exprs& inside) {
    from_h.weights = inside[0];
    const Expr sums = requantize({.function = Fn::Sum, .narrowing = from_x.narrowing}, input,
                                 integer_layer(states[0], h.coding.zero, from_h));
    return integer_lstm_step(layer, sums, {states[1], cell});
  };
  return scan_steps(reshape(inputs, {steps[0], steps[1], c.values.dim(1) * std::ssize(layer.w)}),
                    {h.values, c.values}, {from_h.weights}, step);
}

Expr svdf_memory(const Expr& memory, const Expr& features) {
  return concat({slice(memory, 2, 1, memory.dim(2) - 1), unsqueeze(features, {2})}, 2);
}

Expr svdf_sums(const Expr& memory, const Expr& taps, const Expr& bias, std::int64_t rank) {
  const Expr products =
      is_float(memory.dtype()) ? memory * taps : requantize({Fn::Prod}, memory, taps);
  const Dim units = memory.dim(1) / positive(rank, "the rank");
  const Expr sums =
      reduce(Fn::Sum, reshape(products, {memory.dim(0), units, memory.dim(2) * rank}), {2}, false);
  return bias ? sums + expect_broadcast_to(bias, sums.shape(), "the bias") : sums;
}

}  // namespace nnc::ops
