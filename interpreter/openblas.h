// The kernels that call OpenBLAS. Only the interpreter has them.
#pragma once

#include "runtime/kernel.h"

namespace nnc {

KernelTable openblas_kernels();

// A threaded OpenBLAS starts workers when it is loaded, which hold every core for a while.
void keep_openblas_to_one_thread();

}  // namespace nnc
