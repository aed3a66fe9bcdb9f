// Fourier transforms of real float32 rows of an even length, with a row in each lane.
#ifndef NNC_KERNELS_LANE_FOURIER_H_
#define NNC_KERNELS_LANE_FOURIER_H_

#include "kernels/copy.h"
#include "kernels/fourier_passes.h"
#include "kernels/simd.h"

namespace nnc::kernels {
namespace {

struct ComplexLanes {
  Vec real, imaginary;
};

NNC_INLINE ComplexLanes operator+(const ComplexLanes& a, const ComplexLanes& b) {
  return {a.real + b.real, a.imaginary + b.imaginary};
}
NNC_INLINE ComplexLanes operator-(const ComplexLanes& a, const ComplexLanes& b) {
  return {a.real - b.real, a.imaginary - b.imaginary};
}
NNC_INLINE ComplexLanes operator*(const ComplexLanes& z, double factor) {
  return {z.real * static_cast<float>(factor), z.imaginary * static_cast<float>(factor)};
}
NNC_INLINE ComplexLanes conjugate(const ComplexLanes& z) { return {z.real, -z.imaginary}; }
NNC_INLINE ComplexLanes times_minus_i(const ComplexLanes& z) { return {z.imaginary, -z.real}; }
NNC_INLINE ComplexLanes times(const ComplexLanes& z, Complex w) {
  const auto cosine = static_cast<float>(w.parts[0]), sine = static_cast<float>(w.parts[1]);
  return {fma(z.real, cosine, z.imaginary * -sine), fma(z.imaginary, cosine, z.real * sine)};
}

// [rows, columns] from [columns, rows], whose lines are these strides apart.
inline void turn_floats(const void* from, Index from_stride, void* to, Index to_stride, Index rows,
                        Index columns) {
  transpose_plane(static_cast<const std::uint32_t*>(from), static_cast<std::uint32_t*>(to),
                  {rows, columns, 1, from_stride, to_stride, 1});
}

struct LaneFourierArgs {
  const float* x;     // [rows, length]
  float* out;         // [rows, 2, bins]
  const void* roots;  // float64 [length, 2], from roots_of_unity
  void* scratch;      // 2 * (length + bins) aligned vectors
  Index rows, length, bins;
  NNC_FIELDS(x, out, roots, scratch, rows, length, bins)
};

inline void lane_fourier(const LaneFourierArgs& args) {
  const Index length = args.length, half = length / 2, bins = args.bins;
  const auto* const roots = static_cast<const Complex*>(args.roots);
  auto* const pairs = static_cast<ComplexLanes*>(args.scratch);
  Vec* const spectra = static_cast<Vec*>(args.scratch) + 2 * length;
  for (Index row = 0; row < args.rows; row += kLanes) {
    const Index rows = args.rows - row < kLanes ? args.rows - row : kLanes;
    // What lay in an idle lane might be subnormal, and so slow.
    for (Index i = 0; rows < kLanes && i < half; ++i) pairs[i] = {Vec{}, Vec{}};
    turn_floats(args.x + row * length, length, pairs, kLanes, length, rows);
    const ComplexLanes* const packed = transform_points(pairs, pairs + half, half, roots, 2);
    for (Index k = 0; k < bins; ++k) {
      const ComplexLanes bin = unpack_real_bin(packed, half, k, roots[k]);
      spectra[k] = bin.real;
      spectra[bins + k] = bin.imaginary;
    }
    turn_floats(spectra, kLanes, args.out + row * 2 * bins, 2 * bins, rows, 2 * bins);
  }
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_LANE_FOURIER_H_
