// The equations of the RNN, GRU and LSTM cells, applied to sums that a tile has just produced.
#ifndef NNC_KERNELS_GATES_H_
#define NNC_KERNELS_GATES_H_

#include "kernels/activation.h"
#include "kernels/gate_places.h"
#include "kernels/tile.h"
#include "kernels/vector_math.h"

namespace nnc::kernels {
namespace {

// What is the same for every step and row. gate_places.h numbers the gates.
struct CellArgs {
  Index gates;  // 1 for an RNN, 3 for a GRU and 4 for an LSTM
  Index hidden;
  Index gate_offsets[4];    // where each gate starts in a row of the input product
  const float* reset_bias;  // [hidden] or null: what a GRU adds before it applies the reset gate
  const float* peepholes;   // [3][hidden] or null
  Index linear_before_reset, input_forget;
  Activation f, g, h;
  float clip;       // bounds the input of every gate
  float cell_clip;  // bounds an LSTM's new c
  NNC_FIELDS(gates, hidden, gate_offsets, reset_bias, peepholes, linear_before_reset, input_forget,
             f, g, h, clip, cell_clip)
};

// One row of the batch at one step. The state is padded to whole panels, and the rest is not.
struct CellRow {
  float* sums;         // a panel of recurrent sums for each gate, for each panel of units in turn
  const float* input;  // x * W + bias
  const float* previous;
  float* next;
  float* memory;  // an LSTM's c, or a GRU's z between its two products
  float* gated;   // a GRU's r * previous, between its two products
  float* y;       // may be null
  char* saved;    // where the gates are saved, if they are
};

// One vector of hidden units of one row.
struct Units {
  const CellArgs& cell;
  const CellRow& row;
  Index first;
  Index lanes;  // at least kLanes, except at the end of the row
  float* sums;
  Index gate_step = kPanelWidth;  // from one gate's sums to the next one's

  NNC_INLINE Vec unpadded(const float* values) const { return load_up_to(values + first, lanes); }
  NNC_INLINE Vec input(int gate) const { return unpadded(row.input + cell.gate_offsets[gate]); }
  // A slot starts as a gate's recurrent sum, and carries a value from one stage to the next.
  NNC_INLINE Vec slot(int gate) const { return load(sums + gate * gate_step); }
  NNC_INLINE void set_slot(int gate, Vec v) const { store(sums + gate * gate_step, v); }
  NNC_INLINE Vec total(int gate) const { return input(gate) + slot(gate); }
  NNC_INLINE Vec previous() const { return load(row.previous + first); }
  NNC_INLINE Vec memory() const { return load(row.memory + first); }

  NNC_INLINE void set_state(Vec h) const {
    store(row.next + first, h);
    if (row.y) store_up_to(row.y + first, h, lanes);
  }
  NNC_INLINE void blend_state(Vec update, Vec candidate) const {
    set_state(fma(update, previous(), (1.0f - update) * candidate));
  }
};

// The equations name the place of each value that a backward pass would need. Those that save it
// there are in saving_gates.h.
struct SavesNothing {
  static NNC_INLINE void save(const Units&, int, Vec) {}
  static NNC_INLINE void save_slope(const Units&, int, Vec) {}
};

// The usual activations, without a clip, peepholes or coupled gates.
struct StandardGates : SavesNothing {
  static constexpr bool kIsCustom = false;
  static NNC_INLINE Vec squash(const Units&, int, Vec x) { return tanh(x); }  // an RNN's f
  static NNC_INLINE Vec f(const Units&, int, Vec x) { return sigmoid(x); }
  static NNC_INLINE Vec g(const Units&, int, Vec x) { return tanh(x); }
  static NNC_INLINE Vec h(const Units&, int, Vec x) { return tanh(x); }
};

// The standard activations, in half the time from input to result.
struct QuickGates : SavesNothing {
  static constexpr bool kIsCustom = false;
  static NNC_INLINE Vec squash(const Units&, int, Vec x) { return quick_tanh(x); }
  static NNC_INLINE Vec f(const Units&, int, Vec x) { return quick_sigmoid(x); }
  static NNC_INLINE Vec g(const Units&, int, Vec x) { return quick_tanh(x); }
  static NNC_INLINE Vec h(const Units&, int, Vec x) { return quick_tanh(x); }
};

struct CustomGates : SavesNothing {
  static constexpr bool kIsCustom = true;
  static NNC_INLINE Vec squash(const Units& at, int, Vec x) { return gate(at.cell, at.cell.f, x); }
  static NNC_INLINE Vec f(const Units& at, int, Vec x) { return gate(at.cell, at.cell.f, x); }
  static NNC_INLINE Vec g(const Units& at, int, Vec x) { return gate(at.cell, at.cell.g, x); }
  static NNC_INLINE Vec h(const Units& at, int, Vec x) { return apply(at.cell.h, x); }

