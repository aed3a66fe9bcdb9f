// --refuse-nonfinite in generated code.
#include <gtest/gtest.h>

#include "tests/generated/workshop.h"

namespace nnc::test {
namespace {

TEST(Nonfinite, SileroVadGoesOnAsIfABadFrameHadNotCome) {
  const Workshop workshop;
  workshop.generate(silero_vad_model(), "vad",
                    silero_flags() + Words{"--refuse-nonfinite", "--with-c"});
  workshop.write_main({"vad", "vad_c"}, R"(
    static_assert(int(vad::Status::loop_limit) == 15 && int(vad::Status::nonfinite) == 16);
    vad::Params params;
    CHECK(params.load((dir + "vad.params").c_str()) == vad::Status::ok);
    static vad::Model clean(params), disturbed(params);
    float frame[512], expected, speech;
    for (const std::uint32_t bad : {0x7fc00000u, 0xff800000u, 0x7149f2cau}) {  // NaN, -inf, 1e30
      for (const int at : {0, 300, 511}) {
        for (int i = 0; i < 512; ++i) frame[i] = std::sin(i * (at + 1) / 99.0f);
        CHECK(clean.run({frame}, {&expected}) == vad::Status::ok);
        CHECK(disturbed.run({frame}, {&speech}) == vad::Status::ok && speech == expected);
        CHECK(vad::why_refused(disturbed.failed_step()) == nullptr);

        std::memcpy(frame + at, &bad, sizeof bad);
        CHECK(disturbed.run({frame}, {&speech}) == vad::Status::nonfinite);
        const std::string why = vad_why_refused(disturbed.failed_step());
        CHECK(why.find(bad == 0x7149f2cau ? "output 'output'" : "input 'input'") == 0);
        CHECK(std::memcmp(&clean.state(), &disturbed.state(), sizeof(vad::State)) == 0);
      }
    })");
  for (const char* compiler : {"g++", "clang++"}) {
    must_run({workshop.build(Words{compiler, "-Ofast"} + strict_flags(), {"main.cc", "vad.cc"})});
  }
}

}  // namespace
}  // namespace nnc::test
