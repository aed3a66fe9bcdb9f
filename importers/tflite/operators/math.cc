// Functions of each element, conversions and reductions.
#include <algorithm>
#include <cmath>

#include "core/ops/elementwise.h"
#include "core/ops/integer_functions.h"
#include "core/ops/quantized.h"
#include "core/ops/reduction.h"
#include "core/ops/spectral.h"
#include "importers/tflite/operator.h"

namespace nnc::tflite {
namespace {

// ---- Of one tensor

template <Fn kFunction, int kAlpha = 0>
Expr of_one(const Operation& op) {
  return unary(kFunction, op[0], kAlpha);
}

Expr square(const Operation& op) { return op[0] * op[0]; }
Expr reciprocal_root(const Operation& op) { return unary(Fn::Reciprocal, unary(Fn::Sqrt, op[0])); }

Expr gelu(const Operation& op, const schema::GeluOptions& options) {
  return unary(options.approximate() ? Fn::GeluTanh : Fn::Gelu, op[0]);
}

template <Fn kFunction>
Expr squash(const Operation& op) {
  if (!op.is_quantized()) return unary(kFunction, op[0]);
  if (is_byte(op[0].dtype())) {
    return ops::tabulate(op.coded(), op.result(),
                         [](const Expr& x) { return unary(kFunction, x); });
  }
  if (op.result().zero != 0 || std::abs(op.result().scale * -INT16_MIN - 1) > 1e-3) {
    unsupported("an int16 result must be in steps of 2^-15");
  }
  return ops::int16_squash(kFunction, op.coded());
}

// A bound of 0 at the top is none.
template <int kLow, int kHigh>
Expr clamp(const Operation& op) {
  if (op.is_quantized())
    return ops::recode(op.coded(), op.result().clipped(kLow, kHigh == 0 ? HUGE_VALF : kHigh));
  return kHigh == 0 ? unary(Fn::Relu, op[0]) : unary(Fn::Clip, op[0], kLow, kHigh);
}

Expr leaky_relu(const Operation& op, const schema::LeakyReluOptions& options) {
  if (op.is_quantized()) return ops::integer_leaky_relu(op.coded(), options.alpha(), op.result());
  return unary(Fn::LeakyRelu, op[0], options.alpha());
}

Expr hard_swish(const Operation& op) {
  if (!op.is_quantized()) return unary(Fn::HardSwish, op[0]);
  if (is_byte(op[0].dtype())) return ops::integer_hard_swish(op.coded(), op.result());
  return ops::encode(unary(Fn::HardSwish, op.decoded(0)), op.result());
}

// ---- Conversions

Expr convert(const Operation& op, const schema::CastOptions&) {
  const Expr y = cast(op[0], op.result_type());
  if (!is_complex(*op.output_tensors[0])) return y;
  return stack({y, op.builder.full(y.dtype(), y.shape(), 0)}, -1);
}

Expr keep_bits(const Operation& op) {
  return op.builder.emit(Cast{.to = op.result_type(), .bitwise = true}, {op[0]});
}

Expr quantize(const Operation& op) {
  if (is_float(op[0].dtype())) return ops::encode(cast(op[0], DType::float32), op.result());
  const auto [values, from] = op.coded();
  const ops::Coding to = op.result();
  return ops::requantize(
      {.a = {from.zero},
       .multiplier = ops::to_multiplier(static_cast<double>(from.scale) / to.scale),
       .narrowing = to.narrowing()},
      values);
}

Expr dequantize(const Operation& op) {
  if (is_float(op[0].dtype())) return cast(op[0], DType::float32);
  return op.is_quantized() ? op.decoded(0) : ops::decode(op.coded());
}

// ---- Of two tensors

template <Fn kFunction>
Expr of_two(const Operation& op) {
  return binary(kFunction, op[0], op[1]);
}

template <Expr (*kRecipe)(const Expr&, const Expr&)>
Expr by_recipe(const Operation& op) {
  return kRecipe(op[0], op[1]);
}

bool is_power_of_two(float scale) { return std::abs(std::remainder(std::log2(scale), 1)) < 1e-3; }

template <Fn kFunction, class Options>
Expr sum(const Operation& op, const Options& options) {
  const auto activation = options.fused_activation_function();
  if (!op.is_quantized()) return activate(binary(kFunction, op[0], op[1]), activation);
  const ops::Coded a = op.coded(0), b = op.coded(1);
  const ops::Coding to = op.result(activation);
  if (to.dtype != DType::int16 || !options.pot_scale_int16() ||
      !std::ranges::all_of(std::array{a.coding.scale, b.coding.scale, to.scale}, is_power_of_two)) {
    return ops::integer_sum(kFunction, a, b, to);
  }
  const auto shifted = [&](const ops::Coding& from) {
    return ScaledTerm{from.zero, 0,
                      ops::to_multiplier(std::exp2(std::round(std::log2(from.scale / to.scale))))};
  };
  return ops::requantize({kFunction, shifted(a.coding), shifted(b.coding), {}, to.narrowing()},
                         a.values, b.values);
}

Expr multiply(const Operation& op, const schema::MulOptions& options) {
  const auto activation = options.fused_activation_function();
  if (!op.is_quantized()) return activate(op[0] * op[1], activation);
  return ops::integer_product(op.coded(0), op.coded(1), op.result(activation));
}

Expr divide(const Operation& op, const schema::DivOptions& options) {
  return activate(op[0] / op[1], options.fused_activation_function());
}

Expr squared_difference(const Operation& op) {
  if (op.is_quantized())
    return ops::integer_squared_difference(op.coded(0), op.coded(1), op.result());
  const Expr difference = op[0] - op[1];
  return difference * difference;
}

Expr prelu(const Operation& op) {
  if (op.is_quantized()) return ops::integer_prelu(op.coded(0), op.coded(1), op.result());
  return binary(Fn::PRelu, op[0], op[1]);
}

Expr add_all(const Operation& op) { return op.builder.emit(Elementwise{Fn::Sum}, op.inputs); }

// Quantized bytes are compared in steps of 2^-8.
template <Fn kFunction, bool kSwapped = false, bool kNegated = false>
Expr compare(const Operation& op) {
  const auto side = [&](std::size_t input) {
    if (!op.is_quantized(input) || !is_byte(op[input].dtype())) return op.decoded(input);
    const auto [values, coding] = op.coded(input);
    return ops::requantize({.a = {coding.zero, 8, ops::to_multiplier(coding.scale)},
                            .narrowing = {.rounding = Rounding::twice}},
                           values);
  };
  const Expr holds = binary(kFunction, side(kSwapped ? 1 : 0), side(kSwapped ? 0 : 1));
  return kNegated ? unary(Fn::Not, holds) : holds;
}

// ---- Along axes

template <Fn kFunction>
Expr reduce_axes(const Operation& op, const schema::ReducerOptions& options) {
  Extents axes = op[0].rank() == 0 ? Extents() : op.integers(1, "the axes");
  for (std::int64_t& axis : axes) axis = op[0].axis(axis);
  std::ranges::sort(axes);
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  const bool adds_integers = op.is_quantized() && (kFunction == Fn::Sum || kFunction == Fn::Mean);
  const Expr y = adds_integers ? ops::integer_reduce(kFunction, op.coded(), axes, op.result())
                               : ops::reduce_by<kFunction>(op[0], axes);
  return options.keep_dims() ? y : squeeze(y, axes);
}

template <Fn kFunction, class Options>
Expr position_of(const Operation& op, const Options&) {
  return cast(ops::arg_reduce(op[0], kFunction, op.integer(1, "the axis"), false),
              op.result_type());
}

Expr running_sum(const Operation& op, const schema::CumsumOptions& options) {
  return ops::cumulative(op[0], Fn::Sum, op.integer(1, "the axis"), options.exclusive(),
                         options.reverse());
}

Exprs top_k(const Operation& op) {
  Exprs results = op.builder.emit_all(TopK{op[0].axis(-1), ops::single_dim(op[1], "k")}, {op[0]});
  results[1] = cast(results[1], element_type(op.output_tensors.back()->type()));
  return results;
}

Expr softmax(const Operation& op, const schema::SoftmaxOptions& options) {
  if (op.is_quantized()) return ops::integer_softmax(op.coded(), options.beta(), op.result());
  return ops::softmax(options.beta() == 1 ? op[0] : op[0] * options.beta(), -1);
}

Expr log_softmax(const Operation& op) { return ops::log_softmax(op[0], -1); }

// ---- Complex numbers

Expr real_fourier(const Operation& op) {
  const Shape lengths = op.dims(1, "fft_length");
  ops::expect_count(lengths.size(), 2, "fft_length");
  const Expr rows = ops::fourier(unsqueeze(op[0], {-1}), -2, lengths[1], false, true);
  return rows.dim(-3) == 1 && lengths[0] == 1 ? rows
                                              : ops::fourier(rows, -3, lengths[0], false, false);
}

template <int kPart>
Expr part(const Operation& op) {
  if (!is_complex(op.tensor(0))) invalid("the input must be complex");
  return element(op[0], -1, kPart);
}

Expr modulus(const Operation& op) {
  return unary(Fn::Sqrt, part<0>(op) * part<0>(op) + part<1>(op) * part<1>(op));
}

}  // namespace

Operators math_operators() {
  using enum schema::BuiltinOperator;
  using enum Integers;
  return {
      {ABS, {1, 1}, table, of_one<Fn::Abs>},
      {CEIL, {1, 1}, table, of_one<Fn::Ceil>},
      {COS, {1, 1}, table, of_one<Fn::Cos>},
      {ELU, {1, 1}, table, of_one<Fn::Elu, 1>},
      {EXP, {1, 1}, pieces, of_one<Fn::Exp>},
      {FLOOR, {1, 1}, table, of_one<Fn::Floor>},
      {GELU, {1, 1}, pieces, gelu},
      {HARD_SWISH, {1, 1}, handled, hard_swish, "int16 goes through float32"},
      {LEAKY_RELU, {1, 1}, handled, leaky_relu},
      {LOG, {1, 1}, pieces, of_one<Fn::Log>},
      {LOGICAL_NOT, {1, 1}, moved, of_one<Fn::Not>},
      {LOGISTIC, {1, 1}, handled, squash<Fn::Sigmoid>},
      {NEG, {1, 1}, table, of_one<Fn::Neg>},
      {RELU, {1, 1}, handled, clamp<0, 0>},
      {RELU6, {1, 1}, handled, clamp<0, 6>},
      {RELU_0_TO_1, {1, 1}, handled, clamp<0, 1>},
      {RELU_N1_TO_1, {1, 1}, handled, clamp<-1, 1>},
      {ROUND, {1, 1}, table, of_one<Fn::Round>},
      {RSQRT, {1, 1}, pieces, reciprocal_root},
      {SIGN, {1, 1}, table, of_one<Fn::Sign>},
      {SIN, {1, 1}, table, of_one<Fn::Sin>},
      {SQRT, {1, 1}, table, of_one<Fn::Sqrt>},
      {SQUARE, {1, 1}, table, square},
      {TANH, {1, 1}, handled, squash<Fn::Tanh>},

      {BITCAST, {1, 1}, moved, keep_bits, "between types of one size"},
      {CAST, {1, 1}, moved, convert},
      {DEQUANTIZE, {1, 1}, handled, dequantize},
      {QUANTIZE, {1, 1}, handled, quantize, "to one scale"},

      {ADD, {2, 2}, handled, sum<Fn::Sum, schema::AddOptions>},
      {ADD_N, {1, Operator::kAny}, floats, add_all},
      {ATAN2, {2, 2}, floats, by_recipe<ops::atan2>},
      {BITWISE_XOR, {2, 2}, moved, of_two<Fn::BitwiseXor>},
      {DIV, {2, 2}, floats, divide},
      {FLOOR_DIV, {2, 2}, moved, by_recipe<ops::floor_divide>},
      {FLOOR_MOD, {2, 2}, moved, by_recipe<ops::floor_mod>},
      {LOGICAL_AND, {2, 2}, moved, by_recipe<ops::logical_and>},
      {LOGICAL_OR, {2, 2}, moved, by_recipe<ops::logical_or>},
      {MAXIMUM, {2, 2}, moved, of_two<Fn::Max>},
      {MINIMUM, {2, 2}, moved, of_two<Fn::Min>},
      {MUL, {2, 2}, handled, multiply},
      {POW, {2, 2}, floats, by_recipe<ops::power>},
      {PRELU, {2, 2}, handled, prelu},
      {RIGHT_SHIFT, {2, 2}, moved, of_two<Fn::ShiftRight>},
      {SQUARED_DIFFERENCE, {2, 2}, handled, squared_difference},
      {SUB, {2, 2}, handled, sum<Fn::Sub, schema::SubOptions>},

      {EQUAL, {2, 2}, handled, compare<Fn::Equal>},
      {GREATER, {2, 2}, handled, compare<Fn::Less, true>},
      {GREATER_EQUAL, {2, 2}, handled, compare<Fn::LessOrEqual, true>},
      {LESS, {2, 2}, handled, compare<Fn::Less>},
      {LESS_EQUAL, {2, 2}, handled, compare<Fn::LessOrEqual>},
      {NOT_EQUAL, {2, 2}, handled, compare<Fn::Equal, false, true>},

      {ARG_MAX, {2, 2}, moved, position_of<Fn::Max, schema::ArgMaxOptions>},
      {ARG_MIN, {2, 2}, moved, position_of<Fn::Min, schema::ArgMinOptions>},
      {CUMSUM, {2, 2}, floats, running_sum},
      {LOG_SOFTMAX, {1, 1}, floats, log_softmax},
      {MEAN, {2, 2}, handled, reduce_axes<Fn::Mean>},
      {REDUCE_ALL, {2, 2}, moved, reduce_axes<Fn::Min>},
      {REDUCE_ANY, {2, 2}, moved, reduce_axes<Fn::Max>},
      {REDUCE_MAX, {2, 2}, moved, reduce_axes<Fn::Max>},
      {REDUCE_MIN, {2, 2}, moved, reduce_axes<Fn::Min>},
      {REDUCE_PROD, {2, 2}, floats, reduce_axes<Fn::Prod>},
      {SOFTMAX, {1, 1}, handled, softmax},
      {SUM, {2, 2}, handled, reduce_axes<Fn::Sum>},
      {TOPK_V2, {2, 2}, moved, top_k},

      {COMPLEX_ABS, {1, 1}, moved, modulus},
      {IMAG, {1, 1}, moved, part<1>},
      {REAL, {1, 1}, moved, part<0>},
      {RFFT2D, {2, 2}, moved, real_fourier},
  };
}

}  // namespace nnc::tflite
