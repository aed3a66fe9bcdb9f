// Fuzzes the importer through to execution and code generation.
#include <algorithm>
#include <cstdint>

#include "tests/fuzz/exercise.h"
#include "tests/fuzz/mutator.h"

namespace {

constexpr unsigned kOneInManyIsRaw = 10;

std::string_view view(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

std::size_t deliver(const std::string& model, std::uint8_t* to, std::size_t room) {
  if (model.size() > room) return 0;
  std::ranges::copy(model, to);
  return model.size();
}

}  // namespace

extern "C" {

std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t room,
                                    unsigned seed) {
  if (seed % kOneInManyIsRaw == 0) return LLVMFuzzerMutate(data, size, room);
  return deliver(nnc::test::mutate_model(view(data, size), seed), data, room);
}

std::size_t LLVMFuzzerCustomCrossOver(const std::uint8_t* first, std::size_t first_size,
                                      const std::uint8_t* second, std::size_t second_size,
                                      std::uint8_t* out, std::size_t room, unsigned seed) {
  return deliver(nnc::test::splice_models(view(first, first_size), view(second, second_size), seed),
                 out, room);
}

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  nnc::test::exercise_model(view(data, size));
  return 0;
}
}
