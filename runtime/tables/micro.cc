// The integer kernels of microcontrollers. Here they are plain C++ over the same layouts.
#include "kernels/micro_product.h"
#include "kernels/micro_quantize.h"
#include "kernels/micro_requantize.h"
#include "runtime/tables/table.h"

namespace nnc::tables {
namespace {

using kernels::ChannelProducts;
using kernels::DspProducts;
using kernels::HeliumProducts;
using kernels::InFloats;
using kernels::ToBytes;
using kernels::ToWider;

// NOLINTBEGIN(bugprone-macro-parentheses): they are types
#define NNC_RESULTS(Way)                                                  \
  NNC_KERNEL("kernels/micro_product.h", micro_product<Way, ToBytes>),     \
      NNC_KERNEL("kernels/micro_product.h", micro_product<Way, ToWider>), \
      NNC_KERNEL("kernels/micro_product.h", micro_product<Way, InFloats>)
#define NNC_INPUTS(Way) \
  NNC_RESULTS(Way<std::int8_t>), NNC_RESULTS(Way<std::uint8_t>), NNC_RESULTS(Way<std::int16_t>)
#define NNC_CODES(T)                                          \
  NNC_KERNEL("kernels/micro_quantize.h", quantize_evenly<T>), \
      NNC_KERNEL("kernels/micro_quantize.h", dequantize_evenly<T>)
// NOLINTEND(bugprone-macro-parentheses)

constexpr KernelEntry kEntries[] = {
    NNC_INPUTS(DspProducts),     NNC_INPUTS(HeliumProducts),
    NNC_INPUTS(ChannelProducts), NNC_CODES(std::int8_t),
    NNC_CODES(std::uint8_t),     NNC_CODES(std::int16_t),
    NNC_CODES(std::uint16_t),    NNC_KERNEL("kernels/micro_requantize.h", requantize_in_passes),
};

}  // namespace

KernelTable micro() { return table_of(kEntries); }

}  // namespace nnc::tables
