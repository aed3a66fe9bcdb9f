// A constant that a file holds as its bare elements.
#pragma once

#include "importers/files.h"
#include "runtime/tensor.h"

namespace nnc::importer {

// `stored` has exactly the bytes that it takes. Of several elements in a byte, the first is in the
// low bits. A large tensor of a large file stays there, and is deferred.
Tensor raw_tensor(DType dtype, const Extents& extents, const FileContents& stored);

}  // namespace nnc::importer
