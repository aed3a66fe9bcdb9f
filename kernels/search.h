// Finds integers among sorted keys.
#ifndef NNC_KERNELS_SEARCH_H_
#define NNC_KERNELS_SEARCH_H_

#include <algorithm>

#include "kernels/base.h"

namespace nnc::kernels {
namespace {

struct SearchArgs {
  const std::int64_t* x;
  std::int64_t* out;  // each element's value, or -1 where it is no key
  Index count;
  const std::int64_t* keys;  // ascending
  const std::int64_t* values;
  Index key_count;
  NNC_FIELDS(x, out, count, keys, values, key_count)
};

inline void search(const SearchArgs& args) {
  const std::int64_t* const end = args.keys + args.key_count;
  for (Index i = 0; i < args.count; ++i) {
    const std::int64_t* const key = std::lower_bound(args.keys, end, args.x[i]);
    args.out[i] = key != end && *key == args.x[i] ? args.values[key - args.keys] : -1;
  }
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_SEARCH_H_
