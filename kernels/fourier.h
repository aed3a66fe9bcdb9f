// The discrete Fourier transform of any length n, in float64 whatever the type of the data.
#ifndef NNC_KERNELS_FOURIER_H_
#define NNC_KERNELS_FOURIER_H_

#include <cmath>

#include "kernels/fourier_passes.h"

namespace nnc::kernels {
namespace {

struct RootsOfUnityArgs {
  double* out;  // [length, 2]
  Index length;
  NNC_FIELDS(out, length)
};

// exp(-2 pi i k / length). Whole quarter turns are exact.
inline void roots_of_unity(const RootsOfUnityArgs& args) {
  constexpr double kQuarterTurn = 1.57079632679489661923;
  const Index n = args.length;
  for (Index k = 0; k < n; ++k) {
    const double angle = kQuarterTurn * static_cast<double>(4 * k % n) / static_cast<double>(n);
    Complex root = complex_of(std::cos(angle), -std::sin(angle));
    for (Index turns = 4 * k / n; turns > 0; --turns) root = times_minus_i(root);
    args.out[2 * k] = root.parts[0];
    args.out[2 * k + 1] = root.parts[1];
  }
}

struct FourierArgs {
  const void* x;      // [rows, length, parts]
  void* out;          // [rows, bins, 2]
  const void* roots;  // float64 [length, 2], from roots_of_unity
  void* scratch;      // float64 [2, length, 2]
  Index rows;
  Index length;
  Index parts;  // 1 for a real signal, 2 for a complex one
  Index bins;
  NNC_FIELDS(x, out, roots, scratch, rows, length, parts, bins)
};

template <class T>
void fourier(const FourierArgs& args) {
  const bool is_packed = args.parts == 1 && args.length % 2 == 0;
  const bool takes_pairs = is_packed || args.parts == 2;
  const Index points = is_packed ? args.length / 2 : args.length;
  const auto* roots = static_cast<const Complex*>(args.roots);
  auto* data = static_cast<Complex*>(args.scratch);
  const T* x = static_cast<const T*>(args.x);
  T* out = static_cast<T*>(args.out);
  for (Index row = 0; row < args.rows; ++row, x += args.length * args.parts) {
    for (Index i = 0; i < points; ++i) {
      data[i] = takes_pairs ? complex_of(x[2 * i], x[2 * i + 1]) : complex_of(x[i], 0);
    }
    const Complex* done = transform_points(data, data + points, points, roots, is_packed ? 2 : 1);
    for (Index k = 0; k < args.bins; ++k) {
      const Complex bin = is_packed ? unpack_real_bin(done, points, k, roots[k]) : done[k];
      *out++ = static_cast<T>(bin.parts[0]);
      *out++ = static_cast<T>(bin.parts[1]);
    }
  }
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_FOURIER_H_
