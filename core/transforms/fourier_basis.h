// Exporters write a Fourier transform as a layer whose weights are its basis. That must not be
// rounded, but it need not be stored either.
#pragma once

#include "core/builder/rewrite.h"

namespace nnc {

// The result of a convolution or a fully connected layer as two small float32 products, if its
// weights are a window times cosines, sines or both, of the frequencies from 0 on.
Expr factored_fourier_layer(const Site& site);

}  // namespace nnc
