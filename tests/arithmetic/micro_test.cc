// The layouts and the plain C++ of the Cortex-M kernels. micro_boards_test.cc runs their assembly.
#include "tests/arithmetic/micro_layers.h"

namespace nnc::test {
namespace {

TEST(MicroKernels, GiveTheDesktopsBitsOnThisMachine) {
  for (int seed = 0; seed < 10; ++seed) {
    expect_the_desktops_bits(seed, 20, target_named(seed % 2 == 0 ? "cortex-m4" : "cortex-m55"),
                             [](const Program& program) { return make_executor(program); });
  }
}

}  // namespace
}  // namespace nnc::test
