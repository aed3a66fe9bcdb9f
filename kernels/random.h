// Uniform random numbers. The standard fixes the sequence of std::mt19937, so every compiler gives
// the same ones, and for one seed the first run's are those of ONNX's reference implementation.
#ifndef NNC_KERNELS_RANDOM_H_
#define NNC_KERNELS_RANDOM_H_

#include <random>

#include "kernels/base.h"

namespace nnc::kernels {
namespace {

struct RandomArgs {
  double* out;
  Index count;
  Index seed;
  Index run;
  Index path[kMaxRank];  // tells apart the calls that share a seed; zeros leave it as it is
  NNC_FIELDS(out, count, seed, run, path)
};

// The finalizer of SplitMix64, which maps zero to zero.
inline std::uint64_t scramble(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31);
}

// In [0, 1), with 53 random bits each.
inline void random_uniform(const RandomArgs& args) {
  const auto seed = static_cast<std::uint64_t>(args.seed);
  std::uint64_t offset = scramble(seed >> 32);
  for (const Index step : args.path) offset = scramble(offset + static_cast<std::uint64_t>(step));
  offset += static_cast<std::uint64_t>(args.run) * 0x9e3779b9U;  // odd, so no two runs are alike
  std::mt19937 engine(static_cast<std::uint32_t>(seed + offset));
  for (Index i = 0; i < args.count; ++i) {
    const std::uint64_t high = engine() >> 5;
    const std::uint64_t low = engine() >> 6;
    args.out[i] = static_cast<double>(high << 26 | low) * 0x1p-53;
  }
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_RANDOM_H_
