// Padding, for Pad and for the operators that slide a window.
#pragma once

#include "core/lowering/emitter.h"

namespace nnc {

// `x` with the scalar `value` around it, in new memory that is stored in `axis_order`. Negative
// amounts crop.
View pad_with(Emitter& emit, const View& x, const Shape& begin, const Shape& end, const View& value,
              const Extents& axis_order);

// An image [N, C, spatial...], or a copy of it, whose channels are adjacent.
View with_channels_last(Emitter& emit, const View& image);

// Fills the margins of `out` with the scalar `value`, and gives what lies inside them.
View fill_margins(Emitter& emit, const View& out, const Shape& begin, const Shape& end,
                  const View& value);

}  // namespace nnc
