// The vector kernels for float32 arithmetic, reductions and normalizations.
#include "kernels/halves.h"
#include "kernels/map_vectors.h"
#include "kernels/normalize.h"
#include "kernels/reduce.h"
#include "runtime/tables/table.h"

namespace nnc::tables::NNC_ISA {

using kernels::BF16, kernels::F16, kernels::Fn;

#define NNC_UNARY(name, types) \
  NNC_IF_FLOATS(types, NNC_KERNEL("kernels/map_vectors.h", unary_vectors<Fn::name>), )
#define NNC_BINARY(name) NNC_KERNEL("kernels/map_vectors.h", binary_vectors<Fn::name>)
#define NNC_CASTS(Half)                                   \
  NNC_KERNEL("kernels/halves.h", cast_from_halves<Half>), \
      NNC_KERNEL("kernels/halves.h", cast_to_halves<Half>)
#define NNC_REDUCTION(name)                                       \
  NNC_KERNEL("kernels/reduce.h", reduce_along_vectors<Fn::name>), \
      NNC_KERNEL("kernels/reduce.h", reduce_across_vectors<Fn::name>)

// clang-format off
constexpr KernelEntry kEntries[] = {
    NNC_UNARY_FUNCTIONS(NNC_UNARY)
    NNC_BINARY(Sum), NNC_BINARY(Prod), NNC_BINARY(Max), NNC_BINARY(Min),
    NNC_BINARY(Sub), NNC_BINARY(Div), NNC_BINARY(PRelu),
    NNC_KERNEL("kernels/map_vectors.h", multiply_add_vectors),
    NNC_CASTS(F16), NNC_CASTS(BF16),
    NNC_REDUCTION(Sum), NNC_REDUCTION(Max), NNC_REDUCTION(Min),
    NNC_KERNEL("kernels/normalize.h", softmax_rows),
    NNC_KERNEL("kernels/normalize.h", normalize_rows),
};
// clang-format on

KernelTable elementwise() { return table_of(kEntries); }

}  // namespace nnc::tables::NNC_ISA
