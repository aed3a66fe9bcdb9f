// Elementwise kernels on float32, in vectors.
#ifndef NNC_KERNELS_MAP_VECTORS_H_
#define NNC_KERNELS_MAP_VECTORS_H_

#include "kernels/activation.h"
#include "kernels/map.h"

namespace nnc::kernels {
namespace {

template <Fn kFn>
void unary_vectors(const MapArgs& args) {
  map_flat(args, {{4, 4}}, [](const MapArgs& args, void* out, const void* const* in, Index n) {
    const Activation function{kFn, static_cast<float>(args.alpha), static_cast<float>(args.beta)};
    activate_with(activate_vectors<kFn>, function, static_cast<const float*>(in[0]),
                  static_cast<float*>(out), n);
    return true;
  });
}

// An operand along one row: consecutive values, or one that repeats. Masking the position lets one
// loop serve for both.
struct VectorRow {
  const float* values;
  Index mask;

  NNC_INLINE Vec at(Index i) const { return load(values + (i & mask)); }
  NNC_INLINE Vec at(Index i, Index count) const { return load_partial(values + (i & mask), count); }
};

using VectorRowLoop = void (*)(float* out, const VectorRow* in, Index n);

template <class Function, int... kOperands>
NNC_NOINLINE void combine_rows(float* out, const VectorRow* in, Index n) {
  const VectorRow rows[] = {in[kOperands]...};
  Index i = 0;
  for (; i + 2 * kLanes <= n; i += 2 * kLanes) {
    store(out + i, Function::apply(rows[kOperands].at(i)...));
    store(out + i + kLanes, Function::apply(rows[kOperands].at(i + kLanes)...));
  }
  if (i + kLanes <= n) {
    store(out + i, Function::apply(rows[kOperands].at(i)...));
    i += kLanes;
  }
  if (i < n) store_partial(out + i, Function::apply(rows[kOperands].at(i, n - i)...), n - i);
}

template <int kCount, VectorRowLoop kLoop>
bool combine_flat(const MapArgs&, void* out, const void* const* in, Index n) {
  VectorRow rows[kCount];
  for (int i = 0; i < kCount; ++i) rows[i] = {static_cast<const float*>(in[i]), -1};
  kLoop(static_cast<float*>(out), rows, n);
  return true;
}

// Whether many short rows follow one another, but for operands that repeat one, as a scale for each
// channel does. Those are staged once, and the rows then go several at a time.
NNC_INLINE bool has_joinable_rows(const Sweep& sweep, int operands) {
  constexpr Index kFewestRows = 64;
  const Index columns = sweep.extents[0];
  bool joins = kProfile.is_desktop() && columns < kShortRow && sweep.extents[1] >= kFewestRows;
  for (int i = 0; i <= operands && joins; ++i) {
    joins = sweep.stride(1, i) == 0 || (sweep.stride(0, i) == 1 && sweep.stride(1, i) == columns);
  }
  return joins;
}

// Reads rows where they lie if they are worth a vector each, and otherwise stages them.
template <int kCount>
NNC_NOINLINE void map_vector_rows(const MapArgs& args, VectorRowLoop loop, FlatLoop staged) {
  const Sweep& sweep = args.sweep;
  const Index columns = sweep.extents[0];
  bool direct = sweep.stride(0, 0) == 1 && (columns >= 8 || sweep.extents[1] == 1);
  for (int i = 1; i <= kCount; ++i) direct &= sweep.stride(0, i) == 0 || sweep.stride(0, i) == 1;
  if (!direct || has_joinable_rows(sweep, kCount)) {
    map_flat(args, {{4, 4, 4, kCount == 3 ? 4 : 0}}, staged);
    return;
  }
  float repeated[kCount][kLanes];
  VectorRow rows[kCount];
  for (SweepCursor plane(sweep, 2); plane; ++plane) {
    for (Index row = 0; row < sweep.extents[1]; ++row) {
      NNC_UNROLL
      for (int i = 0; i < kCount; ++i) {
        const float* in =
            static_cast<const float*>(args.in[i]) + plane[i + 1] + row * sweep.stride(1, i + 1);
        store(repeated[i], splat(*in));
        rows[i] = sweep.stride(0, i + 1) == 0 ? VectorRow{repeated[i], 0} : VectorRow{in, -1};
      }
      loop(static_cast<float*>(args.out) + plane[0] + row * sweep.stride(1, 0), rows, columns);
    }
  }
}

template <class Function, int... kOperands>
NNC_INLINE void map_vectors(const MapArgs& args) {
  constexpr int kCount = sizeof...(kOperands);
  constexpr VectorRowLoop kLoop = combine_rows<Function, kOperands...>;
  map_vector_rows<kCount>(args, kLoop, combine_flat<kCount, kLoop>);
}

template <Fn kFn>
void binary_vectors(const MapArgs& args) {
  map_vectors<Functor<kFn>, 0, 1>(args);
}

struct MultiplyAdd {
  static NNC_INLINE Vec apply(Vec a, Vec b, Vec c) { return fma(a, b, c); }
};

inline void multiply_add_vectors(const MapArgs& args) { map_vectors<MultiplyAdd, 0, 1, 2>(args); }

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_MAP_VECTORS_H_
