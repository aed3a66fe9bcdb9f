// The strided copy behind slicing, joining, transposing, padding and broadcasting.
#ifndef NNC_KERNELS_COPY_H_
#define NNC_KERNELS_COPY_H_

#include "kernels/strided.h"

namespace nnc::kernels {
namespace {

struct CopyArgs {
  const void* from;
  void* to;
  Index rank;  // at least 2
  Index extents[kMaxRank];
  Index from_strides[kMaxRank];
  Index to_strides[kMaxRank];
  NNC_FIELDS(from, to, rank, extents, from_strides, to_strides)
};

// The last two loops of a copy.
struct CopyPlane {
  Index rows, columns;
  Index from_row, from_column;
  Index to_row, to_column;
};

template <class T>
void copy_elements(const T* from, T* to, CopyPlane p) {
  if (p.columns < p.rows && p.columns < 8) {  // keeps the inner loop long
    p = {p.columns, p.rows, p.from_column, p.from_row, p.to_column, p.to_row};
  }
  for (Index row = 0; row < p.rows; ++row) {
    copy_strided<sizeof(T)>(to + row * p.to_row, p.to_column, from + row * p.from_row,
                            p.from_column, p.columns);
  }
}

// Sixteen bytes. A Cortex-M would call a function for a memmove of them.
template <class T>
void move_chunk(T* to, const T* from) {
  // NOLINTNEXTLINE(modernize-use-using)
  typedef T Chunk __attribute__((vector_size(16), aligned(sizeof(T)), may_alias));
  *reinterpret_cast<Chunk*>(to) = *reinterpret_cast<const Chunk*>(from);
}

// Rows of at least kBytes and at most twice that, as two moves that may overlap.
template <int kBytes, class T>
void copy_short_rows(const T* from, T* to, const CopyPlane p) {
  const Index last = p.columns - kBytes / Index{sizeof(T)};
  for (Index row = 0; row < p.rows; ++row, from += p.from_row, to += p.to_row) {
    __builtin_memmove(to, from, kBytes);
    __builtin_memmove(to + last, from + last, kBytes);
  }
}

// Rows that are contiguous in the destination, and contiguous or one element in the source.
template <class T>
void copy_rows(const T* from, T* to, const CopyPlane p) {
  constexpr Index kChunk = 16 / sizeof(T);
  constexpr Index kLongRow = 256 / sizeof(T);
  if constexpr (sizeof(T) <= 2 && !kIsMicrocontroller) {
    if (p.from_column == 1 && p.columns < kChunk && p.columns >= kChunk / 4) {
      return p.columns < kChunk / 2 ? copy_short_rows<4>(from, to, p)
                                    : copy_short_rows<8>(from, to, p);
    }
  }
  if (p.columns < kChunk) return copy_elements(from, to, p);
  const Index last = p.columns - kChunk;  // the last chunk overlaps the one before
  for (Index row = 0; row < p.rows; ++row) {
    const T* source = from + row * p.from_row;
    T* target = to + row * p.to_row;
    if (p.from_column == 0) {
      T chunk[kChunk];
      for (T& element : chunk) element = *source;
      for (Index i = 0; i < last; i += kChunk) move_chunk(target + i, chunk);
      move_chunk(target + last, chunk);
    } else if (p.columns >= kLongRow && !kIsMicrocontroller) {
      __builtin_memmove(target, source, p.columns * sizeof(T));
    } else {
      for (Index i = 0; i < last; i += kChunk) move_chunk(target + i, source + i);
      move_chunk(target + last, source + last);
    }
  }
}

// Deals the elements of the two in turn. Spelled out, GCC would move them one at a time.
template <class Quad>
void interleave(Quad& a, Quad& b) {
#if defined(__clang__)
  const Quad first = __builtin_shufflevector(a, b, 0, 4, 1, 5);
  b = __builtin_shufflevector(a, b, 2, 6, 3, 7);
#else
  const Quad first = __builtin_shuffle(a, b, Quad{0, 4, 1, 5});
  b = __builtin_shuffle(a, b, Quad{2, 6, 3, 7});
#endif
  a = first;
}

template <class T, class Quad>
inline void store_transposed(Quad& a, Quad& b, Quad& c, Quad& d, T* to, Index to_row) {
  interleave(a, c);
  interleave(b, d);
  interleave(a, b);
  interleave(c, d);
  __builtin_memcpy(to, &a, sizeof a);
  __builtin_memcpy(to + to_row, &b, sizeof a);
  __builtin_memcpy(to + 2 * to_row, &c, sizeof a);
  __builtin_memcpy(to + 3 * to_row, &d, sizeof a);
}

template <class T>
void transpose_four_by_four(const T* from, Index from_column, T* to, Index to_row) {
  typedef T Quad __attribute__((vector_size(4 * sizeof(T))));  // NOLINT(modernize-use-using)
  Quad a, b, c, d;
  __builtin_memcpy(&a, from, sizeof a);
  __builtin_memcpy(&b, from + from_column, sizeof a);
  __builtin_memcpy(&c, from + 2 * from_column, sizeof a);
  __builtin_memcpy(&d, from + 3 * from_column, sizeof a);
  store_transposed(a, b, c, d, to, to_row);
}

// Three planes of bytes become pixels, each stored with a fourth byte that the next one replaces.
inline void interleave_colours(const std::uint8_t* from, std::uint8_t* to, const CopyPlane p) {
  const std::uint8_t *second = from + p.from_column, *third = second + p.from_column;
  for (Index i = 0; i < p.rows - 1; ++i, to += 3) {
    const std::uint32_t pixel = from[i] | second[i] << 8 | third[i] << 16;
    __builtin_memcpy(to, &pixel, sizeof pixel);
  }
  copy_strided<1>(to, 1, from + p.rows - 1, p.from_column, 3);
}

// The same for wider elements, four pixels at a time.
template <class T>
void interleave_colours(const T* from, T* to, const CopyPlane p) {
  typedef T Quad __attribute__((vector_size(4 * sizeof(T))));  // NOLINT(modernize-use-using)
  Index i = 0;
  for (; i + 4 < p.rows; i += 4) {
    Quad a, b, c;
    __builtin_memcpy(&a, from + i, sizeof a);
    __builtin_memcpy(&b, from + i + p.from_column, sizeof a);
    __builtin_memcpy(&c, from + i + 2 * p.from_column, sizeof a);
    Quad fourth = c;
    store_transposed(a, b, c, fourth, to + 3 * i, 3);
  }
  for (; i < p.rows; ++i) copy_strided<sizeof(T)>(to + 3 * i, 1, from + i, p.from_column, 3);
}

// Goes in strips, so that the source's cache lines are used up before they are evicted. Tiles at
// the edges overlap their neighbours.
template <class T>
void transpose_plane(const T* from, T* to, const CopyPlane p) {
  constexpr Index kTile = 4;
  constexpr Index kStrip = 16;
  if (p.columns == 3 && p.to_row == 3) return interleave_colours(from, to, p);
  if (p.rows < kTile || p.columns < kTile) return copy_elements(from, to, p);
  for (Index strip = 0; strip < p.columns; strip += kStrip) {
    const Index strip_end = strip + kStrip < p.columns ? strip + kStrip : p.columns;
    for (Index i = 0; i < p.rows; i += kTile) {
      const Index row = i + kTile <= p.rows ? i : p.rows - kTile;
      for (Index j = strip; j < strip_end; j += kTile) {
        const Index column = j + kTile <= p.columns ? j : p.columns - kTile;
        transpose_four_by_four(from + row + column * p.from_column, p.from_column,
                               to + row * p.to_row + column, p.to_row);
      }
    }
  }
}

template <class T>
void copy(const CopyArgs& args) {
  bool moves = args.from != args.to;  // not so where state is updated in place
  for (Index loop = 0; loop < args.rank; ++loop) {
    if (args.extents[loop] <= 0) return;
    moves |= args.from_strides[loop] != args.to_strides[loop];
  }
  if (!moves) return;
  const Index outer = args.rank - 2;
  const CopyPlane plane{args.extents[outer],      args.extents[outer + 1],
                        args.from_strides[outer], args.from_strides[outer + 1],
                        args.to_strides[outer],   args.to_strides[outer + 1]};
  const T* from = static_cast<const T*>(args.from);
  T* to = static_cast<T*>(args.to);
  Index position[kMaxRank - 2] = {};
  for (;;) {
    if (plane.to_column == 1 && (plane.from_column == 1 || plane.from_column == 0)) {
      copy_rows(from, to, plane);
    } else if (plane.to_column == 1 && plane.from_row == 1 && !kIsMicrocontroller) {
      transpose_plane(from, to, plane);
    } else {
      copy_elements(from, to, plane);
    }
    Index loop = outer - 1;
    for (; loop >= 0 && position[loop] + 1 == args.extents[loop]; --loop) {
      from -= position[loop] * args.from_strides[loop];
      to -= position[loop] * args.to_strides[loop];
      position[loop] = 0;
    }
    if (loop < 0) return;
    ++position[loop];
    from += args.from_strides[loop];
    to += args.to_strides[loop];
  }
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_COPY_H_
