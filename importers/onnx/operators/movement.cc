// Operators that move, repeat, cut and pad elements in regular patterns.
#include <algorithm>
#include <limits>

#include "importers/onnx/operators/common.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

constexpr std::int64_t kSmallestEndMarker = std::numeric_limits<std::int32_t>::max() - 1;

Translation import_transpose(NodeReader& node) {
  const std::optional<Extents> given = node.find<Extents>("perm");
  return [=](const Exprs& in) {
    Extents reversal = axis_range(0, in[0].rank());
    std::reverse(reversal.begin(), reversal.end());
    return transpose(in[0], given.value_or(reversal));
  };
}

Translation import_concat(NodeReader& node) {
  const std::int64_t axis = node.opset() < 4 ? node.integer("axis", 1) : node.integer("axis");
  return [=](const Exprs& in) { return concat(in, axis); };
}

// Equal parts, but for a shorter last one.
Shape equal_parts(const Dim& length, std::int64_t count) {
  Shape sizes(count, ceil_div(length, count));
  sizes.back() = length - sizes.front() * (count - 1);
  return sizes;
}

Translation import_split(NodeReader& node) {
  const std::int64_t axis = node.integer("axis", 0);
  const Extents attribute = node.integers("split");
  const auto count = positive(static_cast<std::int64_t>(node.output_count()), "the output count");
  if (const std::int64_t declared = node.integer("num_outputs", count); declared != count) {
    invalid("num_outputs is {}, but the node has {} outputs", declared, count);
  }
  const bool may_be_uneven = node.has("num_outputs");
  return [=](Builder& builder, const Exprs& in) {
    const Dim& length = in[0].dim(axis);
    Shape sizes = in[1] ? dim_list(in[1], "split") : to_shape(attribute);
    if (sizes.empty()) {
      if (!may_be_uneven) builder.require_equal(length % count, 0, "the remainder of the split");
      sizes = may_be_uneven ? equal_parts(length, count) : Shape(count, length / count);
    }
    expect_count(sizes.size(), count, "split");
    return split(in[0], axis, sizes);
  };
}

// An index that counts from the end if it is negative, clamped to [low, length + high].
Dim slice_bound(const Dim& index, const Dim& length, std::int64_t low, std::int64_t high) {
  // Exporters write the largest integers for "to the end", and arithmetic on those overflows.
  const std::int64_t longest = length.range().max;
  const std::int64_t far = longest < Range::kUnbounded ? longest : kSmallestEndMarker;
  if (index.range().min >= far) return length + high;
  if (index.range().max < -far) return low;
  const Dim is_negative = index.range().min >= 0  ? 0
                          : index.range().max < 0 ? 1
                                                  : min(max(-index, 0), 1);
  return min(max(index + is_negative * length, low), length + high);
}

Expr slice_axis(const Expr& x, std::int64_t axis, const Dim& from, const Dim& to,
                std::int64_t step) {
  if (step == 0) invalid("a step must not be zero");
  step = std::clamp(step, -Range::kUnbounded, Range::kUnbounded);
  const Dim& length = x.dim(axis);
  if (length == 0) return x;
  const bool forward = step > 0;
  const Dim start = slice_bound(from, length, 0, forward ? 0 : -1);
  const Dim end = slice_bound(to, length, forward ? 0 : -1, forward ? 0 : -1);
  const Dim extent = ceil_div(max(forward ? end - start : start - end, 0), forward ? step : -step);
  return extent == 0 ? slice(x, axis, 0, 0) : slice(x, axis, start, extent, extent == 1 ? 1 : step);
}

Expr slice_axes(Expr x, const Shape& starts, const Shape& ends,
                const std::optional<Extents>& given_axes,
                const std::optional<Extents>& given_steps) {
  const Extents axes =
      normalize_axes(given_axes.value_or(axis_range(0, std::ssize(starts))), x.rank());
  const Extents steps = given_steps.value_or(Extents(starts.size(), 1));
  expect_count(ends.size(), starts.size(), "ends");
  expect_count(axes.size(), starts.size(), "axes");
  expect_count(steps.size(), starts.size(), "steps");
  for (std::size_t i = 0; i < axes.size(); ++i) {
    x = slice_axis(x, axes[i], starts[i], ends[i], steps[i]);
  }
  return x;
}

Translation import_slice(NodeReader& node) {
  if (node.opset() >= 10) {
    if (!node.has_input(1) || !node.has_input(2)) invalid("inputs `starts` and `ends` are needed");
    return [](const Exprs& in) {
      return slice_axes(in[0], dim_list(in[1], "starts"), dim_list(in[2], "ends"),
                        attribute_or_input({}, in[3]), attribute_or_input({}, in[4]));
    };
  }
  if (node.input_count() > 1) invalid("before opset 10, it takes one input");
  const Shape starts = to_shape(node.get<Extents>("starts"));
  const Shape ends = to_shape(node.get<Extents>("ends"));
  const std::optional<Extents> axes = node.find<Extents>("axes");
  return [=](const Exprs& in) { return slice_axes(in[0], starts, ends, axes, {}); };
}

Translation import_expand(NodeReader&) {
  return [](Builder& builder, const Exprs& in) {
    return expand(in[0], builder.broadcast(in[0].shape(), dim_list(in[1], "the shape")));
  };
}