  static Vec gate(const CellArgs& cell, const Activation& activation, Vec x) {
    return apply(activation, clamp(x, -cell.clip, cell.clip));
  }
  static NNC_NOINLINE Vec apply(const Activation& activation, Vec x) {
    float lanes[kLanes];
    store(lanes, x);
    activate(activation, lanes, lanes, kLanes);
    return load(lanes);
  }
};

// The units of some rows that one tile has summed.
struct Strip {
  const CellArgs& cell;
  const CellRow* rows;
  Index row_count;
  Index first, end;

  // One stage of an update. No stage has an activation that waits for another, so that a processor
  // overlaps many of them.
  template <int kGates, class Stage>
  NNC_INLINE void for_each(Stage stage) const {
    for (const CellRow* row = rows; row != rows + row_count; ++row) {
      float* sums = row->sums;
      Index unit = first;
      while (end - unit >= kLanes) {
        stage(Units{cell, *row, unit, kLanes, sums});
        unit += kLanes;
        sums += unit % kPanelWidth == 0 ? kLanes + (kGates - 1) * kPanelWidth : kLanes;
      }
      if (kLanes > 1 && unit < end)
        stage(Units{cell, *row, unit, (end - unit) & (kLanes - 1), sums});
    }
  }
};

#define NNC_STAGE [&](const Units& units) __attribute__((always_inline))

template <class Gates, class Rows = Strip>
NNC_INLINE void update_rnn(const Rows& strip) {
  strip.template for_each<1>(
      NNC_STAGE { units.set_state(Gates::squash(units, 0, units.total(0))); });
}

// A GRU that resets after its product.
template <class Gates, class Rows = Strip>
NNC_INLINE void update_gru(const Rows& strip) {
  using namespace gru;
  const CellArgs& cell = strip.cell;
  strip.template for_each<3>(NNC_STAGE {
    Vec linear = units.slot(kNew);
    if (cell.reset_bias) linear += units.unpadded(cell.reset_bias);
    Gates::save(units, kLinear, linear);
    const Vec reset = Gates::f(units, kReset, units.total(kReset));
    units.set_slot(kNew, fma(reset, linear, units.input(kNew)));
    units.set_slot(kUpdate, Gates::f(units, kUpdate, units.total(kUpdate)));
  });
  strip.template for_each<3>(NNC_STAGE {
    units.blend_state(units.slot(kUpdate), Gates::g(units, kNew, units.slot(kNew)));
  });
}

// A GRU that resets before its product needs all of r first, so it takes two products.
template <class Gates, class Rows = Strip>
NNC_INLINE void update_gru_gates(const Rows& strip) {
  using namespace gru;
  strip.template for_each<2>(NNC_STAGE {
    const Vec reset = Gates::f(units, kReset, units.total(kReset));
    store(units.row.gated + units.first, reset * units.previous());
    store(units.row.memory + units.first, Gates::f(units, kUpdate, units.total(kUpdate)));
  });
}

template <class Gates, class Rows = Strip>
NNC_INLINE void update_gru_candidate(const Rows& strip) {
  using namespace gru;
  strip.template for_each<1>(NNC_STAGE {
    units.blend_state(units.memory(), Gates::g(units, kNew, units.input(kNew) + units.slot(0)));
  });
}

template <class Gates, class Rows = Strip>
NNC_INLINE void update_lstm(const Rows& strip) {
  using namespace lstm;
  const CellArgs& cell = strip.cell;
  const Vec bound = splat(cell.cell_clip);
  auto gate = [&](const Units& units, int which) __attribute__((always_inline)) {
    Vec x = units.total(which);
    if (Gates::kIsCustom && cell.peepholes) {
      x = fma(units.unpadded(cell.peepholes + which * cell.hidden), units.memory(), x);
    }
    return Gates::f(units, which, x);
  };
  strip.template for_each<4>(NNC_STAGE {
    const Vec candidate = Gates::g(units, kCandidate, units.total(kCandidate));
    const Vec input = gate(units, kInput);
    const Vec forget = Gates::kIsCustom && cell.input_forget ? 1.0f - input : gate(units, kForget);
    const Vec memory = fma(forget, units.memory(), input * candidate);
    Gates::save(units, kMemoryBefore, units.memory());
    Gates::save_slope(units, kMemoryBefore, abs(memory) <= bound ? splat(1) : Vec{});
    store(units.row.memory + units.first, at_most(at_least(memory, -bound), bound));
  });
  strip.template for_each<4>(NNC_STAGE {
    units.set_state(Gates::h(units, kSquashed, units.memory()) * gate(units, kOutput));
  });
}

#undef NNC_STAGE

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_GATES_H_
