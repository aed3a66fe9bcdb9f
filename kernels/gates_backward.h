// The equations of gates.h, backward: from the gradient of a cell's new state to those of its
// gates' sums, in one pass over what the forward step saved.
#ifndef NNC_KERNELS_GATES_BACKWARD_H_
#define NNC_KERNELS_GATES_BACKWARD_H_

#include "kernels/saving_gates.h"

namespace nnc::kernels {
namespace {

// One row of the batch at one step. A name that starts with `to_` is the gradient that goes there.
struct BackwardRow {
  const char* saved;
  const float* previous;  // a GRU's h before the step
  const float* to_y;      // may be null
  // Padded to whole panels. The pass leaves here what reaches the old h directly, and the step's
  // product adds the rest.
  float* to_h;
  float* to_memory;  // padded too: for an LSTM's c, or for a GRU's r * previous
  float* to_sums;    // [gates * hidden]
  float* beside;     // see BackwardArgs
};

// One vector of hidden units of one row.
template <class Gates, class Saved>
struct BackwardUnits {
  const CellArgs& cell;
  const BackwardRow& row;
  Index first;
  Index lanes;

  template <class Pass>
  static NNC_INLINE void for_each(const CellArgs& cell, const BackwardRow& row, Pass pass) {
    Index unit = 0;
    for (; cell.hidden - unit >= kLanes; unit += kLanes) {
      pass(BackwardUnits{cell, row, unit, kLanes});
    }
    if (unit < cell.hidden) pass(BackwardUnits{cell, row, unit, cell.hidden & (kLanes - 1)});
  }

  NNC_INLINE Vec read(const float* values) const { return load_up_to(values + first, lanes); }
  NNC_INLINE void write(float* values, Vec v) const { store_up_to(values + first, v, lanes); }
  NNC_INLINE Vec saved(int place) const { return at(value_place<Gates>(cell, place)); }

  NNC_INLINE Vec to_h() const {
    return row.to_y ? load(row.to_h + first) + read(row.to_y) : load(row.to_h + first);
  }
  NNC_INLINE void set_to_h(Vec v) const { store(row.to_h + first, v); }
  NNC_INLINE Vec to_memory() const { return load(row.to_memory + first); }
  NNC_INLINE void set_to_memory(Vec v) const { store(row.to_memory + first, v); }
  NNC_INLINE void set_to_sum(int gate, Vec v) const {
    write(row.to_sums + cell.gate_offsets[gate], v);
  }

  // Take a gradient back through the activation at a place, which by default is the one named.
  NNC_INLINE Vec through_sigmoid(int place, Vec gradient) const {
    return Gates::kIsCustom ? through(place, gradient) : gradient * sigmoid_slope(saved(place));
  }
  NNC_INLINE Vec through_tanh(int place, Vec gradient) const {
    return Gates::kIsCustom ? through(place, gradient) : gradient * tanh_slope(saved(place));
  }
  // Nothing passes where the function is flat, even if the gradient is infinite.
  NNC_INLINE Vec through(int place, Vec gradient) const {
    const Vec slope = at(slope_place(cell, place));
    return slope == 0 ? Vec{} : gradient * slope;
  }

  NNC_INLINE Vec at(Index start) const {
    return load_weights(reinterpret_cast<const Saved*>(row.saved) + start + first);
  }
};

#define NNC_PASS [&](const Units& units) __attribute__((always_inline))

template <class Units>
void reverse_rnn(const CellArgs& cell, const BackwardRow& row) {
  Units::for_each(
      cell, row, NNC_PASS {
        units.set_to_sum(0, units.through_tanh(0, units.to_h()));
        units.set_to_h(Vec{});
      });
}

// All of a GRU that resets after its product, and else the part before its first product.
template <class Units>
void reverse_gru(const CellArgs& cell, const BackwardRow& row) {
  using namespace gru;
  Units::for_each(
      cell, row, NNC_PASS {
        const Vec to_h = units.to_h(), update = units.saved(kUpdate);
        const Vec change = units.read(row.previous) - units.saved(kNew);
        const Vec to_update = units.through_sigmoid(kUpdate, to_h * change);
        const Vec to_new = units.through_tanh(kNew, to_h * (1.0f - update));
        units.set_to_h(to_h * update);
        units.set_to_sum(kUpdate, to_update);
        units.set_to_sum(kNew, to_new);
        if (!cell.linear_before_reset) return units.set_to_memory(Vec{});

        const Vec to_reset = units.through_sigmoid(kReset, to_new * units.saved(kLinear));
        units.set_to_sum(kReset, to_reset);
        units.write(row.beside + cell.gate_offsets[kUpdate], to_update);
        units.write(row.beside + cell.gate_offsets[kReset], to_reset);
        units.write(row.beside + cell.gate_offsets[kNew], to_new * units.saved(kReset));
      });
}

template <class Units>
void reverse_gru_reset(const CellArgs& cell, const BackwardRow& row) {
  using namespace gru;
  Units::for_each(
      cell, row, NNC_PASS {
        const Vec to_gated = units.to_memory();
        const Vec reset = units.saved(kReset), previous = units.read(row.previous);
        units.set_to_sum(kReset, units.through_sigmoid(kReset, to_gated * previous));
        units.set_to_h(fma(to_gated, reset, load(row.to_h + units.first)));
        units.write(row.beside, reset * previous);
      });
}

template <class Units, bool kIsCustom>
void reverse_lstm(const CellArgs& cell, const BackwardRow& row) {
  using namespace lstm;
  const bool is_coupled = kIsCustom && cell.input_forget;
  Units::for_each(
      cell, row, NNC_PASS {
        const Vec to_h = units.to_h(), before = units.saved(kMemoryBefore);
        const Vec input = units.saved(kInput), candidate = units.saved(kCandidate);
        const Vec forget = is_coupled ? 1.0f - input : units.saved(kForget);
        // Finishes a gate, and adds to the gradient of the c that it peeps at.
        auto gate = [&](int which, Vec to_gate, Vec c, Vec& to_c) __attribute__((always_inline)) {
          const Vec to_sum = units.through_sigmoid(which, to_gate);
          units.set_to_sum(which, to_sum);
          if (!kIsCustom || !cell.peepholes) return;
          float* to_peephole = row.beside + which * cell.hidden;
          units.write(to_peephole, fma(to_sum, c, units.read(to_peephole)));
          to_c = fma(to_sum, units.read(cell.peepholes + which * cell.hidden), to_c);
        };

        const Vec after = fma(forget, before, input * candidate);
        Vec to_after =
            units.to_memory() + units.through_tanh(kSquashed, to_h * units.saved(kOutput));
        gate(kOutput, to_h * units.saved(kSquashed), clamp(after, -cell.cell_clip, cell.cell_clip),
             to_after);
        if (kIsCustom) to_after = units.through(kMemoryBefore, to_after);

        Vec to_before = to_after * forget;
        units.set_to_sum(kCandidate, units.through_tanh(kCandidate, to_after * input));
        gate(kInput, to_after * (is_coupled ? candidate - before : candidate), before, to_before);
        if (is_coupled) {
          units.set_to_sum(kForget, Vec{});
        } else {
          gate(kForget, to_after * before, before, to_before);
        }
        units.set_to_memory(to_before);
        units.set_to_h(Vec{});
      });
}

#undef NNC_PASS

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_GATES_BACKWARD_H_
