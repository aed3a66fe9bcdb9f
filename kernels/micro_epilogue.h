// Chooses what becomes of a block's sums. A product names one of these families, so that an image
// holds only those that its model uses.
#ifndef NNC_KERNELS_MICRO_EPILOGUE_H_
#define NNC_KERNELS_MICRO_EPILOGUE_H_

#include "kernels/micro_narrowing.h"
#include "kernels/micro_scaling.h"

namespace nnc::kernels {
namespace {

inline void keep_sums(const BlockResults& block) {
  for (Index row = 0; row < block.rows; ++row) {
    std::int32_t* out = static_cast<std::int32_t*>(block.out) + block.places[row] + block.column;
    const std::int32_t* sum = block.sums + row * block.width;
    for (const std::int32_t* end = sum + block.columns; sum != end;) *out++ = *sum++;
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
    if (!how.mantissas) return keep_sums;
    if (how.narrowing.bytes == 4) return narrow_any<std::int32_t>;
    return narrower_for<kWidth, std::int16_t>(how.narrowing);
  }
};

struct InFloats {
  template <Index kWidth>
  static FinishBlock finisher(const SumEpilogue& how) {
    if (how.narrowing.bytes == 1) return scale_block<kWidth, std::int8_t>;
    if (how.narrowing.bytes == 2) return scale_block<kWidth, std::int16_t>;
    return scale_block<kWidth, float>;
  }
};

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_MICRO_EPILOGUE_H_
