// Sliding windows with their padding rules, and convolutions. x is [N, C, spatial...].
#pragma once

#include "core/ops/basics.h"

namespace nnc::ops {

// With `same` padding there are input / stride windows, rounded up. An odd element of padding goes
// behind for `upper`, and in front for `lower`.
enum class Padding { given, valid, same_upper, same_lower };

// A window as a model gives it. An empty list stands for the default.
struct WindowSpec {
  Extents kernel{};
  Extents strides{};
  Extents dilations{};
  Extents pads{};                    // in front of each axis, and then behind each
  Padding padding = Padding::given;  // any other takes the place of `pads`

  void check() const;  // what can be told without an input
  // The window over these spatial dimensions. A kernel that the weights give must agree.
  Window over(const Shape& spatial, const Extents& weights_kernel = {}) const;
};

Shape spatial_dims(const Expr& x);  // there must be some
// x [..., spatial...], padded already  ->  [..., windows..., taps...]
Expr windows_of(Expr x, const Window& window);

struct Convolution {
  WindowSpec window{};
  std::int64_t groups = 1;

  Conv of(const Expr& x, const Expr& weights) const;
};

// The transposed convolution that undoes the geometry of a forward one from `restored` dimensions.
Conv undoing(const WindowSpec& forward, const Shape& restored, const Expr& x, const Expr& weights);

// The operands are Conv's.
Expr convolution(const Expr& x, const Expr& weights, const Expr& bias, const Convolution& how);
// `output_padding` adds to the end of each axis. A spatial `output_shape` decides the pads.
Expr transposed_convolution(const Expr& x, const Expr& weights, const Expr& bias,
                            const Convolution& how, const Extents& output_padding = {},
                            const Shape& output_shape = {});

}  // namespace nnc::ops
