// What the shape rules share.
#include "core/analysis/shape_inference.h"

#include <algorithm>

#include "core/ir/traits.h"

namespace nnc {

Inferred infer_types(const Op& op, std::span<Value* const> inputs) {
  const auto holds_strings = [](const Value* x) { return x && x->type.dtype == DType::string; };
  if (std::ranges::any_of(inputs, holds_strings)) {
    const Traits traits = traits_of(op);
    if (traits.role == Role::arithmetic && traits.conduct.applies != Fn::Equal) {
      invalid("expected numbers, found strings");
    }
  }
  ShapeInference inference(inputs);
  op.accept(inference);
  return inference.take();
}

void ShapeInference::require_equal(const Dim& found, const Dim& expected, std::string_view what) {
  if (found == expected) return;
  const std::string message = fmt::format("{} is {}, but must be {}", what, found, expected);
  for (const Dim& margin : {found - expected, expected - found}) {
    const Range range = margin.range();
    if (range.max < 0) invalid("{}", message);
    if (range.min < 0) inferred_.assumptions.push_back({.margin = margin, .message = message});
  }
}

void ShapeInference::require_at_least(const Dim& found, const Dim& least, std::string_view what) {
  const Dim margin = found - least;
  const Range range = margin.range();
  if (range.min >= 0) return;
  const std::string message = fmt::format("{} is {}, but must be at least {}", what, found, least);
  if (range.max < 0) invalid("{}", message);
  inferred_.assumptions.push_back({.margin = margin, .message = message});
}

void ShapeInference::require_broadcast(const Dim& from, const Dim& to, std::string_view what) {
  if (from == 1) return;
  if (!may_stretch(from, to)) return require_equal(from, to, what);
  inferred_.assumptions.push_back(
      {.margin = -differs(from, 1) * differs(from, to),
       .message = fmt::format("{} is {}, but must be 1 or {}", what, from, to)});
}

Shape ShapeInference::broadcast(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (std::size_t i = 0; i < shorter.size(); ++i) {
    Dim& size = result[result.size() - shorter.size() + i];
    const Dim first = size;
    const Dim& second = shorter[i];
    if (first == 1) size = second;
    if (second == 1 || second == size) continue;

    const std::string what = fmt::format("a dimension that broadcasts in {} and {}", a, b);
    if (may_stretch(first, second)) {
      size = may_stretch(second, first) ? broadcast_size(first, second) : second;
      require_broadcast(first, size, what);
    } else if (!may_stretch(second, first) &&
               (provably_lt(first, second) || provably_lt(second, first))) {
      invalid("the shapes {} and {} do not broadcast", a, b);
    }
    require_broadcast(second, size, what);
    if (second.is_constant()) size = second;
  }
  return result;
}

void ShapeInference::stretch(std::size_t input, const Shape& target) {
  Shape stretched = shape(input);
  for (std::size_t back = 1; back <= stretched.size(); ++back) {
    Dim& size = stretched[stretched.size() - back];
    const Dim& to = target[target.size() - back];
    if (!size.is_constant() && may_stretch(size, to)) size = to;
  }
  if (stretched != shape(input)) inferred_.stretched.emplace_back(input, std::move(stretched));
}

const Type& ShapeInference::type(std::size_t input) const {
  if (!has(input)) invalid("input {} is required, but was omitted", input);
  return inputs_[input]->type;
}

void ShapeInference::expect_dtype(std::size_t input, DType dtype, std::string_view what) {
  if (has(input) && type(input).dtype != dtype) {
    invalid("{} is {}, but must be {}", what, type(input).dtype, dtype);
  }
}

void ShapeInference::expect_type(std::size_t input, DType dtype, const Shape& expected,
                                 std::string_view what) {
  if (!has(input)) return;
  expect_dtype(input, dtype, what);
  const Shape& found = shape(input);
  if (found == expected) return;
  if (found.size() != expected.size() || (is_constant(found) && is_constant(expected))) {
    invalid("{} has the shape {}, but must have {}", what, found, expected);
  }
  for (std::size_t axis = 0; axis < found.size(); ++axis) {
    require_equal(found[axis], expected[axis], fmt::format("dimension {} of {}", axis, what));
  }
}

void ShapeInference::expect_rank(std::size_t input, std::size_t rank, std::string_view what) {
  if (shape(input).size() != rank) {
    invalid("{} has the shape {}, but must have {} dimensions", what, shape(input), rank);
  }
}

void ShapeInference::expect_function(Fn function, std::size_t input) {
  if (!accepts(function, type(input).dtype)) {
    invalid("{} is not defined on {}", function, type(input).dtype);
  }
}

void ShapeInference::expect_float(std::size_t input) {
  if (!is_float(type(input).dtype)) {
    invalid("the input is {}, but must be a floating-point type", type(input).dtype);
  }
}

void ShapeInference::expect_axis(std::int64_t axis, std::size_t input) {
  if (axis < 0 || axis >= std::ssize(shape(input))) {
    invalid("axis {} is out of range for the shape {}", axis, shape(input));
  }
}

void ShapeInference::expect_single(std::size_t input, DType dtype, std::string_view what) {
  expect_dtype(input, dtype, what);
  require_equal(product(shape(input)), 1, fmt::format("the number of elements in {}", what));
}

}  // namespace nnc
