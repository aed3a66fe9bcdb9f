// The assembly of the Cortex-M kernels, under QEMU. `make test-cross` runs this, and a
// --gtest_random_seed draws other layers.
#include "cpp_backend/board_backend.h"
#include "tests/arithmetic/micro_layers.h"

namespace nnc::test {
namespace {

void expect_the_desktops_bits_on(std::string_view core) {
  const auto board = board_backend();
  expect_the_desktops_bits(GTEST_FLAG_GET(random_seed), 140, target_named(core),
                           [&](const Program& program) { return board->load(program); });
}

TEST(MicroKernels, GiveTheDesktopsBitsOnTheDspExtension) {
  expect_the_desktops_bits_on("cortex-m4");
}

TEST(MicroKernels, GiveTheDesktopsBitsOnHelium) { expect_the_desktops_bits_on("cortex-m55"); }

}  // namespace
}  // namespace nnc::test
