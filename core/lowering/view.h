// A tensor in a program's memory: an address, a shape and strides.
//
// Slicing, transposing and broadcasting only make another view. Kernels that take strides read it
// where it lies, so most data movement costs nothing, and a kernel may write its result in any
// order of axes that suits it, such as channels last.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/program.h"

namespace nnc {

struct View {
  DType dtype = DType::float32;
  Address address{};
  Shape shape{};
  Shape strides{};  // in elements; zero repeats, and negative runs backwards

  static View dense(DType dtype, Address address, Shape shape);

  int rank() const { return static_cast<int>(shape.size()); }
  Dim size() const { return product(shape); }
  bool is_dense() const;  // row-major without gaps
  bool is_adjacent(int axis) const { return shape[axis] == 1 || strides[axis] == 1; }
  bool repeats_one_value() const;
  // The axes from the largest stride to the smallest. Repeated ones keep their place.
  Extents axis_order() const;

  View sliced(int axis, const Dim& start, const Dim& extent, std::int64_t step = 1) const;
  View at(int axis, const Dim& index) const;   // drops the axis
  View with_axis(int axis) const;              // inserts one of extent 1
  View only_axes(int first, int count) const;  // at the start of all others
  View split(int axis, const Dim& outer, const Dim& inner) const;
  View transposed(const Extents& permutation) const;
  View moved(int axis, int to) const;
  View broadcast_to(const Shape& target) const;
  // The same, but a symbolic size that is 1 in some run repeats in that run.
  View stretched_to(const Shape& target) const;
  // `count` windows along an axis, with their taps on a new last axis.
  View windows(int axis, const Dim& count, const Dim& size, std::int64_t stride,
               std::int64_t dilation) const;
  // Absent if these strides cannot express it.
  std::optional<View> reshaped(const Shape& target) const;
};

// Whether two views lie in one buffer, at any places.
inline bool share_memory(const View& a, const View& b) {
  return a.address.space == b.address.space && a.address.index == b.address.index;
}

// The fewest nested loops that walk views of one shape together, in the order of their axes.
struct LoopNest {
  Shape extents;               // at least one, and at most kMaxRank
  std::vector<Shape> strides;  // for each view
};

LoopNest merge_loops(std::span<const View> views);
// The same, in the memory order of one of them.
LoopNest merge_loops_in_memory_order(std::span<const View> views, std::size_t leader = 0);

}  // namespace nnc
