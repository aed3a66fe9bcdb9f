// A cache of keys or values [B, heads, positions, D] whose rows say how much of it they use.
//
// It either grows by each step's positions, or is a buffer that is long enough already. The counts
// tell which, so the program is made for what the samples hold, and checks every run. Without
// samples, a past of a fixed length is a buffer, and one of a symbolic length grows.
#pragma once

#include "core/ops/basics.h"

namespace nnc::ops {

class CountedCache {
 public:
  // `lengths` [B] and the scalar `longest` count the `added` positions too. Where those are all
  // there is, a row may be shorter, and ends in padding. A past that `is_filled` holds them
  // already.
  CountedCache(const Expr& lengths, const Expr& longest, const Dim& past, const Dim& added,
               bool is_filled);

  // int64 [B], or one for all: where the added positions go.
  const Expr& starts() const { return starts_; }
  // Omitted if every row fills the cache.
  const Expr& partial_lengths() const { return partial_lengths_; }
  const Expr& is_first_step() const { return is_first_step_; }
  bool is_buffer() const { return is_buffer_; }

  // `past`? with `added` written into it, and zeros behind that.
  Expr extended(const Expr& past, const Expr& added) const;

 private:
  Dim past_;
  bool is_filled_, is_buffer_ = false;
  Expr is_first_step_, starts_, partial_lengths_;
};

}  // namespace nnc::ops
