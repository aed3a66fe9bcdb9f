// Where tests find their files. Paths are absolute, and the same whether Bazel runs the test binary
// or a person does, from any folder.
#pragma once

#include <optional>
#include <string>

namespace nnc::test {

// A file in the `data` of a Bazel target, such as "nnc/WORKSPACE". Throws if there is none.
std::string runfile(const std::string& name);

// The root of the checkout.
std::string source_dir();

// The sample models: $NNC_SHARED, or else ../shared beside the checkout. Empty where that folder is
// absent, and a test that needs it then skips.
std::optional<std::string> shared_dir();

// The ONNX backend suite, which holds node/, simple/, pytorch-converted/ and so on.
std::string onnx_suite_dir();

// silero_vad.onnx from its pinned wheel, which is present without ../shared too.
std::string silero_vad_model();

// The nnc command. The test must list //driver:nnc in its `data`.
std::string nnc_binary();

// A new, empty folder that is deleted with this object.
class TempDir {
 public:
  TempDir();
  ~TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

 private:
  std::string path_;
};

}  // namespace nnc::test
