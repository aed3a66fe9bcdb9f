// Short formulas and checks over the other recipes.
#pragma once

#include "core/ops/basics.h"
#include "core/ops/recurrent.h"

namespace nnc::ops {

// For integers the bounds are rounded inward, and one outside the type is none.
Expr clamp_to(const Expr& x, double low, double high);
Expr finite_mask(const Expr& x);
Expr square_of_difference(const Expr& a, const Expr& b);
// Rounds down for integers, and not at all for floats.
Expr python_quotient(const Expr& a, const Expr& b);
// x over its L2 norm. `guard` joins the sum of squares and epsilon.
Expr unit_length(const Expr& input, const Extents& axes, Fn guard, double epsilon);
// A size of -1 is the length of its axis. The last listed axis has the real signal, if any.
Expr fourier_over(Expr z, const Extents& axes, const Shape& sizes, bool inverse, bool real);
// An error if rounding up would give `pooled` a last window that starts past x.
void expect_windows_touch(const Expr& x, const Expr& pooled, const Window& window);
// Summed biases as the input's and then the state's. A GRU may keep the state's last one apart.
Expr unsummed_biases(const CellSpec& spec, const Expr& bias, const Dim& hidden);
// Converters spell "all steps" as the number of steps, broadcast over the batch.
bool are_all_steps(Expr lengths, const Dim& steps);

// A short window lies in the middle of the frame.
Expr centered_window(const Expr& window, const Dim& length);
// Booleans are bits too.
Expr bits_and(const Expr& a, const Expr& b);
Expr bits_or(const Expr& a, const Expr& b);
Expr bits_xor(const Expr& a, const Expr& b);
Expr bits_not(const Expr& x);
// A slope that is a vector as long as the channels lies along them.
Expr channel_prelu(const Expr& x, const Expr& slope);

}  // namespace nnc::ops
