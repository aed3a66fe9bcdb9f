// The steps of an RNN, GRU or LSTM, from the last to the first. Each is one pass over the saved
// gates and one product. What can wait, such as the weights' gradients, is left to other kernels.
#ifndef NNC_KERNELS_RECURRENT_BACKWARD_H_
#define NNC_KERNELS_RECURRENT_BACKWARD_H_

#include "kernels/gates_backward.h"

namespace nnc::kernels {
namespace {

// Hidden units are adjacent in every tensor. Those in the second group may be null.
template <class Weight>
struct BackwardArgs {
  const char* saved;      // [steps][batch][saved_bytes]
  const Weight* weights;  // R [gates * hidden, hidden], as panels
  float* state;           // scratch: [2][batch][hidden, padded to whole panels]
  float* to_sums;         // [steps][batch][sums_stride]

  const std::int64_t* lengths;
  const float* previous;  // a GRU's h before each step: [steps][batch][hidden]
  const float* to_y;
  const float* to_final_h;  // [batch][hidden], as are the next three
  const float* to_final_c;
  float* to_initial_h;
  float* to_initial_c;
  // [steps][batch][beside_stride]. For a GRU that resets after its product, the gradient of that
  // product, and for another, r * previous. An LSTM sums its peepholes' gradient in the first row.
  float* beside;

  Index steps, batch, saved_bytes, sums_stride, beside_stride, to_y_strides[2];
  CellArgs cell;
  NNC_FIELDS(saved, weights, state, to_sums, lengths, previous, to_y, to_final_h, to_final_c,
             to_initial_h, to_initial_c, beside, steps, batch, saved_bytes, sums_stride,
             beside_stride, to_y_strides, cell)
};

// to += a * weights, for one row and few columns. A tile would wait for each sum in turn, so this
// keeps several for each column.
template <class Weight>
void add_narrow_product(const float* a, const Weight* weights, Index terms, Index panel_step,
                        float* to, Index columns) {
  constexpr int kSums = 8;
  for (Index column = 0; column < columns; column += kLanes) {
    const Weight* panel = weights + column / kPanelWidth * panel_step + column % kPanelWidth;
    const auto add_term = [&](Index i, Vec sum) __attribute__((always_inline)) {
      return fma(splat(a[i]), load_weights(panel + i * kPanelWidth), sum);
    };
    Vec sums[kSums] = {load(to + column)};
    Index term = 0;
    for (; terms - term >= kSums; term += kSums) {
      NNC_UNROLL
      for (int i = 0; i < kSums; ++i) sums[i] = add_term(term + i, sums[i]);
    }
    for (; term < terms; ++term) sums[0] = add_term(term, sums[0]);
    NNC_UNROLL
    for (int i = kSums - 1; i > 0; --i) sums[(i - 1) / 2] += sums[i];
    store(to + column, sums[0]);
  }
}

using BackwardPass = void (*)(const CellArgs&, const BackwardRow&);

template <class Weight>
class BackwardSequence {
 public:
  explicit BackwardSequence(const BackwardArgs<Weight>& args)
      : args_(args), hidden_(args.cell.hidden), width_(args.cell.gates * hidden_) {}

  // A GRU that resets before its product needs that product's gradient first. So it has a second
  // pass, and two products.
  void run(BackwardPass pass, BackwardPass second_pass) const {
    if (args_.cell.peepholes) copy_or_clear(nullptr, 0, args_.beside, 3 * hidden_);
    for (Index row = 0; row < args_.batch; ++row) start_row(row);
    for (Index step = args_.steps - 1; step >= 0; --step) {
      const Index* offsets = args_.cell.gate_offsets;
      apply(pass, step);
      if (second_pass) {
        multiply(step, offsets[gru::kNew], hidden_, kMemory);
        apply(second_pass, step);
      }
      if (step == 0 && !args_.to_initial_h) break;
      if (second_pass) {
        multiply(step, offsets[gru::kUpdate], hidden_, kState);
        multiply(step, offsets[gru::kReset], hidden_, kState);
      } else {
        multiply(step, 0, width_, kState);
      }
    }
    for (Index row = 0; row < args_.batch; ++row) finish_row(row);
  }

 private:
  enum Plane { kState, kMemory };
  // With a tile's columns, this many terms of the weights stay in L2 while the rows pass.
  static constexpr Index kBlockTerms = 512;

  Index length(Index row) const { return args_.lengths ? args_.lengths[row] : args_.steps; }
  float* plane(Plane which, Index row) const {
    return args_.state + (which * args_.batch + row) * whole_panels(hidden_);
  }
  Index position(Index step, Index row) const { return step * args_.batch + row; }
  float* to_sums(Index step, Index row) const {
    return args_.to_sums + position(step, row) * args_.sums_stride;
  }
  float* beside(Index step, Index row) const {
    return args_.beside + position(step, row) * args_.beside_stride;
  }
  // The gradient of the state's product.
  const float* to_product(Index step, Index row) const {
    return args_.cell.linear_before_reset ? beside(step, row) : to_sums(step, row);
  }

