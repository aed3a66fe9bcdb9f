#include "tests/support/paths.h"

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

namespace nnc::test {

namespace fs = std::filesystem;

// Bazel links a binary's data files into a tree beside it.
std::string runfile(const std::string& name) {
  return fs::canonical(fs::read_symlink("/proc/self/exe").string() + ".runfiles/" + name);
}

std::string source_dir() { return fs::path(runfile("nnc/WORKSPACE")).parent_path(); }

std::optional<std::string> shared_dir() {
  const char* chosen = std::getenv("NNC_SHARED");
  const fs::path dir = chosen != nullptr ? chosen : source_dir() + "/../shared";
  if (!fs::is_directory(dir)) return std::nullopt;
  return fs::canonical(dir);
}

std::string onnx_suite_dir() { return runfile("onnx_suite/onnx/backend/test/data"); }

std::string silero_vad_model() { return runfile("silero_vad/silero_vad/data/silero_vad.onnx"); }

std::string nnc_binary() { return runfile("nnc/driver/nnc"); }

TempDir::TempDir() : path_(fs::temp_directory_path() / "nnc-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), "cannot create " + path_);
  }
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace nnc::test
