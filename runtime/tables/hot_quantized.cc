// The kernels for 8-bit integers.
#include "kernels/byte_panels.h"
#include "kernels/quantize.h"
#include "runtime/tables/table.h"

namespace nnc::tables::NNC_ISA {

constexpr KernelEntry kEntries[] = {
    NNC_KERNEL("kernels/byte_panels.h", pack_bytes),
    NNC_KERNEL("kernels/quantize.h", quantize<std::int8_t>),
    NNC_KERNEL("kernels/quantize.h", quantize<std::uint8_t>),
    NNC_KERNEL("kernels/quantize.h", dequantize<std::int8_t>),
    NNC_KERNEL("kernels/quantize.h", dequantize<std::uint8_t>),
};

KernelTable quantized() { return table_of(kEntries); }

}  // namespace nnc::tables::NNC_ISA
