// The scratch memory of the attention kernel, which the compiler allots.
#ifndef NNC_KERNELS_ATTENTION_LAYOUT_H_
#define NNC_KERNELS_ATTENTION_LAYOUT_H_

#include "kernels/profile.h"

namespace nnc::kernels {

// A block of queries is up to this many vectors wide, and no vector is wider than a panel.
constexpr int kAttentionVectors = 3;

// How many keys a block of queries meets at a time.
NNC_INLINE constexpr Index attention_keys(const Profile& profile) {
  return 4 * profile.panel_width;
}

// The floats for each query of a block, besides its own features and its result's: a score for
// each of those keys, and room to align the three and round them up to panels.
NNC_INLINE constexpr Index attention_extras(const Profile& profile) {
  return attention_keys(profile) + 2 * profile.panel_width;
}

}  // namespace nnc::kernels

#endif  // NNC_KERNELS_ATTENTION_LAYOUT_H_
