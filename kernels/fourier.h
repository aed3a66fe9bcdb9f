// The discrete Fourier transform of any length n, in float64 whatever the type of the data.
//
// It is Stockham's form, which needs no reordering: each pass takes one factor out of n and moves
// the data from one buffer to the other. A factor p costs n * p operations.
#ifndef NNC_KERNELS_FOURIER_H_
#define NNC_KERNELS_FOURIER_H_

#include <cmath>

#include "kernels/base.h"

namespace nnc::kernels {
namespace {

// The real and the imaginary part.
using Complex = double __attribute__((vector_size(16), aligned(8), may_alias));

inline Complex conjugate(Complex z) { return z * Complex{1, -1}; }
inline Complex times_minus_i(Complex z) { return Complex{z[1], z[0]} * Complex{1, -1}; }
inline Complex times(Complex z, Complex w) { return z * w[0] - times_minus_i(z) * w[1]; }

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
    Complex root = {std::cos(angle), -std::sin(angle)};
    for (Index turns = 4 * k / n; turns > 0; --turns) root = times_minus_i(root);
    args.out[2 * k] = root[0];
    args.out[2 * k + 1] = root[1];
  }
}

// Splits `width` interleaved transforms of radix * rest points into radix times as many of `rest`.
struct FourierPass {
  const Complex* from;  // [radix, rest, width]
  Complex* to;          // [rest, radix, width]
  Index rest;
  Index width;
  const Complex* roots;
  Index root_step;  // roots[root_step] is the first root of order radix * rest
};

inline void split_by_four(const FourierPass& pass) {
  const auto [from, to, rest, width, roots, root_step] = pass;
  const Index quarter = rest * width;
  for (Index j = 0; j < rest; ++j) {
    const Index step = j * root_step;
    const Complex w1 = roots[step];
    const Complex w2 = roots[2 * step];
    const Complex w3 = roots[3 * step];
    const Complex* x = from + j * width;
    Complex* y = to + 4 * j * width;
    for (Index i = 0; i < width; ++i) {
      const Complex even_sum = x[i] + x[i + 2 * quarter];
      const Complex even_difference = x[i] - x[i + 2 * quarter];
      const Complex odd_sum = x[i + quarter] + x[i + 3 * quarter];
      const Complex odd_difference = times_minus_i(x[i + quarter] - x[i + 3 * quarter]);
      y[i] = even_sum + odd_sum;
      y[i + width] = times(even_difference + odd_difference, w1);
      y[i + 2 * width] = times(even_sum - odd_sum, w2);
      y[i + 3 * width] = times(even_difference - odd_difference, w3);
    }
  }
}

inline void split_by(Index radix, const FourierPass& pass) {
  const auto [from, to, rest, width, roots, root_step] = pass;
  for (Index j = 0; j < rest; ++j) {
    for (Index k = 0; k < radix; ++k) {
      Complex* y = to + (j * radix + k) * width;
      Index power = 0;
      for (Index term = 0; term < radix; ++term) {
        const Complex w = times(roots[power * rest * root_step], roots[j * k * root_step]);
        const Complex* x = from + (term * rest + j) * width;
        for (Index i = 0; i < width; ++i) y[i] = (term == 0 ? Complex{} : y[i]) + times(x[i], w);
        power += power + k < radix ? k : k - radix;
      }
    }
  }
}

inline Index next_radix(Index n) {
  if (n % 4 == 0) return 4;
  for (Index factor = 2; factor * factor <= n; ++factor) {
    if (n % factor == 0) return factor;
  }
  return n;
}

// Transforms the n points of `data`, and returns whichever buffer then holds them.
inline const Complex* transform_points(Complex* data, Complex* spare, Index n, const Complex* roots,
                                       Index root_step) {
  for (Index width = 1; width < n;) {
    const Index radix = next_radix(n / width);
    const FourierPass pass{data, spare, n / width / radix, width, roots, root_step * width};
    radix == 4 ? split_by_four(pass) : split_by(radix, pass);
    spare = data;
    data = pass.to;
    width *= radix;
  }
  return data;
}

// Bin k of a real signal, from the transform of its pairs of samples taken as `half` complex ones.
inline Complex unpack_real_bin(const Complex* packed, Index half, Index k, Complex root) {
  const Index at = k < half ? k : k - half;
  const Complex mirrored = conjugate(packed[at == 0 ? 0 : half - at]);
  return (packed[at] + mirrored + times(times_minus_i(packed[at] - mirrored), root)) * 0.5;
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
      data[i] = takes_pairs ? Complex{x[2 * i], x[2 * i + 1]} : Complex{x[i], 0};
    }
    const Complex* done = transform_points(data, data + points, points, roots, is_packed ? 2 : 1);
    for (Index k = 0; k < args.bins; ++k) {
      const Complex bin = is_packed ? unpack_real_bin(done, points, k, roots[k]) : done[k];
      *out++ = static_cast<T>(bin[0]);
      *out++ = static_cast<T>(bin[1]);
    }
  }
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_FOURIER_H_
