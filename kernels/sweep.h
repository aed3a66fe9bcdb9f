// Nested loops that walk several strided arrays together.
#ifndef NNC_KERNELS_SWEEP_H_
#define NNC_KERNELS_SWEEP_H_

#include "kernels/base.h"

namespace nnc::kernels {
namespace {

// The result, and up to three operands.
constexpr int kSweepArrays = 4;

// Loop 0 is the innermost, and there are at least two: the columns and rows of a plane.
struct Sweep {
  Index rank;
  Index extents[kMaxRank];
  Index strides[kMaxRank * kSweepArrays];  // in elements
  NNC_FIELDS(rank, extents, strides)

  Index stride(Index loop, int array) const { return strides[loop * kSweepArrays + array]; }

  Index size() const {
    Index size = 1;
    for (Index loop = 0; loop < rank; ++loop) size *= extents[loop];
    return size;
  }
};

// Steps through the loops from `first` on, and leaves the inner ones to its user.
class SweepCursor {
 public:
  SweepCursor(const Sweep& sweep, Index first)
      : sweep_(sweep), first_(first), more_(sweep.size() > 0) {}

  explicit operator bool() const { return more_; }
  Index operator[](int array) const { return offsets_[array]; }

  void operator++() {
    for (Index loop = first_; loop < sweep_.rank; ++loop) {
      const bool wraps = ++positions_[loop] == sweep_.extents[loop];
      const Index steps = wraps ? 1 - positions_[loop] : 1;
      for (int i = 0; i < kSweepArrays; ++i) offsets_[i] += steps * sweep_.stride(loop, i);
      if (!wraps) return;
      positions_[loop] = 0;
    }
    more_ = false;
  }

 private:
  const Sweep& sweep_;
  Index first_;
  bool more_;
  Index offsets_[kSweepArrays] = {};
  Index positions_[kMaxRank] = {};
};

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_SWEEP_H_
