// Shape arithmetic on symbols. With constant shapes, folding does all of this.
#include <algorithm>
#include <numeric>

#include "core/builder/match.h"
#include "core/builder/shortcuts.h"
#include "core/ir/traits.h"

namespace nnc {
namespace {

constexpr std::int64_t kMaxTrackedElements = 64;
// Larger numbers are sentinels such as "to the end", whose arithmetic may wrap.
constexpr std::int64_t kMaxTrackedConstant = std::int64_t{1} << 31;

// 1 or 0 if the ranges decide the claim or its opposite.
std::optional<Dim> verdict(bool proved, bool refuted) {
  return proved || refuted ? std::optional<Dim>(proved ? 1 : 0) : std::nullopt;
}

std::optional<Dim> apply(Fn function, const Dim& a, const Dim& b) {
  for (const Dim& operand : {a, b}) {
    const bool is_sentinel =
        operand.is_constant() &&
        !Range{-kMaxTrackedConstant, kMaxTrackedConstant}.contains(operand.value());
    if (is_sentinel && function != Fn::Min && function != Fn::Max) return std::nullopt;
  }
  // Rounding down and rounding toward zero agree here.
  const bool divides = provably_le(0, a) && provably_le(1, b);
  switch (function) {
    case Fn::Sum: return a + b;
    case Fn::Sub: return a - b;
    case Fn::Prod: return a * b;
    case Fn::Min: return min(a, b);
    case Fn::Max: return max(a, b);
    case Fn::Div: return divides ? std::optional(a / b) : std::nullopt;
    case Fn::Fmod: return divides ? std::optional(a % b) : std::nullopt;
    case Fn::Mod: return provably_le(1, b) ? std::optional(a % b) : std::nullopt;
    case Fn::Equal: return verdict(a == b, provably_lt(a, b) || provably_lt(b, a));
    case Fn::Less: return verdict(provably_lt(a, b), provably_le(b, a));
    case Fn::LessOrEqual: return verdict(provably_le(a, b), provably_lt(b, a));
    default: return std::nullopt;
  }
}

// One element of an elementwise op's or a whole reduction's result.
std::optional<Dim> compute(const Op& op, const Shape& operands) {
  const Dim& x = operands[0];
  if (op.as<Select>()) {
    return x.is_constant() ? std::optional(operands[x != 0 ? 1 : 2]) : std::nullopt;
  }
  if (const auto* cast = op.as<Cast>()) {
    if (cast->to == DType::boolean) return verdict(!x.range().contains(0), x == 0);
    const bool wraps = x.is_constant() && cast->to == DType::int32 &&
                       x.value() != static_cast<std::int32_t>(x.value());
    return cast->bitwise || wraps ? std::nullopt : std::optional(x);
  }
  if (const auto* unary = op.as<Unary>()) {
    if (unary->function.fn == Fn::Neg) return apply(Fn::Sub, 0, x);
    return unary->function.fn == Fn::Abs && provably_le(0, x) ? std::optional(x) : std::nullopt;
  }
  const auto* elementwise = op.as<Elementwise>();
  const auto* reduce = op.as<Reduce>();
  if (!elementwise && !reduce) return std::nullopt;
  std::optional<Dim> result = x;
  for (std::size_t i = 1; i < operands.size() && result; ++i) {
    result = apply(elementwise ? elementwise->function : reduce->function, *result, operands[i]);
  }
  return result;
}

std::optional<Shape> track_arithmetic(const Candidate& candidate, std::size_t count) {
  std::vector<Shape> inputs;
  for (const Expr& input : candidate.inputs) {
    std::optional<Shape> known = input ? candidate.builder.known_dims(input) : std::nullopt;
    if (!known || known->empty()) return std::nullopt;
    inputs.push_back(std::move(*known));
  }
  Shape results;
  for (std::size_t i = 0; i < count; ++i) {
    Shape operands;
    for (const Shape& input : inputs) {
      if (candidate.op.as<Reduce>() && count == 1) {
        operands = input;
      } else if (input.size() == 1 || input.size() == count) {
        operands.push_back(input[i % input.size()]);
      } else {
        return std::nullopt;
      }
    }
    const std::optional<Dim> result = compute(candidate.op, operands);
    if (!result) return std::nullopt;
    results.push_back(*result);
  }
  return results;
}

// Moves the elements' serial numbers instead, which are constants that fold.
std::optional<Shape> track_movement(const Candidate& candidate) {
  Builder& builder = candidate.builder;
  Exprs inputs = candidate.inputs;
  Shape elements;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (i > 0 && !candidate.op.as<Concat>()) {
      if (!inputs[i].constant()) return std::nullopt;
      continue;
    }
    const std::optional<Shape> known = builder.known_dims(inputs[i]);
    if (!known) return std::nullopt;
    Extents numbers(known->size());
    std::iota(numbers.begin(), numbers.end(), std::ssize(elements));
    elements.insert(elements.end(), known->begin(), known->end());
    inputs[i] = builder.constant(
        Tensor::from_integers(DType::int64, to_extents(inputs[i].shape()), numbers));
  }
  const Tensor* moved = builder.emit(candidate.op, inputs).constant();
  if (!moved) return std::nullopt;
  Shape results;
  for (const std::int64_t number : moved->to_integers()) results.push_back(elements[number]);
  return results;
}

}  // namespace

std::optional<Exprs> track_dims(const Candidate& candidate) {
  const auto& [builder, op, inputs, types] = candidate;
  const auto is_tracked = [](const Expr& x) { return made_by<DimValues>(x); };
  if (types.size() != 1 || std::ranges::none_of(inputs, is_tracked)) return std::nullopt;
  const auto& [dtype, shape] = types[0];
  const bool holds_dims = dtype == DType::int64 || dtype == DType::int32 || dtype == DType::boolean;
  if (!holds_dims || !is_constant(shape)) return std::nullopt;
  const std::int64_t count = product(shape).value();
  if (count > kMaxTrackedElements) return std::nullopt;

  const std::optional<Shape> values = traits_of(op).role == Role::movement
                                          ? track_movement(candidate)
                                          : track_arithmetic(candidate, count);
  if (!values) return std::nullopt;
  return builder.emit_all(DimValues{dtype, to_extents(shape), *values}, {});
}

}  // namespace nnc
