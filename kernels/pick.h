// Selections whose size depends on the data. Each writes positions and their count.
#ifndef NNC_KERNELS_PICK_H_
#define NNC_KERNELS_PICK_H_

#include <algorithm>

#include "kernels/base.h"

namespace nnc::kernels {
namespace {

struct Picked {
  std::int64_t* positions;  // [candidates]; zero after the first `count`
  std::int64_t* count;
  Index candidates;
  NNC_FIELDS(positions, count, candidates)
};

inline void finish_picking(const Picked& picked, Index count) {
  *picked.count = count;
  for (Index i = count; i < picked.candidates; ++i) picked.positions[i] = 0;
}

struct PickTrueArgs {
  const std::uint8_t* mask;
  Picked picked;
  NNC_FIELDS(mask, picked)
};

inline void pick_true(const PickTrueArgs& args) {
  Index count = 0;
  for (Index i = 0; i < args.picked.candidates; ++i) {
    args.picked.positions[count] = i;
    count += args.mask[i] != 0;
  }
  finish_picking(args.picked, count);
}

struct PickDistinctArgs {
  const void* x;  // [candidates, width]
  Index width;
  std::int64_t* groups;  // for each row, which of the picked ones it equals
  Picked picked;
  NNC_FIELDS(x, width, groups, picked)
};

// Negative, zero or positive. NaNs equal one another and follow every number.
template <class T>
int compare_rows(const T* a, const T* b, Index width) {
  for (Index i = 0; i < width; ++i) {
    if (a[i] < b[i]) return -1;
    if (b[i] < a[i]) return 1;
    if (is_nan(a[i]) != is_nan(b[i])) return is_nan(a[i]) ? 1 : -1;
  }
  return 0;
}

// The first occurrence of each distinct row, in ascending order of the rows.
template <class T>
void pick_distinct(const PickDistinctArgs& args) {
  const auto compare = [&](std::int64_t a, std::int64_t b) {
    const T* x = static_cast<const T*>(args.x);
    return compare_rows(x + a * args.width, x + b * args.width, args.width);
  };
  std::int64_t* rows = args.picked.positions;
  for (Index i = 0; i < args.picked.candidates; ++i) rows[i] = i;
  std::sort(rows, rows + args.picked.candidates, [&](std::int64_t a, std::int64_t b) {
    const int order = compare(a, b);
    return order != 0 ? order < 0 : a < b;
  });
  Index count = 0;
  for (Index i = 0; i < args.picked.candidates; ++i) {
    if (count == 0 || compare(rows[count - 1], rows[i]) != 0) rows[count++] = rows[i];
    args.groups[rows[i]] = count - 1;
  }
  finish_picking(args.picked, count);
}

struct PickBoxesArgs {
  const float* scores;  // [images, classes, boxes]
  const float* boxes;   // [images, boxes, 4]: the low corner, then the high one
  const std::int64_t* most_per_class;
  const float* most_overlap;
  const float* score_to_beat;  // may be null
  Index images;
  Index classes;
  Index box_count;
  Picked picked;
  NNC_FIELDS(scores, boxes, most_per_class, most_overlap, score_to_beat, images, classes, box_count,
             picked)
};

inline float intersection_over_union(const float* a, const float* b) {
  const float height = std::min(a[2], b[2]) - std::max(a[0], b[0]);
  const float width = std::min(a[3], b[3]) - std::max(a[1], b[1]);
  if (height <= 0 || width <= 0) return 0;
  // Stored, so that no compiler fuses them into the sum and moves a box across the threshold.
  const volatile float areas[] = {(a[2] - a[0]) * (a[3] - a[1]), (b[2] - b[0]) * (b[3] - b[1]),
                                  height * width};
  return areas[2] / (areas[0] + areas[1] - areas[2]);
}

// Writes the boxes that one class of one image keeps, best first, and returns how many they are.
inline Index suppress_overlaps(const PickBoxesArgs& args, const float* scores, const float* boxes,
                               std::int64_t* order) {
  Index candidates = 0;
  for (Index i = 0; i < args.box_count; ++i) {
    if (args.score_to_beat ? scores[i] > *args.score_to_beat : !is_nan(scores[i])) {
      order[candidates++] = i;
    }
  }
  std::sort(order, order + candidates, [&](std::int64_t a, std::int64_t b) {
    return scores[a] != scores[b] ? scores[a] > scores[b] : a < b;
  });
  Index kept = 0;
  for (Index i = 0; i < candidates && kept < *args.most_per_class; ++i) {
    const auto hides = [&](std::int64_t better) {
      return intersection_over_union(boxes + 4 * order[i], boxes + 4 * better) > *args.most_overlap;
    };
    if (std::none_of(order, order + kept, hides)) order[kept++] = order[i];
  }
  return kept;
}

// Non-maximum suppression. The positions are those of the scores, flattened.
inline void pick_boxes(const PickBoxesArgs& args) {
  Index count = 0;
  for (Index row = 0; row < args.images * args.classes; ++row) {
    const Index first = row * args.box_count;
    const float* boxes = args.boxes + row / args.classes * args.box_count * 4;
    std::int64_t* order = args.picked.positions + count;
    const Index kept = suppress_overlaps(args, args.scores + first, boxes, order);
    for (Index i = 0; i < kept; ++i) order[i] += first;
    count += kept;
  }
  finish_picking(args.picked, count);
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_PICK_H_