  // Nothing flows through the steps past a row's length, or to the initial state of an empty row.
  void start_row(Index row) const {
    const auto start = [&](const float* from, Plane which) {
      copy_or_clear(from && length(row) > 0 ? from + row * hidden_ : nullptr, hidden_,
                    plane(which, row), whole_panels(hidden_));
    };
    start(args_.to_final_h, kState);
    start(args_.to_final_c, kMemory);
    const Index beside_width = args_.cell.linear_before_reset ? width_ : hidden_;
    for (Index step = args_.steps - 1; step >= 0 && step >= length(row); --step) {
      copy_or_clear(nullptr, 0, to_sums(step, row), width_);
      if (args_.cell.gates == 3) copy_or_clear(nullptr, 0, beside(step, row), beside_width);
    }
  }

  void finish_row(Index row) const {
    const auto finish = [&](Plane which, float* to) {
      if (to) copy_or_clear(plane(which, row), hidden_, to + row * hidden_, hidden_);
    };
    finish(kState, args_.to_initial_h);
    finish(kMemory, args_.to_initial_c);
  }

  NNC_INLINE void apply(BackwardPass pass, Index step) const {
    for (Index row = 0; row < args_.batch; ++row) {
      if (step >= length(row)) continue;
      const Index to_y = step * args_.to_y_strides[0] + row * args_.to_y_strides[1];
      pass(args_.cell, {args_.saved + position(step, row) * args_.saved_bytes,
                        args_.previous ? args_.previous + position(step, row) * hidden_ : nullptr,
                        args_.to_y ? args_.to_y + to_y : nullptr, plane(kState, row),
                        plane(kMemory, row), to_sums(step, row), beside(step, row)});
    }
  }

  // Adds to a plane what comes back through `terms` rows of R. Odd steps take the columns
  // backwards, and so start with the weights that are still in the cache.
  NNC_INLINE void multiply(Index step, Index first, Index terms, Plane to) const {
    if (args_.batch == 1 && hidden_ < kTileColumns) {
      if (step >= length(0)) return;
      return add_narrow_product(to_product(step, 0) + first, args_.weights + first * kPanelWidth,
                                terms, width_ * kPanelWidth, plane(to, 0), hidden_);
    }
    const Index last = (hidden_ - 1) & -kTileColumns;
    for (Index i = 0; i <= last; i += kTileColumns) {
      for (Index done = 0; done < terms; done += kBlockTerms) {
        const Index left = terms - done;
        multiply_block(step, first + done, left < kBlockTerms ? left : kBlockTerms,
                       step & 1 ? last - i : i, to);
      }
    }
  }

  void multiply_block(Index step, Index first, Index terms, Index column, Plane to) const {
    const Index columns = hidden_ - column < kTileColumns ? hidden_ - column : kTileColumns;
    const Weight* weights = args_.weights + column * width_ + first * kPanelWidth;
    TileFactors factors;
    factors.run_offsets = &first;
    factors.runs = factors.run_step = 1;
    factors.run_length = terms;
    factors.weight_step = kPanelWidth;
    factors.panel_step = width_ * kPanelWidth;
    TileResult result;
    const float** earlier = result.new_addend(0);
    for (Index row = 0; row < args_.batch;) {
      const Index wanted = next_tile_rows(args_.batch - row);
      for (factors.rows = 0; factors.rows < wanted && row < args_.batch; ++row) {
        if (step >= length(row)) continue;
        earlier[factors.rows] = result.out[factors.rows] = plane(to, row) + column;
        factors.a[factors.rows++] = to_product(step, row);
      }
      if (factors.rows > 0) multiply_rows<Sharing::matrix>(factors, weights, result, columns);
    }
  }

  const BackwardArgs<Weight>& args_;
  const Index hidden_, width_;
};

template <class Weight, class Gates, class Saved>
void recurrent_backward(const BackwardArgs<Weight>& args) {
  using Units = BackwardUnits<Gates, Saved>;
  const Index gates = args.cell.gates;
  const BackwardPass pass = gates == 1   ? reverse_rnn<Units>
                            : gates == 3 ? reverse_gru<Units>
                                         : reverse_lstm<Units, Gates::kIsCustom>;
  const bool resets_first = gates == 3 && !args.cell.linear_before_reset;
  BackwardSequence<Weight>(args).run(pass, resets_first ? reverse_gru_reset<Units> : nullptr);
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_RECURRENT_BACKWARD_H_
