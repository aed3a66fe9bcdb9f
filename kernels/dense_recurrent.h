// The steps of the usual recurrent layer: float32 weights, standard gates, and rows of one length.
//
// Its rows are evenly spaced at every step, so nothing is gathered, and the equations are compiled
// into the loop, with the quick activations. It takes the same arguments and weights as the general
// kernel of recurrent.h.
#ifndef NNC_KERNELS_DENSE_RECURRENT_H_
#define NNC_KERNELS_DENSE_RECURRENT_H_

#include "kernels/recurrent.h"
#include "kernels/step_tiles.h"

namespace nnc::kernels {
namespace {

constexpr Index kStripColumns = kTilesInStrip * kTileColumns;

// A Strip of evenly spaced rows.
struct DenseStrip {
  const CellArgs& cell;
  const Sequence<float>& sequence;
  const CellRow& top;  // the first row of the batch
  Index first_row, rows;
  Index first, end;

  template <int kGates, class Stage>
  NNC_INLINE void for_each(Stage stage) const {
    for (Index unit = first; unit < end; unit += kLanes) {
      const Index within = unit - first;
      float* sums = top.sums + (within & -kPanelWidth) * kGates + (within & (kPanelWidth - 1));
      if (end - unit >= kLanes) {
        for_each_row(unit, kLanes, sums, stage);
      } else {
        for_each_row(unit, (end - unit) & (kLanes - 1), sums, stage);
      }
    }
  }

  template <class Stage>
  NNC_INLINE void for_each_row(Index unit, Index lanes, float* sums, Stage stage) const {
    for (Index r = 0; r < rows; ++r) {
      stage(Units{cell, row_at(first_row + r), unit, lanes, sums + r * kStripColumns});
    }
  }

  // The input product was made long ago, or by another core. It arrives while the strip is summed.
  NNC_INLINE void prefetch_inputs() const {
    for (Index r = 0; r < rows; ++r) {
      const float* input = row_at(first_row + r).input;
      for (Index gate = 0; gate < cell.gates; ++gate, input += cell.hidden) {
        for (Index unit = first; unit < end; unit += kPanelWidth) __builtin_prefetch(input + unit);
      }
    }
  }

  NNC_INLINE CellRow row_at(Index row) const {
    const Index state = row * sequence.padded;
    return {nullptr,
            top.input + row * cell.gates * cell.hidden,
            top.previous + state,
            top.next + state,
            top.memory + state,
            top.gated + state,
            top.y ? top.y + row * sequence.args.y_strides[1] : nullptr,
            nullptr};
  }
};

// Odd steps go backwards, and so start with the weights that are still in the cache.
template <int kGates, class Update>
NNC_INLINE void multiply_dense(const Sequence<float>& sequence, const StepProduct<float>& product,
                               Update update) {
  constexpr Index kLongSum = 96;
  const RecurrentArgs<float>& args = sequence.args;
  const Index hidden = args.cell.hidden, begin = sequence.first_unit, end = sequence.end_unit;
  const Index most_units = kPanelsInTile / kGates * kPanelWidth * tiles_in_strip(args.batch);
  const bool state_is_zero = product.step == 0 && !args.initial_h;
  const StepFactors factors{sequence.padded, hidden * kPanelWidth, state_is_zero ? 0 : hidden,
                            kStripColumns};
  alignas(kProfile.alignment) float sums[kTileRows * kStripColumns];
  const CellRow top = sequence.at(product.step, 0, sums);

  const Index last = (end - begin - 1) & -most_units;
  for (Index i = 0; i <= last; i += most_units) {
    const Index first = begin + (product.step & 1 ? last - i : i);
    const Index units = end - first < most_units ? end - first : most_units;
    const Index panels = whole_panels(units) / kPanelWidth * kGates;
    for (Index row = 0, rows = 0; row < args.batch; row += rows) {
      rows = next_tile_rows(args.batch - row);
      const DenseStrip strip{args.cell, sequence, top, row, rows, first, first + units};
      if (hidden >= kLongSum) strip.prefetch_inputs();
      sum_step_rows(factors, sequence.plane(product.plane, row), rows,
                    product.weights + first * kGates * hidden, panels, sums);
      update(strip);
    }
  }
}

#define NNC_UPDATE(equations) \
  [](const DenseStrip& strip) __attribute__((always_inline)) { equations<QuickGates>(strip); }

template <CellForm kCell>
NNC_INLINE void multiply_dense_step(const Sequence<float>& sequence,
                                    const StepProduct<float>& product) {
  switch (kind_of<kCell>(sequence.args.cell)) {
    case CellForm::rnn: return multiply_dense<1>(sequence, product, NNC_UPDATE(update_rnn));
    case CellForm::gru: return multiply_dense<3>(sequence, product, NNC_UPDATE(update_gru));
    case CellForm::lstm: return multiply_dense<4>(sequence, product, NNC_UPDATE(update_lstm));
    default:
      if (product.gates == 2) {
        return multiply_dense<2>(sequence, product, NNC_UPDATE(update_gru_gates));
      }
      return multiply_dense<1>(sequence, product, NNC_UPDATE(update_gru_candidate));
  }
}

#undef NNC_UPDATE

template <class Weight, CellForm kCell = CellForm::any>
bool dense_recurrent(const RecurrentArgs<Weight>& args) {
  if constexpr (kLanes < kDenseLanes) {
    return packed_recurrent<Weight, StandardGates, kCell>(args);
  } else {
    return run_sequence<StandardGates, kCell>(
        args, [](const auto& sequence, const auto& product) __attribute__((always_inline)) {
          multiply_dense_step<kCell>(sequence, product);
        });
  }
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_DENSE_RECURRENT_H_
