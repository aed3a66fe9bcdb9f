// Memory that is reused from run to run, and grows when a run needs more.
#pragma once

#include <algorithm>

#include "runtime/tensor.h"

namespace nnc {

// How much to take for `needed` bytes, where `held` were too few. Doubling makes moves rare, and
// costs little: pages that no run touches take no memory.
inline std::int64_t grown_size(std::int64_t held, std::int64_t needed) {
  constexpr std::int64_t kMostSpare = std::int64_t{1} << 28;
  return held == 0 ? needed : needed + std::min(needed, kMostSpare);
}

// Makes a tensor of bytes hold at least `needed`, of which the first `kept` stay as they are.
inline std::byte* grow(Tensor& buffer, std::int64_t needed, std::int64_t kept = 0) {
  if (buffer.byte_size() >= needed) return buffer.data();
  const std::int64_t size = grown_size(buffer.byte_size(), needed);
  if (kept == 0) buffer = {};
  Tensor larger(DType::uint8, {size});
  std::copy_n(buffer.data(), kept, larger.data());
  buffer = std::move(larger);
  return buffer.data();
}

}  // namespace nnc
