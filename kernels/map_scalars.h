// Elementwise kernels on any type, an element at a time. Booleans are read as bytes.
#ifndef NNC_KERNELS_MAP_SCALARS_H_
#define NNC_KERNELS_MAP_SCALARS_H_

#include "kernels/functors.h"
#include "kernels/map.h"
#include "kernels/narrow.h"

namespace nnc::kernels {
namespace {

template <Fn kFn, class T>
void unary_scalars(const MapArgs& args) {
  map_flat(args, {{sizeof(T), sizeof(T)}},
           [](const MapArgs& args, void* out, const void* const* in, Index n) {
             const auto* x = static_cast<const T*>(in[0]);
             const T alpha = convert<T>(args.alpha);
             const T beta = convert<T>(args.beta);
             for (Index i = 0; i < n; ++i)
               static_cast<T*>(out)[i] = Functor<kFn>::apply(x[i], alpha, beta);
             return true;
           });
}

// Fails at an integer division by zero.
template <Fn kFn, class T>
auto binary_scalars(const MapArgs& args) {
  using Result = decltype(Functor<kFn>::apply(T{}, T{}));
  constexpr bool kDivides =
      std::is_integral_v<T> && (kFn == Fn::Div || kFn == Fn::Mod || kFn == Fn::Fmod);
  [[maybe_unused]] const bool done =
      map_flat(args, {{sizeof(Result), sizeof(T), sizeof(T)}},
               [](const MapArgs&, void* out, const void* const* in, Index n) {
                 const auto* a = static_cast<const T*>(in[0]);
                 const auto* b = static_cast<const T*>(in[1]);
                 for (Index i = 0; i < n; ++i) {
                   if (kDivides && b[i] == 0) return false;
                   static_cast<Result*>(out)[i] = Functor<kFn>::apply(a[i], b[i]);
                 }
                 return true;
               });
  if constexpr (kDivides) return done;
}

// For an unsigned type of the elements' size.
template <class T>
void select_scalars(const MapArgs& args) {
  map_flat(args, {{sizeof(T), 1, sizeof(T), sizeof(T)}},
           [](const MapArgs&, void* out, const void* const* in, Index n) {
             const auto* condition = static_cast<const std::uint8_t*>(in[0]);
             const auto* if_true = static_cast<const char*>(in[1]);
             const auto* if_false = static_cast<const char*>(in[2]);
             for (Index i = 0; i < n; ++i) {
               T chosen;
               __builtin_memcpy(&chosen, (condition[i] ? if_true : if_false) + i * sizeof(T),
                                sizeof(T));
               __builtin_memcpy(static_cast<T*>(out) + i, &chosen, sizeof(T));
             }
             return true;
           });
}

template <class To, class From>
void cast_scalars(const MapArgs& args) {
  map_flat(args, {{sizeof(To), sizeof(From)}},
           [](const MapArgs&, void* out, const void* const* in, Index n) {
             const auto* x = static_cast<const From*>(in[0]);
             for (Index i = 0; i < n; ++i) static_cast<To*>(out)[i] = convert<To>(x[i]);
             return true;
           });
}

// To float32. The option is the Narrow type.
template <class Code>
void cast_from_narrow(const MapArgs& args) {
  map_flat(args, {{sizeof(float), sizeof(Code)}},
           [](const MapArgs& args, void* out, const void* const* in, Index n) {
             const auto* x = static_cast<const Code*>(in[0]);
             const auto type = static_cast<Narrow>(args.options[0]);
             for (Index i = 0; i < n; ++i)
               static_cast<float*>(out)[i] = static_cast<float>(from_narrow(type, x[i]));
             return true;
           });
}

// The options are to_narrow's: the type, whether to saturate, and the rounding.
template <class Code, class From>
void cast_to_narrow(const MapArgs& args) {
  map_flat(args, {{sizeof(Code), sizeof(From)}},
           [](const MapArgs& args, void* out, const void* const* in, Index n) {
             const auto* x = static_cast<const From*>(in[0]);
             const auto type = static_cast<Narrow>(args.options[0]);
             const auto rounding = static_cast<NarrowRounding>(args.options[2]);
             for (Index i = 0; i < n; ++i)
               static_cast<Code*>(out)[i] =
                   static_cast<Code>(to_narrow(type, x[i], args.options[1] != 0, rounding));
             return true;
           });
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_MAP_SCALARS_H_
