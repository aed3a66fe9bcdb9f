// Stockham's form of the fast Fourier transform, which needs no reordering: each pass takes one
// factor out of n and moves the data from one buffer to the other. A factor p costs n * p
// operations. A Point is a Complex, or one of each of several signals.
#ifndef NNC_KERNELS_FOURIER_PASSES_H_
#define NNC_KERNELS_FOURIER_PASSES_H_

#include "kernels/base.h"

namespace nnc::kernels {
namespace {

// A template argument would lose a bare vector's alignment.
struct __attribute__((may_alias)) Complex {
  using Parts = double __attribute__((vector_size(16), aligned(8)));
  Parts parts;  // the real and the imaginary one
};

inline Complex complex_of(double real, double imaginary) {
  return {Complex::Parts{real, imaginary}};
}
inline Complex operator+(Complex a, Complex b) { return {a.parts + b.parts}; }
inline Complex operator-(Complex a, Complex b) { return {a.parts - b.parts}; }
inline Complex operator*(Complex z, double factor) { return {z.parts * factor}; }
inline Complex conjugate(Complex z) { return {z.parts * Complex::Parts{1, -1}}; }
inline Complex times_minus_i(Complex z) { return conjugate(complex_of(z.parts[1], z.parts[0])); }
inline Complex times(Complex z, Complex w) {
  return z * w.parts[0] - times_minus_i(z) * w.parts[1];
}

// Splits `width` interleaved transforms of radix * rest points into radix times as many of `rest`.
template <class Point>
struct FourierPass {
  const Point* from;  // [radix, rest, width]
  Point* to;          // [rest, radix, width]
  Index rest;
  Index width;
  const Complex* roots;
  Index root_step;  // roots[root_step] is the first root of order radix * rest
};

template <class Point>
void split_by_four(const FourierPass<Point>& pass) {
  const auto [from, to, rest, width, roots, root_step] = pass;
  const Index quarter = rest * width;
  for (Index j = 0; j < rest; ++j) {
    const Index step = j * root_step;
    const Complex w1 = roots[step];
    const Complex w2 = roots[2 * step];
    const Complex w3 = roots[3 * step];
    const Point* x = from + j * width;
    Point* y = to + 4 * j * width;
    for (Index i = 0; i < width; ++i) {
      const Point even_sum = x[i] + x[i + 2 * quarter];
      const Point even_difference = x[i] - x[i + 2 * quarter];
      const Point odd_sum = x[i + quarter] + x[i + 3 * quarter];
      const Point odd_difference = times_minus_i(x[i + quarter] - x[i + 3 * quarter]);
      y[i] = even_sum + odd_sum;
      y[i + width] = times(even_difference + odd_difference, w1);
      y[i + 2 * width] = times(even_sum - odd_sum, w2);
      y[i + 3 * width] = times(even_difference - odd_difference, w3);
    }
  }
}

template <class Point>
void split_by_two(const FourierPass<Point>& pass) {
  const auto [from, to, rest, width, roots, root_step] = pass;
  for (Index j = 0; j < rest; ++j) {
    const Complex w = roots[j * root_step];
    const Point* x = from + j * width;
    Point* y = to + 2 * j * width;
    for (Index i = 0; i < width; ++i) {
      const Point first = x[i], second = x[i + rest * width];
      y[i] = first + second;
      y[i + width] = times(first - second, w);
    }
  }
}

template <class Point>
void split_by(Index radix, const FourierPass<Point>& pass) {
  const auto [from, to, rest, width, roots, root_step] = pass;
  for (Index j = 0; j < rest; ++j) {
    for (Index k = 0; k < radix; ++k) {
      Point* y = to + (j * radix + k) * width;
      Index power = 0;
      for (Index term = 0; term < radix; ++term) {
        const Complex w = times(roots[power * rest * root_step], roots[j * k * root_step]);
        const Point* x = from + (term * rest + j) * width;
        for (Index i = 0; i < width; ++i) y[i] = (term == 0 ? Point{} : y[i]) + times(x[i], w);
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
template <class Point>
const Point* transform_points(Point* data, Point* spare, Index n, const Complex* roots,
                              Index root_step) {
  for (Index width = 1; width < n;) {
    const Index radix = next_radix(n / width);
    const FourierPass<Point> pass{data, spare, n / width / radix, width, roots, root_step * width};
    switch (radix) {
      case 2: split_by_two(pass); break;
      case 4: split_by_four(pass); break;
      default: split_by(radix, pass);
    }
    spare = data;
    data = pass.to;
    width *= radix;
  }
  return data;
}

// Bin k of a real signal, from the transform of its pairs of samples taken as `half` complex ones.
template <class Point>
inline Point unpack_real_bin(const Point* packed, Index half, Index k, Complex root) {
  const Index at = k < half ? k : k - half;
  const Point mirrored = conjugate(packed[at == 0 ? 0 : half - at]);
  return (packed[at] + mirrored + times(times_minus_i(packed[at] - mirrored), root)) * 0.5;
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_FOURIER_PASSES_H_
