// A kernel as the rest of nnc sees it: a name, an entry point and the layout of its struct.
//
// The tables in runtime/tables/ include this header once per instruction set, so it must stay free
// of inline code that a linker could merge across them.
#pragma once

#include <cstddef>

namespace nnc {

enum class FieldKind { index, real32, real64, function, read_pointer, write_pointer };

// Collects the fields that NNC_FIELDS lists, in order.
class FieldRecorder {
 public:
  virtual void begin_struct(const char* comma_separated_names) = 0;
  virtual void end_struct() = 0;
  // `array_size` is 0 for a scalar.
  virtual void field(FieldKind kind, std::size_t offset, std::size_t array_size) = 0;

 protected:
  ~FieldRecorder() = default;
};

struct KernelEntry {
  const char* name;    // as C++ spells it inside nnc::kernels: "gather<std::uint32_t>"
  const char* header;  // "kernels/gather.h"
  bool (*run)(const void* args);
  bool can_fail;
  std::size_t args_size;
  void (*describe)(FieldRecorder&);
};

struct KernelTable {
  const KernelEntry* entries;
  std::size_t size;
};

}  // namespace nnc
