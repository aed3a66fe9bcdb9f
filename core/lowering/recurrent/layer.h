// One direction of a recurrent layer, and what its forward and backward kernels both take.
#pragma once

#include <array>

#include "core/ir/ops.h"
#include "core/lowering/weight_encoding.h"

namespace nnc::recurrent {

// A Cell's inputs, but with x [T, B, I] and int64 lengths. Without W, x is the input product.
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
  // A GRU that resets before its product needs all of r first.
  int products_in_step() const {
    return spec.kind == CellKind::gru && !spec.linear_before_reset ? 2 : 1;
  }

  bool has_custom_gates() const {
    const bool peeps = inputs[kPeepholes].has_value();
    return saved ? spec.needs_slopes(peeps) : !spec.has_standard_gates(peeps);
  }
  std::string gates_type() const { return has_custom_gates() ? "CustomGates" : "StandardGates"; }
  Dim saved_bytes() const { return saved ? saved->strides[1] * element_size(saved->dtype) : 0; }
};

// The order in which the kernels number the gates.
std::string_view kernel_gates(CellKind kind);
// The name of a kernel on packed weights.
std::string packed_kernel(std::string_view name, const Layer& layer,
                          const WeightEncoding& encoding);

bool steps_on_blas(const Emitter& emit, const Layer& layer);
WeightEncoding recurrent_encoding(Emitter& emit, const Layer& layer);

// Scratch of [count, rows, hidden], with rows padded to whole panels.
View allocate_planes(Emitter& emit, const Layer& layer, std::int64_t count, const Dim& rows);

// The kernels::CellArgs.
Operands cell_operands(Emitter& emit, const Layer& layer);

}  // namespace nnc::recurrent
