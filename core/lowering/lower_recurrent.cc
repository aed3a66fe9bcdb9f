// Cell and Recurrent. Each direction is one input product for all steps, and one fused kernel.
// ForwardSteps and BackwardSteps are that kernel alone, and the one that reverses it.
#include <array>
#include <cmath>

#include "core/lowering/arithmetic.h"
#include "core/lowering/gemm.h"
#include "core/lowering/lowering.h"
#include "core/lowering/panels.h"
#include "core/lowering/sparse_rows.h"
#include "kernels/gate_places.h"

namespace nnc {
namespace {

// One direction: a Cell's inputs, but with x [T, B, I] and int64 lengths. Without W, x is the
// input product.
struct Layer {
  const CellSpec& spec;
  std::array<std::optional<View>, kPeepholes + 1> inputs{};
  bool reverse = false;
  std::optional<View> y{}, final_h{}, final_c{};  // [T, B, H], and dense [B, H]
  std::optional<View> saved{};  // the gates, dense, where a backward pass reads them
  bool skips_zeros = false;     // of x

  const Dim& steps() const { return inputs[kX]->shape[0]; }
  const Dim& batch() const { return inputs[kX]->shape[1]; }
  const Dim& hidden() const { return inputs[kR]->shape[1]; }

  bool has_custom_gates() const {
    const bool peeps = inputs[kPeepholes].has_value();
    return saved ? spec.needs_slopes(peeps) : !spec.has_standard_gates(peeps);
  }
  std::string gates_type() const { return has_custom_gates() ? "CustomGates" : "StandardGates"; }
  Dim saved_bytes() const { return saved ? saved->strides[1] * element_size(saved->dtype) : 0; }
};

// The name of a kernel on packed weights.
std::string packed_kernel(std::string_view name, const Layer& layer,
                          const WeightEncoding& encoding) {
  return fmt::format("{}<{}, {}{}>", name, encoding.kernel_arguments(), layer.gates_type(),
                     layer.saved ? ", " + float_type_name(layer.saved->dtype) : "");
}

bool steps_on_blas(const Emitter& emit, const Layer& layer) {
  return insists_on_blas(emit) && !layer.saved;
}

View allocate_planes(Emitter& emit, const Layer& layer, std::int64_t count) {
  const std::int64_t width = emit.profile().panel_width;
  const Dim panels = ceil_div(layer.hidden(), width);
  return emit.allocate(DType::float32, {count, layer.batch(), panels * width});
}

// The order in which the kernel numbers the gates.
std::string_view kernel_gates(CellKind kind) {
  return kind == CellKind::lstm ? "iofc" : kind == CellKind::gru ? "zrh" : "i";
}

std::string kernel_cell(const CellSpec& spec) {
  if (spec.kind != CellKind::gru)
    return spec.kind == CellKind::lstm ? "CellForm::lstm" : "CellForm::rnn";
  return spec.resets_after_product() ? "CellForm::gru" : "CellForm::gru_in_two";
}

// The sum of the two biases, but for the part that a reset gate multiplies.
View input_bias(Emitter& emit, const Layer& layer) {
  const CellSpec& spec = layer.spec;
  const Dim width = layer.hidden() * spec.gates();
  std::optional<Dim> apart;
  if (spec.resets_after_product()) apart = spec.gate_offset('h', layer.hidden());
  auto add = [&](Emitter& e, const std::vector<View>& from) {
    View sum = e.allocate(DType::float32, {width});
    emit_binary(e, Fn::Sum, from[0].sliced(0, 0, width), from[0].sliced(0, width, width), sum);
    if (apart) {
      e.copy(from[0].sliced(0, *apart, layer.hidden()), sum.sliced(0, *apart, layer.hidden()));
    }
    return sum;
  };
  return emit.prepare(fmt::format("sum of biases but at {}", apart.value_or(-1)),
                      {*layer.inputs[kBias]}, add);
}

View emit_input_product(Emitter& emit, const Layer& layer) {
  if (!layer.inputs[kW]) return emit.dense(*layer.inputs[kX]);
  const View& weights = *layer.inputs[kW];
  View out = emit.allocate(DType::float32, {layer.steps(), layer.batch(), weights.shape[0]});
  Product product{.a = layer.inputs[kX]->with_axis(0),
                  .b = weights.transposed({1, 0}).with_axis(0),
                  .out = out.with_axis(0),
                  .skips_zeros = layer.skips_zeros};
  if (layer.inputs[kBias]) product.bias = input_bias(emit, layer).with_axis(0);
  emit_product(emit, product);
  return out;
}

// BLAS takes only float32, and the kernels of a gradient take no codes.
WeightEncoding recurrent_encoding(Emitter& emit, const Layer& layer) {
  if (steps_on_blas(emit, layer)) return {};
  const WeightEncoding encoding =
      encoding_of(emit, layer.inputs[kR]->transposed({1, 0}).with_axis(0));
  return layer.saved && encoding.is_coded() ? WeightEncoding{} : encoding;
}

// R's `gates`, with a panel of each in turn. BLAS takes the same columns, each stored whole.
View recurrent_weights(Emitter& emit, const Layer& layer, std::string_view gates,
                       const WeightEncoding& encoding) {
  const View all = layer.inputs[kR]->transposed({1, 0}).with_axis(0);
  std::vector<View> matrices;
  for (const char gate : gates) {
    matrices.push_back(all.sliced(2, layer.spec.gate_offset(gate, layer.hidden()), layer.hidden()));
  }
  const View panels = prepare_panels(emit, matrices, encoding);
  return steps_on_blas(emit, layer) ? prepare_dense(emit, panels.moved(2, 3), {panels.size()})
                                    : panels;
}

// The kernels::CellArgs. Standard gates are built into their kernel.
Operands cell_operands(Emitter& emit, const Layer& layer) {
  const CellSpec& spec = layer.spec;
  const Dim& hidden = layer.hidden();
  Shape offsets;
  for (char gate : kernel_gates(spec.kind)) offsets.push_back(spec.gate_offset(gate, hidden));
  std::optional<View> reset_bias, peepholes;
  if (const auto& bias = layer.inputs[kBias]; bias && spec.resets_after_product()) {
    reset_bias = emit.dense(bias->sliced(0, hidden * spec.gates() + offsets.back(), hidden));
  }
  if (layer.inputs[kPeepholes]) peepholes = emit.dense(*layer.inputs[kPeepholes]);
  const bool is_custom = layer.has_custom_gates();
  const auto activation = [&](std::size_t i) {
    return is_custom && i < spec.activations.size() ? Operand(spec.activations[i]) : kAbsent;
  };
  return {{"gates", spec.gates()},
          {"hidden", hidden},
          {"gate_offsets", offsets},
          {"linear_before_reset", spec.resets_after_product()},
          {"input_forget", spec.input_forget},
          {"reset_bias", reset_bias},
          {"peepholes", peepholes},
          {"clip", is_custom ? Operand(spec.clip.value_or(HUGE_VALF)) : kAbsent},
          {"cell_clip", spec.cell_clip.value_or(HUGE_VALF)},
          {"f", activation(0)},
          {"g", activation(1)},
          {"h", activation(2)}};
}

// Exporters spell the default state out. Without it, the first step needs no product.
bool is_zero(Emitter& emit, const View& state) {
  if (!Emitter::is_constant(state) || emit.options().swappable) return false;
  const Tensor values = emit.read_constant(state);
  return same_contents(values, Tensor(values.dtype(), values.extents()));
}

std::optional<View> initial_state(Emitter& emit, const std::optional<View>& state) {
  if (!state || is_zero(emit, *state)) return std::nullopt;
  return with_adjacent_columns(emit, *state);
}

// Calls the kernel. `steps` are the kernels::RecurrentArgs, but for the scratch that only some
// take.
void call_steps(Emitter& emit, const Layer& layer, const WeightEncoding& encoding,
                const Operands& steps) {
  constexpr std::string_view kProblem =
      "a sequence length is negative or more than the number of steps";
  const std::int64_t gates = layer.spec.gates(), width = emit.profile().panel_width;
  if (steps_on_blas(emit, layer)) {
    emit.call("openblas_recurrent<" + layer.gates_type() + ">",
              steps + Operands{{"sums", allocate_planes(emit, layer, gates)}}, kProblem);
  } else if (encoding.is_coded()) {
    const Shape sums{encoding.staged_rows(emit, layer.batch()), gates,
                     ceil_div(layer.hidden(), width), width};
    emit.call(packed_kernel("packed_coded_recurrent", layer, encoding),
              {{"steps", steps + Operands{{"sums", emit.allocate(DType::float32, sums)}}},
               {"coded", encoding.product_operands(emit, layer.batch())}},
              kProblem);
  } else {
    emit.call(packed_kernel(layer.saved ? "saving_recurrent" : "packed_recurrent", layer, encoding),
              steps + Operands{{"sums", kAbsent}}, kProblem);
  }
  emit.make_known(kernel_cell(layer.spec));
}

void emit_layer(Emitter& emit, const Layer& layer) {
  const CellSpec& spec = layer.spec;
  // The passes spell other types out, but a value that decides a shape is computed before they run.
  if (const DType dtype = layer.inputs[kX]->dtype; dtype != DType::float32) {
    unsupported("a {} recurrent operator cannot decide a shape", dtype);
  }
  if (layer.batch() == 0 || layer.hidden() == 0) return;
  const bool two_products = spec.kind == CellKind::gru && !spec.linear_before_reset;
  const WeightEncoding encoding = recurrent_encoding(emit, layer);
  const View weights =
      recurrent_weights(emit, layer, two_products ? "zr" : kernel_gates(spec.kind), encoding);
  const View inputs = emit_input_product(emit, layer);
  const Operand second =
      two_products ? Operand(recurrent_weights(emit, layer, "h", encoding)) : kAbsent;
  const std::optional<View> h = initial_state(emit, layer.inputs[kInitialH]);
  const std::optional<View> c = initial_state(emit, layer.inputs[kInitialC]);
  call_steps(emit, layer, encoding,
             {{"inputs", inputs},
              {"weights", weights},
              {"state", allocate_planes(emit, layer, kernels::kStatePlanes)},
              {"lengths", layer.inputs[kLengths]},
              {"y", layer.y},
              {"final_h", layer.final_h},
              {"final_c", layer.final_c},
              {"saved", layer.saved},
              {"saved_bytes", layer.saved_bytes()},
              {"steps", layer.steps()},
              {"batch", layer.batch()},
              {"reverse", layer.reverse},
              {"candidate_weights", second},
              {"y_strides", outer_strides(layer.y)},
              {"initial_h", h},
              {"initial_h_stride", outer_strides(h)},
              {"initial_c", c},
              {"initial_c_stride", outer_strides(c)},
              {"cell", cell_operands(emit, layer)}});
  if (!layer.inputs[kLengths]) emit.rule_out_failure();
}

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
  Layer layer{op.spec};
  for (std::size_t i = 0; i < layer.inputs.size(); ++i) layer.inputs[i] = optional_input(i);
  layer.inputs[kX] = input(kX).with_axis(0);
  layer.skips_zeros = may_skip_zeros(node_, emit_.options());
  const bool has_c = op.spec.kind == CellKind::lstm;
  if (is_used(0)) layer.final_h = allocate_result(0);
  if (has_c && is_used(1)) layer.final_c = allocate_result(1);
  emit_layer(emit_, layer);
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

