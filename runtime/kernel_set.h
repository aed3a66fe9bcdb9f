// The kernels that a program may call, by name, for one instruction set.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/kernel.h"

namespace nnc {

struct Field {
  std::string name;  // "rows", or "activation.alpha" inside a nested struct
  FieldKind kind;
  std::size_t offset;
  std::size_t array_size;  // 0 for a scalar
};

struct Kernel : KernelEntry {
  std::vector<Field> fields;
};

// The instruction sets that this machine runs, best last: "baseline", "avx2", "avx512" or "neon".
std::vector<std::string> available_isas();

class KernelSet {
 public:
  // An empty `isa` is the best one. `extra` holds kernels that only the host has, such as BLAS.
  explicit KernelSet(std::string_view isa = {}, std::span<const KernelTable> extra = {});

  // nnc's own kernels, which generated code has too.
  static const KernelSet& portable();

  const std::string& isa() const { return isa_; }
  // What its kernels need of the processor, as -m names it: "avx2", "fma".
  const std::vector<std::string>& features() const { return features_; }
  // Null if there is none. Spaces in names do not count. The result lives as long as the process.
  const Kernel* find(std::string_view name) const;

 private:
  std::size_t slot_of(std::string_view name) const;

  std::string isa_;
  std::vector<const KernelEntry*> slots_;  // a hash table, which is quick to fill at each start
  std::vector<std::string> features_;
};

}  // namespace nnc
