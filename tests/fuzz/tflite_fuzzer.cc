// Fuzzes the TFLite importer through to execution and code generation.
#include <algorithm>
#include <cstdint>
#include <random>

#include "tests/fuzz/exercise.h"
#include "tests/fuzz/tflite_mutator.h"

extern "C" {

std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t room,
                                    unsigned seed) {
  constexpr unsigned kWays = 10;
  constexpr std::size_t kChoiceBytes = 8;  // at the end, which pick the options
  if (seed % kWays == 0 || size < kChoiceBytes) return LLVMFuzzerMutate(data, size, room);
  if (seed % kWays < 3) {
    std::generate_n(data + size - kChoiceBytes, kChoiceBytes, std::mt19937(seed));
  } else {
    std::ranges::copy(nnc::test::mutate_tflite({data, data + size}, seed), data);
  }
  return size;
}

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  nnc::test::exercise_model({reinterpret_cast<const char*>(data), size});
  return 0;
}
}
