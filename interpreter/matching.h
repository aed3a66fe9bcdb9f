// Whether a program takes a caller's inputs.
#pragma once

#include "core/pipeline.h"

namespace nnc {

// If it does, `dims` holds the values of its symbols. Allocates nothing once `dims` has room.
bool matches(const Program& program, const Feeds& feeds, Extents& dims);

}  // namespace nnc
