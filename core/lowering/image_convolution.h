// A float32 convolution over one or two axes, as the kernels take it that meet its padding
// themselves: see kernels/image_convolution.h.
#pragma once

#include "core/ir/ops.h"
#include "core/lowering/emitter.h"

namespace nnc {

// Images are [N, C, spatial...], and the channels of `out` are adjacent.
struct ImageConvolution {
  Conv op;
  View x;
  View weights;  // [M, C / groups, kernel...]
  View out;
  std::optional<View> bias, residual;
};

// One with its operands laid out for a kernel, or a piece of one.
class ArrangedConvolution {
 public:
  static constexpr int kColumnAxis = 1;

  // The kernel's x is the spatial axis `along`, and its y any other.
  ArrangedConvolution(Emitter& emit, const ImageConvolution& convolution, int along);

  const View& panels() const { return panels_; }  // [panels, depth, panel width]
  const Dim& channels() const { return whole_.weights.shape[1]; }
  const Dim& columns() const { return whole_.out.shape[kColumnAxis]; }
  // That of `out`, with the least inputs in common between its pieces.
  int outermost_long_axis() const;

  // Columns are cut between panels, and only where there is one group.
  ArrangedConvolution sliced(int axis, const Dim& first, const Dim& count) const;
  Operands operands() const;

 private:
  Operands steps_along(std::optional<int> axis) const;
  Operands axis_operands(int spatial) const;

  ImageConvolution whole_;
  int along_;
  View panels_;
};

}  // namespace nnc
