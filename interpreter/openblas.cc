#include "interpreter/openblas.h"

#include <cblas.h>

#include <algorithm>
#include <limits>
#include <optional>

#include "kernels/matmul.h"
#include "kernels/recurrent.h"
#include "runtime/tables/table.h"

extern "C" __attribute__((weak)) int blas_thread_shutdown_();

namespace nnc::kernels {
namespace {

struct BlasLayout {
  CBLAS_TRANSPOSE transpose;
  blasint leading;
};

bool fits_blas(Index size) { return size <= std::numeric_limits<blasint>::max(); }

// Absent for strides that BLAS cannot express. An axis of one element may have any stride.
std::optional<BlasLayout> blas_layout(Index rows, Index columns, const Index strides[2]) {
  const Index row_stride = rows == 1 ? columns : strides[0];
  const Index column_stride = columns == 1 ? rows : strides[1];
  if (!fits_blas(std::max({rows, columns, row_stride, column_stride}))) return std::nullopt;
  if ((columns == 1 || column_stride == 1) && row_stride >= columns) {
    return BlasLayout{CblasNoTrans, static_cast<blasint>(row_stride)};
  }
  if ((rows == 1 || row_stride == 1) && column_stride >= rows) {
    return BlasLayout{CblasTrans, static_cast<blasint>(column_stride)};
  }
  return std::nullopt;
}

template <class T>
constexpr auto kBlasGemm = cblas_sgemm;
template <>
constexpr auto kBlasGemm<double> = cblas_dgemm;

// What BLAS cannot take, such as an empty sum or a size beyond its integers, is multiplied plainly.
template <class T>
void openblas_gemm(const MatMulArgs<T>& args) {
  const auto a = blas_layout(args.rows, args.depth, args.a_strides + 1);
  const auto b = blas_layout(args.depth, args.columns, args.b_strides + 1);
  const auto out = blas_layout(args.rows, args.columns, args.out_strides + 1);
  if (!a || !b || !out || args.rows == 0 || args.depth == 0 || args.columns == 0) {
    return plain_gemm(args);
  }
  for (Index group = 0; group < args.groups; ++group) {
    kBlasGemm<T>(CblasRowMajor, a->transpose, b->transpose, static_cast<blasint>(args.rows),
                 static_cast<blasint>(args.columns), static_cast<blasint>(args.depth), 1,
                 args.a + group * args.a_strides[0], a->leading, args.b + group * args.b_strides[0],
                 b->leading, 0, args.out + group * args.out_strides[0], out->leading);
  }
}

// The weights are the packed kernel's columns, each stored whole.
void multiply_batch(const Sequence<float>& sequence, const StepProduct<float>& product) {
  const RecurrentArgs<float>& args = sequence.args;
  const Index hidden = args.cell.hidden;
  const Index columns = product.gates * sequence.padded;
  openblas_gemm<float>({.a = sequence.plane(product.plane, 0),
                        .b = product.weights,
                        .out = args.sums,
                        .groups = 1,
                        .rows = args.batch,
                        .depth = hidden,
                        .columns = columns,
                        .a_strides = {0, sequence.padded, 1},
                        .b_strides = {0, 1, hidden},
                        .out_strides = {0, columns, 1}});
  for (Index row = 0; row < args.batch; ++row) {
    if (product.step >= sequence.length(row)) continue;
    const CellRow cell_row = sequence.at(product.step, row, args.sums + row * columns);
    product.update({args.cell, &cell_row, 1, 0, hidden});
  }
}

template <class Gates>
bool openblas_recurrent(const RecurrentArgs<float>& args) {
  // Rows that have ended are multiplied too, so they must hold numbers.
  std::fill_n(args.state, kStatePlanes * args.batch * Sequence<float>{args}.padded, 0.0f);
  return run_sequence<Gates>(args, multiply_batch);
}

}  // namespace
}  // namespace nnc::kernels

namespace nnc {

void keep_openblas_to_one_thread() {
  [[maybe_unused]] static const bool is_done = [] {
    openblas_set_num_threads(1);
    if (blas_thread_shutdown_) blas_thread_shutdown_();
    return true;
  }();
}

KernelTable openblas_kernels() {
  using kernels::CustomGates, kernels::StandardGates;
  static constexpr KernelEntry kEntries[] = {
      NNC_KERNEL("interpreter/openblas.h", openblas_gemm<float>),
      NNC_KERNEL("interpreter/openblas.h", openblas_gemm<double>),
      NNC_KERNEL("interpreter/openblas.h", openblas_recurrent<StandardGates>),
      NNC_KERNEL("interpreter/openblas.h", openblas_recurrent<CustomGates>),
  };
  keep_openblas_to_one_thread();
  return tables::table_of(kEntries);
}

}  // namespace nnc
