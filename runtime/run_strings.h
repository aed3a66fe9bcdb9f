// The edge of a program that has strings: it numbers those that go in, and names those that come
// out.
//
// Each run has a table that starts as the program's own. So threads share nothing that changes, and
// a run's text is freed once no tensor refers to it.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "runtime/program.h"

namespace nnc {

class RunStrings {
 public:
  explicit RunStrings(const Program& program) : own_(program.strings) {}

  void begin_run();
  // Null for a program without strings.
  StringTable* table() const { return tables_[0].get(); }

  // What the program reads as that input. A tensor of numbers is read in place.
  const void* encode(std::size_t input, const Tensor& tensor);
  // Makes what the program wrote to an output readable.
  void decode(Tensor& output) const;

 private:
  std::shared_ptr<const StringTable> own_;
  // This run's comes first. Results and their spares may still hold those of the two runs before.
  std::array<std::shared_ptr<StringTable>, 3> tables_;
  std::vector<std::vector<StringCode>> inputs_;
};

}  // namespace nnc
