#include "core/lowering/recurrent/layer.h"

#include <cmath>

#include "core/lowering/gemm.h"

namespace nnc::recurrent {

std::string_view kernel_gates(CellKind kind) {
  return kind == CellKind::lstm ? "iofc" : kind == CellKind::gru ? "zrh" : "i";
}

std::string packed_kernel(std::string_view name, const Layer& layer,
                          const WeightEncoding& encoding) {
  return fmt::format("{}<{}, {}{}>", name, encoding.kernel_arguments(), layer.gates_type(),
                     layer.saved ? ", " + float_type_name(layer.saved->dtype) : "");
}

bool steps_on_blas(const Emitter& emit, const Layer& layer) {
  return insists_on_blas(emit) && !layer.saved;
}

// BLAS takes only float32, and the kernels of a gradient take no codes.
WeightEncoding recurrent_encoding(Emitter& emit, const Layer& layer) {
  if (steps_on_blas(emit, layer)) return {};
  const WeightEncoding encoding =
      encoding_of(emit, layer.inputs[kR]->transposed({1, 0}).with_axis(0));
  return layer.saved && encoding.is_coded() ? WeightEncoding{} : encoding;
}

View allocate_planes(Emitter& emit, const Layer& layer, std::int64_t count, const Dim& rows) {
  const std::int64_t width = emit.profile().panel_width;
  const Dim panels = ceil_div(layer.hidden(), width);
  return emit.allocate(DType::float32, {count, rows, panels * width});
}

// Standard gates are built into their kernel.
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

}  // namespace nnc::recurrent
