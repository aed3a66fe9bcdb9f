// Shapes, and operators that move, pick or place elements.
#include "core/ops/movement.h"

#include <algorithm>

#include "core/ops/indexing.h"
#include "core/ops/selection.h"
#include "core/ops/slicing.h"
#include "importers/openvino/operator.h"

namespace nnc::openvino {
namespace {

Translation read_shape_of(Layer& layer) {
  return [dtype = index_type(layer, "output_type")](const Inputs& in) {
    return cast(in.builder.dim_vector(in[0].shape()), dtype);
  };
}

Translation read_reshape(Layer& layer) {
  return [zero_copies = layer.flag("special_zero")](const Inputs& in) {
    return ops::reshape_to(in[0], in.dims(1, "the shape"), zero_copies);
  };
}

// An axis whose extent is not 1 stays. A symbolic one is taken to be 1, unless it may stay too.
Translation read_squeeze(Layer& layer) {
  return [may_stay = layer.flag("allow_axis_skip", false)](const Inputs& in) {
    const Extents listed = in[1] ? in.integers(1, "the axes") : Extents();
    if (listed.empty()) return ops::squeeze_all(in[0]);
    std::set<std::int64_t> axes;
    for (const std::int64_t axis : listed) {
      const Dim& extent = in[0].dim(axis);
      if (extent.range().contains(1) && (!may_stay || extent.value() == 1))
        axes.insert(in[0].axis(axis));
    }
    return squeeze(in[0], {axes.begin(), axes.end()});
  };
}

Expr add_axes(const Inputs& in) { return unsqueeze(in[0], in.integers(1, "the axes")); }

Expr permute(const Inputs& in) {
  Extents order = in.integers(1, "the order");
  if (order.empty()) {
    order = ops::axis_range(0, in[0].rank());
    std::ranges::reverse(order);
  }
  return transpose(in[0], order);
}

Translation read_concat(Layer& layer) {
  return [axis = layer.integer("axis")](const Inputs& in) { return concat(in.all, axis); };
}

Translation read_split(Layer& layer) {
  return [count = ops::positive(layer.integer("num_splits"), "num_splits")](const Inputs& in) {
    in.builder.context().count_nodes(std::min(count, Range::kUnbounded));
    return ops::split_evenly(in[0], in.integer(1, "the axis"), count);
  };
}

// A length of -1 is what the others leave.
Exprs variadic_split(const Inputs& in) {
  const std::int64_t axis = in.integer(1, "the axis");
  in.builder.context().count_nodes(in[2].size().value());
  Shape lengths = in.dims(2, "the lengths");
  Dim left = in[0].dim(axis);
  for (const Dim& length : lengths) left -= length;
  if (const auto open = std::ranges::find(lengths, Dim(-1)); open != lengths.end()) *open += left;
  return ops::split(in[0], axis, lengths);
}

Expr slice_axes(const Inputs& in) {
  const Shape starts = in.dims(1, "start"), stops = in.dims(2, "stop");
  const Extents steps = in.integers(3, "step");
  const Extents axes = ops::normalize_axes(
      in[4] ? in.integers(4, "the axes") : ops::axis_range(0, std::ssize(starts)), in[0].rank());
  for (const std::size_t count : {starts.size(), stops.size(), steps.size()})
    ops::expect_count(count, axes.size(), "each of start, stop and step");
  Expr y = in[0];
  for (std::size_t i = 0; i < axes.size(); ++i)
    y = ops::slice_between(y, axes[i], starts[i], stops[i], steps[i]);
  return y;
}

Translation read_strided_slice(Layer& layer) {
  const auto bits = [&](const std::string& name) {
    constexpr std::size_t kMostBits = 62;
    const Extents flags = layer.integers(name);
    std::int64_t mask = 0;
    for (std::size_t i = 0; i < flags.size(); ++i) {
      if (i == kMostBits || (flags[i] != 0 && flags[i] != 1))
        invalid("{} must hold a 0 or a 1 for each axis", name);
      mask |= flags[i] << i;
    }
    return mask;
  };
  const ops::SliceMasks masks{bits("begin_mask"), bits("end_mask"), bits("ellipsis_mask"),
                              bits("new_axis_mask"), bits("shrink_axis_mask")};
  return [=](const Inputs& in) {
    const Shape begin = in.dims(1, "begin");
    const Extents strides = in[3] ? in.integers(3, "the strides") : Extents(begin.size(), 1);
    return ops::strided_slice(in[0], begin, in.dims(2, "end"), strides, masks);
  };
}

Translation read_broadcast(Layer& layer) {
  enum class Mode { one_way, both_ways, mapped };
  const Mode mode = layer.choice<Mode>("mode", {{"numpy", Mode::one_way},
                                                {"bidirectional", Mode::both_ways},
                                                {"explicit", Mode::mapped},
                                                {"none", Mode::mapped}});
  return [=](const Inputs& in) {
    const Shape target = in.dims(1, "the shape");
    if (mode == Mode::both_ways) return expand(in[0], in.builder.broadcast(in[0].shape(), target));
    if (mode == Mode::one_way) return expand(in[0], target);
    const Extents axes =
        ops::normalize_axes(in.integers(2, "axes_mapping"), static_cast<int>(target.size()));
    ops::expect_count(axes.size(), in[0].rank(), "axes_mapping");
    if (!std::ranges::is_sorted(axes)) invalid("axes_mapping must ascend");
    Shape spread(target.size(), 1);
    for (int i = 0; i < in[0].rank(); ++i) spread[axes[i]] = in[0].dim(i);
    return expand(reshape(in[0], spread), target);
  };
}

// The shorter of the shape and the repeats gets ones in front.
Expr tile(const Inputs& in) {
  const Shape repeats = in.dims(1, "the repeats");
  const std::size_t rank = std::max(repeats.size(), in[0].shape().size());
  const auto filled = [&](const Shape& shape) {
    return ops::joined(Shape(rank - shape.size(), 1), shape);
  };
  return ops::tile(reshape(in[0], filled(in[0].shape())), filled(repeats));
}

// Negative amounts crop what the positive ones have made.
Translation read_pad(Layer& layer) {
  const auto mode =
      layer.choice<std::optional<Pad::Mode>>("pad_mode", {{"constant", Pad::Mode::constant},
                                                          {"edge", Pad::Mode::edge},
                                                          {"reflect", Pad::Mode::reflect},
                                                          {"symmetric", std::nullopt}});
  return [=](const Inputs& in) {
    Shape added[] = {in.dims(1, "pads_begin"), in.dims(2, "pads_end")}, cropped[2];
    for (const int side : {0, 1}) {
      ops::expect_count(added[side].size(), in[0].rank(), "each list of pads");
      for (Dim& amount : added[side]) {
        cropped[side].push_back(min(amount, 0));
        amount = max(amount, 0);
      }
    }
    const Expr value = mode == Pad::Mode::constant ? ops::as_scalar(in[3], "the value") : Expr();
    return pad(mode ? pad(in[0], added[0], added[1], value, *mode)
                    : ops::pad_symmetric(in[0], added[0], added[1]),
               cropped[0], cropped[1]);
  };
}

Expr roll(const Inputs& in) {
  const Extents axes = in.integers(2, "the axes");
  Extents shifts = in.integers(1, "the shift");
  if (shifts.size() == 1) shifts = Extents(axes.size(), shifts[0]);
  ops::expect_count(shifts.size(), axes.size(), "the shift");
  in.builder.context().count_nodes(std::ssize(axes));
  Expr y = in[0];
  for (std::size_t i = 0; i < axes.size(); ++i) y = ops::roll(y, axes[i], shifts[i]);
  return y;
}

Translation read_range(Layer& layer) {
  if (layer.opset() < 4) {
    return [](const Inputs& in) {
      return ops::range(in[0], cast(in[1], in[0].dtype()), cast(in[2], in[0].dtype()));
    };
  }
  return [dtype = layer.dtype("output_type")](const Inputs& in) {
    return ops::range(cast(in[0], dtype), cast(in[1], dtype), cast(in[2], dtype));
  };
}

Translation read_eye(Layer& layer) {
  return [dtype = layer.dtype("output_type")](const Inputs& in) {
    const Expr rows = ops::iota_along(in.builder, ops::single_dim(in[0], "num_rows"), 0, 2);
    const Expr columns = in.builder.iota(ops::single_dim(in[1], "num_columns"));
    const Expr diagonal = cast(ops::as_scalar(in[2], "diagonal_index"), DType::int64);
    const Expr eye = cast(binary(Fn::Equal, columns - rows, diagonal), dtype);
    return in[3] ? expand(eye, ops::joined(in.dims(3, "batch_shape"), eye.shape())) : eye;
  };
}

Translation read_one_hot(Layer& layer) {
  const std::int64_t axis = layer.integer("axis");
  const bool from_end = layer.choice<bool>("negative_indices_mode",
                                           {{"ignore_negative", false}, {"normalize", true}});
  return [=](const Inputs& in) {
    ops::expect_integer(in[0], "the indices");
    return ops::one_hot(in[0], ops::as_scalar(in[2], "on_value"),
                        ops::as_scalar(in[3], "off_value"), ops::single_dim(in[1], "the depth"),
                        axis, from_end);
  };
}

Translation read_non_zero(Layer& layer) {
  return [dtype = index_type(layer, "output_type")](const Inputs& in) {
    return cast(ops::non_zero(in[0]), dtype);
  };
}

Translation read_gather(Layer& layer) {
  return [batch_axes = layer.integer("batch_dims", 0)](const Inputs& in) {
    return ops::batched_gather(in[0], in[1], in.integer(2, "the axis"), batch_axes);
  };
}

Translation read_gather_elements(Layer& layer) {
  return [axis = layer.integer("axis")](const Inputs& in) {
    return ops::gather_elements(in[0], in[1], axis);
  };
}

// Before opset8 the batch's axes merge into one.
Translation read_gather_nd(Layer& layer) {
  return [count = layer.integer("batch_dims", 0), merges = layer.opset() < 8](const Inputs& in) {
    const Expr y = ops::gather_nd(in[0], in[1], count);
    return merges && count > 1 ? ops::merge_axes(y, 0, static_cast<int>(count)) : y;
  };
}

Fn scatter_reduction(Layer& layer) {
  return layer.choice<Fn>("reduction", {{"none", Fn::Identity},
                                        {"sum", Fn::Sum},
                                        {"sub", Fn::Sub},
                                        {"prod", Fn::Prod},
                                        {"min", Fn::Min},
                                        {"max", Fn::Max},
                                        {"mean", Fn::Mean}});
}

Translation read_scatter_nd(Layer& layer) {
  return [fn = scatter_reduction(layer)](const Inputs& in) {
    return fn == Fn::Sub ? ops::scatter_nd(in[0], in[1], -in[2], Fn::Sum)
                         : ops::scatter_nd(in[0], in[1], in[2], fn);
  };
}

// Without `use_init_val`, the places that are updated first get what leaves the updates unchanged.
Translation read_scatter_elements(Layer& layer) {
  const Fn fn = scatter_reduction(layer);
  const bool keeps = layer.flag("use_init_val", true);
  if (fn == Fn::Sub || (fn == Fn::Mean && !keeps)) unsupported("its reduction is not supported");
  return [=](const Inputs& in) {
    const std::int64_t axis = in.integer(3, "the axis");
    Expr x = in[0];
    if (!keeps && fn != Fn::Identity) {
      const Expr neutral = fn == Fn::Min || fn == Fn::Max
                               ? in[2]
                               : in.builder.full(x.dtype(), in[2].shape(), fn == Fn::Prod ? 1 : 0);
      x = ops::scatter_elements(x, in[1], neutral, axis);
    }
    return ops::scatter_elements(x, in[1], in[2], axis, fn);
  };
}

Expr scatter_update(const Inputs& in) {
  const int axis = in[0].axis(in.integer(3, "the axis"));
  Expr updates = in[2];
  for (int i = 0; i < in[1].rank(); ++i) updates = move_axis(updates, axis + i, i);
  return move_axis(ops::scatter_nd(move_axis(in[0], axis, 0), unsqueeze(in[1], {-1}), updates), 0,
                   axis);
}

Translation read_reverse_sequence(Layer& layer) {
  const std::int64_t batch = layer.integer("batch_axis", 0), time = layer.integer("seq_axis", 1);
  return [=](const Inputs& in) {
    return ops::reverse_sequences(in[0], cast(in[1], DType::int64), time, batch);
  };
}

Translation read_shuffle_channels(Layer& layer) {
  return [axis = layer.integer("axis", 1), groups = layer.integer("group", 1)](const Inputs& in) {
    return ops::shuffle_groups(in[0], axis, groups);
  };
}

template <bool kToSpace>
Translation read_depth_and_space(Layer& layer) {
  const Dim block = ops::positive(layer.integer("block_size", 1), "block_size");
  const bool blocks_first =
      layer.choice<bool>("mode", {{"blocks_first", true}, {"depth_first", false}});
  return [=](const Inputs& in) {
    return (kToSpace ? ops::depth_to_space : ops::space_to_depth)(in[0], block, blocks_first);
  };
}

// The lists have an entry for the batch too.
template <bool kToSpace>
Expr batch_and_space(const Inputs& in) {
  const auto after_batch = [&](std::size_t input, const char* what, std::int64_t first) {
    const Shape list = in.dims(input, what);
    ops::expect_count(list.size(), in[0].rank(), what);
    if (list.empty() || list[0] != first) invalid("{} must start with {}", what, first);
    return ops::subshape(list, 1, list.size());
  };
  const Extents block = to_extents(after_batch(1, "block_shape", 1));
  const Shape begin = after_batch(2, "the front margins", 0);
  const Shape end = after_batch(3, "the back margins", 0);
  return kToSpace ? ops::batch_to_space(in[0], block, begin, end)
                  : ops::space_to_batch(in[0], block, begin, end);
}

constexpr Operator kMovementOperators[] = {
    {"BatchToSpace", {4, 4}, plain<batch_and_space<true>>},
    {"Broadcast", {2, 3}, read_broadcast},
    {"Concat", {1, Operator::kAny}, read_concat},
    {"DepthToSpace", {1, 1}, read_depth_and_space<true>, "two spatial axes"},
    {"Eye", {3, 4}, read_eye},
    {"Gather", {3, 3}, read_gather, "an index outside the axis is an error"},
    {"GatherElements", {2, 2}, read_gather_elements},
    {"GatherND", {2, 2}, read_gather_nd},
    {"NonZero", {1, 1}, read_non_zero},
    {"OneHot", {4, 4}, read_one_hot},
    {"Pad", {3, 4}, read_pad},
    {"Range", {3, 3}, read_range},
    {"Reshape", {2, 2}, read_reshape},
    {"ReverseSequence", {2, 2}, read_reverse_sequence},
    {"Roll", {3, 3}, plain<roll>},
    {"ScatterElementsUpdate", {4, 4}, read_scatter_elements, "`mean` only with `use_init_val`"},
    {"ScatterNDUpdate", {3, 3}, read_scatter_nd},
    {"ScatterUpdate", {4, 4}, plain<scatter_update>},
    {"ShapeOf", {1, 1}, read_shape_of},
    {"ShuffleChannels", {1, 1}, read_shuffle_channels},
    {"Slice", {4, 5}, plain<slice_axes>},
    {"SpaceToBatch", {4, 4}, plain<batch_and_space<false>>},
    {"SpaceToDepth", {1, 1}, read_depth_and_space<false>, "two spatial axes"},
    {"Split", {2, 2}, read_split},
    {"Squeeze", {1, 2}, read_squeeze},
    {"StridedSlice", {3, 4}, read_strided_slice},
    {"Tile", {2, 2}, plain<tile>},
    {"Transpose", {2, 2}, plain<permute>},
    {"Unsqueeze", {2, 2}, plain<add_axes>},
    {"VariadicSplit", {3, 3}, plain<variadic_split>},
};

}  // namespace

Operators movement_operators() { return kMovementOperators; }

}  // namespace nnc::openvino
