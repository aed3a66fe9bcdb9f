#include "core/lowering/gemm.h"

#include <array>

#include "core/lowering/arithmetic.h"
#include "core/lowering/kernel_names.h"
#include "core/lowering/sharing.h"
#include "kernels/panel.h"

namespace nnc {
namespace {

using kernels::kPanelWidth;

constexpr std::string_view kMatrixKernel = "packed_gemm";

// Two run-time tensors go to BLAS from this many rows, columns and terms on.
constexpr std::int64_t kBlasMinExtent = 1024;
// Run-time weights that so few rows read are not worth packing.
constexpr std::int64_t kUnpackedMaxRows = 4 * kernels::kTileRows;
// Dot products win where the columns would leave most of a vector empty, and runs are long.
constexpr std::int64_t kDotMaxColumns = 3;
constexpr std::int64_t kDotMinRunPerColumn = 8;

Shape axes_of(const Shape& shape, int first, int count) {
  return {shape.begin() + first, shape.begin() + first + count};
}

// The first elements along all other axes.
View only_axes(View view, int first, int count) {
  view.shape = axes_of(view.shape, first, count);
  view.strides = axes_of(view.strides, first, count);
  return view;
}

bool is_adjacent(const View& view, int axis) {
  return view.shape[axis] == 1 || view.strides[axis] == 1;
}

bool has_adjacent_columns(const View& view) { return is_adjacent(view, view.rank() - 1); }

View prepare_dense(Emitter& emit, const View& view, const Shape& shape) {
  const View dense = emit.prepare(
      "dense", {view}, [](Emitter& e, const std::vector<View>& from) { return e.dense(from[0]); });
  return View::dense(dense.dtype, dense.address, shape);
}

// A product's sizes, with the axes of the rows and of the depth counted as one each.
struct Sizes {
  explicit Sizes(const Product& p)
      : row_axes(p.out.rank() - 2),
        depth_axes(p.b.rank() - 2),
        groups(p.out.shape.front()),
        rows(product(axes_of(p.out.shape, 1, row_axes))),
        depth(product(axes_of(p.b.shape, 1, depth_axes))),
        columns(p.out.shape.back()) {}

