// Running sums and products along an axis.
#ifndef NNC_KERNELS_CUMULATIVE_H_
#define NNC_KERNELS_CUMULATIVE_H_

#include <type_traits>

#include "kernels/functions.h"

namespace nnc::kernels {
namespace {

struct CumulativeArgs {
  const void* x;  // [outer, length, inner]
  void* out;      // may be x
  Index outer;
  Index length;
  Index inner;
  Fn function;  // Sum or Prod
  NNC_FIELDS(x, out, outer, length, inner, function)
};

// Signed integers go through the unsigned type of their size, which wraps.
template <class T>
void cumulative(const CumulativeArgs& args) {
  using Wide = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
  const Index size = args.length * args.inner;
  const T* x = static_cast<const T*>(args.x);
  T* out = static_cast<T*>(args.out);
  for (Index block = 0; block < args.outer && size > 0; ++block, x += size, out += size) {
    for (Index i = 0; i < args.inner; ++i) out[i] = x[i];
    for (Index i = args.inner; i < size; ++i) {
      const Wide so_far = out[i - args.inner];
      out[i] = static_cast<T>(args.function == Fn::Sum ? so_far + x[i] : so_far * x[i]);
    }
  }
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_CUMULATIVE_H_
