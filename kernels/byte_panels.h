// Packs 8-bit weights into the panels that kernels/integer_layout.h describes.
#ifndef NNC_KERNELS_BYTE_PANELS_H_
#define NNC_KERNELS_BYTE_PANELS_H_

#include "kernels/integer_lanes.h"
#include "kernels/integer_layout.h"

namespace nnc::kernels {
namespace {

struct PackBytesArgs {
  const std::uint8_t* weights;  // [groups, runs, run, columns]
  std::int8_t* panels;
  Index groups, runs, run, columns;
  Index strides[4];
  Index is_signed;  // unsigned weights are stored less kByteBias
  Index steps_per_word;
  Index places[kBytesPerWord];  // the byte of a word that each of its steps takes
  NNC_FIELDS(weights, panels, groups, runs, run, columns, strides, is_signed, steps_per_word,
             places)
};

// One step's weights for up to `columns` columns, as signed numbers. The other lanes are zero.
NNC_INLINE IntVec weights_of_step(const PackBytesArgs& args, Index at, Index columns) {
  IntVec bytes{};
  if (args.strides[3] == 1 && columns >= kLanes) {
    bytes = load_integers(args.weights + at);
  } else {
    for (int i = 0; i < kLanes && i < columns; ++i)
      bytes[i] = args.weights[at + i * args.strides[3]];
  }
  const IntVec weights = (bytes ^ (args.is_signed ? kByteBias : 0)) - kByteBias;
  return columns >= kLanes ? weights : weights & first_lanes(columns);
}

// Writes a vector of columns to each row of a panel.
NNC_INLINE void pack_columns(const PackBytesArgs& args, Index first, Index columns,
                             std::int8_t* row) {
  IntVec sums{};
  for (Index run = 0; run < args.runs; ++run) {
    for (Index step = 0; step < args.run; row += kPanelRowBytes) {
      UintVec words{};
      for (Index i = 0; i < args.steps_per_word && step < args.run; ++i, ++step) {
        const IntVec weights =
            weights_of_step(args, first + run * args.strides[1] + step * args.strides[2], columns);
        sums += weights;
        words |= bit_cast<UintVec>(weights & 0xff) << static_cast<int>(8 * args.places[i]);
      }
      __builtin_memcpy(row, &words, sizeof words);
    }
  }
  __builtin_memcpy(row, &sums, sizeof sums);
}

inline void pack_bytes(const PackBytesArgs& args) {
  const Index rows = args.runs * ((args.run + args.steps_per_word - 1) / args.steps_per_word) + 1;
  std::int8_t* panel = args.panels;
  for (Index group = 0; group < args.groups; ++group) {
    for (Index first = 0; first < args.columns; first += kBytePanelWidth) {
      for (Index i = 0; i < kBytePanelWidth; i += kLanes) {
        pack_columns(args, group * args.strides[0] + (first + i) * args.strides[3],
                     first + i < args.columns ? args.columns - first - i : 0,
                     panel + i * kBytesPerWord);
      }
      panel += rows * kPanelRowBytes;
    }
  }
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_BYTE_PANELS_H_
