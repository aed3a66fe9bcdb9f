// Reads panels of coded weights, and widens them for the kernels that take only floats.
#ifndef NNC_KERNELS_CODED_PANELS_H_
#define NNC_KERNELS_CODED_PANELS_H_

#include "kernels/coded_ways.h"
#include "kernels/panel.h"

namespace nnc::kernels {
namespace {

// Where a column starts. The functions below read the vector of columns from there on.
NNC_INLINE const std::uint32_t* lanes_at(const std::uint32_t* panels, Index panel_step,
                                         Index column) {
  const auto first = static_cast<std::size_t>(column);
  return panels + first / kPanelWidth * panel_step + first % kPanelWidth;
}

NNC_INLINE UintVec panel_row(const std::uint32_t* lanes, Index row) {
  return load_words(lanes + row * kPanelWidth);
}

NNC_INLINE Vec scales_of(const CodedLayout& layout, const std::uint32_t* lanes, Index block) {
  return bit_cast<Vec>(panel_row(lanes, layout.scale_row(block)));
}

NNC_INLINE UintVec zeros_of(const CodedLayout& layout, const std::uint32_t* lanes, Index block) {
  if (!layout.has_zeros) return UintVec{} + layout.middle_code();
  return panel_row(lanes, layout.zero_row(block)) >> layout.zero_shift(block) & UINT8_MAX;
}

// Calls visit(term, weights) for each term of the sum in turn.
template <class Visit>
NNC_INLINE void for_each_term(const CodedLayout layout, const std::uint32_t* lanes, Visit visit) {
  const int in_word = codes_in_word(layout.bits);
  const std::uint32_t mask = 2 * layout.middle_code() - 1;
  for (Index block = 0, word = 0, k = 0; block < layout.blocks; ++block) {
    const UintVec zeros = zeros_of(layout, lanes, block);
    const Vec scales = scales_of(layout, lanes, block);
    const Index end = k + layout.block < layout.depth ? k + layout.block : layout.depth;
    while (k < end) {
      const UintVec codes = panel_row(lanes, word++);
      NNC_UNROLL
      for (int term = 0; term < 2 * kWordBytes; ++term) {
        if (term == in_word || k == end) break;
        visit(k++, to_floats((codes >> code_shift(term) & mask) - zeros) * scales);
      }
    }
  }
}

struct WidenPanelsArgs {
  const std::uint32_t* panels;
  float* out;  // [count][depth][kPanelWidth]
  Index count;
  CodedLayout layout;
  NNC_FIELDS(panels, out, count, layout)
};

inline void widen_panels(const WidenPanelsArgs& args) {
  const Index panel_step = args.layout.rows() * kPanelWidth;
  for (Index column = 0; column < args.count * kPanelWidth; column += kLanes) {
    const Index within = column % kPanelWidth;
    float* out = args.out + (column - within) * args.layout.depth + within;
    for_each_term(args.layout, lanes_at(args.panels, panel_step, column),
                  [out](Index k, Vec weights) { store(out + k * kPanelWidth, weights); });
  }
}

// A table whose rows are the columns of the panels, so that a product with it can share them.
struct WidenColumnsArgs {
  const std::uint32_t* panels;
  const std::int64_t* indices;  // negative ones count from the end
  float* out;                   // [count][depth]
  Index count, columns;
  CodedLayout layout;
  NNC_FIELDS(panels, indices, out, count, columns, layout)
};

// Fails at an index that is out of range.
inline bool widen_columns(const WidenColumnsArgs& args) {
  const Index panel_step = args.layout.rows() * kPanelWidth;
  for (Index i = 0; i < args.count; ++i) {
    const std::int64_t index = args.indices[i];
    if (index < -args.columns || index >= args.columns) return false;
    const auto column = static_cast<Index>(index < 0 ? index + args.columns : index);
    const Index lane = column % kLanes;
    float* out = args.out + i * args.layout.depth;
    for_each_term(args.layout, lanes_at(args.panels, panel_step, column - lane),
                  [out, lane](Index k, Vec weights) { out[k] = weights[lane]; });
  }
  return true;
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_CODED_PANELS_H_
