// Functions of quantized integers that tables give.
#ifndef NNC_KERNELS_INTEGER_TABLES_H_
#define NNC_KERNELS_INTEGER_TABLES_H_

#include "kernels/integer_lanes.h"

namespace nnc::kernels {
namespace {

struct LookUpArgs {
  const void* x;
  const void* table;
  void* out;
  Index count;
  NNC_FIELDS(x, table, out, count)
};

#if defined(NNC_SIMD_NEON) || defined(NNC_SIMD_AVX2) || \
    (defined(NNC_SIMD_AVX512) && defined(__AVX512BW__))
#define NNC_BYTE_SHUFFLE
using ByteVec = std::uint8_t __attribute__((vector_size(sizeof(IntVec))));

constexpr int kTablePart = 16;  // the entries that a shuffle picks from

// Each part of the table answers in turn for its own entries.
NNC_INLINE ByteVec look_up_bytes(const ByteVec (&parts)[kTablePart], ByteVec x) {
  ByteVec found{};
  NNC_UNROLL
  for (int i = 0; i < kTablePart; ++i, x -= kTablePart) {
#if defined(NNC_SIMD_NEON)
    __asm__("tbx %0.16b, {%1.16b}, %2.16b" : "+w"(found) : "w"(parts[i]), "w"(x));
#else
    // Any index past the part gets its top bit set, which picks zero.
    ByteVec picked;
    __asm__("vpaddusb %2, %1, %0\n\tvpshufb %0, %3, %0"
            : "=&v"(picked)
            : "v"(x), "v"(ByteVec{} + (128 - kTablePart)), "v"(parts[i]));
    found |= picked;
#endif
  }
  return found;
}

// Returns how many it has done, which are whole vectors.
inline Index look_up_vectors(const std::uint8_t* x, const std::uint8_t* table, std::uint8_t* out,
                             Index count) {
  constexpr Index kWorthRepeating = 256;
  if (count < kWorthRepeating) return 0;
  ByteVec parts[kTablePart], bytes;
  for (Index i = 0; i < Index{sizeof parts}; i += kTablePart) {
    __builtin_memcpy(reinterpret_cast<char*>(parts) + i, table + i / sizeof bytes * kTablePart,
                     kTablePart);
  }
  Index done = 0;
  for (; done + Index{sizeof bytes} <= count; done += sizeof bytes) {
    __builtin_memcpy(&bytes, x + done, sizeof bytes);
    bytes = look_up_bytes(parts, bytes);
    __builtin_memcpy(out + done, &bytes, sizeof bytes);
  }
  return done;
}
#endif

// By the bits of a byte.
template <class Entry>
void look_up(const LookUpArgs& args) {
  const auto* x = static_cast<const std::uint8_t*>(args.x);
  const auto* table = static_cast<const Entry*>(args.table);
  auto* out = static_cast<Entry*>(args.out);
  const Index count = args.count;
  Index i = 0;
#ifdef NNC_BYTE_SHUFFLE
  if constexpr (sizeof(Entry) == 1) i = look_up_vectors(x, table, out, count);
#endif
  for (; i < count; ++i) out[i] = table[x[i]];
}

inline void look_up_between(const LookUpArgs& args) {
  const auto* x = static_cast<const std::int16_t*>(args.x);
  const auto* table = static_cast<const std::int16_t*>(args.table);
  auto* out = static_cast<std::int16_t*>(args.out);
  for (Index i = 0, count = args.count; i < count; ++i) {
    out[i] = static_cast<std::int16_t>(interpolate(table, x[i]));
  }
}

// Each row of fractions, divided by its sum. Results are `zero` and more, in `bits` bits.
struct DivideBySumArgs {
  const void* fractions;
  const std::int16_t* reciprocals;  // for 16-bit fractions: a table of 1 / x from 1 to 2
  void* out;
  Index rows, columns;
  Index bits, zero;
  NNC_FIELDS(fractions, reciprocals, out, rows, columns, bits, zero)
};

template <class Fraction, class Out>
void divide_by_sum(const DivideBySumArgs& args) {
  constexpr bool kIsWide = sizeof(Fraction) == 4;
  constexpr int kFractionBits = 8 * sizeof(Fraction) - 1;
  constexpr int kDropped = kIsWide ? 12 : 0;  // so that a sum has as many integer bits
  constexpr std::int64_t kUnit = std::int64_t{1} << 31;
  const auto* x = static_cast<const Fraction*>(args.fractions);
  auto* out = static_cast<Out*>(args.out);
  const Index columns = args.columns;
  const std::int64_t zero = args.zero, most = (std::int64_t{1} << args.bits) - 1;
  for (Index row = 0; row < args.rows; ++row, x += columns, out += columns) {
    std::int64_t sum = 0;
    for (Index i = 0; i < columns; ++i)
      sum += (std::int64_t{x[i]} + (1 << kDropped) / 2) >> kDropped;
    if (sum < 1) sum = 1;

    // The sum is 2^exponent * (1 + excess).
    const int top = 63 - __builtin_clzll(sum);
    const int exponent = top + kDropped - kFractionBits;
    const std::int64_t excess = (top <= 31 ? sum << (31 - top) : sum >> (top - 31)) - kUnit;
    std::int64_t reciprocal = FixedMath32::reciprocal_of_one_plus(excess);
    if (!kIsWide) {
      const std::int64_t place = ((excess + (1 << 14)) >> 15) + INT16_MIN;
      reciprocal = interpolate(args.reciprocals, place < INT16_MAX ? place : INT16_MAX);
    }
    const int shift = exponent + (kIsWide ? 1 : 2) * kFractionBits - static_cast<int>(args.bits);
    for (Index i = 0; i < columns; ++i) {
      const std::int64_t product =
          kIsWide ? FixedMath32::times(x[i], reciprocal) : x[i] * reciprocal;
      const std::int64_t share = shift > 0 ? FixedMath32::halved(product, shift) : product;
      out[i] = static_cast<Out>(zero + (share < most ? share : most));
    }
  }
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_INTEGER_TABLES_H_
