// A plain matrix product over any strides, for the types that have no packed kernel.
#ifndef NNC_KERNELS_MATMUL_H_
#define NNC_KERNELS_MATMUL_H_

#include <type_traits>

#include "kernels/base.h"

namespace nnc::kernels {
namespace {

// out [groups, rows, columns] = a [groups, rows, depth] * b [groups, depth, columns]. Columns are
// adjacent in `out`.
template <class T>
struct MatMulArgs {
  const T* a;
  const T* b;
  T* out;
  Index groups, rows, depth, columns;
  Index a_strides[3], b_strides[3], out_strides[3];
  NNC_FIELDS(a, b, out, groups, rows, depth, columns, a_strides, b_strides, out_strides)
};

// Integers wrap around, so the unsigned types serve the signed ones too.
template <class T>
void plain_gemm(const MatMulArgs<T>& args) {
  using Promoted = std::common_type_t<T, unsigned>;
  for (Index group = 0; group < args.groups; ++group) {
    for (Index row = 0; row < args.rows; ++row) {
      const T* a = args.a + group * args.a_strides[0] + row * args.a_strides[1];
      T* out = args.out + group * args.out_strides[0] + row * args.out_strides[1];
      for (Index column = 0; column < args.columns; ++column) out[column] = 0;
      for (Index k = 0; k < args.depth; ++k) {
        const Promoted factor = a[k * args.a_strides[2]];
        const T* b = args.b + group * args.b_strides[0] + k * args.b_strides[1];
        for (Index column = 0; column < args.columns; ++column) {
          out[column] = static_cast<T>(out[column] + factor * b[column * args.b_strides[2]]);
        }
      }
    }
  }
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_MATMUL_H_
