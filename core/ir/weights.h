// Which operands are a layer's weights, and how a graph says that they are stored narrow.
//
// A narrow constant is a Dequantize of constants, or a Cast of a 16-bit one to float32. No step
// computes it: a layer reads it as it is stored, and any other node gets its floats ahead of time.
#pragma once

#include "core/ir/graph.h"

namespace nnc {

inline bool is_half(DType dtype) { return dtype == DType::float16 || dtype == DType::bfloat16; }

bool is_narrow_constant(const Value* value);

// Whether an input is what a product, a convolution or a cell multiplies by.
bool takes_weights(const Node& node, std::size_t input);
// The same, or a table whose rows the node looks up.
bool reads_narrow(const Node& node, std::size_t input);
// Whether the node only shows its first input in another way.
bool rearranges(const Node& node);
// If an input is a capture: the value that it is in each of the node's subgraphs.
std::vector<const Value*> captured_as(const Node& node, std::size_t input);

}  // namespace nnc
