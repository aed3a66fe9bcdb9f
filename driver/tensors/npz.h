// NumPy's .npz files: ZIP archives of .npy files, compressed or not.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/tensor.h"

struct zip;

namespace nnc {

class NpzFile {
 public:
  explicit NpzFile(const std::string& path);

  const std::vector<std::string>& names() const { return names_; }
  Tensor read(const std::string& name, std::int64_t most_bytes) const;

 private:
  std::shared_ptr<zip> archive_;
  std::vector<std::string> names_;
};

}  // namespace nnc
