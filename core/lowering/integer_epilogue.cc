#include "core/lowering/integer_epilogue.h"

#include <algorithm>

#include "core/lowering/arithmetic.h"
#include "core/lowering/panels.h"
#include "kernels/integer_layout.h"

namespace nnc {
namespace {

std::optional<View> dense_columns(Emitter& emit, const std::optional<View>& values) {
  if (!values || values->is_dense()) return values;
  return prepare_dense(emit, *values, values->shape);
}

bool is_always(Emitter& emit, const View& values, std::int32_t number) {
  if (!Emitter::is_constant(values)) return false;
  const Tensor known = emit.read_constant(values);
  return std::ranges::all_of(known.as<std::int32_t>(), [&](std::int32_t x) { return x == number; });
}

}  // namespace

IntegerEpilogue integer_epilogue(Emitter& emit, const std::optional<View>& a_zero,
                                 const std::function<std::optional<View>(int input)>& by_column,
                                 const Narrowing& narrowing) {
  using enum IntegerProduct::Input;
  IntegerEpilogue integers{.row_zeros = a_zero,
                           .weights_zero = by_column(kBZero),
                           .mantissas = by_column(kMantissas),
                           .shifts = by_column(kExponents),
                           .scales = by_column(kScale),
                           .addends = by_column(kShift),
                           .narrowing = narrowing};
  if (integers.weights_zero && is_always(emit, *integers.weights_zero, 0)) {
    integers.weights_zero.reset();
  }
  if (!a_zero || a_zero->size() != 1) return integers;
  integers.row_zeros = a_zero->only_axes(0, 0);
  if (Emitter::is_constant(*a_zero)) {
    integers.a_zero = emit.read_constant(*a_zero).as<std::int32_t>()[0];
    integers.row_zeros.reset();
  }
  return integers;
}

View zero_of(Emitter& emit, const IntegerEpilogue& integers, DType dtype) {
  return integers.row_zeros ? cast_of(emit, *integers.row_zeros, dtype)
                            : emit.scalar(dtype, static_cast<double>(integers.a_zero));
}

std::optional<View> zero_of_signed_weights(Emitter& emit, const Product& p) {
  const std::optional<View>& zero = p.integers->weights_zero;
  if (p.b.dtype == DType::int8) return dense_columns(emit, zero);
  // Training chooses the zero point of unsigned weights, where signed ones have none by design.
  if (zero && !emit.options().swappable && is_always(emit, *zero, kernels::kByteBias))
    return std::nullopt;
  const auto lower = [&](Emitter& e, const std::vector<View>& from) {
    View lowered = e.allocate(DType::int32, {p.groups(), p.columns()});
    emit_binary(e, Fn::Sub, from[0], e.scalar(DType::int32, kernels::kByteBias), lowered);
    return lowered;
  };
  const View given = zero ? *zero : emit.scalar(DType::int32, 0);
  return emit.prepare("signed zero points", {given.broadcast_to({p.groups(), p.columns()})}, lower);
}

Operands epilogue_operands(Emitter& emit, const Product& p) {
  const IntegerEpilogue& integers = *p.integers;
  return {{"offsets", dense_columns(emit, p.bias)},
          {"mantissas", dense_columns(emit, integers.mantissas)},
          {"shifts", dense_columns(emit, integers.shifts)},
          {"scales", dense_columns(emit, integers.scales)},
          {"addends", dense_columns(emit, integers.addends)},
          {"rectifies", p.activation.fn == Fn::Relu},
          {"narrowing", narrowing_operands(integers.narrowing)}};
}

Operands narrowing_operands(const Narrowing& narrowing) {
  return {{"rounding", static_cast<int>(narrowing.rounding)},
          {"zero", as_weight(narrowing.zero)},
          {"low", as_weight(narrowing.low)},
          {"high", as_weight(narrowing.high)},
          {"bytes", element_size(narrowing.to)}};
}

}  // namespace nnc
