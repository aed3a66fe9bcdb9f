// Lays tensors one after another in huge pages. On its own, a tensor lies in such pages only for
// each whole 2 MiB of it, and reading many weights from memory would wait for address translations.
#pragma once

#include <memory>
#include <optional>

#include "runtime/tensor.h"

namespace nnc {

class HugePagePool {
 public:
  // Zeros. Nothing where the pool would not help, or not be worth the unused end of its last page:
  // for a tiny or a vast tensor, and until it has been asked for many bytes.
  std::optional<Tensor> take(DType dtype, const Extents& extents);

 private:
  std::int64_t asked_ = 0;
  std::weak_ptr<Tensor> block_;  // which its tensors keep alive
  std::int64_t used_ = 0;
};

}  // namespace nnc
