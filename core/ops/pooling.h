// Pools over x [N, C, spatial...], and what puts the contents of windows back into an image.
#pragma once

#include "core/ops/convolution.h"

namespace nnc::ops {

struct Pooling {
  WindowSpec window{};
  bool ceil = false;        // keeps a last, partial window, if the pads are given
  bool count_pads = false;  // whether Mean divides by the padding too
};

// The function is Max, Mean or Sum.
Expr pool(const Expr& x, Fn function, const Pooling& how);
Expr global_pool(const Expr& x, Fn function);
// The Max or Mean of windows that give these `sizes`, and overlap by one element at most.
Expr adaptive_pool(Expr x, Fn function, const Extents& sizes);
// sum(|x| ^ p) ^ (1 / p), over windows or else over the whole image.
Expr lp_pool(const Expr& x, std::int64_t p, const std::optional<Pooling>& how);
// The maxima, and the position in the flattened x of each window's first.
Exprs max_pool_with_positions(const Expr& x, const Pooling& how, bool column_major = false);

// Puts x back at those positions, among zeros. An `output_shape`? has all the dimensions, and
// is what the positions count in.
Expr max_unpool(const Expr& x, const Expr& positions, const Expr& output_shape,
                const WindowSpec& how);
// Adds up columns [N, C * taps, windows] into [N, C, image...].
Expr columns_to_image(const Expr& columns, const Shape& image, const Extents& block,
                      const WindowSpec& how);

}  // namespace nnc::ops
