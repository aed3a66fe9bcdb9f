// How the elementwise and reducing kernels are called: their loops, and the layout of their
// results.
#pragma once

#include "core/lowering/emitter.h"

namespace nnc {

// The kernels::Sweep over views of one shape, in the memory order of view `leader`.
Operands sweep_over(const std::vector<View>& views, std::size_t leader = 0);

// The fields of kernels::MapArgs that each kernel gives a meaning to, or none.
struct MapParameters {
  Extents options{};
  double alpha = 0, beta = 0;
};

// Calls a kernel of kernels::MapArgs. The operands are broadcast to `out`.
void emit_map(Emitter& emit, std::string_view kernel, const std::vector<View>& operands,
              const View& out, const MapParameters& parameters = {}, std::string_view problem = {});

// Memory in the axis order of the operand that is repeated least, so that layouts carry through.
View allocate_like(Emitter& emit, const Type& type, const std::vector<View>& operands);

// Lets the last call, which read each element of `operands` before it wrote that of `out`, reuse
// the memory of one of them.
void allow_in_place(Emitter& emit, const std::vector<View>& operands, const View& out);

}  // namespace nnc
