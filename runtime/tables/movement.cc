#include "kernels/copy.h"
#include "kernels/gather.h"
#include "kernels/integers.h"
#include "kernels/roll.h"
#include "kernels/search.h"
#include "kernels/take_piece.h"
#include "runtime/tables/table.h"

namespace nnc::tables {

#define NNC_BY_SIZE(T)                                                              \
  NNC_KERNEL("kernels/copy.h", copy<T>), NNC_KERNEL("kernels/gather.h", gather<T>), \
      NNC_KERNEL("kernels/gather.h", scatter<T>)

constexpr KernelEntry kEntries[] = {
    NNC_BY_SIZE(std::uint8_t),
    NNC_BY_SIZE(std::uint16_t),
    NNC_BY_SIZE(std::uint32_t),
    NNC_BY_SIZE(std::uint64_t),
    NNC_KERNEL("kernels/gather.h", gather_columns<std::uint16_t>),
    NNC_KERNEL("kernels/gather.h", gather_columns<std::uint32_t>),
    NNC_KERNEL("kernels/gather.h", scatter<float>),
    NNC_KERNEL("kernels/gather.h", scatter<double>),
    NNC_KERNEL("kernels/gather.h", scatter<std::int8_t>),
    NNC_KERNEL("kernels/gather.h", scatter<std::int16_t>),
    NNC_KERNEL("kernels/gather.h", scatter<std::int32_t>),
    NNC_KERNEL("kernels/gather.h", scatter<std::int64_t>),
    NNC_KERNEL("kernels/integers.h", iota),
    NNC_KERNEL("kernels/integers.h", same_bytes),
    NNC_KERNEL("kernels/integers.h", none_negative),
    NNC_KERNEL("kernels/roll.h", roll_rows),
    NNC_KERNEL("kernels/take_piece.h", take_piece),
    NNC_KERNEL("kernels/search.h", search),
};

KernelTable movement() { return table_of(kEntries); }

}  // namespace nnc::tables
