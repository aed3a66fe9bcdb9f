// Float products and recurrent layers on weights in 8 or 4 bits.
#include "kernels/coded_recurrent.h"
#include "runtime/tables/table.h"

namespace nnc::tables::NNC_ISA {

#define NNC_CODED_KERNELS(...)                                                                     \
  NNC_KERNEL("kernels/coded_gemm.h", packed_coded_gemm<__VA_ARGS__>),                              \
      NNC_KERNEL("kernels/coded_recurrent.h", packed_coded_recurrent<__VA_ARGS__, StandardGates>), \
      NNC_KERNEL("kernels/coded_recurrent.h", packed_coded_recurrent<__VA_ARGS__, CustomGates>)

using kernels::CustomGates, kernels::StandardGates, kernels::Exact, kernels::Rounded,
    kernels::RoundedByBlock;

constexpr KernelEntry kEntries[] = {
    NNC_CODED_KERNELS(8, Exact),
    NNC_CODED_KERNELS(8, Rounded),
    NNC_CODED_KERNELS(4, Exact),
    NNC_CODED_KERNELS(4, Rounded),
    NNC_KERNEL("kernels/coded_gemm.h", packed_coded_gemm<8, RoundedByBlock>),
    NNC_KERNEL("kernels/coded_gemm.h", packed_coded_gemm<4, RoundedByBlock>),
    NNC_KERNEL("kernels/coded_panels.h", widen_panels),
    NNC_KERNEL("kernels/coded_panels.h", widen_columns),
};

KernelTable coded() { return table_of(kEntries); }

}  // namespace nnc::tables::NNC_ISA
