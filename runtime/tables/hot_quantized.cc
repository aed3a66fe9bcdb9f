// The kernels that quantize, and that pack quantized weights.
#include "kernels/byte_panels.h"
#include "kernels/quantize.h"
#include "kernels/word_places.h"
#include "runtime/tables/table.h"

namespace nnc::tables::NNC_ISA {

constexpr KernelEntry kEntries[] = {
    NNC_KERNEL("kernels/quantize.h", quantize_to_span),
    NNC_KERNEL("kernels/byte_panels.h", pack_bytes),
    NNC_KERNEL("kernels/word_places.h", word_places),
    NNC_KERNEL("kernels/quantize.h", quantize<std::int8_t>),
    NNC_KERNEL("kernels/quantize.h", quantize<std::uint8_t>),
    NNC_KERNEL("kernels/quantize.h", quantize<std::int16_t>),
    NNC_KERNEL("kernels/quantize.h", quantize<std::uint16_t>),
    NNC_KERNEL("kernels/quantize.h", dequantize<std::int8_t>),
    NNC_KERNEL("kernels/quantize.h", dequantize<std::uint8_t>),
    NNC_KERNEL("kernels/quantize.h", dequantize<std::int16_t>),
    NNC_KERNEL("kernels/quantize.h", dequantize<std::uint16_t>),
};

KernelTable quantized() { return table_of(kEntries); }

}  // namespace nnc::tables::NNC_ISA
