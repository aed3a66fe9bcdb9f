// Rotary position embeddings: pairs of features turn by angles that their position chooses.
#pragma once

#include "core/ops/basics.h"

namespace nnc::ops {

// x [B, heads, S, D], positions [B or 1, S], and the tables [all positions, pairs]. The first
// 2 * pairs features turn: neighbours if they are `interleaved`, and else one of each half.
Expr rotate_by_position(const Expr& x, const Expr& positions, const Expr& cosines,
                        const Expr& sines, bool interleaved);

// int64 [B, count]: each element of `firsts`, and the integers after it.
Expr counting_from(const Expr& firsts, const Dim& count);

}  // namespace nnc::ops
