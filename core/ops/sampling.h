// Reading images x [N, C, spatial...] at positions that are data.
#pragma once

#include "core/ops/convolution.h"

namespace nnc::ops {

enum class Interpolation { nearest, linear, cubic };
enum class Outside { zeros, border, mirror_at_edges, mirror_at_centers };

// The grid for an image of `size`, after the transforms `theta` [N, axes, axes + 1].
Expr affine_grid(const Expr& theta, const Expr& size, bool align_corners);

// The last axis of `grid` [N, out..., axes] holds positions from -1 to 1, the last axis's first.
Expr grid_sample(const Expr& x, const Expr& grid, Interpolation interpolation, Outside outside,
                 bool align_corners);

// `offsets` [N, offset_groups * taps * axes, out...] move each tap, and `mask`? weighs it.
Expr deformable_convolution(const Expr& x, const Expr& weights, const Expr& offsets,
                            const Expr& bias, const Expr& mask, const Convolution& how,
                            std::int64_t offset_groups);

// `regions` [R, 4] are left, top, right and bottom before `scale`, in `images` [R].
Expr roi_align(const Expr& x, const Expr& regions, const Expr& images, const RegionPool& pool,
               float scale, bool half_pixel);
// `regions` [R, 5] start with their image, and are rounded to whole pixels.
Expr roi_max_pool(const Expr& x, const Expr& regions, std::int64_t rows, std::int64_t columns,
                  float scale);

}  // namespace nnc::ops
