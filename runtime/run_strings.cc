#include "runtime/run_strings.h"

#include <algorithm>

namespace nnc {

void RunStrings::begin_run() {
  if (!own_) return;
  std::rotate(tables_.begin(), tables_.end() - 1, tables_.end());
  if (tables_[0].use_count() == 1) {
    tables_[0]->clear();
  } else {
    tables_[0] = std::make_shared<StringTable>(own_);
  }
}

const void* RunStrings::encode(std::size_t input, const Tensor& tensor) {
  if (tensor.dtype() != DType::string) return tensor.data();
  if (inputs_.size() <= input) inputs_.resize(input + 1);
  std::vector<StringCode>& codes = inputs_[input];
  codes.resize(tensor.size());
  tensor.intern_in(*table(), codes);
  return codes.data();
}

void RunStrings::decode(Tensor& output) const {
  if (output.dtype() == DType::string) output.set_strings(tables_[0]);
}

}  // namespace nnc
