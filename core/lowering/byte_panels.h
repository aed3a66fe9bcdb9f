// Lays 8-bit weights out in the panels that kernels/integer_layout.h describes.
#pragma once

#include "core/lowering/emitter.h"

namespace nnc {

// Which steps of a run share a word.
enum class WordSteps {
  four,
  in_pairs,  // for int16 activations: the first two of four take the even bytes
  taps,      // kTapsPerWord of them
};

std::int64_t steps_per_word(WordSteps steps);

// From b [G, depth..., N], whose depth is runs of this length, to [G, panels, rows, a row's bytes].
// Unsigned weights are stored less kByteBias. The work is done ahead of the run where it can be.
View prepare_byte_panels(Emitter& emit, const View& b, const Dim& run,
                         WordSteps steps = WordSteps::four);

}  // namespace nnc
