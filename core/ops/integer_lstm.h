// An LSTM in integers from end to end. `lstm` in compressed_layers.h is the way in.
#pragma once

#include "core/ops/compressed_layers.h"

namespace nnc::ops {

Exprs integer_lstm(const Coded& x, const Lstm& layer, const Coded& h, const Coded& c);

}  // namespace nnc::ops
