#include "core/ir/folding.h"

#include "core/ir/ops.h"
#include "core/ir/weights.h"

namespace nnc {
namespace {

using FoldedInputs = std::vector<std::optional<Tensor>>;

std::string name_of_fold(const Op& op, const FoldedInputs& inputs) {
  std::string name(op.class_name());
  for (const Attribute& attribute : op.attributes()) name += ";" + attribute.text;
  for (const std::optional<Tensor>& input : inputs) {
    const Digest key = input ? input->key() : Digest{};
    name += fmt::format(";{:x}.{:x} {}", key[0], key[1], input ? to_string(*input) : "");
  }
  return name;
}

const TensorSource* first_source(const FoldedInputs& inputs) {
  for (const std::optional<Tensor>& input : inputs) {
    if (input && input->source()) return input->source();
  }
  return nullptr;
}

}  // namespace

Folding::Folding(Op op, FoldedInputs inputs, Type result)
    : TensorSource(name_of_fold(op, inputs), first_source(inputs)),
      op(std::move(op)),
      inputs(std::move(inputs)),
      result(std::move(result)) {}

const Folding* folding_of(const Tensor& tensor) {
  return dynamic_cast<const Folding*>(tensor.source());
}

StoredForm::StoredForm(const Tensor& constant) : tensor(constant) {
  while (const Folding* folding = folding_of(tensor)) {
    const auto* transpose = folding->op.as<Transpose>();
    const Tensor input = folding->inputs[0].value();
    if (transpose && transpose->permutation == Extents{1, 0} &&
        folding->result == type_of(tensor)) {
      is_transposed = !is_transposed;
      tensor = input;
    } else if (folding->op.as<Cast>() && is_half(input.dtype()) &&
               tensor.dtype() == DType::float32) {
      tensor = input.reshaped(tensor.extents());
    } else {
      break;
    }
  }
}

}  // namespace nnc
