// Matrix products of float64 and of integers.
#include "kernels/matmul.h"

#include "runtime/tables/table.h"

namespace nnc::tables {
namespace {

constexpr KernelEntry kEntries[] = {
    NNC_KERNEL("kernels/matmul.h", plain_gemm<double>),
    NNC_KERNEL("kernels/matmul.h", plain_gemm<std::uint8_t>),
    NNC_KERNEL("kernels/matmul.h", plain_gemm<std::uint16_t>),
    NNC_KERNEL("kernels/matmul.h", plain_gemm<std::uint32_t>),
    NNC_KERNEL("kernels/matmul.h", plain_gemm<std::uint64_t>),
};

}  // namespace

KernelTable matmul() { return table_of(kEntries); }

}  // namespace nnc::tables
