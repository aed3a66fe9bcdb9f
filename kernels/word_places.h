// Lists where the activations of each word of weights lie, so that a sum over a window of any rank
// is one loop.
#ifndef NNC_KERNELS_WORD_PLACES_H_
#define NNC_KERNELS_WORD_PLACES_H_

#include "kernels/base.h"

namespace nnc::kernels {
namespace {

struct WordPlacesArgs {
  std::int32_t* places;
  Index extents[kMaxRank], strides[kMaxRank];  // the innermost first, which is a run
  Index runs;
  Index steps_per_word;
  Index listed;  // of a word's steps. Past the end of a run, its last step is listed again
  NNC_FIELDS(places, extents, strides, runs, steps_per_word, listed)
};

inline void word_places(const WordPlacesArgs& args) {
  const Index last = args.extents[0] - 1;
  std::int32_t* place = args.places;
  for (Index run = 0; run < args.runs; ++run) {
    Index start = 0;
    for (Index loop = 1, rest = run; rest > 0; rest /= args.extents[loop++]) {
      start += rest % args.extents[loop] * args.strides[loop];
    }
    for (Index first = 0; first <= last; first += args.steps_per_word) {
      for (Index step = first; step < first + args.listed; ++step) {
        *place++ = static_cast<std::int32_t>(start + (step < last ? step : last) * args.strides[0]);
      }
    }
  }
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_WORD_PLACES_H_