Translation import_tile(NodeReader&) {
  return [](const Exprs& in) {
    const Shape repeats = dim_list(in[1], "repeats");
    expect_count(repeats.size(), in[0].rank(), "repeats");
    Shape spread;
    Shape repeated;
    Shape tiled;
    for (int axis = 0; axis < in[0].rank(); ++axis) {
      const Dim& dim = in[0].dim(axis);
      if (repeats[axis] != 1) {
        spread.emplace_back(1);
        repeated.push_back(repeats[axis]);
      }
      spread.push_back(dim);
      repeated.push_back(dim);
      tiled.push_back(repeats[axis] * dim);
    }
    return reshape(expand(reshape(in[0], spread), repeated), tiled);
  };
}

Expr pad_axes(const Expr& x, const Shape& amounts, const std::optional<Extents>& given_axes,
              const Expr& value, Pad::Mode mode) {
  const Extents axes = normalize_axes(given_axes.value_or(axis_range(0, x.rank())), x.rank());
  expect_count(amounts.size(), 2 * axes.size(), "pads");
  Shape begin(x.rank());
  Shape end(x.rank());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    begin[axes[i]] = amounts[i];
    end[axes[i]] = amounts[axes.size() + i];
  }
  const bool uses_value = mode == Pad::Mode::constant && value && value.size() != 0;
  return pad(x, begin, end, uses_value ? as_scalar(value, "constant_value") : Expr(), mode);
}

Translation import_pad(NodeReader& node) {
  using enum Pad::Mode;
  const auto mode = node.choice<Pad::Mode>(
      "mode", {{"constant", constant}, {"reflect", reflect}, {"edge", edge}, {"wrap", wrap}});
  if (node.opset() >= 11) {
    if (!node.has_input(1)) invalid("input `pads` is missing");
    return [=](const Exprs& in) {
      return pad_axes(in[0], dim_list(in[1], "pads"), attribute_or_input({}, in[3]), in[2], mode);
    };
  }
  if (node.input_count() > 1) invalid("before opset 11, it takes one input");
  const Shape amounts = to_shape(node.get<Extents>("pads"));
  const float value = node.real("value", 0);
  return [=](const Exprs& in) {
    return pad_axes(in[0], amounts, {}, scalar_like(in[0], value), mode);
  };
}

Translation import_depth_to_space(NodeReader& node) {
  const Dim block = positive(node.integer("blocksize"), "blocksize");
  const bool depth_first = node.choice<bool>("mode", {{"DCR", true}, {"CRD", false}});
  return [=](const Exprs& in) {
    const Expr& x = in[0];
    expect_rank(x, 4, "the input");
    const Dim depth = x.dim(1) / (block * block);
    const Shape channels = depth_first ? Shape{block, block, depth} : Shape{depth, block, block};
    const Expr blocks = reshape(x, joined(joined({x.dim(0)}, channels), {x.dim(2), x.dim(3)}));
    const Extents order = depth_first ? Extents{0, 3, 4, 1, 5, 2} : Extents{0, 1, 4, 2, 5, 3};
    return reshape(transpose(blocks, order), {x.dim(0), depth, x.dim(2) * block, x.dim(3) * block});
  };
}

Translation import_space_to_depth(NodeReader& node) {
  const Dim block = positive(node.integer("blocksize"), "blocksize");
  return [=](const Exprs& in) {
    const Expr& x = in[0];
    expect_rank(x, 4, "the input");
    const Dim height = x.dim(2) / block;
    const Dim width = x.dim(3) / block;
    const Expr blocks = reshape(x, {x.dim(0), x.dim(1), height, block, width, block});
    return reshape(transpose(blocks, {0, 3, 5, 1, 2, 4}),
                   {x.dim(0), x.dim(1) * block * block, height, width});
  };
}

Translation import_reverse_sequence(NodeReader& node) {
  const bool time_second = node.flag("time_axis", false);
  if (node.flag("batch_axis", true) == time_second) invalid("time_axis and batch_axis are equal");
  return [=](Builder& builder, const Exprs& in) {
    const auto time_first = [&](const Expr& x) { return time_second ? move_axis(x, 1, 0) : x; };
    return time_first(builder.emit(ReverseSequence{}, {time_first(in[0]), in[1]}));
  };
}

constexpr Operator kMovementOperators[] = {
    {"Concat", 1, {1, kVariadic}, 1, import_concat},
    {"DepthToSpace", 1, {1, 1}, 1, import_depth_to_space},
    {"Expand", 8, {2, 2}, 1, import_expand},
    {"Pad", 2, {1, 4}, 1, import_pad},
    {"ReverseSequence", 10, {2, 2}, 1, import_reverse_sequence},
    {"Slice", 1, {1, 5}, 1, import_slice},
    {"SpaceToDepth", 1, {1, 1}, 1, import_space_to_depth},
    {"Split", 1, {1, 2}, kVariadic, import_split},
    {"Tile", 6, {2, 2}, 1, import_tile},
    {"Transpose", 1, {1, 1}, 1, import_transpose},
};

}  // namespace

OperatorTable movement_operators() { return kMovementOperators; }

}  // namespace nnc::importer
