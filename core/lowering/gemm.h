// The seam for matrix products and convolutions: it chooses the provider and the kernel. The steps
// of a recurrent layer have kernels of their own.
#pragma once

#include "core/ir/integer_ops.h"
#include "core/lowering/emitter.h"

namespace nnc {

// What makes a product one of integers, as IntegerProduct describes it. The product's bias is the
// offset, and it has no residual.
struct IntegerEpilogue {
  // The zero point of `a` is one or the other.
  std::int64_t a_zero = 0;
  std::optional<View> row_zeros{};  // broadcasts to [G, rows...]
  // Each is [G, N], and has strides of zero where it repeats.
  std::optional<View> weights_zero{};
  std::optional<View> mantissas{}, shifts{};
  std::optional<View> scales{}, addends{};
  Narrowing narrowing{};
};

// out = activation(a * b + bias + residual), for each of G groups. The rows and the depth may each
// span any number of axes. Columns are adjacent in `out`, and the others may have any strides.
struct Product {
  View a;                          // [G, rows..., depth...]
  View b;                          // [G, depth..., N]
  View out;                        // [G, rows..., N]
  std::optional<View> bias{};      // [G, N]
  std::optional<View> residual{};  // as `out`
  Activation activation{};
  std::optional<IntegerEpilogue> integers{};
  bool skips_zeros = false;           // of `a`: see sparse_rows.h
  DType panel_type = DType::float32;  // holds a float32 `b` exactly

  View rows_of(const View& view) const { return view.only_axes(1, out.rank() - 2); }
  View depth_of_a() const { return a.only_axes(out.rank() - 1, b.rank() - 2); }
  Dim groups() const { return out.shape.front(); }
  Dim rows() const { return rows_of(out).size(); }
  Dim depth() const { return depth_of_a().size(); }
  Dim columns() const { return out.shape.back(); }

  // One column in each group, and the groups side by side.
  bool is_depthwise() const;
  Product with_groups_as_columns() const;
};

void emit_product(Emitter& emit, const Product& p);

// Whether the user asked for OpenBLAS, and the target has it.
bool insists_on_blas(const Emitter& emit);

}  // namespace nnc
