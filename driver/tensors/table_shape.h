// Which of an input's axes a table's rows and columns lie along.
#pragma once

#include "core/ir/graph.h"

namespace nnc {

// Whether the input's shape fixes that many columns, and they are more than one.
bool has_axes_for_columns(const Declaration& input, std::int64_t columns);

// `table` is [rows, columns]. The result has the input's axes, or one more in front for a stack of
// frames. The columns go to axes that the input fixes, and the rows to one that is not 1.
Tensor fit_table(const Tensor& table, const Declaration& input);

}  // namespace nnc
