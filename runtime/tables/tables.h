// The kernel tables. Each name is a file of this folder, and the function that it defines.
#pragma once

#include "runtime/kernel.h"

// NAME.cc, built once.
#define NNC_PLAIN_TABLES(X) X(algorithms) X(arithmetic) X(micro) X(movement)

// hot_NAME.cc, built once for each instruction set.
#define NNC_HOT_TABLES(X) \
  X(attention) X(coded) X(convolutions) X(elementwise) X(integer) X(products) X(quantized)

#define NNC_DECLARE_TABLE(name) KernelTable name();
// Its features have commas between them.
#define NNC_DECLARE_ISA NNC_HOT_TABLES(NNC_DECLARE_TABLE) extern const char kFeatures[];

// clang-format off
namespace nnc::tables {
NNC_PLAIN_TABLES(NNC_DECLARE_TABLE)
namespace baseline { NNC_DECLARE_ISA }
namespace avx2 { NNC_DECLARE_ISA }
namespace avx512 { NNC_DECLARE_ISA }
namespace neon { NNC_DECLARE_ISA }
}  // namespace nnc::tables
// clang-format on
