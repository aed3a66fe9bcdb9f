// The scalar kernels: each function of kernels/functions.h for each type that its row names.
#include "kernels/map_scalars.h"
#include "kernels/ranking.h"
#include "kernels/reduce.h"
#include "runtime/tables/table.h"

namespace nnc::tables {

using kernels::Fn;

// clang-format off
// X(argument, type) for each type of a kind. Booleans are bytes.
#define NNC_Unsigned(X, a) X(a, std::uint8_t) X(a, std::uint16_t) X(a, std::uint32_t) X(a, std::uint64_t)
#define NNC_Integers(X, a) NNC_Unsigned(X, a) X(a, std::int8_t) X(a, std::int16_t) X(a, std::int32_t) X(a, std::int64_t)
#define NNC_Floats(X, a) X(a, double)
#define NNC_Numbers(X, a) NNC_Integers(X, a) NNC_Floats(X, a)
#define NNC_Any NNC_Numbers
#define NNC_Bools(X, a) X(a, std::uint8_t)
// The kinds above leave out float32, which mostly has vector kernels.
#define NNC_ALL(X, a) NNC_Numbers(X, a) X(a, float)

#define NNC_MAP(...) NNC_KERNEL("kernels/map_scalars.h", __VA_ARGS__),
#define NNC_UNARY_OF(name, T) NNC_MAP(unary_scalars<Fn::name, T>)
#define NNC_BINARY_OF(name, T) NNC_MAP(binary_scalars<Fn::name, T>)
#define NNC_UNARY(name, types) NNC_##types(NNC_UNARY_OF, name)
#define NNC_BINARY(name, types) NNC_##types(NNC_BINARY_OF, name) NNC_IF_FLOATS(types, NNC_BINARY_OF(name, float))
#define NNC_SELECT(unused, T) NNC_MAP(select_scalars<T>)
#define NNC_CAST(To, From) NNC_MAP(cast_scalars<To, From>)
#define NNC_REDUCE(name, T) NNC_KERNEL("kernels/reduce.h", reduce_scalars<Fn::name, T>),
#define NNC_RANK(kernel, T) NNC_KERNEL("kernels/ranking.h", kernel<T>),

constexpr KernelEntry kEntries[] = {
    NNC_UNARY_FUNCTIONS(NNC_UNARY)
    NNC_BINARY_FUNCTIONS(NNC_BINARY)
    NNC_COMPARISONS(NNC_BINARY)
    NNC_Unsigned(NNC_SELECT, )

    NNC_ALL(NNC_CAST, float) NNC_ALL(NNC_CAST, double) NNC_ALL(NNC_CAST, bool)
    NNC_ALL(NNC_CAST, std::int8_t) NNC_ALL(NNC_CAST, std::uint8_t)
    NNC_ALL(NNC_CAST, std::int16_t) NNC_ALL(NNC_CAST, std::uint16_t)
    NNC_ALL(NNC_CAST, std::int32_t) NNC_ALL(NNC_CAST, std::uint32_t)
    NNC_ALL(NNC_CAST, std::int64_t) NNC_ALL(NNC_CAST, std::uint64_t)
    NNC_MAP(cast_from_narrow<std::uint8_t>)
    NNC_MAP(cast_to_narrow<std::uint8_t, float>)
    NNC_MAP(cast_to_narrow<std::uint8_t, double>) NNC_MAP(cast_to_narrow<std::uint16_t, double>)

    NNC_ALL(NNC_REDUCE, Sum) NNC_ALL(NNC_REDUCE, Prod) NNC_ALL(NNC_REDUCE, Max) NNC_ALL(NNC_REDUCE, Min)
    NNC_ALL(NNC_RANK, arg_reduce) NNC_ALL(NNC_RANK, top_k)
};
// clang-format on

KernelTable arithmetic() { return table_of(kEntries); }

}  // namespace nnc::tables
