// Between float32 and integers of 8 or 16 bits. The operands are x, a scale and a float32 zero
// point.
#ifndef NNC_KERNELS_QUANTIZE_H_
#define NNC_KERNELS_QUANTIZE_H_

#include "kernels/fold_lanes.h"
#include "kernels/integer_lanes.h"
#include "kernels/map.h"

namespace nnc::kernels {
namespace {

// A half ends in a zero bit, and what lies just below it in a one. So this moves only halves.
NNC_INLINE Vec away_from_halves(Vec x) {
  constexpr float kBeyondRange = 1 << 17;  // infinity would become NaN
  return bit_cast<Vec>(bit_cast<UintVec>(at_most(x, splat(kBeyondRange))) | 1);
}

// The result is in the low bits of each lane.
template <class T>
NNC_INLINE IntVec round_steps(Vec steps, Vec zero) {
  constexpr float kValues = 1 << (8 * sizeof(T));
  constexpr float kLowest = kRounder + (static_cast<T>(-1) < 0 ? -kValues / 2 : 0);
  // With the operands this way round, NaN gives the lowest value.
  const Vec raised = at_least(splat(kLowest), steps + kRounder + zero);
  return bit_cast<IntVec>(at_most(raised, splat(kLowest + kValues - 1)));
}

template <class T, bool kHalvesAway>
bool quantize_flat(const MapArgs&, void* to, const void* const* in, Index n) {
  const auto *x = static_cast<const float*>(in[0]), *scale = static_cast<const float*>(in[1]),
             *zero = static_cast<const float*>(in[2]);
  for (Index i = 0; i < n; i += kLanes) {
    const Vec steps = load_up_to(x + i, n - i) / load_up_to(scale + i, n - i);
    const IntVec rounded =
        round_steps<T>(kHalvesAway ? away_from_halves(steps) : steps, load_up_to(zero + i, n - i));
    store_integers(static_cast<T*>(to) + i, rounded, n - i);
  }
  return true;
}

template <class T>
bool dequantize_flat(const MapArgs&, void* to, const void* const* in, Index n) {
  const auto* x = static_cast<const T*>(in[0]);
  const auto *scale = static_cast<const float*>(in[1]), *zero = static_cast<const float*>(in[2]);
  for (Index i = 0; i < n; i += kLanes) {
    const Vec values = to_floats(bit_cast<UintVec>(load_integers(x + i, n - i)));
    store_up_to(static_cast<float*>(to) + i,
                (values - load_up_to(zero + i, n - i)) * load_up_to(scale + i, n - i), n - i);
  }
  return true;
}

// options[0] says whether halves go away from zero, or else to the even neighbour.
template <class T>
void quantize(const MapArgs& args) {
  map_flat(args, {{sizeof(T), 4, 4, 4}},
           args.options[0] ? quantize_flat<T, true> : quantize_flat<T, false>);
}

template <class T>
void dequantize(const MapArgs& args) {
  map_flat(args, {{4, sizeof(T), 4, 4}}, dequantize_flat<T>);
}

struct QuantizeToSpanArgs {
  const float* x;
  std::uint8_t* out;
  float* scale;
  std::uint8_t* zero;
  Index count;
  NNC_FIELDS(x, out, scale, zero, count)
};

inline void quantize_to_span(const QuantizeToSpanArgs& args) {
  const auto [x, out, scale_out, zero_out, n] = args;
  // How far the elements reach on either side of zero. A NaN counts as far on its sign's side.
  IntVec ups{}, downs{};
  for (Index i = 0; i < n; i += kLanes) {
    const IntVec bits = bit_cast<IntVec>(load_up_to(x + i, n - i));
    ups = greater_of(ups, bits);
    downs = greater_of(downs, bits ^ INT32_MIN);
  }
  const float below = bit_cast<float>(largest_lane(downs));
  const float range = bit_cast<float>(largest_lane(ups)) + below;
  const float scale = *scale_out = range <= 0 ? 1 : range / UINT8_MAX;
  const auto zero = *zero_out =
      static_cast<std::uint8_t>(round_steps<std::uint8_t>(splat(below / scale), Vec{})[0]);
  for (Index i = 0; i < n; i += kLanes) {
    const Vec steps = load_up_to(x + i, n - i) / scale;
    store_integers(out + i, round_steps<std::uint8_t>(steps, splat(zero)), n - i);
  }
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_QUANTIZE_H_
