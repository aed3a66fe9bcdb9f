#include "kernels/cumulative.h"
#include "kernels/finite.h"
#include "kernels/fourier.h"
#include "kernels/matmul.h"
#include "kernels/pick.h"
#include "kernels/random.h"
#include "kernels/regions.h"
#include "runtime/tables/table.h"

namespace nnc::tables {

constexpr KernelEntry kEntries[] = {
    NNC_KERNEL("kernels/cumulative.h", cumulative<float>),
    NNC_KERNEL("kernels/cumulative.h", cumulative<double>),
    NNC_KERNEL("kernels/cumulative.h", cumulative<std::uint8_t>),
    NNC_KERNEL("kernels/cumulative.h", cumulative<std::uint16_t>),
    NNC_KERNEL("kernels/cumulative.h", cumulative<std::uint32_t>),
    NNC_KERNEL("kernels/cumulative.h", cumulative<std::uint64_t>),
    NNC_KERNEL("kernels/finite.h", all_finite<float>),
    NNC_KERNEL("kernels/finite.h", all_finite<double>),
    NNC_KERNEL("kernels/fourier.h", roots_of_unity),
    NNC_KERNEL("kernels/fourier.h", fourier<float>),
    NNC_KERNEL("kernels/fourier.h", fourier<double>),
    NNC_KERNEL("kernels/matmul.h", plain_gemm<double>),
    NNC_KERNEL("kernels/matmul.h", plain_gemm<std::uint8_t>),
    NNC_KERNEL("kernels/matmul.h", plain_gemm<std::uint16_t>),
    NNC_KERNEL("kernels/matmul.h", plain_gemm<std::uint32_t>),
    NNC_KERNEL("kernels/matmul.h", plain_gemm<std::uint64_t>),
    NNC_KERNEL("kernels/pick.h", pick_true),
    NNC_KERNEL("kernels/pick.h", pick_distinct<double>),
    NNC_KERNEL("kernels/pick.h", pick_distinct<std::int64_t>),
    NNC_KERNEL("kernels/pick.h", pick_distinct<std::uint64_t>),
    NNC_KERNEL("kernels/pick.h", pick_boxes),
    NNC_KERNEL("kernels/random.h", random_uniform),
    NNC_KERNEL("kernels/regions.h", region_pool<float>),
    NNC_KERNEL("kernels/regions.h", region_pool<double>),
};

KernelTable algorithms() { return table_of(kEntries); }

}  // namespace nnc::tables
