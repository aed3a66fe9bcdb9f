// Looking back at how a value was made, to recognize patterns.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "core/builder/expr.h"

namespace nnc {

// The op that makes x, if it is a T.
template <class T>
const T* made_by(const Expr& x) {
  return made_by<T>(x.value());
}

// An input of the node that makes x.
inline Expr operand(const Expr& x, std::size_t index = 0) {
  const std::vector<Value*>& inputs = x.value()->producer->inputs;
  return index < inputs.size() && inputs[index] ? Expr(x.builder(), inputs[index]) : Expr();
}

inline bool is_same(const Expr& a, const Expr& b) { return a && a.value() == b.value(); }

// The argument, if x is `function` of one.
inline Expr argument_of(Fn function, const Expr& x) {
  const auto* op = made_by<Unary>(x);
  return op && op->function.fn == function ? operand(x) : Expr();
}

// The arguments, if x is `function` of two.
inline std::pair<Expr, Expr> arguments_of(Fn function, const Expr& x) {
  const auto* op = made_by<Elementwise>(x);
  if (!op || op->function != function || operand(x, 2)) return {};
  return {operand(x, 0), operand(x, 1)};
}

// Whether x is a float32 constant without infinities or NaN.
inline bool is_finite_constant(const Expr& x) {
  return x.constant() && x.dtype() == DType::float32 &&
         std::ranges::all_of(x.constant()->as<float>(), [](float v) { return std::isfinite(v); });
}

// The value of a constant with one element.
inline std::optional<double> scalar_value(const Expr& x) {
  const Tensor* tensor = x.constant();
  return tensor && tensor->size() == 1 ? std::optional(tensor->to_doubles()[0]) : std::nullopt;
}

}  // namespace nnc
