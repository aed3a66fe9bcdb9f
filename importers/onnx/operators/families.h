// The families of operators. Family `x` is the table that `x_operators()` gives, in x.cc.
#pragma once

#include "importers/onnx/operator.h"

// clang-format off
#define NNC_OPERATOR_FAMILIES(X) \
  X(activation)                  \
  X(constant)                    \
  X(control_flow)                \
  X(conversion)                  \
  X(convolution)                 \
  X(indexing)                    \
  X(loop)                        \
  X(math)                        \
  X(matrix)                      \
  X(movement)                    \
  X(normalization)               \
  X(pooling)                     \
  X(recurrent)                   \
  X(reduction)                   \
  X(resize)                      \
  X(sequence)                    \
  X(shape)
// clang-format on

namespace nnc::importer {

#define NNC_DECLARE_FAMILY(family) OperatorTable family##_operators();
NNC_OPERATOR_FAMILIES(NNC_DECLARE_FAMILY)
#undef NNC_DECLARE_FAMILY

}  // namespace nnc::importer
