// Fuzzes a generated model's `bind` and `load`. They must agree, and take only the model's own
// file.
#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "io/files.h"
#include "runtime/tensor.h"
#include "tests/fuzz/linear.h"
#include "tests/support/paths.h"

namespace nnc::test {
namespace {

using linear::Status;

void require(bool holds) {
  if (!holds) std::abort();
}

Status run_with(const linear::Params& params) {
  const float input[4 * 10] = {};
  float output[4 * 8];
  return linear::Model(params).run({input}, {output});
}

void bind_and_load(std::string_view bytes) {
  static const std::string original = read_file(runfile("nnc/tests/fuzz/linear.params"));
  static const TempDir folder;

  Tensor aligned(DType::uint8, {std::ssize(bytes)});
  std::ranges::copy(bytes, aligned.as<char>().begin());
  linear::Params bound;
  const bool binds = bound.bind(aligned.data(), bytes.size()) == Status::ok;
  require(binds == bytes.starts_with(original));
  require(run_with(bound) == (binds ? Status::ok : Status::not_bound));

  std::ofstream(folder / "x.params", std::ios::binary) << bytes;
  linear::Params loaded;
  const bool loads = loaded.load((folder / "x.params").c_str()) == Status::ok;
  require(loads == (bytes == original));
  require(run_with(loaded) == (loads ? Status::ok : Status::not_bound));
}

}  // namespace
}  // namespace nnc::test

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  nnc::test::bind_and_load({reinterpret_cast<const char*>(data), size});
  return 0;
}
