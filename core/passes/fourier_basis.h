// Exporters write a Fourier transform as a layer whose weights are its basis. That need not be
// stored or read.
#pragma once

#include "core/builder/rewrite.h"

namespace nnc {

// What float32 angles, as some exporters compute them, leave of a basis, as a share of its peak.
inline constexpr double kExportersError = 0x1p-16;

// The result of a convolution or a fully connected layer through a float32 transform, if its
// weights are a window times cosines, sines or both, of the frequencies from 0 on, within `error`.
Expr factored_fourier_layer(const Site& site, double error);

}  // namespace nnc
