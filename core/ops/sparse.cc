#include "core/ops/sparse.h"

#include <algorithm>
#include <cstring>

namespace nnc::ops {
namespace {

// The places of a level's nodes, from those of the level above.
Extents descend(const Extents& above, const SparseLevel& level, std::int64_t extent,
                std::int64_t stride) {
  const auto& [axis, is_dense, block_size, starts, positions] = level;
  if (!is_dense && (starts.size() != above.size() + 1 || !std::ranges::is_sorted(starts) ||
                    starts[0] != 0 || starts.back() != std::ssize(positions))) {
    invalid("a sparse level does not fit the one above it");
  }
  Extents below;
  for (std::size_t node = 0; node < above.size(); ++node) {
    const std::int64_t first = is_dense ? 0 : starts[node],
                       end = is_dense ? extent : starts[node + 1];
    for (std::int64_t k = first; k < end; ++k) {
      const std::int64_t position = is_dense ? k : positions[k];
      if (position < 0 || position >= extent ||
          (!is_dense && k > first && position <= positions[k - 1])) {
        invalid("the sparse index {} is out of range or of order", position);
      }
      below.push_back(above[node] + position * stride);
    }
  }
  return below;
}

}  // namespace

Tensor densify(const Tensor& stored, const Extents& shape, const std::vector<SparseLevel>& levels,
               const Extents& blocked_axes) {
  const int rank = static_cast<int>(shape.size());
  Extents extents = shape, strides(rank, 1), order;
  for (int axis = rank - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * extents[axis];
  for (const std::int64_t axis : normalize_axes(blocked_axes, rank)) {
    const auto level = std::ranges::find(levels, std::ssize(extents), &SparseLevel::axis);
    const std::int64_t size = level == levels.end() ? 0 : level->block_size;
    if (size < 1 || extents[axis] % size != 0)
      invalid("blocks of {} do not fit axis {}", size, axis);
    extents.push_back(size);
    strides.push_back(strides[axis]);
    extents[axis] /= size;
    strides[axis] *= size;
  }
  expect_count(levels.size(), extents.size(), "the list of sparse levels");
  for (const SparseLevel& level : levels) order.push_back(level.axis);
  order = normalize_axes(order, static_cast<int>(extents.size()));

  // Each node of a dense level ends in a stored element, or in a sparse level's start.
  std::int64_t most_nodes = stored.size();
  for (const SparseLevel& level : levels)
    most_nodes = std::max<std::int64_t>(most_nodes, std::ssize(level.starts));
  Extents places{0};
  for (std::size_t i = 0; i < levels.size(); ++i) {
    if (levels[i].is_dense && std::ssize(places) * extents[order[i]] > most_nodes)
      invalid("a dense level has more entries than the sparse data");
    places = descend(places, levels[i], extents[order[i]], strides[order[i]]);
  }
  expect_count(stored.size(), places.size(), "the sparse data");
  Tensor dense(stored.dtype(), shape);
  const std::int64_t width = element_size(stored.dtype());
  for (std::int64_t i = 0; i < stored.size(); ++i) {
    std::memcpy(dense.data() + places[i] * width, stored.data() + i * width, width);
  }
  return dense;
}

}  // namespace nnc::ops
