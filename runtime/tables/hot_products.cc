// Float matrix products, convolutions and recurrent layers on packed weights.
#include "kernels/channel_dots.h"
#include "kernels/dense_recurrent.h"
#include "kernels/dot.h"
#include "kernels/gemm.h"
#include "kernels/lane_fourier.h"
#include "kernels/lone_row.h"
#include "kernels/recurrent.h"
#include "kernels/recurrent_backward.h"
#include "kernels/small_recurrent.h"
#include "kernels/sparse_gemm.h"
#include "runtime/tables/table.h"

namespace nnc::tables::NNC_ISA {

#define NNC_GRADIENT_KERNELS(...)                                      \
  NNC_KERNEL("kernels/saving_gates.h", saving_recurrent<__VA_ARGS__>), \
      NNC_KERNEL("kernels/recurrent_backward.h", recurrent_backward<__VA_ARGS__>)

#define NNC_RECURRENT_KERNELS(Weight, Gates)                                                \
  NNC_KERNEL("kernels/recurrent.h", packed_recurrent<Weight, Gates>),                       \
      NNC_GRADIENT_KERNELS(Weight, Gates, float), NNC_GRADIENT_KERNELS(Weight, Gates, F16), \
      NNC_GRADIENT_KERNELS(Weight, Gates, BF16)

#define NNC_PACKED_KERNELS(Weight)                                                                 \
  NNC_KERNEL("kernels/gemm.h", packed_gemm<Weight>), NNC_RECURRENT_KERNELS(Weight, StandardGates), \
      NNC_RECURRENT_KERNELS(Weight, CustomGates)

using kernels::BF16, kernels::F16, kernels::CustomGates, kernels::StandardGates;

constexpr KernelEntry kEntries[] = {
    NNC_PACKED_KERNELS(float),
    NNC_PACKED_KERNELS(F16),
    NNC_PACKED_KERNELS(BF16),
    NNC_KERNEL("kernels/gemm.h", packed_depthwise<float>),
    NNC_KERNEL("kernels/lone_row.h", packed_row_gemm<float>),
    NNC_KERNEL("kernels/lone_row.h", packed_row_gemm<F16>),
    NNC_KERNEL("kernels/lone_row.h", packed_row_gemm<BF16>),
    NNC_KERNEL("kernels/dense_recurrent.h", dense_recurrent<float>),
    NNC_KERNEL("kernels/small_recurrent.h", small_recurrent<3>),
    NNC_KERNEL("kernels/small_recurrent.h", small_recurrent<4>),
    NNC_KERNEL("kernels/dot.h", packed_dot<float>),
    NNC_KERNEL("kernels/sparse_gemm.h", packed_sparse_gemm<float>),
    NNC_KERNEL("kernels/channel_dots.h", channel_dots),
    NNC_KERNEL("kernels/lane_fourier.h", lane_fourier),
};

KernelTable products() { return table_of(kEntries); }

}  // namespace nnc::tables::NNC_ISA
