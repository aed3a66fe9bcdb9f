// Lowers quantization, and matrix products of quantized tensors.
#include "core/lowering/integer_epilogue.h"
#include "core/lowering/integer_product.h"
#include "core/lowering/kernel_names.h"
#include "core/lowering/lowering.h"
#include "core/lowering/map_calls.h"
#include "core/lowering/micro_product.h"

namespace nnc {
namespace {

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

// `operands` are x, a scale and a zero point.
void emit_coding(Emitter& emit, const std::string& kernel, DType codes,
                 const std::vector<View>& operands, const View& out, bool halves_away) {
  const View& x = operands[0];
  const bool is_even = operands[1].repeats_one_value() && operands[2].repeats_one_value() &&
                       x.shape == out.shape && x.transposed(out.axis_order()).is_dense();
  if (!is_even || !has_micro_kernels(emit)) {
    return emit_map(emit, by_type(kernel, codes), operands, out, {{halves_away}});
  }
  emit.call(by_type(kernel + "_evenly", codes), {{"x", x},
                                                 {"scale", operands[1]},
                                                 {"zero", operands[2]},
                                                 {"out", out},
                                                 {"count", out.size()},
                                                 {"halves_away", halves_away}});
}

}  // namespace

void Lowering::visit(const Quantize& op) {
  result(allocate_like(emit_, result_type(), {input(0)}));
  emit_coding(emit_, "quantize", op.to, inputs_from(0), results_[0], op.halves_away);
}

void Lowering::visit(const QuantizeToSpan&) {
  const Extents order = input(0).axis_order();
  result(emit_.allocate(DType::uint8, input(0).shape, order));
  result(allocate_result(1));
  result(allocate_result(2));
  emit_.call("quantize_to_span", {{"x", emit_.dense(input(0).transposed(order))},
                                  {"out", results_[0]},
                                  {"scale", results_[1]},
                                  {"zero", results_[2]},
                                  {"count", input(0).size()}});
}

void Lowering::visit(const Dequantize& op) {
  if (op.packed) internal_error("packed codes or their scales are not constant");
  result(allocate_like(emit_, result_type(), {input(0)}));
  emit_coding(emit_, "dequantize", input(0).dtype, inputs_from(0), results_[0], false);
}

void Lowering::visit(const IntegerMatMul& op) {
  using enum IntegerProduct::Input;
  const View out = allocate_result();
  result(out);
  if (out.size() == 0) return;
  bool has_groups = false;
  for (int index : {kB, kBZero, kOffset, kScale, kShift, kMantissas, kExponents})
    has_groups |= !is_one_matrix(optional_input(index));
  const ProductAxes axes(emit_, out.shape, has_groups);
  const Dim& depth = input(kA).shape.back();
  const Dim& columns = out.shape.back();

  const auto by_column = [&](int index) -> std::optional<View> {
    if (!optional_input(index)) return std::nullopt;
    return axes.by_group(input(index), 1, columns).at(1, 0);
  };
  std::optional<View> zero = optional_input(kAZero);
  if (zero && zero->size() != 1) zero = axes.by_row(*zero, 1).at(2, 0);
  View a = axes.by_row(input(kA), depth);
  const bool may_be_depthwise = has_groups && a.strides[0] == 1;
  if (may_be_depthwise || !is_read_exactly(emit_, a.moved(2, 1), 1, /*is_depthwise=*/false)) {
    a = padded_integers(emit_, a, emit_.scalar(a.dtype, 0), Shape(3), Shape(3), {0, 1, 2});
  }
  emit_product(emit_, {.a = a,
                       .b = axes.by_group(input(kB), depth, columns),
                       .out = axes.by_row(out, columns),
                       .bias = by_column(kOffset),
                       .activation = op.activation,
                       .integers = integer_epilogue(emit_, zero, by_column, op.narrowing)});
}

}  // namespace nnc
