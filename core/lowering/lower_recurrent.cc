// Cell and Recurrent, whose parts are in recurrent/. ForwardSteps and BackwardSteps are the kernel
// of the steps alone, and the one that reverses it.
#include <array>

#include "core/lowering/arithmetic.h"
#include "core/lowering/lowering.h"
#include "core/lowering/panels.h"
#include "core/lowering/recurrent/forward.h"
#include "core/lowering/sparse_rows.h"

namespace nnc {
namespace {

View as_int64(Emitter& emit, const View& lengths) {
  return emit.prepare("int64", {lengths}, [](Emitter& e, const std::vector<View>& from) {
    return e.dense(cast_of(e, from[0], DType::int64));
  });
}

// A weight's gradient reads these down their columns. Rows a power of two apart would then compete
// for a few sets of the cache.
View allocate_staggered_rows(Emitter& emit, Shape shape) {
  constexpr std::int64_t kAliasingWidth = 256;
  const Dim width = shape[2];
  if (width % kAliasingWidth == 0) shape[2] += emit.profile().panel_width;
  return emit.allocate(DType::float32, shape).sliced(2, 0, width);
}

}  // namespace

void Lowering::visit(const Cell& op) {
  recurrent::Layer layer{op.spec};
  for (std::size_t i = 0; i < layer.inputs.size(); ++i) layer.inputs[i] = optional_input(i);
  layer.inputs[kX] = input(kX).with_axis(0);
  layer.skips_zeros = may_skip_zeros(node_, emit_.options());
  const bool has_c = op.spec.kind == CellKind::lstm;
  if (is_used(0)) layer.final_h = allocate_result(0);
  if (has_c && is_used(1)) layer.final_c = allocate_result(1);
  recurrent::emit_forward(emit_, {&layer, 1});
  result(layer.final_h.value_or(View{}));
  if (has_c) result(layer.final_c.value_or(View{}));
}

void Lowering::visit(const Recurrent& op) {
  // Y is stored as [T, B, D, H], so that the directions of a row are one vector to the next layer.
  std::array<std::optional<View>, 3> outputs;
  if (is_used(0)) outputs[0] = emit_.allocate(DType::float32, result_type().shape, {0, 2, 1, 3});
  for (std::size_t i = 1; i < node_.outputs.size(); ++i) {
    if (is_used(i)) outputs[i] = allocate_result(i);
  }
  std::optional<View> lengths = optional_input(kLengths);
  if (lengths) lengths = as_int64(emit_, *lengths);

  std::vector<recurrent::Layer> directions;
  directions.reserve(op.cells.size());
  for (int direction = 0; direction < std::ssize(op.cells); ++direction) {
    auto part = [&](const std::optional<View>& view, int axis = 0) -> std::optional<View> {
      if (!view) return std::nullopt;
      return view->at(axis, direction);
    };
    recurrent::Layer layer{.spec = op.cells[direction],
                           .reverse = op.direction == Direction::reverse || direction == 1,
                           .y = part(outputs[0], 1),
                           .final_h = part(outputs[1]),
                           .final_c = part(outputs[2])};
    layer.inputs[kX] = input(kX);
    layer.inputs[kLengths] = lengths;
    for (int i : {kW, kR, kBias, kInitialH, kInitialC, kPeepholes}) {
      layer.inputs[i] = part(optional_input(i));
    }
    directions.push_back(std::move(layer));
  }
  recurrent::emit_forward(emit_, directions);
  for (std::size_t i = 0; i < node_.outputs.size(); ++i) result(outputs[i].value_or(View{}));
}

void Lowering::visit(const ForwardSteps& op) {
  recurrent::Layer layer{op.spec};
  for (std::size_t i = 0; i < layer.inputs.size(); ++i) layer.inputs[i] = optional_input(i);
  if (layer.inputs[kLengths]) layer.inputs[kLengths] = emit_.dense(input(kLengths));
  const std::array outputs{&layer.saved, &layer.y, &layer.final_h, &layer.final_c};
  for (std::size_t i = 0; i < node_.outputs.size(); ++i) {
    if (is_used(i)) *outputs[i] = allocate_result(i);
    result(outputs[i]->value_or(View{}));
  }
  recurrent::emit_forward(emit_, {&layer, 1});
}

void Lowering::visit(const BackwardSteps& op) {
  using Back = BackwardSteps;
  const auto dense = [&](std::size_t i) {
    return optional_input(i) ? std::optional(emit_.dense(input(i))) : std::nullopt;
  };
  const auto if_used = [&](std::size_t i) {
    return is_used(i) ? std::optional(allocate_result(i)) : std::nullopt;
  };
  recurrent::Layer layer{.spec = op.spec, .saved = dense(Back::kSaved)};
  for (const int i : {kX, kR, kPeepholes}) layer.inputs[i] = optional_input(i);
  const WeightEncoding encoding = recurrent_encoding(emit_, layer);
  const View weights = prepare_panels(emit_, {input(kR).with_axis(0)}, encoding);
  std::optional<View> to_y = optional_input(Back::kToY);
  if (to_y) to_y = with_adjacent_columns(emit_, *to_y);

  const View to_sums = allocate_staggered_rows(emit_, result_type(Back::kToSums).shape);
  const std::optional<View> to_h = if_used(Back::kToInitialH), to_c = if_used(Back::kToInitialC);
  const bool is_gru = op.spec.kind == CellKind::gru;
  std::optional<View> beside;
  if (is_gru) beside = allocate_staggered_rows(emit_, result_type(Back::kBeside).shape);
  if (layer.inputs[kPeepholes]) beside = allocate_result(Back::kBeside);
  emit_.call(packed_kernel("recurrent_backward", layer, encoding),
             {{"saved", layer.saved},
              {"weights", weights},
              {"state", allocate_planes(emit_, layer, 2, layer.batch())},
              {"to_sums", to_sums},
              {"lengths", dense(kLengths)},
              {"previous", dense(Back::kPrevious)},
              {"to_y", to_y},
              {"to_final_h", dense(Back::kToH)},
              {"to_final_c", dense(Back::kToC)},
              {"to_initial_h", to_h},
              {"to_initial_c", to_c},
              {"beside", beside},
              {"steps", layer.steps()},
              {"batch", layer.batch()},
              {"saved_bytes", layer.saved_bytes()},
              {"sums_stride", to_sums.strides[1]},
              {"beside_stride", is_gru ? beside->strides[1] : 0},
              {"to_y_strides", outer_strides(to_y)},
              {"cell", cell_operands(emit_, layer)}});
  result(to_sums);
  for (const std::optional<View>& view : {to_h, to_c, beside}) result(view.value_or(View{}));
}

}  // namespace nnc
