// Chooses what becomes of a block's sums. A product names one of these families, so that an image
// holds only those that its model uses.
#ifndef NNC_KERNELS_MICRO_EPILOGUE_H_
#define NNC_KERNELS_MICRO_EPILOGUE_H_

#include "kernels/micro_narrowing.h"

namespace nnc::kernels {
namespace {

template <class Out, class Convert>
void convert_block(const BlockResults& block) {
  const Index *end = block.places + block.rows, width = block.width;
  for (Index first = 0; first < block.columns; first += kLanes) {
    const Index count = kLanes == 1 ? 1 : block.columns - first;
    const Convert convert(block.how, {block.multiplier + first, count});
    Out* out = static_cast<Out*>(block.out) + block.column + first;
    const std::int32_t* sums = block.sums + first;
    for (const Index* place = block.places; place != end; ++place, sums += width) {
      store_integers(out + *place, convert(load_integers(sums, count)), count);
    }
  }
}

struct ToBytes {
  template <Index kWidth>
  static FinishBlock finisher(const SumEpilogue& how) {
    return narrower_for<kWidth, std::int8_t>(how.narrowing);
  }
};

struct ToWider {
  template <Index kWidth>
  static FinishBlock finisher(const SumEpilogue& how) {
    if (!how.mantissas) return convert_block<std::int32_t, KeepSums>;
    if (how.narrowing.bytes == 4) return narrow_any<std::int32_t>;
    return narrower_for<kWidth, std::int16_t>(how.narrowing);
  }
};

struct InFloats {
  template <Index>
  static FinishBlock finisher(const SumEpilogue& how) {
    if (how.narrowing.bytes == 1) return convert_block<std::int8_t, NarrowInFloats>;
    if (how.narrowing.bytes == 2) return convert_block<std::int16_t, NarrowInFloats>;
    return convert_block<std::int32_t, ScaleToFloats>;
  }
};

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_MICRO_EPILOGUE_H_
