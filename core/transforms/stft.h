// The two ends of --stft: from a hop of samples to the spectrum that a model takes, and from what
// it gives back to a hop of samples. Each carries the part in which frames overlap.
#pragma once

#include <optional>

#include "core/builder/builder.h"

namespace nnc {

// How a tensor holds one frame's bins. Its other axes are 1, or symbols that then must be.
enum class SpectrumLayout { real, parts_last, parts_first };
std::optional<SpectrumLayout> spectrum_layout(const Shape& shape, std::int64_t bins);

// An error if no synthesis window can undo these frames.
void check_invertible(const Options::Stft& stft);

struct Analysis {
  Expr features;  // of the model's type: the spectrum, or its magnitudes
  Expr spectrum;  // float32 [bins, 2]
  Expr history;   // for the next call
};
// samples [hop], history [delay]
Analysis analyze(const Expr& samples, const Expr& history, const Type& features,
                 const Options::Stft& stft);

struct Synthesis {
  Expr samples;
  Expr overlap;  // for the next call
};
// The model's `result`, the spectrum that was analyzed, overlap [delay]
Synthesis synthesize(const Expr& result, const Expr& spectrum, const Expr& overlap,
                     const Options::Stft& stft);

}  // namespace nnc
