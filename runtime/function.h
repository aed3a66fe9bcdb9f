// Facts about the scalar functions of kernels/functions.h, read from its table.
#pragma once

#include <string>

#include "kernels/functions.h"
#include "runtime/dtype.h"

namespace nnc {

using kernels::Activation;
using kernels::Fn;

bool accepts(Fn fn, DType dtype);
bool is_comparison(Fn fn);

namespace kernels {
std::string to_string(Fn fn);
std::string to_string(const Activation& activation);  // "Tanh", "Clip(0, 6)"
}  // namespace kernels

}  // namespace nnc

template <>
struct fmt::formatter<nnc::Fn> : nnc::ToStringFormatter {};