  int row_axes, depth_axes;
  Dim groups, rows, depth, columns;
};

// ---- Kernels on plain matrices: BLAS, and the fallback for float64 and integers

bool has_blas(const Emitter& emit) {
  return emit.target().kernels.find("openblas_gemm<float>") != nullptr;
}

bool prefers_blas(const Emitter& emit, const Product& p) {
  if (!is_float(p.out.dtype) || !has_blas(emit)) return false;
  if (emit.options().gemm != GemmProvider::automatic) return insists_on_blas(emit);
  if (p.out.dtype == DType::float64) return true;
  const Sizes sizes(p);
  return !Emitter::is_constant(p.a) && !Emitter::is_constant(p.b) &&
         provably_le(kBlasMinExtent, min(sizes.rows, min(sizes.depth, sizes.columns)));
}

// As [G, rows, columns], stored by rows or by columns without overlap.
View as_matrices(Emitter& emit, const View& view, const Shape& shape) {
  if (const std::optional<View> m = view.reshaped(shape)) {
    auto is_major = [&](int outer, int inner) {
      return is_adjacent(*m, inner) &&
             (shape[outer] == 1 || provably_le(shape[inner], m->strides[outer]));
    };
    if (is_major(1, 2) || is_major(2, 1)) return *m;
  }
  return prepare_dense(emit, view, shape);
}

void emit_epilogue(Emitter& emit, const Product& p) {
  if (p.bias) {
    View bias = *p.bias;
    while (bias.rank() < p.out.rank()) bias = bias.with_axis(1);
    emit_binary(emit, Fn::Sum, p.out, bias, p.out);
  }
  if (p.residual) emit_binary(emit, Fn::Sum, p.out, *p.residual, p.out);
  if (p.activation.fn != Fn::Identity) emit_unary(emit, p.activation, p.out, p.out);
}

void emit_matrix_product(Emitter& emit, const Product& p, std::string_view kernel) {
  const Sizes sizes(p);
  const View a = as_matrices(emit, p.a, {sizes.groups, sizes.rows, sizes.depth});
  const View b = as_matrices(emit, p.b, {sizes.groups, sizes.depth, sizes.columns});
  const Shape out_shape{sizes.groups, sizes.rows, sizes.columns};
  const std::optional<View> direct = p.out.reshaped(out_shape);
  const View out = direct ? *direct : emit.allocate(p.out.dtype, out_shape);
  emit.call(is_float(out.dtype) ? by_type(kernel, out.dtype) : by_element_size(kernel, out.dtype),
            {{"a", a},
             {"b", b},
             {"out", out},
             {"groups", sizes.groups},
             {"rows", sizes.rows},
             {"depth", sizes.depth},
             {"columns", sizes.columns},
             {"a_strides", a.strides},
             {"b_strides", b.strides},
             {"out_strides", out.strides}});
  if (!direct) emit.copy(out.reshaped(p.out.shape).value(), p.out);
  emit_epilogue(emit, p);
}

// ---- Kernels on packed weights

LoopNest depth_loops(const Product& p) {
  const Sizes sizes(p);
  return merge_loops(std::array{only_axes(p.a, 1 + sizes.row_axes, sizes.depth_axes)});
}

// `panels` is [G, panels, depth, columns of a panel].
void call_packed(Emitter& emit, std::string_view kernel, const Product& p, const View& panels) {
  const Sizes sizes(p);
  const std::optional<View>&bias = p.bias, &residual = p.residual;
  auto row_axes = [&](const View& view) { return only_axes(view, 1, sizes.row_axes); };
  const LoopNest rows =
      merge_loops(std::array{row_axes(p.a), row_axes(p.out), row_axes(residual.value_or(p.out))});
  const LoopNest depth = depth_loops(p);
  Operands operands{{"a", p.a},
                    {"weights", panels},
                    {"bias", bias},
                    {"residual", residual},
                    {"out", p.out},
                    {"groups.count", sizes.groups},
                    {"groups.a", p.a.strides[0]},
                    {"groups.weights", panels.strides[0]},
                    {"groups.bias", bias ? bias->strides[0] : Dim(0)},
                    {"groups.out", p.out.strides[0]},
                    {"groups.residual", residual ? residual->strides[0] : Dim(0)},
                    {"rows.rank", rows.extents.size()},
                    {"rows.extents", rows.extents},
                    {"rows.a", rows.strides[0]},
                    {"rows.out", rows.strides[1]},
                    {"rows.residual", rows.strides[2]},
                    {"depth.rank", depth.extents.size()},
                    {"depth.extents", depth.extents},
                    {"depth.a", depth.strides[0]},
                    {"columns", sizes.columns},
                    {"panel_step", panels.strides[1]},
                    {"weight_step", panels.strides[2]}};
  add_activation(operands, "activation", p.activation);
  emit.call(fmt::format("{}<{}>", kernel, weight_type_name(panels.dtype)), operands);
}

// The part of a product that lies in a range of one axis of `out`, and its panels.
void narrow(Product& p, View& panels, int axis, const Dim& first, const Dim& count) {
  const bool of_columns = axis == p.out.rank() - 1;
  p.out = p.out.sliced(axis, first, count);
  if (p.residual) p.residual = p.residual->sliced(axis, first, count);
  if (!of_columns) p.a = p.a.sliced(axis, first, count);
  if (axis != 0 && !of_columns) return;
  if (p.bias) p.bias = p.bias->sliced(of_columns ? 1 : 0, first, count);
  panels = of_columns ? panels.sliced(1, first / kPanelWidth, ceil_div(count, kPanelWidth))
                      : panels.sliced(0, first, count);
}

// Threads share the longest axis. Only a matrix product can be cut between its columns.
void emit_packed(Emitter& emit, std::string_view kernel, Product p, const View& panels) {
  if (p.bias) p.bias = with_adjacent_columns(emit, *p.bias);
  if (p.residual && !has_adjacent_columns(*p.residual)) {
    emit.copy(*p.residual, p.out);
    p.residual = p.out;
  }
  const Sizes sizes(p);
  const int columns = p.out.rank() - 1;
  int axis = 0;
  for (int other = 1; other < columns; ++other) {
    if (provably_lt(p.out.shape[axis], p.out.shape[other])) axis = other;
  }
  if (kernel == kMatrixKernel && provably_lt(sizes.groups * sizes.rows, sizes.columns)) {
    axis = columns;
  }
  const Dim cost = p.out.size().is_constant() ? p.out.size() * sizes.depth : p.out.size();
  share_range(emit, p.out.shape[axis], axis == columns ? kPanelWidth : 1, cost,
              [&](const Dim& first, const Dim& count) {
                Product part = p;
                View part_panels = panels;
                narrow(part, part_panels, axis, first, count);
                call_packed(emit, kernel, part, part_panels);
              });
}

View prepare_panels(Emitter& emit, const View& b, DType packed) {
  auto pack = [&](Emitter& e, const std::vector<View>& from) {
    Shape shape = b.shape;
    shape.back() = kPanelWidth;
    shape.insert(shape.begin() + 1, ceil_div(b.shape.back(), kPanelWidth));
    const View panels = e.allocate(packed, shape);
    pack_panels(e, from[0], panels);
    const Dim depth = product(axes_of(b.shape, 1, b.rank() - 2));
    return View::dense(packed, panels.address, {shape[0], shape[1], depth, kPanelWidth});
  };
  return emit.prepare(fmt::format("panels of {}", packed), {b}, pack);
}

// One column in each group, and the groups side by side.
bool is_depthwise(const Product& p) {
  return p.out.dtype == DType::float32 && p.out.shape.back() == 1 && p.out.shape[0] != 1 &&
         p.a.strides[0] == 1 && p.out.strides[0] == 1;
}

void emit_depthwise(Emitter& emit, Product p) {
  auto groups_to_columns = [](const View& view) {
    return view.at(view.rank() - 1, 0).moved(0, view.rank() - 2).with_axis(0);
  };
  p.a = p.a.at(0, 0).with_axis(0);
  p.b = groups_to_columns(p.b);
  p.out = groups_to_columns(p.out);
  if (p.bias) p.bias = groups_to_columns(*p.bias);
  if (p.residual) p.residual = groups_to_columns(*p.residual);
  emit_packed(emit, "packed_depthwise", p, prepare_panels(emit, p.b, DType::float32));
}

bool suits_dot_products(const Product& p) {
  const Dim& columns = p.out.shape.back();
  const LoopNest depth = depth_loops(p);
  return provably_le(columns, kDotMaxColumns) && depth.strides[0].back() == 1 &&
         provably_le(columns * kDotMinRunPerColumn, depth.extents.back());
}

void emit_dot_products(Emitter& emit, const Product& p) {
  const Sizes sizes(p);
  const View panels = prepare_dense(emit, p.b.moved(p.b.rank() - 1, 1),
                                    {sizes.groups, sizes.columns, sizes.depth, 1});
  emit_packed(emit, "packed_dot", p, panels);
}

// Run-time weights, seen as panels where they lie, if that is possible and pays.
std::optional<View> panels_in_place(const Product& p) {
  const Sizes sizes(p);
  if (Emitter::is_constant(p.b) || !provably_le(sizes.rows, kUnpackedMaxRows) ||
      sizes.columns % kPanelWidth != 0 || !has_adjacent_columns(p.b)) {
    return std::nullopt;
  }
  const std::optional<View> matrices = p.b.reshaped({sizes.groups, sizes.depth, sizes.columns});
  if (!matrices) return std::nullopt;
  return matrices->split(2, sizes.columns / kPanelWidth, kPanelWidth).moved(2, 1);
}

void emit_packed_product(Emitter& emit, const Product& p) {
  const std::optional<View> in_place = panels_in_place(p);
  emit_packed(emit, kMatrixKernel, p,
              in_place ? *in_place : prepare_panels(emit, p.b, packed_type(emit, p.b)));
}

}  // namespace

void emit_product(Emitter& emit, const Product& product) {
  if (product.out.size() == 0) return;
  if (is_depthwise(product)) {
    emit_depthwise(emit, product);
  } else if (prefers_blas(emit, product)) {
    emit_matrix_product(emit, product, "openblas_gemm");
  } else if (product.out.dtype != DType::float32) {
    emit_matrix_product(emit, product, "plain_gemm");
  } else if (suits_dot_products(product)) {
    emit_dot_products(emit, product);
  } else {
    emit_packed_product(emit, product);
  }
}

bool insists_on_blas(const Emitter& emit) {
  return emit.options().gemm == GemmProvider::openblas && has_blas(emit);
}

DType packed_type(const Emitter& emit, const View& weights) {
  return Emitter::is_constant(weights) ? emit.options().weights : DType::float32;
}

std::string weight_type_name(DType packed) {
  if (packed == DType::float32) return "float";
  if (packed == DType::float16) return "F16";
  if (packed == DType::bfloat16) return "BF16";
  unsupported("weights can be packed as float32, float16 or bfloat16, but not as {}", packed);
}

void pack_panels(Emitter& emit, const View& b, const View& panels) {
  const int last = b.rank() - 1;
  const Dim whole = b.shape[last] / kPanelWidth, rest = b.shape[last] % kPanelWidth;
  auto convert = [&](const View& from, const View& to) {
    if (to.size() == 0) return;
    from.dtype == to.dtype ? emit.copy(from, to) : emit_cast(emit, from, to);
  };
  const View body = b.sliced(last, 0, whole * kPanelWidth).split(last, whole, kPanelWidth);
  convert(body.moved(last, 1), panels.sliced(1, 0, whole));
  if (rest != 0) {
    const View last_panel = panels.sliced(1, whole, panels.shape[1] - whole);
    emit.fill(last_panel, 0);
    const View tail = last_panel.sliced(last + 1, 0, rest);
    convert(b.sliced(last, whole * kPanelWidth, rest).with_axis(1).broadcast_to(tail.shape), tail);
  }
}

View with_adjacent_columns(Emitter& emit, const View& view) {
  return has_adjacent_columns(view) ? view : emit.dense(view);
}

}  // namespace nnc
