// The kernels that call OpenBLAS. Only the interpreter has them.
#pragma once

#include "runtime/kernel.h"

namespace nnc {

KernelTable openblas_kernels();

}  // namespace nnc
