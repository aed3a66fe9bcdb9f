// Gives each tensor the fewest bits that its model can bear.
#pragma once

#include "driver/calibration/trials.h"

namespace nnc {

// Sets the bits of the tensors that --ranges would round. Each output is to keep a signal-to-noise
// ratio of `decibels` or, where 16 bits leave it less, to lose little more.
void choose_bit_widths(Ranges& ranges, const Trials& trials, double decibels);

}  // namespace nnc
