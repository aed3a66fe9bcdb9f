// The backend of `--backend cpp`: it generates a program's code, builds it with $CXX, loads the
// result and runs it through the interface that users of generated code see.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "interpreter/session.h"

namespace nnc {

class PluginCache;

class CppBackend final : public Backend {
 public:
  // An empty `isa` builds for this machine.
  explicit CppBackend(std::string_view isa = {});
  ~CppBackend() override;

  const KernelSet& kernels() const override { return KernelSet::portable(); }
  std::unique_ptr<Executable> load(const Program& program) const override;

  // Announces that an equal program will be loaded. All that are announced get built together,
  // which is many times quicker than one by one.
  void expect(const Program& program) const;

 private:
  mutable std::mutex mutex_;
  std::unique_ptr<PluginCache> cache_;
  // By plug-in. Streams and threads share one copy, as they do in a user's program.
  mutable std::map<std::string, std::weak_ptr<const Tensor>> params_;
};

}  // namespace nnc
