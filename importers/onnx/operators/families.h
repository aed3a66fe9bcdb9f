// The families of operators, and what they share. Family `x` is the table that `x_operators()`
// gives, in x.cc.
#pragma once

#include "core/ops/pooling.h"
#include "core/ops/quantized.h"
#include "importers/onnx/operator.h"

// clang-format off
#define NNC_OPERATOR_FAMILIES(X) \
  X(attention)                   \
  X(constant)                    \
  X(control)                     \
  X(conversion)                  \
  X(fused)                       \
  X(grouped_query)               \
  X(indexing)                    \
  X(math)                        \
  X(ml_features)                 \
  X(ml_svm)                      \
  X(ml_trees)                    \
  X(movement)                    \
  X(multi_head)                  \
  X(ngram)                       \
  X(normalization)               \
  X(packed)                      \
  X(quantization)                \
  X(random)                      \
  X(recurrent)                   \
  X(reduction)                   \
  X(sampling)                    \
  X(sequence)                    \
  X(spectral)                    \
  X(strings)                     \
  X(training)                    \
  X(window)
// clang-format on

namespace nnc::importer {

using namespace ops;

#define NNC_DECLARE_FAMILY(family) OperatorTable family##_operators();
NNC_OPERATOR_FAMILIES(NNC_DECLARE_FAMILY)
#undef NNC_DECLARE_FAMILY

// A list that older opsets give as an attribute and newer ones as an input.
std::optional<Extents> attribute_or_input(const std::optional<Extents>& attribute,
                                          const Expr& input);

Convolution read_convolution(NodeReader& node);
Pooling read_pooling(NodeReader& node, bool count_pads = false);
std::optional<float> read_attention_scale(NodeReader& node);  // ONNX Runtime's, where 0 is none

// x, if its values are bytes, and its parameters' types suit them.
Quantized checked_bytes(const Quantized& x);

}  // namespace nnc::importer
