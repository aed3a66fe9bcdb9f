// A folded constant that is computed only when it is read. It says what it was folded from, so a
// layer can read that instead.
#pragma once

#include "core/ir/op.h"
#include "runtime/signature.h"
#include "runtime/tensor_source.h"

namespace nnc {

class Folding : public TensorSource {
 public:
  Folding(Op op, std::vector<std::optional<Tensor>> inputs, Type result);

  const Op op;
  const std::vector<std::optional<Tensor>> inputs;
  const Type result;
};

const Folding* folding_of(const Tensor& tensor);  // null for any other tensor

// What a constant is made of, if it only widens halves or transposes a matrix, and else itself.
struct StoredForm {
  explicit StoredForm(const Tensor& constant);

  Tensor tensor;
  bool is_transposed = false;
};

}  // namespace nnc
