// The kernels of integer-only arithmetic.
#include "kernels/integer_pool.h"
#include "kernels/integer_product.h"
#include "kernels/integer_tables.h"
#include "kernels/requantize.h"
#include "runtime/tables/table.h"

namespace nnc::tables::NNC_ISA {
namespace {

constexpr KernelEntry kEntries[] = {
    NNC_KERNEL("kernels/integer_product.h", integer_product<std::uint8_t>),
    NNC_KERNEL("kernels/integer_product.h", integer_product<std::int16_t>),
    NNC_KERNEL("kernels/integer_product.h", integer_depthwise<std::uint8_t>),
    NNC_KERNEL("kernels/integer_product.h", integer_depthwise<std::int16_t>),
    NNC_KERNEL("kernels/integer_pool.h", max_pool<std::int8_t>),
    NNC_KERNEL("kernels/integer_pool.h", max_pool<std::uint8_t>),
    NNC_KERNEL("kernels/integer_pool.h", max_pool<std::int16_t>),
    NNC_KERNEL("kernels/requantize.h", requantize),
    NNC_KERNEL("kernels/requantize.h", fixed_function),
    NNC_KERNEL("kernels/integer_tables.h", look_up<std::uint8_t>),
    NNC_KERNEL("kernels/integer_tables.h", look_up<std::uint16_t>),
    NNC_KERNEL("kernels/integer_tables.h", look_up<std::uint32_t>),
    NNC_KERNEL("kernels/integer_tables.h", look_up_between),
    NNC_KERNEL("kernels/integer_tables.h", divide_by_sum<std::int32_t, std::uint8_t>),
    NNC_KERNEL("kernels/integer_tables.h", divide_by_sum<std::int32_t, std::uint16_t>),
    NNC_KERNEL("kernels/integer_tables.h", divide_by_sum<std::int16_t, std::uint16_t>),
};

}  // namespace

KernelTable integer() { return table_of(kEntries); }

}  // namespace nnc::tables::NNC_ISA
