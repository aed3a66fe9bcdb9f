// Usage: write_seeds FOLDER. Fills FOLDER/model and FOLDER/tensor.
#include "driver/tensors/json.h"
#include "driver/tensors/npy.h"
#include "importers/onnx/data_proto.h"
#include "io/files.h"
#include "tests/fuzz/seeds.h"

namespace nnc::test {
namespace {

using namespace std::string_literals;

void write_all(const std::string& folder, const std::vector<std::string>& seeds) {
  make_directories(folder);
  for (std::size_t i = 0; i < seeds.size(); ++i) {
    write_file(fmt::format("{}/seed-{}", folder, i), seeds[i]);
  }
}

std::vector<std::string> seed_tensors() {
  std::vector<std::string> seeds = {
      "[[NaN, -Infinity], [1e-3, true]]",
      "RIFF\x2c\0\0\0WAVEfmt \x10\0\0\0\1\0\1\0\x80\x3e\0\0\0\x7d\0\0\2\0\x10\0"
      "data\x08\0\0\0\1\0\2\0\3\0\4\0"s};
  for (const DType dtype : {DType::float32, DType::float16, DType::int64, DType::boolean}) {
    const Tensor tensor = Tensor::from_integers(dtype, {2, 3}, Extents{1, 0, 1, 1, 0, 0});
    seeds.insert(seeds.end(), {to_npy(tensor), to_json(tensor), serialize_onnx_data(tensor)});
  }
  return seeds;
}

}  // namespace
}  // namespace nnc::test

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  nnc::test::write_all(nnc::join_path(argv[1], "model"), nnc::test::seed_models());
  nnc::test::write_all(nnc::join_path(argv[1], "tensor"), nnc::test::seed_tensors());
}
