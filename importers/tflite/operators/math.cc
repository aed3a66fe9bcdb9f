// Functions of each element, conversions and reductions.
#include "core/ops/elementwise.h"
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

Expr gelu(const Operation& op, const schema::GeluOptions& o) {
  return unary(o.approximate() ? Fn::GeluTanh : Fn::Gelu, op[0]);
}

template <Expr (*kRecipe)(const ops::Stored&, const ops::Wanted&)>
Expr of_stored(const Operation& op) {
  return kRecipe(op.stored(), op.result());
}

template <Fn kFunction>
Expr squash(const Operation& op) {
  return any::squash(kFunction, op.stored(), op.result());
}

template <Fn kFunction, int kLow = 0, int kHigh = 0>
Expr clamp(const Operation& op) {
  ops::Wanted result = op.result();
  result.activation = {kFunction, kLow, kHigh};
  return any::activate(op.stored(), result);
}

Expr leaky_relu(const Operation& op, const schema::LeakyReluOptions& o) {
  return any::leaky_relu(op.stored(), o.alpha(), op.result());
}

// ---- Conversions

Expr convert(const Operation& op, const schema::CastOptions&) {
  const Expr y = ops::stated_cast(op[0], {op.result().dtype});
  if (!is_complex(*op.output_tensors[0])) return y;
  return stack({y, op.builder.full(y.dtype(), y.shape(), 0)}, -1);
}

Expr keep_bits(const Operation& op) {
  return op.builder.emit(Cast{.to = op.result().dtype, .bitwise = true}, {op[0]});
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

template <Expr (*kRecipe)(const ops::Stored&, const ops::Stored&, const ops::Wanted&)>
Expr of_two_stored(const Operation& op) {
  return kRecipe(op.stored(0), op.stored(1), op.result());
}

template <Fn kFunction, class Options>
Expr sum(const Operation& op, const Options& o) {
  return any::sum(kFunction, op.stored(0), op.stored(1), op.result(o.fused_activation_function()),
                  o.pot_scale_int16());
}

Expr multiply(const Operation& op, const schema::MulOptions& o) {
  return any::product(op.stored(0), op.stored(1), op.result(o.fused_activation_function()));
}

Expr divide(const Operation& op, const schema::DivOptions& o) {
  return op.result(o.fused_activation_function()).activated(op[0] / op[1]);
}

Expr add_all(const Operation& op) { return op.builder.emit(Elementwise{Fn::Sum}, op.inputs); }

template <Fn kFunction, std::size_t kFirst = 0>
Expr compare(const Operation& op) {
  return any::compare(kFunction, op.stored(kFirst), op.stored(1 - kFirst));
}

Expr differ(const Operation& op) { return unary(Fn::Not, compare<Fn::Equal>(op)); }

// ---- Along axes

template <Fn kFunction>
Expr reduce_axes(const Operation& op, const schema::ReducerOptions& o) {
  const Extents axes = op[0].rank() == 0 ? Extents() : op.integers(1);
  return any::reduce(kFunction, op.stored(), axes, o.keep_dims(), op.result());
}

template <Fn kFunction, class Options>
Expr position_of(const Operation& op, const Options&) {
  return cast(ops::arg_reduce(op[0], kFunction, op.integer(1), false), op.result().dtype);
}

Expr running_sum(const Operation& op, const schema::CumsumOptions& o) {
  return ops::cumulative(op[0], Fn::Sum, op.integer(1), o.exclusive(), o.reverse());
}

Exprs top_k(const Operation& op) {
  Exprs results = op.builder.emit_all(TopK{op[0].axis(-1), ops::single_dim(op[1], "k")}, {op[0]});
  results[1] = cast(results[1], element_type(op.output_tensors.back()->type()));
  return results;
}

Expr softmax(const Operation& op, const schema::SoftmaxOptions& o) {
  return any::softmax(op.stored(), o.beta(), op.result());
}

Expr log_softmax(const Operation& op) { return ops::log_softmax(op[0], -1); }

// ---- Complex numbers

Expr real_fourier(const Operation& op) {
  const Shape lengths = op.dims(1);
  ops::expect_count(lengths.size(), 2, "fft_length");
  const Expr rows = ops::fourier(unsqueeze(op[0], {-1}), -2, lengths[1], false, true);
  return rows.dim(-3) == 1 && lengths[0] == 1 ? rows
                                              : ops::fourier(rows, -3, lengths[0], false, false);
}

template <int kPart>
Expr part(const Operation& op) {
  if (!is_complex(*op.input_tensors[0])) invalid("the input must be complex");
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
      {HARD_SWISH, {1, 1}, handled, of_stored<any::hard_swish>, "int16 through float32"},
      {LEAKY_RELU, {1, 1}, handled, leaky_relu},
      {LOG, {1, 1}, pieces, of_one<Fn::Log>},
      {LOGICAL_NOT, {1, 1}, moved, of_one<Fn::Not>},
      {LOGISTIC, {1, 1}, handled, squash<Fn::Sigmoid>},
      {NEG, {1, 1}, table, of_one<Fn::Neg>},
      {RELU, {1, 1}, handled, clamp<Fn::Relu>},
      {RELU6, {1, 1}, handled, clamp<Fn::Clip, 0, 6>},
      {RELU_0_TO_1, {1, 1}, handled, clamp<Fn::Clip, 0, 1>},
      {RELU_N1_TO_1, {1, 1}, handled, clamp<Fn::Clip, -1, 1>},
      {ROUND, {1, 1}, table, of_one<Fn::Round>},
      {RSQRT, {1, 1}, pieces, reciprocal_root},
      {SIGN, {1, 1}, table, of_one<Fn::Sign>},
      {SIN, {1, 1}, table, of_one<Fn::Sin>},
      {SQRT, {1, 1}, table, of_one<Fn::Sqrt>},
      {SQUARE, {1, 1}, table, square},
      {TANH, {1, 1}, handled, squash<Fn::Tanh>},

      {BITCAST, {1, 1}, moved, keep_bits, "between types of one size"},
      {CAST, {1, 1}, moved, convert},
      {DEQUANTIZE, {1, 1}, handled, of_stored<any::convert>},
      {QUANTIZE, {1, 1}, handled, of_stored<any::convert>, "to one scale"},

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
      {PRELU, {2, 2}, handled, of_two_stored<any::prelu>},
      {RIGHT_SHIFT, {2, 2}, moved, of_two<Fn::ShiftRight>},
      {SQUARED_DIFFERENCE, {2, 2}, handled, of_two_stored<any::squared_difference>},
      {SUB, {2, 2}, handled, sum<Fn::Sub, schema::SubOptions>},

      {EQUAL, {2, 2}, handled, compare<Fn::Equal>},
      {GREATER, {2, 2}, handled, compare<Fn::Less, 1>},
      {GREATER_EQUAL, {2, 2}, handled, compare<Fn::LessOrEqual, 1>},
      {LESS, {2, 2}, handled, compare<Fn::Less>},
      {LESS_EQUAL, {2, 2}, handled, compare<Fn::LessOrEqual>},
      {NOT_EQUAL, {2, 2}, handled, differ},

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
