// One direction of an RNN, GRU or LSTM over a whole sequence, after the input product.
//
// The recurrent weights have a panel for each gate of 16 units side by side. So one tile holds
// everything that those units need, and their state is updated as soon as it is summed.
#ifndef NNC_KERNELS_RECURRENT_H_
#define NNC_KERNELS_RECURRENT_H_

#include "kernels/gates.h"
#include "kernels/relay.h"

namespace nnc::kernels {
namespace {

// All zeros is the whole sequence. Otherwise `state` carries it from one call to the next.
struct SequencePiece {
  Index task;
  Index first_product, end_product;  // counting two a step for a GRU that takes two
  Index first_time;                  // that `inputs` holds
  Index share, shares;
  Index* tally;  // a Relay's, if shares go through more than one product
  NNC_FIELDS(task, first_product, end_product, first_time, share, shares, tally)
};

// Only a target with a cache gets pieces, so the others have no code for them.
constexpr bool kTakesPieces = kProfile.cache > 0;

// Hidden units are adjacent in every tensor. Those in the second group may be null.
template <class Weight>
struct RecurrentArgs {
  const float* inputs;  // [steps][batch][gates * hidden]
  const Weight* weights;
  float* state;  // scratch: [kStatePlanes][batch][hidden, padded to whole panels]

  const Weight* candidate_weights;  // for a GRU's second product
  const std::int64_t* lengths;
  const float* initial_h;
  const float* initial_c;
  float* y;
  float* final_h;
  float* final_c;
  float* sums;  // scratch for a product that works on the whole batch
  char* saved;  // for gates that save: [steps][batch][saved_bytes]

  Index steps, batch, reverse, saved_bytes;
  Index initial_h_stride, initial_c_stride, y_strides[2];
  SequencePiece piece;
  CellArgs cell;
  NNC_FIELDS(inputs, weights, state, candidate_weights, lengths, initial_h, initial_c, y, final_h,
             final_c, sums, saved, steps, batch, reverse, saved_bytes, initial_h_stride,
             initial_c_stride, y_strides, piece, cell)
};

// Where each row's data is at each step. A row takes part in its first `length` steps.
template <class Weight>
struct Sequence {
  enum Plane { kEvenState, kOddState, kMemory, kGated };

  const RecurrentArgs<Weight>& args;
  Index padded = whole_panels(args.cell.hidden);
  Index first_unit = 0, end_unit = args.cell.hidden;  // that are advanced

  SequenceTask task() const {
    return kTakesPieces ? static_cast<SequenceTask>(args.piece.task) : SequenceTask::whole;
  }
  bool is_whole() const { return task() == SequenceTask::whole; }

  // The same for one share of the units, which has whole panels.
  Sequence share(Index number) const {
    const auto start = [&](Index n) {
      return padded / kPanelWidth * n / args.piece.shares * kPanelWidth;
    };
    const Index end = start(number + 1);
    return {args, padded, start(number), end < end_unit ? end : end_unit};
  }

  Index length(Index row) const { return args.lengths ? args.lengths[row] : args.steps; }
  float* plane(Index which, Index row) const {
    return args.state + (which * args.batch + row) * padded;
  }
  float* state_before(Index step, Index row) const { return plane(step & 1, row); }
  float* y(Index time, Index row) const {
    return args.y ? args.y + time * args.y_strides[0] + row * args.y_strides[1] : nullptr;
  }

