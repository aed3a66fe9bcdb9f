// Builds generated models into shared objects, keeps those in a BuildCache, and loads them.
//
// Models that wait in the queue are built together, many to one compiler run, where they share the
// parsing of headers and the code of kernels. Each then gets its own link to the one shared object.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cpp_backend/build_cache.h"
#include "cpp_backend/compiler.h"
#include "soft_backend/soft_backend.h"
#include "soft_backend/support/plugin.h"

namespace nnc {

class PluginCache {
 public:
  explicit PluginCache(Compiler compiler) : compiler_(std::move(compiler)) {}

  std::string name_for(const std::vector<GeneratedFile>& sources) const;
  // Whether the model is built or queued.
  bool has(const std::string& name) const;
  // The sources must have been generated under this name, with a plug-in.
  void enqueue(const std::string& name, std::vector<GeneratedFile>&& sources);
  // Builds the queue first, if the model is in it.
  std::shared_ptr<const Plugin> load(const std::string& name);

 private:
  std::string path_of(const std::string& name) const;
  void build_queue();
  void build(std::span<const std::string> names) const;

  Compiler compiler_;
  BuildCache cache_;
  std::map<std::string, std::vector<std::string>> queue_;  // the paths of each model's files
  std::map<std::string, std::string> texts_;               // of queued files; models share headers
  bool batches_work_ = true;
};

}  // namespace nnc
