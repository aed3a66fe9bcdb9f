// Shape rules of the products, the sliding windows and the recurrent ops.
#include "core/analysis/shape_inference.h"
#include "kernels/gate_places.h"

namespace nnc {
namespace {

Shape joined(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

}  // namespace

void ShapeInference::visit(const MatMul&) {
  expect_function(Fn::Prod, 0);
  expect_dtype(1, type(0).dtype, "the right operand");
  result(type(0).dtype, product_shape());
}

Shape ShapeInference::product_shape() {
  const Shape& a = shape(0);
  const Shape& b = shape(1);
  if (a.size() < 2 || b.size() < 2) invalid("{} and {} must both be matrices", a, b);
  require_equal(a.back(), b[b.size() - 2], fmt::format("the inner dimension in {} x {}", a, b));
  const Shape batch = broadcast({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2});
  stretch(0, joined(batch, {a.end() - 2, a.end()}));
  stretch(1, joined(batch, {b.end() - 2, b.end()}));
  return joined(batch, {a[a.size() - 2], b.back()});
}

void ShapeInference::visit(const FullyConnected& op) {
  const DType dtype = type(0).dtype;
  expect_function(Fn::Prod, 0);
  expect_axis(0, 0);
  expect_rank(1, 2, "the weight matrix");
  expect_dtype(1, dtype, "the weight matrix");
  Shape out = shape(0);
  require_equal(out.back(), shape(1)[op.transposed_weights ? 1 : 0],
                fmt::format("the inner dimension in {} x {}", shape(0), shape(1)));
  out.back() = shape(1)[op.transposed_weights ? 0 : 1];
  expect_type(2, dtype, {out.back()}, "the bias");
  expect_type(3, dtype, out, "the residual");
  result(dtype, out);
}

void ShapeInference::visit(const Attention&) {
  using enum Attention::Input;
  const auto matrix_of = [&](std::size_t input) {
    return Shape(shape(input).end() - 2, shape(input).end());
  };
  Shape heads;
  for (const auto input : {kQuery, kKey, kValue}) {
    const bool is_half = input != kQuery && type(input).dtype == DType::float16;
    if (!is_half) expect_dtype(input, DType::float32, "an operand of attention");
    if (shape(input).size() < 2) invalid("{} must be a matrix", shape(input));
    heads = broadcast(heads, {shape(input).begin(), shape(input).end() - 2});
  }
  for (const auto input : {kQuery, kKey, kValue}) stretch(input, joined(heads, matrix_of(input)));
  const Shape query = matrix_of(kQuery), key = matrix_of(kKey), value = matrix_of(kValue);
  require_equal(key[1], query[1], "the number of a key's features");
  require_equal(value[0], key[0], "the number of values");
  expect_spread(kBias, DType::float32, joined(heads, {query[0], key[0]}), "the bias");
  expect_spread(kMask, DType::boolean, joined(heads, {query[0], key[0]}), "the mask");
  for (const auto input : {kBegin, kEnd}) {
    expect_spread(input, DType::int64, joined(heads, {query[0], 1}), "a bound on the keys");
  }
  result(DType::float32, joined(heads, {query[0], value[1]}));
}

void ShapeInference::expect_window(const Window& window) {
  const std::size_t axes = window.kernel.size();
  expect_rank(0, kFirstSpatialAxis + axes, "the input");
  const auto expect_positive = [&](const Extents& values, std::string_view what) {
    if (values.size() != axes) invalid("{} must have {} values: {}", what, axes, to_string(values));
    for (const std::int64_t value : values) {
      if (value < 1) invalid("{} must be positive: {}", what, to_string(values));
    }
  };
  expect_positive(window.kernel, "the kernel shape");
  expect_positive(window.strides, "strides");
  expect_positive(window.dilations, "dilations");
  if (window.pads_begin.size() != axes || window.pads_end.size() != axes) {
    invalid("pads must have {} values", 2 * axes);
  }
}

Shape ShapeInference::convolved_shape(const Conv& op, const Shape& w) {
  const Window& window = op.window;
  expect_window(window);
  if (has(1)) expect_rank(1, shape(0).size(), "the weight tensor");
  if (op.groups < 1) invalid("group is {}, but must be positive", op.groups);

  const Shape& x = shape(0);
  if (has(1)) {
    expect_type(1, type(1).dtype, joined({w[0], w[1]}, to_shape(window.kernel)),
                "the weight tensor");
  }
  require_equal(w[0] % op.groups, 0, "the remainder of the weights' first dimension by group");
  require_equal(x[1], op.transposed ? w[0] : w[1] * op.groups, "the number of input channels");

  Shape out = {x[0], op.transposed ? w[1] * op.groups : w[0]};
  for (std::size_t i = 0; i < window.kernel.size(); ++i) {
    const Dim& extent = x[kFirstSpatialAxis + i];
    const Dim padding = window.pads_begin[i] + window.pads_end[i];
    if (op.transposed) {
      out.push_back((extent - 1) * window.strides[i] + window.span(i) - padding);
      require_at_least(out.back(), 0, "the output's length");
    } else {
      require_at_least(extent + padding, window.span(i), "the padded input's length");
      out.push_back((extent + padding - window.span(i)) / window.strides[i] + 1);
    }
  }
  return out;
}

void ShapeInference::visit(const Conv& op) {
  const DType dtype = type(0).dtype;
  expect_function(Fn::Prod, 0);
  expect_dtype(1, dtype, "the weight tensor");
  const Shape out = convolved_shape(op, shape(1));
  expect_type(2, dtype, {out[1]}, "the bias");
  expect_type(3, dtype, out, "the residual");
  result(dtype, out);
}

void ShapeInference::visit(const Pool& op) {
  const Window& window = op.window;
  expect_function(op.function, 0);
  expect_window(window);
  Shape out = shape(0);
  for (std::size_t i = 0; i < window.kernel.size(); ++i) {
    Dim& extent = out[kFirstSpatialAxis + i];
    const std::int64_t stride = window.strides[i];
    const Dim padded = extent + window.pads_begin[i] + window.pads_end[i];
    const Dim slack = op.ceil ? stride - 1 : 0;
    require_at_least(padded, window.span(i) - slack, "the padded input's length");
    Dim count = (padded + slack - window.span(i)) / stride + 1;
    if (op.ceil)
      count = max(count - 1, min(count, ceil_div(extent + window.pads_begin[i], stride)));
    extent = count;
  }
  result(type(0).dtype, out);
}

Dim ShapeInference::expect_cell_inputs(const CellSpec& spec, const Shape& directions,
                                       const Dim& batch, const Dim& features) {
  const DType dtype = type(kX).dtype;
  expect_float(kX);
  expect_rank(kW, directions.size() + 2, "W");
  expect_rank(kR, directions.size() + 2, "R");
  Dim hidden = shape(kR).back();
  const Dim rows = hidden * spec.gates();
  expect_type(kR, dtype, joined(directions, {rows, hidden}), "R");
  expect_type(kW, dtype, joined(directions, {rows, features}), "W");
  expect_type(kBias, dtype, joined(directions, {rows * 2}), "B");
  expect_type(kInitialH, dtype, joined(directions, {batch, hidden}), "initial_h");
  expect_type(kInitialC, dtype, joined(directions, {batch, hidden}), "initial_c");
  expect_type(kPeepholes, dtype, joined(directions, {hidden * 3}), "P");
  return hidden;
}

void ShapeInference::visit(const Cell& op) {
  expect_rank(kX, 2, "X");
  const Dim& batch = shape(kX)[0];
  const Dim hidden = expect_cell_inputs(op.spec, {}, batch, shape(kX)[1]);
  result(type(kX).dtype, {batch, hidden});
  if (op.spec.kind == CellKind::lstm) result(type(kX).dtype, {batch, hidden});
}

void ShapeInference::visit(const Recurrent& op) {
  expect_rank(kX, 3, "X");
  const DType dtype = type(kX).dtype;
  const Dim directions = op.direction == Direction::bidirectional ? 2 : 1;
  const Dim& batch = shape(kX)[1];
  const Dim hidden = expect_cell_inputs(op.cells.at(0), {directions}, batch, shape(kX)[2]);
  if (has(kLengths)) {
    const DType lengths = type(kLengths).dtype == DType::int64 ? DType::int64 : DType::int32;
    expect_type(kLengths, lengths, {batch}, "sequence_lens");
  }
  result(dtype, {shape(kX)[0], directions, batch, hidden});
  result(dtype, {directions, batch, hidden});
  if (op.cells[0].kind == CellKind::lstm) result(dtype, {directions, batch, hidden});
}

// These three are made only of the operands of a Recurrent, which have been checked.
void ShapeInference::visit(const SmallRecurrent& op) {
  const Dim hidden = shape(SmallRecurrent::kTable)[1] / op.gates();
  const Dim outputs = has(SmallRecurrent::kHead) ? shape(SmallRecurrent::kHead)[0] : hidden;
  result(DType::float32, {shape(kX)[0], outputs});
  result(DType::float32, {hidden});
  if (op.kind == CellKind::lstm) result(DType::float32, {hidden});
}

void ShapeInference::visit(const ForwardSteps& op) {
  const CellSpec& spec = op.spec;
  const Dim &steps = shape(kX)[0], &batch = shape(kX)[1], &hidden = shape(kR)[1];
  const Dim places = kernels::saved_places(spec.gates(), spec.resets_after_product(),
                                           spec.needs_slopes(has(kPeepholes)));
  const Dim padded = ceil_div(hidden, kernels::kSavedGrain) * kernels::kSavedGrain;
  result(op.saved, {steps, batch, places, padded});
  result(DType::float32, {steps, batch, hidden});
  result(DType::float32, {batch, hidden});
  if (spec.kind == CellKind::lstm) result(DType::float32, {batch, hidden});
}

void ShapeInference::visit(const BackwardSteps& op) {
  const Dim &steps = shape(kX)[0], &batch = shape(kX)[1], &hidden = shape(kR)[1];
  const Dim width = hidden * op.spec.gates();
  result(DType::float32, {steps, batch, width});
  result(DType::float32, {batch, hidden});
  result(DType::float32, {batch, op.spec.kind == CellKind::lstm ? hidden : 0});
  if (op.spec.kind == CellKind::gru) {
    result(DType::float32, {steps, batch, op.spec.linear_before_reset ? width : hidden});
  } else {
    result(DType::float32, {has(kPeepholes) ? hidden * 3 : 0});
  }
}

}  // namespace nnc
