// Lowers the ops on 8-bit integers.
#include "core/lowering/kernel_names.h"
#include "core/lowering/lowering.h"
#include "core/lowering/map_calls.h"
#include "core/lowering/panels.h"
#include "core/lowering/sharing.h"
#include "kernels/integer_layout.h"

namespace nnc {
namespace {

Dim round_up(const Dim& value, std::int64_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

// From [groups, depth, columns].
View pack_bytes(Emitter& emit, const std::vector<View>& sources) {
  const View& weights = sources[0];
  const Shape& shape = weights.shape;
  const Dim panels =
      round_up(ceil_div(shape[2], kernels::kBytePanelWidth), kernels::kBytePanelsPerTile);
  const Dim rows = ceil_div(shape[1], kernels::kBytesPerWord) + 1;
  View packed = emit.allocate(DType::uint32, {shape[0], panels, rows, kernels::kBytePanelWidth});
  emit.call("pack_bytes", {{"weights", weights},
                           {"packed", packed},
                           {"groups", shape[0]},
                           {"depth", shape[1]},
                           {"columns", shape[2]},
                           {"strides", weights.strides},
                           {"is_signed", weights.dtype == DType::int8}});
  return packed;
}

// Divides the leading axes of a product into groups, which have weights of their own, and rows.
class ProductAxes {
 public:
  ProductAxes(Emitter& emit, const Shape& out, bool has_groups)
      : emit_(emit),
        leading_(out.begin(), out.end() - 2),
        has_groups_(has_groups),
        height_(out[out.size() - 2]) {}

  Dim groups() const { return has_groups_ ? product(leading_) : 1; }
  Dim rows() const { return has_groups_ ? height_ : product(leading_) * height_; }

  // As [groups, rows, width].
  View by_row(const View& view, const Dim& width) const {
    return emit_.reshape(view.broadcast_to(with(leading_, height_, width)),
                         {groups(), rows(), width});
  }

  // As [groups, height, width].
  View by_group(const View& view, const Dim& height, const Dim& width) const {
    const Shape leading = has_groups_ ? leading_ : Shape(leading_.size(), 1);
    return emit_.reshape(view.broadcast_to(with(leading, height, width)),
                         {groups(), height, width});
  }

 private:
  static Shape with(Shape leading, const Dim& height, const Dim& width) {
    leading.insert(leading.end(), {height, width});
    return leading;
  }

  Emitter& emit_;
  Shape leading_;
  bool has_groups_;
  Dim height_;
};

bool is_one_matrix(const std::optional<View>& view) {
  for (int axis = 0; view && axis < view->rank() - 2; ++axis) {
    if (view->shape[axis] != 1) return false;
  }
  return true;
}

}  // namespace

void Lowering::visit(const Quantize& op) {
  result(allocate_like(emit_, result_type(), {input(0)}));
  emit_map(emit_, by_type("quantize", op.to), inputs_from(0), results_[0], {{op.halves_away}});
}

void Lowering::visit(const Dequantize&) {
  result(allocate_like(emit_, result_type(), {input(0)}));
  emit_map(emit_, by_type("dequantize", input(0).dtype), inputs_from(0), results_[0]);
}

void Lowering::visit(const IntegerMatMul& op) {
  using enum IntegerMatMul::Input;
  const View out = allocate_result();
  result(out);
  if (out.size() == 0) return;
  bool has_groups = false;
  for (int index : {kB, kBZero, kOffset, kScale, kShift})
    has_groups |= !is_one_matrix(optional_input(index));
  const ProductAxes axes(emit_, out.shape, has_groups);
  const Dim& depth = input(kA).shape.back();
  const Dim& columns = out.shape.back();

  const auto per_column = [&](int index) -> std::optional<View> {
    if (!optional_input(index)) return std::nullopt;
    const View values = axes.by_group(input(index), 1, columns);
    return values.is_dense() ? values : prepare_dense(emit_, values, values.shape);
  };
  const View a = with_adjacent_columns(emit_, axes.by_row(input(kA), depth));
  const Dim words =
      round_up(ceil_div(depth, kernels::kBytesPerWord), kernels::kStagedWordAlignment);
  const View weights = axes.by_group(input(kB), depth, columns);
  const Operands operands{{"packed", emit_.prepare("byte panels", {weights}, pack_bytes)},
                          {"weights_zero", per_column(kBZero)},
                          {"offset", per_column(kOffset)},
                          {"scale", per_column(kScale)},
                          {"bias", per_column(kShift)},
                          {"groups", axes.groups()},
                          {"depth", depth},
                          {"columns", columns},
                          {"a_strides", outer_strides(a)},
                          {"a_is_signed", a.dtype == DType::int8},
                          {"weights_are_signed", input(kB).dtype == DType::int8},
                          {"activation", op.activation}};
  std::optional<View> zero = optional_input(kAZero);
  if (zero) zero = axes.by_row(*zero, 1);

  // The kernel's groups are dense in `out`, so only a single group can be cut by rows.
  const Dim cost = axes.groups() == 1 ? out.size() * depth : 0;
  share_range(emit_, axes.rows(), 1, cost, [&](const Dim& first, const Dim& rows) {
    const Shape staged{min(rows, kernels::kStagedByteRows), 2, words};
    const Operands part{{"a_zero_strides", outer_strides(zero)},
                        {"rows", rows},
                        {"a", a.sliced(1, first, rows)},
                        {"out", axes.by_row(out, columns).sliced(1, first, rows)},
                        {"staged", emit_.allocate(DType::uint32, staged)},
                        {"a_zero", zero ? Operand(zero->sliced(1, first, rows)) : kAbsent}};
    emit_.call("integer_gemm", operands + part);
  });
}

}  // namespace nnc
