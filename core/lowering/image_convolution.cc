#include "core/lowering/image_convolution.h"

#include "core/lowering/padding.h"
#include "core/lowering/panels.h"

namespace nnc {

ArrangedConvolution::ArrangedConvolution(Emitter& emit, const ImageConvolution& convolution,
                                         int along)
    : whole_(convolution), along_(along) {
  auto& [op, x, weights, out, bias, residual] = whole_;
  x = with_channels_last(emit, x);
  if (bias) bias = with_adjacent_columns(emit, *bias);
  if (residual) residual = with_channels_last(emit, residual->broadcast_to(out.shape));
  const int last = weights.rank() - 1;
  const View matrix = weights.moved(kFirstSpatialAxis + along, last).moved(1, last).moved(0, last);
  panels_ = prepare_panels(emit, {matrix.with_axis(0)}).at(0, 0);
}

int ArrangedConvolution::outermost_long_axis() const {
  const Shape& shape = whole_.out.shape;
  if (shape[0] % 2 == 0) return 0;
  return shape[kFirstSpatialAxis] == 1 ? whole_.out.rank() - 1 : kFirstSpatialAxis;
}

ArrangedConvolution ArrangedConvolution::sliced(int axis, const Dim& first,
                                                const Dim& count) const {
  ArrangedConvolution piece = *this;
  auto& [op, x, weights, out, bias, residual] = piece.whole_;
  out = out.sliced(axis, first, count);
  if (residual) residual = residual->sliced(axis, first, count);
  if (axis == 0) {
    x = x.sliced(0, first, count);
  } else if (axis == kColumnAxis) {
    const Dim& width = panels_.shape.back();
    piece.panels_ = panels_.sliced(0, first / width, ceil_div(count, width));
    if (bias) bias = bias->sliced(0, first, count);
  } else {
    const int spatial = axis - kFirstSpatialAxis;
    op.window.pads_begin[spatial] -= first * op.window.strides[spatial];
  }
  return piece;
}

Operands ArrangedConvolution::steps_along(std::optional<int> axis) const {
  const auto step = [&](const std::optional<View>& view) {
    return view && axis ? view->strides[*axis] : 0;
  };
  return {{"a", step(whole_.x)}, {"out", step(whole_.out)}, {"residual", step(whole_.residual)}};
}

Operands ArrangedConvolution::axis_operands(int spatial) const {
  const Window& window = whole_.op.window;
  if (spatial == std::ssize(window.kernel)) {
    return steps_along({}) + Operands{{"taps", 1},    {"stride", 1}, {"dilation", 1},
                                      {"padding", 0}, {"inputs", 1}, {"outputs", 1}};
  }
  const int axis = kFirstSpatialAxis + spatial;
  return steps_along(axis) +
         Operands{{"taps", window.kernel[spatial]},        {"stride", window.strides[spatial]},
                  {"dilation", window.dilations[spatial]}, {"padding", window.pads_begin[spatial]},
                  {"inputs", whole_.x.shape[axis]},        {"outputs", whole_.out.shape[axis]}};
}

Operands ArrangedConvolution::operands() const {
  return {{"a", whole_.x},
          {"panels", panels_},
          {"bias", whole_.bias},
          {"residual", whole_.residual},
          {"out", whole_.out},
          {"images", steps_along(0) + Operands{{"count", whole_.out.shape[0]}}},
          {"y", axis_operands(1 - along_)},
          {"x", axis_operands(along_)},
          {"channels", channels()},
          {"columns", columns()},
          {"activation", whole_.op.activation}};
}

}  // namespace nnc
