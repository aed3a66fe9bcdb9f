#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/builder/match.h"
#include "core/passes/passes.h"

namespace nnc {
namespace {

// Constants are stored as float32, and some exporters round them further.
bool is_close(double value, double expected) {
  return std::abs(value - expected) <= 1e-6 * std::abs(expected);
}

// A value as a number times its other factors, however the product was bracketed.
struct Product {
  explicit Product(const Expr& x) { multiply_by(x); }

  // Removes one factor that `pattern` gives something for, and returns that.
  template <class Pattern>
  Expr take(const Pattern& pattern) {
    for (auto factor = factors.begin(); factor != factors.end(); ++factor) {
      if (const Expr found = pattern(*factor)) {
        factors.erase(factor);
        return found;
      }
    }
    return {};
  }

  bool is(double expected, const Expr& x, std::size_t power = 1) const {
    const auto is_x = [&](const Expr& factor) { return is_same(factor, x); };
    return is_close(scale, expected) && factors.size() == power &&
           std::ranges::all_of(factors, is_x);
  }

  double scale = 1;
  Exprs factors;

 private:
  void multiply_by(const Expr& x) {
    const bool may_open = --budget_ > 0;
    const auto [left, right] = arguments_of(Fn::Prod, x);
    const auto [dividend, divisor] = arguments_of(Fn::Div, x);
    const auto [base, exponent] = arguments_of(Fn::Pow, x);
    if (const std::optional<double> number = scalar_value(x)) {
      scale *= *number;
    } else if (may_open && left) {
      multiply_by(left);
      multiply_by(right);
    } else if (may_open && scalar_value(divisor)) {
      scale /= scalar_value(divisor).value_or(1);
      multiply_by(dividend);
    } else if (const double power = scalar_value(exponent).value_or(0); power == 2 || power == 3) {
      factors.insert(factors.end(), static_cast<std::size_t>(power), base);
    } else {
      factors.push_back(x);
    }
  }

  int budget_ = 16;  // no pattern here is larger
};

// The other addend, if x is a sum with a scalar constant, and that constant.
std::pair<Expr, double> split_offset(const Expr& x) {
  const auto [a, b] = arguments_of(Fn::Sum, x);
  if (const auto offset = scalar_value(b)) return {a, *offset};
  if (const auto offset = scalar_value(a)) return {b, *offset};
  return {};
}

// The argument of `function`, if x is 1 + function(...).
Expr one_plus(Fn function, const Expr& x) {
  const auto [term, offset] = split_offset(x);
  return offset == 1 ? argument_of(function, term) : Expr();
}

// x / 2 * (1 + erf(x / sqrt(2)))
Expr gelu(const Expr& y) {
  Product product(y);
  const Expr argument = product.take([](const Expr& f) { return one_plus(Fn::Erf, f); });
  if (!argument || product.factors.size() != 1) return {};
  const Expr x = product.factors[0];
  const bool matches = product.is(0.5, x) && Product(argument).is(1 / std::numbers::sqrt2, x);
  return matches ? unary(Fn::Gelu, x) : Expr();
}

// x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)))
Expr gelu_tanh(const Expr& y) {
  constexpr double kCubicWeight = 0.044715;
  Product product(y);
  const Expr argument = product.take([](const Expr& f) { return one_plus(Fn::Tanh, f); });
  if (!argument || product.factors.size() != 1) return {};
  const Expr x = product.factors[0];
  const Product scaled(argument);
  if (!product.is(0.5, x) || scaled.factors.size() != 1) return {};
  auto [linear, cubic] = arguments_of(Fn::Sum, scaled.factors[0]);
  if (!is_same(linear, x)) std::swap(linear, cubic);
  const bool matches = is_same(linear, x) && Product(cubic).is(kCubicWeight, x, 3) &&
                       is_close(scaled.scale, std::sqrt(2 / std::numbers::pi));
  return matches ? unary(Fn::GeluTanh, x) : Expr();
}

// x * sigmoid(x)
Expr swish(const Expr& y) {
  Product product(y);
  const Expr x = product.take([](const Expr& f) { return argument_of(Fn::Sigmoid, f); });
  return x && product.is(1, x) ? unary(Fn::Swish, x, 1) : Expr();
}

// The first axis, if x is a mean over the axes from there to the last.
std::optional<int> mean_over_tail(const Expr& x) {
  const auto* mean = made_by<Reduce>(x);
  if (!mean || mean->function != Fn::Mean || mean->axes.empty()) return std::nullopt;
  const auto first = static_cast<int>(mean->axes.front());
  return std::ssize(mean->axes) == x.rank() - first ? std::optional(first) : std::nullopt;
}

// d / sqrt(mean(d^2) + epsilon), where d is x or x - mean(x)
Expr normalization(const Expr& y) {
  auto [deviation, spread] = arguments_of(Fn::Div, y);
  if (!deviation) {
    Product product(y);
    spread = product.take([](const Expr& f) { return argument_of(Fn::Reciprocal, f); });
    if (!spread || product.scale != 1 || product.factors.size() != 1) return {};
    deviation = product.factors[0];
  }
  const auto [variance, epsilon] = split_offset(argument_of(Fn::Sqrt, spread));
  const std::optional<int> axis = mean_over_tail(variance);
  if (!axis || !Product(operand(variance)).is(1, deviation, 2)) return {};
  if (variance.rank() != deviation.rank()) return {};  // as when the exponent has more axes

  const auto [x, mean] = arguments_of(Fn::Sub, deviation);
  const bool center = mean_over_tail(mean) == axis && is_same(operand(mean), x);
  return y.builder().emit(Normalize{*axis, static_cast<float>(epsilon), center},
                          {center ? x : deviation});
}

// normalized * scale, or normalized + bias
Expr scaled_normalization(const Expr& y) {
  const Fn function = made_by<Elementwise>(y)->function;
  auto [normalized, constant] = arguments_of(function, y);
  if (!made_by<Normalize>(normalized)) std::swap(normalized, constant);
  const auto* op = made_by<Normalize>(normalized);
  if (!op || !constant.constant() || operand(normalized, 2)) return {};
  const Shape tail(normalized.shape().begin() + op->axis, normalized.shape().end());
  const bool spans_tail = constant.size() == product(tail) && constant.rank() >= std::ssize(tail) &&
                          std::equal(tail.rbegin(), tail.rend(), constant.shape().rbegin());
  const Expr scale = operand(normalized, 1);
  if (!spans_tail || !(function == Fn::Sum || (function == Fn::Prod && !scale))) return {};
  y.builder().absorb(*normalized.value()->producer);
  const Expr shaped = reshape(constant, tail);
  return y.builder().emit(*op, {operand(normalized), function == Fn::Prod ? shaped : scale,
                                function == Fn::Sum ? shaped : Expr()});
}

}  // namespace

Graph recognize_functions(const Graph& graph, const Options& options) {
  return rewrite(graph, options, [](const Site& site) -> std::optional<Exprs> {
    if (!site.node.op.as<Elementwise>() || site.node.outputs[0]->type.dtype != DType::float32) {
      return std::nullopt;
    }
    const Expr y = site.builder.emit(site.node.op, site.inputs);
    if (!made_by<Elementwise>(y)) return Exprs{y};
    for (const auto pattern : {gelu, gelu_tanh, swish, normalization, scaled_normalization}) {
      // A constant with more axes than the data would have changed the shape.
      if (const Expr found = pattern(y); found && found.type() == y.type()) return Exprs{found};
    }
    return Exprs{y};
  });
}

}  // namespace nnc
