// Float convolutions that are not plain products, and pools.
#include "kernels/max_pool.h"
#include "kernels/sliding_depthwise.h"
#include "kernels/winograd.h"
#include "runtime/tables/table.h"

namespace nnc::tables::NNC_ISA {

constexpr KernelEntry kEntries[] = {
    NNC_KERNEL("kernels/max_pool.h", max_pool_floats),
    NNC_KERNEL("kernels/sliding_depthwise.h", sliding_depthwise<3, 1>),
    NNC_KERNEL("kernels/sliding_depthwise.h", sliding_depthwise<3, 2>),
    NNC_KERNEL("kernels/sliding_depthwise.h", sliding_depthwise<5, 1>),
    NNC_KERNEL("kernels/sliding_depthwise.h", sliding_depthwise<5, 2>),
    NNC_KERNEL("kernels/sliding_depthwise.h", sliding_depthwise<7, 1>),
    NNC_KERNEL("kernels/winograd.h", winograd_convolution),
    NNC_KERNEL("kernels/winograd_tiles.h", winograd_weights),
};

KernelTable convolutions() { return table_of(kEntries); }

}  // namespace nnc::tables::NNC_ISA
