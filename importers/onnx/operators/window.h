// The attributes that convolutions, pools and their relatives share.
#pragma once

#include "importers/onnx/operator.h"

namespace nnc::importer {

struct WindowAttributes {
  enum class AutoPad { none, valid, same_upper, same_lower };

  // Reads kernel_shape, strides, dilations, pads and auto_pad. Each may be absent.
  explicit WindowAttributes(NodeReader& node);

  // The window over an input with these spatial dimensions, with defaults and automatic padding
  // filled in. A kernel that the weights give must agree with kernel_shape.
  Window over(const Shape& spatial, const Extents& weights_kernel = {}) const;

  // The window of a transposed convolution. `output_padding` and `output_shape` may be empty.
  Window transposed_over(const Shape& spatial, const Extents& weights_kernel,
                         const Extents& output_padding, const Extents& output_shape) const;

  Extents kernel;
  Extents strides;
  Extents dilations;
  Extents pads;
  AutoPad auto_pad;
};

// The dimensions of x [N, C, spatial...] after the first two. There must be some.
Shape spatial_dims(const Expr& x);

}  // namespace nnc::importer
