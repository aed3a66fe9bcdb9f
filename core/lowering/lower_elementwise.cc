// Lowers the ops that compute each element from those at the same position.
#include "core/lowering/arithmetic.h"
#include "core/lowering/kernel_names.h"
#include "core/lowering/lowering.h"
#include "core/lowering/map_calls.h"

namespace nnc {
namespace {

// The usual constant exponents need no call of the C library.
std::optional<View> simple_power(Emitter& emit, const View& x, const View& exponent) {
  if (!is_float(x.dtype) || !Emitter::is_constant(exponent) || exponent.size() != 1)
    return std::nullopt;
  const auto times = [&](const View& a, const View& b) {
    return binary_of(emit, Fn::Prod, a, b, x.shape);
  };
  const double value = emit.read_constant(exponent).to_doubles()[0];
  if (value == -1) return unary_of(emit, {Fn::Reciprocal}, x);
  if (value == -0.5) {
    const View root = unary_of(emit, {Fn::Abs}, unary_of(emit, {Fn::Sqrt}, x));  // that of -0 is -0
    return unary_of(emit, {Fn::Reciprocal}, root);
  }
  if (value == 0.5) return unary_of(emit, {Fn::Sqrt}, x);
  if (value == 1) return x;
  if (value == 2) return times(x, x);
  if (value == 3) return times(times(x, x), x);
  return std::nullopt;
}

// Generated code's caller may give a negative number for any text that its table lacks.
View equal_strings(Emitter& emit, const View& a, const View& b, const Shape& shape) {
  if (a.address.space != Space::constant && b.address.space != Space::constant) {
    const View larger = emit.allocate(DType::int32, shape);
    emit_binary(emit, Fn::Max, a, b, larger);
    emit.call("none_negative", {{"x", larger}, {"count", larger.size()}},
              "two strings are compared that are both outside the table");
  }
  return binary_of(emit, Fn::Equal, a, b, shape);
}

}  // namespace

void Lowering::visit(const Unary& op) {
  if (!destination_ || op.function.fn == Fn::Identity)
    return result(unary_of(emit_, op.function, input(0)));
  emit_unary(emit_, op.function, input(0), *destination_);
  result(*destination_);
}

void Lowering::visit(const Elementwise& op) {
  const Shape& shape = result_type().shape;
  if (input(0).dtype == DType::string) {
    return result(equal_strings(emit_, input(0), input(1), shape));
  }
  View total = input(0).broadcast_to(shape);
  if (op.function == Fn::Pow) {
    if (auto power = simple_power(emit_, total, input(1))) return result(*power);
  }
  const bool mean = op.function == Fn::Mean;
  for (const View& operand : inputs_from(1))
    total = binary_of(emit_, mean ? Fn::Sum : op.function, total, operand, shape);
  if (mean)
    total = binary_of(emit_, Fn::Div, total,
                      emit_.scalar(total.dtype, static_cast<double>(inputs_.size())), shape);
  result(total);
}

void Lowering::visit(const Select&) {
  const std::vector<View> operands = inputs_from(0);
  const View out = allocate_like(emit_, result_type(), {input(1), input(2), input(0)});
  emit_map(emit_, by_element_size("select_scalars", out.dtype), operands, out);
  allow_in_place(emit_, operands, out);
  result(out);
}

void Lowering::visit(const Cast& op) {
  if (!op.bitwise) return result(cast_of(emit_, input(0), op.to, op));
  // Memory holds signed 4- and 2-bit integers extended, so their bits pass through an unsigned
  // type.
  View bits = input(0);
  if (bit_width(op.to) < 8) {
    if (is_integer(bits.dtype))
      bits = cast_of(emit_, bits, bit_width(op.to) == 4 ? DType::uint4 : DType::uint2);
    bits.dtype = DType::uint8;
    if (is_integer(op.to)) return result(cast_of(emit_, bits, op.to));
  }
  bits.dtype = op.to;
  result(bits);
}

void Lowering::visit(const BiasScale& op) {
  const auto along_axis = [&](View vector) {
    while (vector.rank() < input(0).rank() - op.axis) vector = vector.with_axis(1);
    return vector;
  };
  result(scaled(emit_, input(0), along_axis(input(1)), along_axis(input(2))));
}

}  // namespace nnc
