// Fuzzes the OpenVINO importer through to execution and code generation.
#include <algorithm>
#include <cstdint>

#include "tests/fuzz/exercise.h"
#include "tests/fuzz/openvino_mutator.h"

extern "C" {

std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t room,
                                    unsigned seed) {
  if (seed % 10 == 0) return LLVMFuzzerMutate(data, size, room);
  std::string bytes = nnc::test::mutate_openvino({data, data + size}, seed);
  if (bytes.empty() || bytes.size() > room) return size;
  // The last 8 bytes pick the options.
  if (seed % 10 < 3) bytes[bytes.size() - 1 - seed / 10 % std::min<std::size_t>(bytes.size(), 8)]++;
  std::ranges::copy(bytes, data);
  return bytes.size();
}

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  nnc::test::exercise_model({reinterpret_cast<const char*>(data), size});
  return 0;
}
}