  NNC_INLINE CellRow at(Index step, Index row, float* sums) const {
    const Index time = args.reverse ? length(row) - 1 - step : step;
    const Index input_time = kTakesPieces ? time - args.piece.first_time : time;
    return {sums,
            args.inputs + (input_time * args.batch + row) * args.cell.gates * args.cell.hidden,
            state_before(step, row),
            state_before(step + 1, row),
            plane(kMemory, row),
            plane(kGated, row),
            y(time, row),
            args.saved + (time * args.batch + row) * args.saved_bytes};
  }
};

// Copies `count` values, or zeros where there are none, into `room` places.
inline void copy_or_clear(const float* from, Index count, float* to, Index room) {
  for (Index i = 0; i < room; i += kLanes) {
    store_up_to(to + i, from && i < count ? load_up_to(from + i, count - i) : Vec{}, room - i);
  }
}

template <class Weight>
void start_row(const Sequence<Weight>& sequence, Index row) {
  const RecurrentArgs<Weight>& args = sequence.args;
  const float* h = args.initial_h ? args.initial_h + row * args.initial_h_stride : nullptr;
  const float* c = args.initial_c ? args.initial_c + row * args.initial_c_stride : nullptr;
  copy_or_clear(h, args.cell.hidden, sequence.state_before(0, row), sequence.padded);
  copy_or_clear(c, args.cell.hidden, sequence.plane(sequence.kMemory, row), sequence.padded);
}

// Y is zero past a row's length, and a row without steps ends in a zero state.
template <class Weight>
void finish_row(const Sequence<Weight>& sequence, Index row) {
  const RecurrentArgs<Weight>& args = sequence.args;
  const Index hidden = args.cell.hidden, length = sequence.length(row);
  const Index count = length > 0 ? hidden : 0;
  if (args.final_h) {
    copy_or_clear(sequence.state_before(length, row), count, args.final_h + row * hidden, hidden);
  }
  if (args.final_c) {
    copy_or_clear(sequence.plane(sequence.kMemory, row), count, args.final_c + row * hidden,
                  hidden);
  }
  for (Index time = length; args.y && time < args.steps; ++time) {
    copy_or_clear(nullptr, 0, sequence.y(time, row), hidden);
  }
}

// One recurrent product of one step, and what is done with its sums.
template <class Weight>
struct StepProduct {
  Index step;
  const Weight* weights;
  Index plane;  // the state that it multiplies
  Index gates;
  void (*update)(const Strip&);
};

constexpr Index kManyUnits = 2048;

// A large batch has more rows than a processor follows. They arrive while the tile is summed.
NNC_INLINE void prefetch_rows(const CellArgs& cell, const CellRow* rows, Index count, Index unit) {
  for (Index r = 0; r < count; ++r) {
    for (Index gate = 0; gate < cell.gates; ++gate) {
      __builtin_prefetch(rows[r].input + gate * cell.hidden + unit);
    }
    if (rows[r].y) __builtin_prefetch(rows[r].y + unit);
  }
}

// A small batch sums several tiles before it updates them, so that their activations overlap. A
// large one takes a tile at a time, whose weights stay in the cache for all of its rows.
constexpr Index kTilesInStrip = 4;
constexpr Index tiles_in_strip(Index batch) { return batch <= kTileRows ? kTilesInStrip : 1; }

// Runs one recurrent product on the tiles, a strip of units at a time. Odd steps go backwards, and
// so start with the weights that are still in the cache.
template <class Weight>
class PackedStep {
 public:
  static void multiply(const Sequence<Weight>& sequence, const StepProduct<Weight>& product) {
    PackedStep step(sequence, product);
    const Index units = step.tile_units_ * tiles_in_strip(sequence.args.batch);
    step.for_each_part(sequence.first_unit, sequence.end_unit, units,
                       [&](Index first, Index end) { step.multiply_strip(first, end); });
  }

 private:
  PackedStep(const Sequence<Weight>& sequence, const StepProduct<Weight>& product)
      : sequence_(sequence),
        product_(product),
        tile_units_(product.gates > 2 ? kPanelWidth : kTileColumns >> (product.gates - 1)) {
    factors_.run_offsets = &whole_row_;
    const bool state_is_zero = product.step == 0 && !sequence.args.initial_h;
    factors_.runs = state_is_zero ? 0 : 1;
    factors_.run_step = 1;
    factors_.run_length = sequence.args.cell.hidden;
    factors_.weight_step = kPanelWidth;
    factors_.panel_step = factors_.run_length * kPanelWidth;
  }

  // `size` is a power of two.
  template <class Visit>
  NNC_INLINE void for_each_part(Index first, Index end, Index size, Visit visit) const {
    const Index last = (end - first - 1) & -size;
    for (Index i = 0; i <= last; i += size) {
      const Index start = first + (product_.step & 1 ? last - i : i);
      visit(start, start + size < end ? start + size : end);
    }
  }

  // Takes the next rows that are still running, and gives the row after them.
  NNC_INLINE Index gather_rows(Index row, CellRow* rows) {
    const Index batch = sequence_.args.batch, wanted = next_tile_rows(batch - row);
    Index count = 0;
    for (; count < wanted && row < batch; ++row) {
      if (product_.step >= sequence_.length(row)) continue;
      rows[count] = sequence_.at(product_.step, row, buffer_.sums[count]);
      factors_.a[count++] = sequence_.plane(product_.plane, row);
    }
    factors_.rows = count;
    return row;
  }

  NNC_INLINE void multiply_strip(Index first, Index end) {
    const RecurrentArgs<Weight>& args = sequence_.args;
    const Index gates = product_.gates, hidden = args.cell.hidden;
    for (Index row = 0; row < args.batch;) {
      CellRow rows[kTileRows];
      row = gather_rows(row, rows);
      if (factors_.rows == 0) return;
      if (args.batch * hidden >= kManyUnits) prefetch_rows(args.cell, rows, factors_.rows, first);
      for_each_part(first, end, tile_units_, [&](Index unit, Index tile_end) {
        const Index padded = whole_panels(tile_end - unit);
        buffer_.point_at((unit - first) * gates);
        multiply_rows<Sharing::matrix>(factors_, product_.weights + unit * gates * hidden,
                                       buffer_.result, padded * gates);
      });
      product_.update({args.cell, rows, factors_.rows, first, end});
    }
  }

