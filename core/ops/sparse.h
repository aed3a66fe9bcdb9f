// Tensors of which only some elements are stored, as a tree of compressed levels.
#pragma once

#include "core/ops/basics.h"

namespace nnc::ops {

// A level stands for an axis, or for the places in a block of one. A dense level has all its
// positions below each node of the level above. A compressed one lists them.
struct SparseLevel {
  std::int64_t axis = 0;  // from the rank on, it is a number in `blocked_axes`
  bool is_dense = true;
  std::int64_t block_size = 0;
  Extents starts{}, positions{};  // where each node's positions start, and where the last end
};

// `stored` holds the leaves in order, and the rest is zero.
Tensor densify(const Tensor& stored, const Extents& shape, const std::vector<SparseLevel>& levels,
               const Extents& blocked_axes);

}  // namespace nnc::ops
