// The geometry that convolutions and pools share.
#pragma once

#include "runtime/dim.h"

namespace nnc {

inline constexpr int kFirstSpatialAxis = 2;

// The axes of an image [N, C, spatial...], in the order in which convolutions store them.
inline Extents channels_last(int rank) {
  Extents order{0};
  for (int axis = kFirstSpatialAxis; axis < rank; ++axis) order.push_back(axis);
  order.push_back(1);
  return order;
}

// A window that slides over the spatial axes, with one entry for each of them.
struct Window {
  Extents kernel{};
  Extents strides{};
  Extents dilations{};
  Shape pads_begin{};
  Shape pads_end{};

  // How many input elements lie between its first tap and its last, both included.
  Dim span(std::size_t axis) const { return Dim(kernel[axis] - 1) * dilations[axis] + 1; }
};

}  // namespace nnc
