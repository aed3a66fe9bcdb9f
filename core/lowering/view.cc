#include "core/lowering/view.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace nnc {
namespace {

Extents identity_order(int rank) {
  Extents order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

std::int64_t magnitude(const Dim& stride) {
  return std::max(stride.typical(), (-stride).typical());
}

// As merge_loops, but with any number of loops, even none.
LoopNest merge_axes(std::span<const View> views) {
  LoopNest nest{{}, std::vector<Shape>(views.size())};
  const Shape& shape = views.front().shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    bool continues = !nest.extents.empty();
    for (std::size_t i = 0; i < views.size() && continues; ++i) {
      continues = nest.strides[i].back() == views[i].strides[axis] * shape[axis];
    }
    if (!continues) {
      nest.extents.emplace_back(1);
      for (Shape& strides : nest.strides) strides.emplace_back();
    }
    nest.extents.back() *= shape[axis];
    for (std::size_t i = 0; i < views.size(); ++i) nest.strides[i].back() = views[i].strides[axis];
  }
  return nest;
}

}  // namespace

View View::dense(DType dtype, Address address, Shape shape) {
  Shape strides(shape.size());
  Dim stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return {dtype, std::move(address), std::move(shape), std::move(strides)};
}

bool View::is_dense() const {
  Dim stride = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if (shape[axis] != 1 && strides[axis] != stride) return size() == 0;
    stride *= shape[axis];
  }
  return true;
}

bool View::repeats_one_value() const {
  for (int axis = 0; axis < rank(); ++axis) {
    if (strides[axis] != 0 && shape[axis] != 1) return false;
  }
  return true;
}

Extents View::axis_order() const {
  Extents order = identity_order(rank());
  Extents places = order;
  std::erase_if(places, [&](std::int64_t axis) { return shape[axis] == 1 || strides[axis] == 0; });
  Extents sorted = places;
  std::stable_sort(sorted.begin(), sorted.end(), [&](std::int64_t a, std::int64_t b) {
    return magnitude(strides[a]) > magnitude(strides[b]);
  });
  for (std::size_t i = 0; i < places.size(); ++i) order[places[i]] = sorted[i];
  return order;
}

View View::sliced(int axis, const Dim& start, const Dim& extent, std::int64_t step) const {
  View view = *this;
  if (extent != 0) view.address.offset += start * strides[axis] * element_size(dtype);
  view.shape[axis] = extent;
  if (!provably_le(extent, 1)) view.strides[axis] *= step;
  return view;
}

View View::at(int axis, const Dim& index) const {
  View view = sliced(axis, index, 1);
  view.shape.erase(view.shape.begin() + axis);
  view.strides.erase(view.strides.begin() + axis);
  return view;
}

View View::with_axis(int axis) const {
  View view = *this;
  view.shape.insert(view.shape.begin() + axis, 1);
  view.strides.insert(view.strides.begin() + axis, 0);
  return view;
}

View View::only_axes(int first, int count) const {
  const auto part = [&](const Shape& all) {
    return Shape(all.begin() + first, all.begin() + first + count);
  };
  return {dtype, address, part(shape), part(strides)};
}

View View::split(int axis, const Dim& outer, const Dim& inner) const {
  View view = with_axis(axis);
  view.shape[axis] = outer;
  view.strides[axis] = strides[axis] * inner;
  view.shape[axis + 1] = inner;
  return view;
}

View View::transposed(const Extents& permutation) const {
  View view = *this;
  for (int axis = 0; axis < rank(); ++axis) {
    view.shape[axis] = shape[permutation[axis]];
    view.strides[axis] = strides[permutation[axis]];
  }
  return view;
}

View View::moved(int axis, int to) const {
  Extents order = identity_order(rank());
  order.erase(order.begin() + axis);
  order.insert(order.begin() + to, axis);
  return transposed(order);
}

View View::broadcast_to(const Shape& target) const {
  if (target.size() < shape.size()) internal_error("{} does not broadcast to {}", shape, target);
  View view{dtype, address, target, Shape(target.size())};
  const std::size_t added = target.size() - shape.size();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) view.strides[added + axis] = strides[axis];
  }
  return view;
}

View View::stretched_to(const Shape& target) const {
  View view = broadcast_to(target);
  for (int axis = 0, to = view.rank() - rank(); axis < rank(); ++axis, ++to) {
    if (may_stretch(shape[axis], target[to])) view.strides[to] *= min(max(shape[axis] - 1, 0), 1);
  }
  return view;
}

View View::windows(int axis, const Dim& count, const Dim& size, std::int64_t stride,
                   std::int64_t dilation) const {
  View view = sliced(axis, 0, count, stride);
  view.shape.push_back(size);
  view.strides.push_back(strides[axis] * dilation);
  return view;
}

std::optional<View> View::reshaped(const Shape& target) const {
  if (is_dense()) return dense(dtype, address, target);

  // Each target axis, from the last, must be cut out of one run of evenly spaced elements.
  LoopNest runs = merge_axes({this, 1});
  Shape& run_strides = runs.strides[0];
  View view{dtype, address, target, Shape(target.size())};
  for (std::size_t axis = target.size(); axis-- > 0;) {
    if (target[axis] == 1) continue;
    if (runs.extents.empty() || target[axis] == 0) return std::nullopt;
    const Dim rest = runs.extents.back() / target[axis];
    if (rest * target[axis] != runs.extents.back()) return std::nullopt;
    view.strides[axis] = run_strides.back();
    run_strides.back() *= target[axis];
    runs.extents.back() = rest;
    if (rest == 1) {
      runs.extents.pop_back();
      run_strides.pop_back();
    }
  }
  return view;
}

LoopNest merge_loops(std::span<const View> views) {
  LoopNest nest = merge_axes(views);
  if (nest.extents.empty()) return {{1}, std::vector<Shape>(views.size(), {1})};
  if (nest.extents.size() > kernels::kMaxRank) {
    unsupported("walking the shape {} takes {} nested loops, and the most is {}",
                views.front().shape, nest.extents.size(), kernels::kMaxRank);
  }
  return nest;
}

LoopNest merge_loops_in_memory_order(std::span<const View> views, std::size_t leader) {
  const Extents order = views[leader].axis_order();
  std::vector<View> ordered;
  for (const View& view : views) ordered.push_back(view.transposed(order));
  return merge_loops(ordered);
}

}  // namespace nnc
