// Splits work between threads, where there is enough for that to pay. Costs are in multiply-adds.
// They and the extents may be symbolic: each run then decides how many parts it has.
#pragma once

#include <functional>
#include <vector>

#include "core/lowering/emitter.h"

namespace nnc {

// What it costs to read or write an element.
inline constexpr std::int64_t kElementCost = 8;

// How many threads pay for work of this cost.
Dim parts_worth(const Emitter& emit, const Dim& cost);

struct Stretch {
  Dim first{}, count{};
};

// Within a part: its share of 0..extent, which is cut evenly into `parts` runs of whole `grain`s.
Stretch stretch_of_part(Emitter& emit, const Dim& extent, std::int64_t grain, const Dim& parts,
                        const Dim& part);

// Cuts 0..extent into at most `parts` runs of whole `grain`s, which write apart. `emit_part` is
// called once, with symbols for the run, and what it allocates is each run's own.
using RangeEmitter = std::function<void(const Dim& first, const Dim& count)>;
void cut_range(Emitter& emit, const Dim& extent, std::int64_t grain, const Dim& parts,
               const RangeEmitter& emit_part);

// The same, into as many runs as the cost of the whole is worth.
void share_range(Emitter& emit, const Dim& extent, std::int64_t grain, const Dim& cost,
                 const RangeEmitter& emit_part);

// The same, but a long run comes in a few pieces, which a thread that is ahead may take over. So
// `emit_part` should be cheap to start. No piece is shorter than the whole over `most_pieces`.
void share_in_pieces(Emitter& emit, const Dim& extent, std::int64_t grain, const Dim& cost,
                     const Dim& most_pieces, const RangeEmitter& emit_part);

// For the next Parallel step: see kernels/tally.h.
View new_tally(Emitter& emit, std::int64_t parts);

// Cuts views of one shape along an outer axis of the first, which is the one that is written.
void share_views(Emitter& emit, const std::vector<View>& views, const Dim& cost,
                 const std::function<void(const std::vector<View>&)>& emit_part);

// Of two axes with the same bound, the inner is a sequence where the outer is a batch.
bool is_likely_longer(const Dim& inner, const Dim& outer);

}  // namespace nnc
