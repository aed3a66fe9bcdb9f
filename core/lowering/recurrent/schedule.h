// How a recurrent layer is cut up for threads and for the cache.
#pragma once

#include <span>

#include "core/lowering/recurrent/layer.h"

namespace nnc::recurrent {

// Directions and rows of the batch never meet, so each of those parts runs its whole sequence.
// Hidden units meet after every product. With neither, threads share only the input product.
struct Parts {
  std::int64_t directions = 1, rows = 1;
  std::int64_t units = 1;
};

Parts choose_parts(Emitter& emit, std::span<const Layer> directions);

// How many steps' input product to compute at a time, so that the steps find it in the cache.
// Nothing means all at once.
std::optional<std::int64_t> choose_block(const Emitter& emit, const Layer& layer, const Dim& rows);

}  // namespace nnc::recurrent
