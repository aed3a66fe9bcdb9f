// Generated code under -ffast-math, which audio and firmware projects often build everything with.
#include <gtest/gtest.h>

#include "tests/generated/build.h"
#include "tests/generated/delicate_model.h"

namespace nnc::test {
namespace {

TEST(FastMath, ChangesNoFunctionOnAnyInstructionSet) {
  for (const std::string compiler : {"g++", "clang++"}) {
    for (const std::string& isa : available_isas()) {
      expect_the_interpreters_results({compiler + " -Ofast", isa}, delicate_model(),
                                      delicate_feeds(), kDelicateTolerance);
    }
  }
}

TEST(FastMath, NorDoItsParts) {
  for (const char* compiler : {"g++ -ffast-math -fno-finite-math-only -DNNC_LANES=1",
                               "clang++ -funsafe-math-optimizations"}) {
    expect_the_interpreters_results({compiler}, delicate_model(), delicate_feeds(),
                                    kDelicateTolerance);
  }
}

TEST(FastMath, TheSampleDenoisersPass) {
  if (!shared_dir()) GTEST_SKIP() << "needs ../shared";
  expect_cases_to_pass({"g++ -ffast-math", "baseline"}, *shared_dir() + "/models/gtcrn");
  expect_cases_to_pass({"clang++ -ffast-math"}, *shared_dir() + "/models/dtln_1");
}

TEST(FastMath, StaysOnForTheUsersOwnCodeInTheSameFile) {
  const Workshop workshop;
  workshop.generate_from_text("top", R"(
    top (float[3] x) => (float[] y) { rounded = Round(x) y = Unique(rounded) })",
                              {"--embed-params"});
  workshop.write_main({}, R"(
    volatile float small = 0.25f, tiny = 1e-40f;
    const float x[3] = {small, 1.5f, 0};
    float y[3];
    const top::Params params;
    CHECK(top::Model(params).run({x}, {y}) == top::Status::ok && y[1] == 2);
    CHECK(x[0] + 8388608.0f - 8388608.0f == 0.25f);  // the sum is still reassociated
    CHECK(tiny == 0);  // and subnormal operands are still read as zero)",
                      "#include \"top.cc\"");
  for (const char* compiler : {"g++", "clang++"}) {
    must_run({workshop.build(Words{compiler, "-Ofast"} + strict_flags(), {"main.cc"})});
  }
}

}  // namespace
}  // namespace nnc::test