  for (int direction = 0; direction < std::ssize(op.cells); ++direction) {
    auto part = [&](const std::optional<View>& view, int axis = 0) -> std::optional<View> {
      if (!view) return std::nullopt;
      return view->at(axis, direction);
    };
    Layer layer{.spec = op.cells[direction],
                .reverse = op.direction == Direction::reverse || direction == 1,
                .y = part(outputs[0], 1),
                .final_h = part(outputs[1]),
                .final_c = part(outputs[2])};
    layer.inputs[kX] = input(kX);
    layer.inputs[kLengths] = lengths;
    for (int i : {kW, kR, kBias, kInitialH, kInitialC, kPeepholes}) {
      layer.inputs[i] = part(optional_input(i));
    }
    emit_layer(emit_, layer);
  }
  for (std::size_t i = 0; i < node_.outputs.size(); ++i) result(outputs[i].value_or(View{}));
}

void Lowering::visit(const ForwardSteps& op) {
  Layer layer{op.spec};
  for (std::size_t i = 0; i < layer.inputs.size(); ++i) layer.inputs[i] = optional_input(i);
  if (layer.inputs[kLengths]) layer.inputs[kLengths] = emit_.dense(input(kLengths));
  const std::array outputs{&layer.saved, &layer.y, &layer.final_h, &layer.final_c};
  for (std::size_t i = 0; i < node_.outputs.size(); ++i) {
    if (is_used(i)) *outputs[i] = allocate_result(i);
    result(outputs[i]->value_or(View{}));
  }
  emit_layer(emit_, layer);
}

void Lowering::visit(const BackwardSteps& op) {
  using Back = BackwardSteps;
  const auto dense = [&](std::size_t i) {
    return optional_input(i) ? std::optional(emit_.dense(input(i))) : std::nullopt;
  };
  const auto if_used = [&](std::size_t i) {
    return is_used(i) ? std::optional(allocate_result(i)) : std::nullopt;
  };
  Layer layer{.spec = op.spec, .saved = dense(Back::kSaved)};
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
              {"state", allocate_planes(emit_, layer, 2)},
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
