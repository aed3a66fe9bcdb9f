// Movement by indices that are data. Each kernel fails on an index that is out of range.
#ifndef NNC_KERNELS_GATHER_H_
#define NNC_KERNELS_GATHER_H_

#include <type_traits>

#include "kernels/functions.h"

namespace nnc::kernels {
namespace {

// `count` positions in `depth` adjacent axes, each of which picks a row of `row_size` elements.
struct Positions {
  const std::int64_t* coordinates;  // [count, depth]; negative ones count from the end
  Index count;
  Index depth;
  Index extents[kMaxRank];
  Index row_size;
  NNC_FIELDS(coordinates, count, depth, extents, row_size)
};

// The number of the row at a position, or -1.
inline Index row_at(const Positions& positions, Index position) {
  Index row = 0;
  for (Index axis = 0; axis < positions.depth; ++axis) {
    const std::int64_t extent = positions.extents[axis];
    const std::int64_t coordinate = positions.coordinates[position * positions.depth + axis];
    if (coordinate < -extent || coordinate >= extent) return -1;
    row = static_cast<Index>(row * extent + (coordinate < 0 ? coordinate + extent : coordinate));
  }
  return row;
}

template <class T>
void copy_row(const T* from, T* to, Index size) {
  if (size == 1) {
    *to = *from;
  } else if (size > 0) {
    __builtin_memcpy(to, from, size * sizeof(T));
  }
}

struct GatherArgs {
  const void* x;  // [outer, rows, row_size]
  void* out;      // [outer, count, row_size]
  Index outer;
  Index rows;
  Positions positions;
  NNC_FIELDS(x, out, outer, rows, positions)
};

template <class T>
bool gather(const GatherArgs& args) {
  const Positions positions = args.positions;
  const Index size = positions.row_size;
  const T* x = static_cast<const T*>(args.x);
  T* out = static_cast<T*>(args.out);
  for (Index block = 0; block < args.outer; ++block, x += args.rows * size) {
    for (Index i = 0; i < positions.count; ++i, out += size) {
      const Index row = row_at(positions, i);
      if (row < 0) return false;
      copy_row(x + row * size, out, size);
    }
  }
  return true;
}

// The same from a table whose rows are the columns of panels.
struct GatherColumnsArgs {
  const void* panels;  // [panels, row_size, panel_width]
  void* out;           // [count, row_size]
  Index panel_width;
  Positions positions;
  NNC_FIELDS(panels, out, panel_width, positions)
};

template <class T>
bool gather_columns(const GatherColumnsArgs& args) {
  const Index size = args.positions.row_size, width = args.panel_width;
  T* out = static_cast<T*>(args.out);
  for (Index i = 0; i < args.positions.count; ++i, out += size) {
    const Index row = row_at(args.positions, i);
    if (row < 0) return false;
    const T* column = static_cast<const T*>(args.panels) + row / width * size * width + row % width;
    for (Index k = 0; k < size; ++k) __builtin_memcpy(out + k, column + k * width, sizeof(T));
  }
  return true;
}

struct ScatterArgs {
  const void* updates;  // [count, row_size]
  void* out;
  Positions positions;
  Fn reduction;
  NNC_FIELDS(updates, out, positions, reduction)
};

template <class T>
T combine_update(Fn reduction, T old, T update) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
  const auto a = static_cast<Wrapping>(+old);
  const auto b = static_cast<Wrapping>(+update);
  const bool spreads_nan = is_nan(update);
  switch (reduction) {
    case Fn::Sum: return static_cast<T>(a + b);
    case Fn::Prod: return static_cast<T>(a * b);
    case Fn::Max: return update > old || spreads_nan ? update : old;
    default: return update < old || spreads_nan ? update : old;
  }
}

template <class T>
bool scatter(const ScatterArgs& args) {
  const Index size = args.positions.row_size;
  const T* updates = static_cast<const T*>(args.updates);
  for (Index i = 0; i < args.positions.count; ++i, updates += size) {
    const Index row = row_at(args.positions, i);
    if (row < 0) return false;
    T* out = static_cast<T*>(args.out) + row * size;
    if (args.reduction == Fn::Identity) {
      copy_row(updates, out, size);
    } else {
      for (Index j = 0; j < size; ++j) out[j] = combine_update(args.reduction, out[j], updates[j]);
    }
  }
  return true;
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_GATHER_H_