  const Sequence<Weight>& sequence_;
  const StepProduct<Weight>& product_;
  const Index tile_units_;
  const Index whole_row_ = 0;
  TileFactors factors_;
  TileBuffer<kTilesInStrip * kTileColumns> buffer_;
};

// Generated code says which it has, and so links the equations of no other.
enum class CellForm { any, rnn, gru, gru_in_two, lstm };

template <CellForm kCell>
NNC_INLINE CellForm kind_of(const CellArgs& cell) {
  if (kCell != CellForm::any) return kCell;
  if (cell.gates == 3) return cell.linear_before_reset ? CellForm::gru : CellForm::gru_in_two;
  return cell.gates == 1 ? CellForm::rnn : CellForm::lstm;
}

template <class Gates, class Weight>
NNC_INLINE StepProduct<Weight> product_of(const RecurrentArgs<Weight>& args, CellForm cell,
                                          Index number) {
  if (cell == CellForm::gru_in_two) {
    const Index step = number >> 1;
    if (number == 2 * step) return {step, args.weights, step & 1, 2, update_gru_gates<Gates>};
    return {step, args.candidate_weights, Sequence<Weight>::kGated, 1, update_gru_candidate<Gates>};
  }
  if (cell == CellForm::rnn) return {number, args.weights, number & 1, 1, update_rnn<Gates>};
  if (cell == CellForm::gru) return {number, args.weights, number & 1, 3, update_gru<Gates>};
  return {number, args.weights, number & 1, 4, update_lstm<Gates>};
}

// One thread's part in the products from `first` to `end`.
template <class Gates, class Weight, class Advance>
void share_products(const Sequence<Weight>& sequence, CellForm cell, Index first, Index end,
                    const Advance& advance) {
  const SequencePiece& piece = sequence.args.piece;
  const auto work = [&](Index round, Index share) {
    // Other cores wrote most of the state, so all of it is asked for at once.
    const Index number = first + round;
    const float* state = sequence.plane(product_of<Gates>(sequence.args, cell, number).plane, 0);
    for (Index i = 0; i < sequence.args.batch * sequence.padded; i += kPanelWidth) {
      __builtin_prefetch(state + i);
    }
    advance(sequence.share(share), number, number + 1);
  };
  if (piece.tally) return Relay(piece.tally, piece.share, piece.shares).run(end - first, work);
  if (first < end) work(0, piece.share);
}

// Fails if a length is negative or more than the steps.
template <class Gates, CellForm kCell = CellForm::any, class Weight, class Multiply>
bool run_sequence(const RecurrentArgs<Weight>& args, Multiply multiply_step) {
  const Sequence<Weight> sequence{args};
  const auto has_task = [&](SequenceTask task) {
    return sequence.is_whole() || sequence.task() == task;
  };
  Index longest = 0;
  for (Index row = 0; row < args.batch; ++row) {
    const Index length = sequence.length(row);
    if (length < 0 || length > args.steps) return false;
    if (length > longest) longest = length;
    if (has_task(SequenceTask::start)) start_row(sequence, row);
  }
  const CellForm cell = kind_of<kCell>(args.cell);
  const Index in_step = cell == CellForm::gru_in_two ? 2 : 1;
  Index first = 0, end = longest * in_step;
  if (!sequence.is_whole()) {
    first = args.piece.first_product;
    if (args.piece.end_product < end) end = args.piece.end_product;
  }
  const auto advance = [&](const Sequence<Weight> units, Index from, Index to) {
    for (Index number = from; number < to; ++number) {
      multiply_step(units, product_of<Gates>(args, kind_of<kCell>(args.cell), number));
    }
  };
  if (sequence.task() == SequenceTask::share) {
    share_products<Gates>(sequence, cell, first, end, advance);
  } else {
    advance(sequence, first, end);
  }
  if (!has_task(SequenceTask::finish)) return true;
  for (Index row = 0; row < args.batch; ++row) finish_row(sequence, row);
  return true;
}

template <class Weight, class Gates, CellForm kCell = CellForm::any>
bool packed_recurrent(const RecurrentArgs<Weight>& args) {
  return run_sequence<Gates, kCell>(args, PackedStep<Weight>::multiply);
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_RECURRENT_H_
