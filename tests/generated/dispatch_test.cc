// --dispatch on processors of three generations. `make test-cross` runs this.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "runtime/processor.h"
#include "tests/generated/workshop.h"

namespace nnc::test {
namespace {

// A model is made during static initialization, and each set that it may take gives the same.
constexpr char kPreamble[] = R"(
  static net::Params params;
  static net::Model model(params);)";

constexpr char kMain[] = R"(
  std::printf("%d", int(model.instruction_set()));
  for (const auto set : {net::InstructionSet::avx512, net::InstructionSet::avx2,
                         net::InstructionSet::baseline}) {
    model.limit_to(set);
    float x[37], y[37];
    for (int i = 0; i < 37; ++i) x[i] = (i - 18) / 9.0f;
    CHECK(model.run({x}, {y}) == net::Status::ok);
    for (int i = 0; i < 37; ++i) CHECK(std::abs(y[i] - (std::tanh(x[i]) + x[i])) < 1e-6f);
  })";

class Dispatch : public testing::Test, protected Workshop {
 protected:
  void SetUp() override {
#ifndef __x86_64__
    GTEST_SKIP() << "the host's compilers build for another processor";
#endif
    generate_from_text("net", "g (float[37] x) => (y) { t = Tanh(x)  y = Add(t, x) }",
                       {"--dispatch", "--embed-params"});
    write_main({"net"}, kMain, kPreamble);
  }
};

TEST_F(Dispatch, OneObjectRunsOnEachGeneration) {
  // Without optimization, every inline function is a symbol that the linker could mix up.
  for (const Words& compiler : {Words{"g++", "-O0"}, {"g++", "-O2"}, {"clang++", "-Ofast"}}) {
    const std::string program = build(compiler + strict_flags(), {"net.cc", "main.cc"});
    for (const char* old : {"qemu64", "Nehalem", "SandyBridge", "Haswell,-xsave", "Haswell,-fma"}) {
      EXPECT_EQ(must_run({"qemu-x86_64", "-cpu", old, program}), "0") << old;
    }
    EXPECT_EQ(must_run({"qemu-x86_64", "-cpu", "Haswell", program}), "1");
    EXPECT_EQ(must_run({program}) == "2", processor_has("avx512vl"));
    EXPECT_THAT(must_run({"objdump", "-d", program}), testing::HasSubstr("%zmm"));
  }
}

TEST_F(Dispatch, AnotherArchitectureBuildsAsUsual) {
  const Words compiler{"aarch64-linux-gnu-g++", "-static"};
  EXPECT_EQ(must_run({"qemu-aarch64", build(compiler + strict_flags(), {"net.cc", "main.cc"})}),
            "0");
}

}  // namespace
}  // namespace nnc::test
