// Looks for NaNs and infinities in the bits, where no compiler flag can assume them away.
#ifndef NNC_KERNELS_FINITE_H_
#define NNC_KERNELS_FINITE_H_

#include <type_traits>

#include "kernels/base.h"

namespace nnc::kernels {
namespace {

struct AllFiniteArgs {
  const void* x;
  Index count;
  NNC_FIELDS(x, count)
};

template <class T>
bool all_finite(const AllFiniteArgs& args) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  constexpr auto kExponent =
      static_cast<Bits>(sizeof(T) == 4 ? 0x7f80'0000 : 0x7ff0'0000'0000'0000);
  constexpr Index kBlock = 16;  // compilers turn a loop of a fixed length into vectors
  const auto is_nonfinite = [&](Index i) -> Bits {
    Bits bits;
    __builtin_memcpy(&bits, static_cast<const char*>(args.x) + i * sizeof bits, sizeof bits);
    return (bits & kExponent) == kExponent;
  };
  Bits found = 0;
  Index i = 0;
  for (; i + kBlock <= args.count; i += kBlock) {
    for (Index j = 0; j < kBlock; ++j) found |= is_nonfinite(i + j);
  }
  for (; i < args.count; ++i) found |= is_nonfinite(i);
  return found == 0;
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_FINITE_H_
