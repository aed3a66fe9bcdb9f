// A tally is the one memory that all parts of a Parallel step may write, with atomic operations.
// It is all zeros when the first of them starts.
#ifndef NNC_KERNELS_TALLY_H_
#define NNC_KERNELS_TALLY_H_

#include "kernels/base.h"

namespace nnc::kernels {

// Each part has so many words of it, which share no cache line with another's.
constexpr Index kTallyWords = 32;

}  // namespace nnc::kernels

#endif  // NNC_KERNELS_TALLY_H_
