// Attention in float32.
#include "kernels/attention.h"
#include "runtime/tables/table.h"

namespace nnc::tables::NNC_ISA {

constexpr KernelEntry kEntries[] = {NNC_KERNEL("kernels/attention.h", attention)};

KernelTable attention() { return table_of(kEntries); }

}  // namespace nnc::tables::NNC_ISA
