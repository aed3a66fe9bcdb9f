// Shapes, and operators that move, pick or place elements.
#include "core/ops/movement.h"

#include <algorithm>

#include "core/ops/indexing.h"
#include "core/ops/rearranging.h"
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

Translation read_squeeze(Layer& layer) {
  return [may_stay = layer.flag("allow_axis_skip", false)](const Inputs& in) {
    const Extents listed = in[1] ? in.integers(1, "the axes") : Extents();
    return ops::squeeze_where_possible(in[0], listed, may_stay);
  };
}

Expr add_axes(const Inputs& in) { return unsqueeze(in[0], in.integers(1, "the axes")); }

Expr permute(const Inputs& in) {
  return ops::transpose_or_reverse(in[0], in.integers(1, "the order"));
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

Exprs variadic_split(const Inputs& in) {
  const std::int64_t axis = in.integer(1, "the axis");
  in.builder.context().count_nodes(in[2].size().value());
  return ops::split_with_rest(in[0], axis, in.dims(2, "the lengths"));
}

Expr slice_axes(const Inputs& in) {
  const Shape starts = in.dims(1, "start"), stops = in.dims(2, "stop");
  const Extents steps = in.integers(3, "step");
  const Extents axes = ops::normalize_axes(
      in[4] ? in.integers(4, "the axes") : ops::axis_range(0, std::ssize(starts)), in[0].rank());
  return ops::slice_each(in[0], axes, starts, stops, steps);
}

Translation read_strided_slice(Layer& layer) {
  const ops::SliceMasks masks{layer.bits("begin_mask"), layer.bits("end_mask"),
                              layer.bits("ellipsis_mask"), layer.bits("new_axis_mask"),
                              layer.bits("shrink_axis_mask")};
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
    return ops::expand_along(in[0], target, axes);
  };
}

Expr tile(const Inputs& in) { return ops::tile_any_rank(in[0], in.dims(1, "the repeats")); }

Translation read_pad(Layer& layer) {
  const auto mode =
      layer.choice<std::optional<Pad::Mode>>("pad_mode", {{"constant", Pad::Mode::constant},
                                                          {"edge", Pad::Mode::edge},
                                                          {"reflect", Pad::Mode::reflect},
                                                          {"symmetric", std::nullopt}});
  return [=](const Inputs& in) {
    const Shape begin = in.dims(1, "pads_begin"), end = in.dims(2, "pads_end");
    return ops::pad_then_crop(in[0], begin, end, in[3], mode);
  };
}

Expr roll(const Inputs& in) {
  const Extents axes = in.integers(2, "the axes");
  return ops::roll_each(in[0], axes, in.integers(1, "the shift"));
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

Translation read_scatter_elements(Layer& layer) {
  const Fn fn = scatter_reduction(layer);
  const bool keeps = layer.flag("use_init_val", true);
  if (fn == Fn::Sub || (fn == Fn::Mean && !keeps)) unsupported("its reduction is not supported");
  return [=](const Inputs& in) {
    const std::int64_t axis = in.integer(3, "the axis");
    if (!keeps && fn != Fn::Identity) return ops::scatter_afresh(in[0], in[1], in[2], axis, fn);
    return ops::scatter_elements(in[0], in[1], in[2], axis, fn);
  };
}

Expr scatter_update(const Inputs& in) {
  return ops::scatter_slices(in[0], in[1], in[2], in[0].axis(in.integer(3, "the axis")));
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
