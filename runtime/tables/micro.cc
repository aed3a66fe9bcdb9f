// The integer products of microcontrollers. Here they are plain C++ over the same layouts.
#include "kernels/micro_product.h"
#include "runtime/tables/table.h"

namespace nnc::tables {
namespace {

constexpr KernelEntry kEntries[] = {
    NNC_KERNEL("kernels/micro_product.h", dsp_product<std::int8_t>),
    NNC_KERNEL("kernels/micro_product.h", dsp_product<std::uint8_t>),
    NNC_KERNEL("kernels/micro_product.h", dsp_product<std::int16_t>),
    NNC_KERNEL("kernels/micro_product.h", helium_product<std::int8_t>),
    NNC_KERNEL("kernels/micro_product.h", helium_product<std::uint8_t>),
    NNC_KERNEL("kernels/micro_product.h", helium_product<std::int16_t>),
    NNC_KERNEL("kernels/micro_product.h", micro_depthwise<std::int8_t>),
    NNC_KERNEL("kernels/micro_product.h", micro_depthwise<std::uint8_t>),
    NNC_KERNEL("kernels/micro_product.h", micro_depthwise<std::int16_t>),
};

}  // namespace

KernelTable micro() { return table_of(kEntries); }

}  // namespace nnc::tables
