// Sizes as data, and checks on data.
#ifndef NNC_KERNELS_INTEGERS_H_
#define NNC_KERNELS_INTEGERS_H_

#include "kernels/base.h"

namespace nnc::kernels {
namespace {

struct IotaArgs {
  std::int64_t* out;
  Index first;
  Index count;
  NNC_FIELDS(out, first, count)
};

inline void iota(const IotaArgs& args) {
  for (Index i = 0; i < args.count; ++i) args.out[i] = args.first + i;
}

struct SameBytesArgs {
  const void* found;
  const void* expected;
  Index size;
  NNC_FIELDS(found, expected, size)
};

inline bool same_bytes(const SameBytesArgs& args) {
  return args.size == 0 || __builtin_memcmp(args.found, args.expected, args.size) == 0;
}

struct NoneNegativeArgs {
  const std::int32_t* x;
  Index count;
  NNC_FIELDS(x, count)
};

inline bool none_negative(const NoneNegativeArgs& args) {
  for (Index i = 0; i < args.count; ++i) {
    if (args.x[i] < 0) return false;
  }
  return true;
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_INTEGERS_H_
