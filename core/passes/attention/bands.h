// Finds the shape of a causal mask or a window in a constant.
#pragma once

#include <optional>

#include "runtime/tensor.h"

namespace nnc::attending {

// Each row holds one scalar from `begin` to before `end`, and another elsewhere.
struct Band {
  Tensor inside{};
  std::optional<Tensor> outside{};  // without it, there is nothing else
  std::optional<Tensor> begin{};    // int64 [..., rows, 1]; without it, 0
  Tensor end{};
};

// The first element is taken to be inside.
std::optional<Band> band_of(const Tensor& values);

}  // namespace nnc::attending
