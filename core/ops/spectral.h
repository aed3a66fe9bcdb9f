// Fourier transforms. A signal is [..., n, 1] if it is real, and [..., n, 2] if it is complex.
#pragma once

#include "core/ops/basics.h"

namespace nnc::ops {

// Along `axis`, which is cut or padded to `length` if there is one. A `onesided` transform has only
// the bins of a real signal that mirror no earlier one.
Expr fourier(const Expr& signal, std::int64_t axis, const std::optional<Dim>& length, bool inverse,
             bool onesided);
// signal [N, n, 1 or 2], window? [length]  ->  [N, frames, bins, 2]
Expr short_time_fourier(const Expr& signal, const Expr& window, const Dim& length,
                        std::int64_t step, bool onesided);

}  // namespace nnc::ops
