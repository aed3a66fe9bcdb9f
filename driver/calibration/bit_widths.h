// Gives each tensor the fewest bits that its model can bear.
#pragma once

#include "driver/calibration/trials.h"

namespace nnc {

// Sets the bits of the tensors that --ranges would round. Each output is to keep a signal-to-noise
// ratio of `decibels` or, where 8-bit weights alone leave it less, to lose little more than they
// do.
void choose_bit_widths(Ranges& ranges, const Trials& trials, double decibels);

}  // namespace nnc
