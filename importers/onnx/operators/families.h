// The families of operators. Family `x` is the table that `x_operators()` gives, in x.cc.
#pragma once

#include "importers/onnx/operator.h"

// clang-format off
#define NNC_OPERATOR_FAMILIES(X) \
  X(accumulation)                \
  X(activation)                  \
  X(constant)                    \
  X(control_flow)                \
  X(conversion)                  \
  X(convolution)                 \
  X(einsum)                      \
  X(indexing)                    \
  X(loop)                        \
  X(math)                        \
  X(matrix)                      \
  X(ml_features)                 \
  X(ml_trees)                    \
  X(movement)                    \
  X(ngram)                       \
  X(normalization)               \
  X(pooling)                     \
  X(quantization)                \
  X(quantized_lstm)              \
  X(quantized_products)          \
  X(random)                      \
  X(recurrent)                   \
  X(reduction)                   \
  X(resize)                      \
  X(sampling)                    \
  X(selection)                   \
  X(sequence)                    \
  X(shape)                       \
  X(spectral)                    \
  X(unpooling)
// clang-format on

namespace nnc::importer {

#define NNC_DECLARE_FAMILY(family) OperatorTable family##_operators();
NNC_OPERATOR_FAMILIES(NNC_DECLARE_FAMILY)
#undef NNC_DECLARE_FAMILY

}  // namespace nnc::importer
