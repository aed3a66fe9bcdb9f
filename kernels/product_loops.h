// The loop nests that a product's rows and sum are, and how each is walked.
#ifndef NNC_KERNELS_PRODUCT_LOOPS_H_
#define NNC_KERNELS_PRODUCT_LOOPS_H_

#include "kernels/tile.h"

namespace nnc::kernels {
namespace {

// Nested loops, with the stride that each takes through the tensors that it walks.
struct ProductLoops {
  Index rank;
  Index extents[kMaxRank];
  Index a[kMaxRank], out[kMaxRank], residual[kMaxRank];
  NNC_FIELDS(rank, extents, a, out, residual)
};

NNC_INLINE Index trip_count(const ProductLoops& loops) {
  Index count = 1;
  for (Index axis = 0; axis < loops.rank; ++axis) count *= loops.extents[axis];
  return count;
}

// A place in the first `rank` loops of a nest. A step of the last one takes only registers.
class ProductCursor {
 public:
  NNC_INLINE ProductCursor(const ProductLoops& loops, Index rank)
      : loops_(loops), inner_(rank - 1), left_(rank > 0 ? loops.extents[inner_] : 0) {}

  // The places that remain in the last loop, which are evenly spaced.
  Index left_in_line() const { return left_; }

  // Takes no more steps than are left in the line.
  NNC_INLINE void advance(Index steps = 1) {
    left_ -= steps;
    if (left_ > 0) return move(inner_, steps);
    a = out = residual = 0;
    if (inner_ <= 0) return;
    left_ = loops_.extents[inner_];
    Index rest = ++passes_;
    for (Index axis = inner_ - 1; axis > 0; rest /= loops_.extents[axis--]) {
      move(axis, rest % loops_.extents[axis]);
    }
    move(0, rest);
  }

  Index a = 0, out = 0, residual = 0;

 private:
  NNC_INLINE void move(Index axis, Index steps) {
    a += steps * loops_.a[axis];
    out += steps * loops_.out[axis];
    residual += steps * loops_.residual[axis];
  }

  const ProductLoops& loops_;
  Index inner_, left_;
  Index passes_ = 0;  // of the last loop
};

// Cuts the sum into blocks, each of several whole runs or of a piece of a long one.
class DepthBlocks {
 public:
  explicit DepthBlocks(const ProductLoops& loops)
      : loops_(loops), terms_(trip_count(loops)), run_(loops, loops.rank - 1) {}

  Index first_term() const { return first_; }
  Index size() const { return end_ - first_; }
  bool is_last() const { return end_ == terms_; }

  // Points `factors` at the next block. An empty sum is one block without runs.
  void next(TileFactors& factors) {
    const Index whole_run = loops_.extents[loops_.rank - 1];
    const Index run_left = whole_run - within_run_;
    factors.run_offsets = offsets_;
    factors.run_step = loops_.a[loops_.rank - 1];
    factors.run_length = run_left > kMaxDepth ? kPieceOfLongRun : run_left;
    factors.runs = 0;
    const Index most_runs = factors.run_length == whole_run ? kMaxRuns : 1;
    for (first_ = end_; !is_last() && factors.runs < most_runs && size() < kMaxDepth;) {
      offsets_[factors.runs++] = run_.a + within_run_ * factors.run_step;
      end_ += factors.run_length;
      within_run_ += factors.run_length;
      if (within_run_ < whole_run) continue;
      within_run_ = 0;
      run_.advance();
    }
  }

 private:
  static constexpr Index kMaxDepth = 1024;
  static constexpr Index kPieceOfLongRun = kMaxDepth * 3 / 4;  // so that the last one is not tiny
  static constexpr Index kMaxRuns = 64;

  const ProductLoops& loops_;
  Index terms_, first_ = 0, end_ = 0;
  ProductCursor run_;
  Index within_run_ = 0;
  Index offsets_[kMaxRuns];
};

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_PRODUCT_LOOPS_H_
