// Moves a window of an image's rows down the image.
#ifndef NNC_KERNELS_ROLL_H_
#define NNC_KERNELS_ROLL_H_

#include "kernels/base.h"

namespace nnc::kernels {
namespace {

// The window has `kept` bytes and then `fresh` ones. Its last `kept` bytes become the first. Of the
// fresh ones, those from `inside` on lie past the image's end and become padding.
struct RollArgs {
  void* window;
  const void* padding;  // one element. Null if nothing reads past the end
  Index element, kept, fresh, inside;
  NNC_FIELDS(window, padding, element, kept, fresh, inside)
};

inline void roll_rows(const RollArgs& args) {
  auto* const window = static_cast<unsigned char*>(args.window);
  const Index kept = args.kept, fresh = args.fresh;
  // In pieces that do not overlap: a small C library's memmove takes a byte at a time.
  for (Index at = 0; at < kept; at += fresh) {
    __builtin_memcpy(window + at, window + at + fresh, kept - at < fresh ? kept - at : fresh);
  }
  if (args.padding == nullptr || args.inside >= fresh) return;

  const Index size = args.inside > 0 ? fresh - args.inside : fresh;
  unsigned char* const outside = window + kept + fresh - size;
  __builtin_memcpy(outside, args.padding, args.element);
  for (Index done = args.element; done < size; done *= 2) {
    __builtin_memcpy(outside + done, outside, size - done < done ? size - done : done);
  }
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_ROLL_H_
