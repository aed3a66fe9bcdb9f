// Operators that read or change a shape, or move elements in regular patterns.
#include "core/ops/movement.h"

#include <algorithm>
#include <limits>

#include "core/builder/weights.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

Translation import_identity(NodeReader&) {
  return [](const Exprs& in) { return untied(in[0]); };
}

Translation import_shape(NodeReader& node) {
  const std::int64_t start = node.integer("start", 0);
  const std::optional<std::int64_t> end = node.find<std::int64_t>("end");
  return [=](Builder& builder, const Exprs& in) {
    const std::int64_t rank = in[0].rank();
    const auto clamped = [&](std::int64_t axis) {
      return std::clamp<std::int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
    };
    const std::int64_t last = clamped(end.value_or(rank));
    return builder.dim_vector(subshape(in[0].shape(), std::min(clamped(start), last), last));
  };
}

Translation import_size(NodeReader&) {
  return [](Builder& builder, const Exprs& in) { return builder.dim_scalar(in[0].size()); };
}

Translation import_reshape(NodeReader& node) {
  const bool zero_copies = !node.flag("allowzero");
  return
      [=](const Exprs& in) { return reshape_to(in[0], dim_list(in[1], "the shape"), zero_copies); };
}

Translation import_flatten(NodeReader& node) {
  const std::int64_t axis = node.integer("axis", 1);
  return [=](const Exprs& in) {
    const Expr& x = in[0];
    const int split = axis == x.rank() ? x.rank() : x.axis(axis);
    return reshape(x, {size_of_axes(x, 0, split), size_of_axes(x, split, x.rank())});
  };
}

Translation import_squeeze(NodeReader& node) {
  const std::optional<Extents> attribute = node.find<Extents>("axes");
  return [=](const Exprs& in) {
    const std::optional<Extents> axes = attribute_or_input(attribute, in[1]);
    return axes && !axes->empty() ? squeeze(in[0], *axes) : squeeze_all(in[0]);
  };
}

Translation import_unsqueeze(NodeReader& node) {
  const std::optional<Extents> attribute = node.find<Extents>("axes");
  if (!attribute && !node.has_input(1)) invalid("`axes` is missing");
  return [=](const Exprs& in) {
    return unsqueeze(in[0], attribute_or_input(attribute, in[1]).value());
  };
}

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
  return [=](const Exprs& in) {
    Shape sizes = in[1] ? dim_list(in[1], "split") : to_shape(attribute);
    if (sizes.empty() && !may_be_uneven) return split_evenly(in[0], axis, count);
    if (sizes.empty()) sizes = equal_parts(in[0].dim(axis), count);
    expect_count(sizes.size(), count, "split");
    return split(in[0], axis, sizes);
  };
}

// Exporters write the largest int32 or int64 for "to the end", even where the end is the front.
Dim backward_end(const Dim& end, const Dim& length) {
  constexpr std::int64_t kLargest = std::numeric_limits<std::int32_t>::max();
  if (end == kLargest || end == std::numeric_limits<std::int64_t>::max())
    return -Range::kUnbounded - 1;
  if (!end.range().contains(kLargest) || end.range().max >= Range::kUnbounded) return end;
  const Dim is_largest = 1 - min(max(end - kLargest, kLargest - end), 1);
  return end - is_largest * (length + kLargest + 1);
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
    const Dim end = steps[i] < 0 ? backward_end(ends[i], x.dim(axes[i])) : ends[i];
    x = slice_between(x, axes[i], starts[i], end, steps[i]);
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
  return [](const Exprs& in) { return tile(in[0], dim_list(in[1], "repeats")); };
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
  if (mode != Pad::Mode::constant) return pad(x, begin, end, {}, mode);
  const bool has_value = value && value.size() != 0;
  return pad_or_crop(x, begin, end, has_value ? as_scalar(value, "constant_value") : Expr());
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

template <Expr (*kRecipe)(const Expr&, const Dim&, bool)>
Translation import_blocks(NodeReader& node) {
  return call(kRecipe, positive(node.integer("blocksize"), "blocksize"),
              node.choice<bool>("mode", {{"DCR", true}, {"CRD", false}}));
}

Translation import_reverse_sequence(NodeReader& node) {
  const int time_axis = node.flag("time_axis", false);
  const int batch_axis = node.flag("batch_axis", true);
  if (time_axis == batch_axis) invalid("time_axis and batch_axis are equal");
  return call(reverse_sequences, time_axis, batch_axis);
}

constexpr Operator kMovementOperators[] = {
    {"Concat", 1, {1, kVariadic}, 1, import_concat},
    {"DepthToSpace", 1, {1, 1}, 1, import_blocks<depth_to_space>},
    {"Expand", 8, {2, 2}, 1, import_expand},
    {"Flatten", 1, {1, 1}, 1, import_flatten},
    {"Identity", 1, {1, 1}, 1, import_identity},
    {"Pad", 2, {1, 4}, 1, import_pad},
    {"Reshape", 5, {2, 2}, 1, import_reshape},
    {"ReverseSequence", 10, {2, 2}, 1, import_reverse_sequence},
    {"Shape", 1, {1, 1}, 1, import_shape},
    {"Size", 1, {1, 1}, 1, import_size},
    {"Slice", 1, {1, 5}, 1, import_slice},
    {"SpaceToDepth", 1, {1, 1}, 1, import_blocks<space_to_depth>},
    {"Split", 1, {1, 2}, kVariadic, import_split},
    {"Squeeze", 1, {1, 2}, 1, import_squeeze},
    {"Tile", 6, {2, 2}, 1, import_tile},
    {"Transpose", 1, {1, 1}, 1, import_transpose},
    {"Unsqueeze", 1, {1, 2}, 1, import_unsqueeze},
};

}  // namespace

OperatorTable movement_operators() { return kMovementOperators; }

}  // namespace nnc::importer
