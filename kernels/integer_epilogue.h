// What becomes of the int32 sums of an integer product. Every target gives the same bits.
#ifndef NNC_KERNELS_INTEGER_EPILOGUE_H_
#define NNC_KERNELS_INTEGER_EPILOGUE_H_

#include "kernels/integer_lanes.h"

namespace nnc::kernels {
namespace {

// Each array has a value for each column of each group, or is null. Sums start from `offsets`.
//
//   With mantissas, they are narrowed in fixed point.
//   With scales, sum * scale + addend is the float32 result, or if a result has fewer than 4 bytes
//   is rounded, halves to even, and narrowed.
//   With neither, they are the result.
struct SumEpilogue {
  const std::int32_t *offsets, *mantissas, *shifts;
  const float *scales, *addends;
  Index rectifies;  // a float32 result
  Narrowing narrowing;
  NNC_FIELDS(offsets, mantissas, shifts, scales, addends, rectifies, narrowing)
};

// A vector of columns: the first, among those of all groups, and how many are left in its own.
struct Columns {
  Index first, count;

  NNC_INLINE Vec of(const float* values) const {
    return values ? load_up_to(values + first, count) : Vec{};
  }
  NNC_INLINE IntVec of(const std::int32_t* values) const {
    return bit_cast<IntVec>(of(reinterpret_cast<const float*>(values)));
  }
};

// Keeps the compiler from fusing a product with a sum, which only some targets can.
NNC_INLINE Vec unfused(Vec product) {
#if defined(NNC_SIMD_AVX) || defined(NNC_SIMD_SSE2)
  __asm__("" : "+v"(product));
#elif defined(NNC_SIMD_NEON)
  __asm__("" : "+w"(product));
#elif !defined(__clang__)
  __asm__("" : "+m"(product));
#endif
  return product;
}

struct KeepSums {
  KeepSums(const SumEpilogue&, const Columns&) {}
  NNC_INLINE IntVec operator()(IntVec sums) const { return sums; }
};

template <bool kExact>
class NarrowInFixedPoint {
 public:
  NNC_INLINE NarrowInFixedPoint(const SumEpilogue& how, const Columns& columns)
      : rescaler_(how.narrowing.rescaler(columns.of(how.mantissas), shifts_of(how, columns))),
        low_(splat_integer(how.narrowing.low)),
        high_(splat_integer(how.narrowing.high)) {}

  NNC_INLINE IntVec operator()(IntVec sums) const {
    return clamp_lanes(rescaler_.apply<kExact>(sums), low_, high_);
  }

 private:
  // Spare lanes must not keep the others from the quicker way.
  static NNC_INLINE IntVec shifts_of(const SumEpilogue& how, const Columns& columns) {
    const IntVec shifts = columns.of(how.shifts);
    return columns.count >= kLanes ? shifts : shifts | ~first_lanes(columns.count);
  }

  const Rescaler rescaler_;
  const IntVec low_, high_;
};

class ScaleToFloats {
 public:
  NNC_INLINE ScaleToFloats(const SumEpilogue& how, const Columns& columns)
      : scales_(columns.of(how.scales)), addends_(columns.of(how.addends)) {}

  NNC_INLINE IntVec operator()(IntVec sums) const {
    return bit_cast<IntVec>(unfused(__builtin_convertvector(sums, Vec) * scales_) + addends_);
  }

 private:
  const Vec scales_, addends_;
};

struct ScaleAndRectify : ScaleToFloats {
  using ScaleToFloats::ScaleToFloats;

  NNC_INLINE IntVec operator()(IntVec sums) const {
    return bit_cast<IntVec>(at_least(bit_cast<Vec>(ScaleToFloats::operator()(sums)), Vec{}));
  }
};

class NarrowInFloats {
 public:
  NNC_INLINE NarrowInFloats(const SumEpilogue& how, const Columns& columns)
      : scale_(how, columns),
        low_(splat(static_cast<float>(how.narrowing.low - how.narrowing.zero))),
        high_(splat(static_cast<float>(how.narrowing.high - how.narrowing.zero))),
        zero_(splat_integer(how.narrowing.zero) - bit_cast<IntVec>(splat(kRounder))) {}

  // With the operands this way round, NaN gives the lowest value.
  NNC_INLINE IntVec operator()(IntVec sums) const {
    const Vec steps = at_most(at_least(low_, bit_cast<Vec>(scale_(sums))), high_);
    return bit_cast<IntVec>(steps + kRounder) + zero_;
  }

 private:
  const ScaleToFloats scale_;
  const Vec low_, high_;
  const IntVec zero_;
};

// Each of `rows` vectors of sums goes to element `first + places[row]` of `out`.
struct SumPlaces {
  void* out;
  Index first;
  const Index* places;
  Index rows;
};

template <class Out, class Convert>
void finish_sums(const SumEpilogue& how, const Columns& columns, const UintVec* sums,
                 const SumPlaces& to) {
  const Convert convert(how, columns);
  Out* out = static_cast<Out*>(to.out) + to.first;
  const Index *places = to.places, count = columns.count;
  for (Index row = 0, rows = to.rows; row < rows; ++row) {
    store_integers(out + places[row], convert(bit_cast<IntVec>(sums[row])), count);
  }
}

using FinishSums = void (*)(const SumEpilogue&, const Columns&, const UintVec*, const SumPlaces&);

inline FinishSums finisher_for(const SumEpilogue& how) {
  const Narrowing& to = how.narrowing;
  if (how.scales) {
    if (to.bytes == 1) return finish_sums<std::int8_t, NarrowInFloats>;
    if (to.bytes == 2) return finish_sums<std::int16_t, NarrowInFloats>;
    if (how.rectifies) return finish_sums<std::int32_t, ScaleAndRectify>;
    return finish_sums<std::int32_t, ScaleToFloats>;
  }
  if (!how.mantissas) return finish_sums<std::int32_t, KeepSums>;
  if (to.bytes == 4) return finish_sums<std::int32_t, NarrowInFixedPoint<true>>;
  if (to.bytes == 2) return finish_sums<std::int16_t, NarrowInFixedPoint<true>>;
  return to.rounds_up() ? finish_sums<std::int8_t, NarrowInFixedPoint<false>>
                        : finish_sums<std::int8_t, NarrowInFixedPoint<true>>;
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_INTEGER_EPILOGUE_H_
