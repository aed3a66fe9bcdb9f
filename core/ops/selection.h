// Results whose size depends on the data. That size is a symbol named after the operator, and
// memory is reserved for its bound, which `--dim` can lower.
#pragma once

#include "core/ops/basics.h"

namespace nnc::ops {

Expr true_positions(const Expr& mask, const std::string& symbol);  // in the mask, flattened
Expr non_zero(const Expr& x);  // int64 [rank, count]: the coordinates of those elements

// Without an axis, these two work on x flattened.
Expr compress(Expr x, const Expr& condition, std::optional<std::int64_t> axis);
// The distinct slices, where each first occurs, which of them each slice of x is, and their counts.
Exprs unique(Expr x, std::optional<std::int64_t> along, bool sorted);

// boxes [N, B, 4] (two corners, or the centre and the size), scores [N, classes, B], most boxes per
// class?, most overlap?, score to beat?  ->  int64 [kept, 3]: image, class, box
Expr non_max_suppression(const Expr& boxes, const Expr& scores, Expr limit, Expr overlap,
                         const Expr& threshold, bool centered);

}  // namespace nnc::ops
