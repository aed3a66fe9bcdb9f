#include "core/lowering/gemm_calls.h"

#include "core/lowering/arithmetic.h"
#include "core/lowering/kernel_names.h"
#include "core/lowering/panels.h"
#include "core/lowering/sharing.h"

namespace nnc {
namespace {

// As [G, rows, columns], stored by rows or by columns without overlap.
View as_matrices(Emitter& emit, const View& view, const Shape& shape) {
  if (const std::optional<View> m = view.reshaped(shape)) {
    auto is_major = [&](int outer, int inner) {
      return m->is_adjacent(inner) &&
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

// The kernels::ProductLoops over `a`, or over `a`, `out` and the residual.
Operands loops_over(const std::vector<View>& views) {
  LoopNest nest = merge_loops(views);
  nest.strides.resize(3);
  return {{"rank", nest.extents.size()},
          {"extents", nest.extents},
          {"a", nest.strides[0]},
          {"out", nest.strides[1]},
          {"residual", nest.strides[2]}};
}

Operands packed_operands(const Product& p, const View& panels) {
  const auto step = [](const std::optional<View>& view) { return view ? view->strides[0] : 0; };
  const Operands groups{{"count", p.groups()},     {"a", step(p.a)},
                        {"weights", step(panels)}, {"bias", step(p.bias)},
                        {"out", step(p.out)},      {"residual", step(p.residual)}};
  const std::vector rows{p.rows_of(p.a), p.rows_of(p.out), p.rows_of(p.residual.value_or(p.out))};
  return {{"a", p.a},
          {"weights", panels},
          {"bias", p.bias},
          {"residual", p.residual},
          {"out", p.out},
          {"groups", groups},
          {"rows", loops_over(rows)},
          {"depth", loops_over({p.depth_of_a()})},
          {"columns", p.columns()},
          {"panel_step", panels.strides[1]},
          {"weight_step", panels.strides[2]},
          {"activation", p.activation}};
}

// Threads share the longest axis of `out`. Rows that only a run knows may be too few.
int axis_to_share(const Emitter& emit, const Product& p, bool can_cut_columns) {
  constexpr std::int64_t kAmpleColumnsOfPart = 96;
  const int columns = p.out.rank() - 1;
  const Dim rows = p.groups() * p.rows();
  const bool has_ample_columns = provably_le(emit.threads() * kAmpleColumnsOfPart, p.columns());
  if (can_cut_columns && provably_lt(has_ample_columns ? rows.range().min : rows, p.columns())) {
    return columns;
  }
  int longest = 0;
  for (int axis = 1; axis < columns; ++axis) {
    if (is_likely_longer(p.out.shape[axis], p.out.shape[longest])) longest = axis;
  }
  return longest;
}

// A lone row waits for its weights, as long as it would take to sum three. Part of a panel takes
// about as long as all of it.
Dim cost_of(const Product& p, const View& panels) {
  const Dim& width = panels.shape.back();
  const Dim columns = ceil_div(p.columns(), width) * width;
  return p.groups() * (p.rows() + 2) * columns * (p.depth() + kElementCost);
}

// Each piece reads one factor again, and must have enough of the other to pay for that.
Dim most_pieces(const Product& p, int axis) {
  constexpr std::int64_t kFewestRows = 72, kFewestColumns = 48;
  if (axis == p.out.rank() - 1) return p.columns() / kFewestColumns;
  return p.groups() * p.rows() / kFewestRows;
}

// The operands of the part of a product that lies in a range of one axis of `out`.
Operands part_operands(Product p, const View& panels, int axis, const Dim& first,
                       const Dim& count) {
  p.out = p.out.sliced(axis, first, count);
  if (p.residual) p.residual = p.residual->sliced(axis, first, count);
  if (axis == p.out.rank() - 1) {
    if (p.bias) p.bias = p.bias->sliced(1, first, count);
    const Dim& width = panels.shape.back();
    return packed_operands(p, panels.sliced(1, first / width, ceil_div(count, width)));
  }
  p.a = p.a.sliced(axis, first, count);
  if (axis == 0 && p.bias) p.bias = p.bias->sliced(0, first, count);
  return packed_operands(p, axis == 0 ? panels.sliced(0, first, count) : panels);
}

}  // namespace

void emit_unpacked(Emitter& emit, std::string_view kernel, const Product& p) {
  const View a = as_matrices(emit, p.a, {p.groups(), p.rows(), p.depth()});
  const View b = as_matrices(emit, emit.widened(p.b), {p.groups(), p.depth(), p.columns()});
  const Shape out_shape{p.groups(), p.rows(), p.columns()};
  const std::optional<View> direct = p.out.reshaped(out_shape);
  const View out = direct ? *direct : emit.allocate(p.out.dtype, out_shape);
  const Operands operands{{"a", a},
                          {"b", b},
                          {"out", out},
                          {"groups", p.groups()},
                          {"rows", p.rows()},
                          {"depth", p.depth()},
                          {"columns", p.columns()},
                          {"a_strides", a.strides},
                          {"b_strides", b.strides},
                          {"out_strides", out.strides}};
  emit.call((is_float(out.dtype) ? by_type : by_element_size)(kernel, out.dtype), operands);
  if (!direct) emit.copy(out.reshaped(p.out.shape).value(), p.out);
  emit_epilogue(emit, p);
}

void emit_packed(Emitter& emit, std::string_view kernel, Product p, const View& panels,
                 const WeightEncoding& encoding) {
  if (p.bias) p.bias = with_adjacent_columns(emit, *p.bias);
  if (p.residual && !p.residual->is_adjacent(p.out.rank() - 1)) {
    emit.copy(*p.residual, p.out);
    p.residual = p.out;
  }
  const std::string name = fmt::format("{}<{}>", kernel, encoding.kernel_arguments());
  const int axis = axis_to_share(emit, p, /*can_cut_columns=*/kernel.ends_with("gemm"));
  const std::int64_t grain = axis == p.out.rank() - 1 ? emit.profile().panel_width : 1;
  const auto call = [&](const Dim& first, const Dim& count) {
    const Operands part = part_operands(p, panels, axis, first, count);
    if (!encoding.is_coded()) return emit.call(name, part);
    emit.call(name, {{"product", part}, {"coded", encoding.product_operands(emit, p.rows())}});
  };
  // Codes would round or stage the same rows again for each piece.
  const Dim pieces = encoding.is_coded() ? 1 : most_pieces(p, axis);
  share_in_pieces(emit, p.out.shape[axis], grain, cost_of(p, panels), pieces, call);
  // A tile reads its residual before it writes there, which spares the cache a whole image.
  if (p.residual && !encoding.is_coded() && !share_memory(*p.residual, p.out) &&
      !share_memory(*p.residual, p.a) && !share_memory(*p.residual, panels) &&
      !(p.bias && share_memory(*p.residual, *p.bias))) {
    emit.allow_in_place(*p.residual, p.out);
  }
}

}  // namespace nnc
