// The user's C++ compiler: $CXX, which may hold arguments, with $CXXFLAGS after nnc's defaults.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace nnc {

class Compiler {
 public:
  // An empty `isa` builds for this machine.
  explicit Compiler(std::string_view isa);

  // Text that differs wherever the compiler, its flags or the processor that they stand for does.
  const std::string& identity() const { return identity_; }

  void build_shared_object(const std::string& source, const std::string& result) const;

 private:
  std::string run(const std::vector<std::string>& arguments) const;

  std::vector<std::string> command_;
  std::string identity_;
};

}  // namespace nnc
