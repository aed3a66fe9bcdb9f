// What --stft makes of a model that takes and gives a spectrum: another model, whose input and
// output of those names hold a hop of samples. So no command has to know about spectra.
#pragma once

#include "core/ir/graph.h"
#include "core/options.h"
#include "core/transforms/ranges/ranges.h"

namespace nnc {

// Names the two ports in `options.stft`, and drops what the options say of the spectrum's shape.
Model with_stft(const Model& model, Options& options);

// Ranges that were measured with it, under the original model's names.
Ranges without_stft(Ranges ranges, const Options::Stft& stft);

}  // namespace nnc
