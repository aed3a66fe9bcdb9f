// The seam that every product goes through. It chooses the provider and the kernel, and lays the
// weights out for them.
#pragma once

#include <optional>
#include <string>

#include "core/lowering/emitter.h"

namespace nnc {

// out = activation(a * b + bias + residual), for each of G groups. The rows and the depth may each
// span any number of axes. Columns are adjacent in `out`, and the others may have any strides.
struct Product {
  View a;                          // [G, rows..., depth...]
  View b;                          // [G, depth..., N]
  View out;                        // [G, rows..., N]
  std::optional<View> bias{};      // [G, N]
  std::optional<View> residual{};  // as `out`
  Activation activation{};
};

void emit_product(Emitter& emit, const Product& product);

// Whether the user asked for OpenBLAS, and the target has it.
bool insists_on_blas(const Emitter& emit);

// The type that these weights are packed in, and its name in a kernel's template arguments.
DType packed_type(const Emitter& emit, const View& weights);
std::string weight_type_name(DType packed);

// Writes b [G, depth..., N] to `panels` [G, panels, depth..., kPanelWidth], in their type.
void pack_panels(Emitter& emit, const View& b, const View& panels);

// `view`, or a copy of it, with the elements of its last axis side by side.
View with_adjacent_columns(Emitter& emit, const View& view);

}  // namespace nnc
