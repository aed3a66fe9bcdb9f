// Gates that save what a backward pass needs, in float32 or in half the bytes.
#ifndef NNC_KERNELS_SAVING_GATES_H_
#define NNC_KERNELS_SAVING_GATES_H_

#include "kernels/recurrent.h"

namespace nnc::kernels {
namespace {

// ---- The inverses of load_weights. They round to the nearest, and halves to even.

NNC_INLINE void store_low_halves(void* to, UintVec wide) {
  using HalfVec = std::uint16_t __attribute__((vector_size(2 * kLanes)));
  struct __attribute__((packed, aligned(2))) Unaligned {
    HalfVec v;
  };
  static_cast<Unaligned*>(to)->v = __builtin_convertvector(wide, HalfVec);
}

template <int kDropped>
NNC_INLINE UintVec without_low_bits(UintVec bits) {
  return (bits + ((1U << (kDropped - 1)) - 1) + (bits >> kDropped & 1)) >> kDropped;
}

NNC_INLINE IntVec holds_nan(Vec v) { return bits_of(abs(v)) > bits_of(splat(kInfinity)); }

NNC_INLINE void store_rounded(float* to, Vec v) { store(to, v); }

NNC_INLINE void store_rounded(BF16* to, Vec v) {
  constexpr std::uint32_t kNan = 0x7fc0;
  store_low_halves(to, holds_nan(v) ? UintVec{} + kNan : without_low_bits<16>(bits_of(v)));
}

NNC_INLINE void store_rounded(F16* to, Vec v) {
#if defined(NNC_WIDENS_IN_ONE_INSTRUCTION)
  __asm__("vcvtps2ph $0, %1, %0" : "=m"(*reinterpret_cast<HalfLanes*>(to)) : "v"(v));
#else
  constexpr std::uint32_t kSign = 0x8000, kNan = 0x7e00, kRebias = (127 - 15) << 23;
  const Vec magnitude = at_most(abs(v), splat(0x1p16f));  // which becomes infinity
  // From one half up, floats are as far apart as float16's subnormal numbers.
  const UintVec subnormal = bits_of(magnitude + 0.5f) - bits_of(splat(0.5f));
  const UintVec normal = without_low_bits<13>(bits_of(magnitude) - kRebias);
  const UintVec half = (magnitude < 0x1p-14f ? subnormal : normal) | (bits_of(v) >> 16 & kSign);
  store_low_halves(to, holds_nan(v) ? UintVec{} + kNan : half);
#endif
}

// ---- Slopes

NNC_INLINE Vec tanh_slope(Vec y) { return fma(-y, y, splat(1)); }
NNC_INLINE Vec sigmoid_slope(Vec y) { return fma(-y, y, y); }

// Of y = activation(x clamped to `clip`).
[[maybe_unused]] NNC_NOINLINE Vec slope_of(const Activation& activation, float clip, Vec x, Vec y) {
  const Vec alpha = splat(activation.alpha), beta = splat(activation.beta);
  const Vec zero{}, one = splat(1);
  switch (activation.fn) {
#define NNC_CASE(name, ...) \
  case Fn::name: return abs(x) > clip ? zero : (__VA_ARGS__);
    NNC_GATE_SLOPES(NNC_CASE)
#undef NNC_CASE
    default: return splat(__builtin_nanf(""));
  }
}

// ---- Saving

// Where a place starts in what one row saves.
template <class Gates>
NNC_INLINE Index value_place(const CellArgs& cell, int place) {
  return (Gates::kIsCustom ? 2 * place : place) * saved_width(cell.hidden);
}

NNC_INLINE Index slope_place(const CellArgs& cell, int place) {
  return (2 * place + 1) * saved_width(cell.hidden);
}

template <class Gates, class Saved>
struct Saving {
  static constexpr bool kIsCustom = Gates::kIsCustom;

  static NNC_INLINE Vec squash(const Units& at, int place, Vec x) {
    return saved(at, place, at.cell.f, at.cell.clip, x, Gates::squash(at, place, x));
  }
  static NNC_INLINE Vec f(const Units& at, int place, Vec x) {
    return saved(at, place, at.cell.f, at.cell.clip, x, Gates::f(at, place, x));
  }
  static NNC_INLINE Vec g(const Units& at, int place, Vec x) {
    return saved(at, place, at.cell.g, at.cell.clip, x, Gates::g(at, place, x));
  }
  static NNC_INLINE Vec h(const Units& at, int place, Vec x) {
    return saved(at, place, at.cell.h, kInfinity, x, Gates::h(at, place, x));
  }

  static NNC_INLINE void save(const Units& at, int place, Vec value) {
    store_rounded(first(at) + value_place<Gates>(at.cell, place), value);
  }
  static NNC_INLINE void save_slope(const Units& at, int place, Vec slope) {
    if (kIsCustom) store_rounded(first(at) + slope_place(at.cell, place), slope);
  }

 private:
  static NNC_INLINE Saved* first(const Units& at) {
    return reinterpret_cast<Saved*>(at.row.saved) + at.first;
  }
  static NNC_INLINE Vec saved(const Units& at, int place, const Activation& activation, float clip,
                              Vec x, Vec y) {
    save(at, place, y);
    if (kIsCustom) save_slope(at, place, slope_of(activation, clip, x, y));
    return y;
  }
};

template <class Weight, class Gates, class Saved, CellForm kCell = CellForm::any>
bool saving_recurrent(const RecurrentArgs<Weight>& args) {
  return packed_recurrent<Weight, Saving<Gates, Saved>, kCell>(args);
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_SAVING_GATES_H_
