// Seeing the integers behind float tensors, in the graph that a pass reads.
#pragma once

#include <optional>

#include "core/builder/rewrite.h"
#include "core/ops/integer.h"
#include "core/ops/quantized.h"

namespace nnc {

// Whether the node only picks and rearranges elements of its first input.
bool moves_one_tensor(const Node& node);

// The inputs that may be rounded in place of the node's result, with the same outcome: it moves
// their elements, picks the largest or least, or clips them. For other nodes there are none.
std::vector<std::size_t> inputs_rounded_alike(const Node& node);

// ---- The nodes that have a form in integers, besides those and the products

bool combines_two(const Node& node);  // by a sum, a difference or a product
// The one input that is no constant, if the node applies the same function to each of its elements.
const Value* argument_of_function(const Node& node);
// Of a node that takes means over whole windows of [N, C, spatial...], zero padding included.
std::optional<Window> averaging_window(const Node& node);

// The bounds, if the function is the identity between them and constant beyond.
std::optional<std::pair<float, float>> clip_bounds(const Activation& function);

// ---- Integers that stand for reals

// Whether the integer ops take it.
inline bool is_activation_type(DType dtype) { return is_byte(dtype) || dtype == DType::int16; }

// The bytes or int16 that a Dequantize made x from, in the new graph. The scale and the zero point
// are scalars or, along `axis`, vectors. With scalars, x may have been moved since.
std::optional<ops::Quantized> dequantized(const Site& site, const Value* x, int axis = -1);

// Nothing unless the scale is one normal positive constant, and the zero point a value of `dtype`.
std::optional<ops::Coding> constant_coding(DType dtype, const Expr& scale, const Expr& zero);

// Whether `values`, broadcast to this rank, varies along `axis` at most. -1 is no axis.
bool varies_only_along(const Shape& values, int rank, int axis);

}  // namespace nnc
