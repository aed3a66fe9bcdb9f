// Where what was built from generated code is kept: under the user's cache folder, by a hash of its
// source and its compiler, so that nothing there is ever stale.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "soft_backend/soft_backend.h"

namespace nnc {

// A new, private folder that is deleted with this object.
class WorkFolder {
 public:
  explicit WorkFolder(const std::string& parent);
  WorkFolder(const WorkFolder&) = delete;
  WorkFolder& operator=(const WorkFolder&) = delete;
  ~WorkFolder();

  const std::string& path() const { return path_; }
  void write(const std::string& file, std::string_view contents) const;

 private:
  std::string path_;
};

class BuildCache {
 public:
  BuildCache();

  const std::string& folder() const { return folder_; }
  // `identity` differs wherever the compiler or its flags do.
  static std::string name_for(std::string identity, std::span<const GeneratedFile> sources);

  // The path of what `build` makes of the sources. Unless it is there already, `build` gets a
  // folder that holds them, and the path to write.
  using Build = std::function<void(const std::string& folder, const std::string& result)>;
  std::string find_or_build(const std::string& identity, std::span<const GeneratedFile> sources,
                            const Build& build) const;

  static void mark_used(const std::string& path);
  void remove_unused() const;

 private:
  std::string folder_;
  std::unique_ptr<WorkFolder> fallback_;  // is `folder_` if the user has no private cache folder
};

}  // namespace nnc
