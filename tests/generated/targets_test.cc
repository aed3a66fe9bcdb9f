// What --target does without a cross compiler. boards_test.cc has the rest.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/generated/workshop.h"

namespace nnc::test {
namespace {

using testing::HasSubstr;

constexpr char kLayer[] = R"(
  layer (float[1, 2] x) => (float[] y) <float[2, 5] w = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10}> {
    y = MatMul(x, w)
  })";

TEST(Targets, CodeForABoardIsRightOnTheHostAndRefusesOtherParameters) {
  const Workshop workshop;
  workshop.generate_from_text("desktop", kLayer);
  workshop.generate_from_text("m7", kLayer, {"--target", "cortex-m7"});
  workshop.generate_from_text("m4", kLayer, {"--target", "cortex-m4"});
  workshop.run_main({"m4"}, R"(
    m4::Params params;
    CHECK(params.load((dir + "desktop.params").c_str()) == m4::Status::wrong_model);
    CHECK(params.load((dir + "m7.params").c_str()) == m4::Status::wrong_model);
    CHECK(params.load((dir + "m4.params").c_str()) == m4::Status::ok);
    m4::Model model(params);
    float x[] = {1, 10}, y[5];
    CHECK(model.run({x}, {y}) == m4::Status::ok);
    CHECK(y[0] == 61 && y[4] == 105);
    params.release();
    CHECK(model.run({x}, {y}) == m4::Status::not_bound);
  )");
}

TEST(Targets, AMissingToolIsNamedWithItsPackage) {
  const Workshop workshop;
  const Words without_tools = {"env", "PATH=" + workshop.path(), nnc_binary()};
  const Words model = {workshop.save_model("layer", kLayer), "--target", "cortex-m55"};
  EXPECT_THAT(run_process(without_tools + Words{"run", "--random"} + model).errors,
              HasSubstr("apt install gcc-arm-none-eabi"));
  EXPECT_THAT(must_run(without_tools + Words{"info"} + model), HasSubstr("Flash"));
}

TEST(Targets, AModelThatIsTooBigForItsBoardIsRefused) {
  const Workshop workshop;
  const std::string model =
      workshop.save_model("wide", "g (float[600000] x) => (float[] y) { y = Relu(x) }");
  EXPECT_THAT(run_process({nnc_binary(), "run", model, "--random", "--target", "cortex-m4"}).errors,
              HasSubstr("bytes of RAM, but the cortex-m4 board mps2-an386 has 4194304"));
}

TEST(Targets, OnlyACortexMHasABoard) {
  const Workshop workshop;
  const std::string model = workshop.save_model("layer", kLayer);
  EXPECT_THAT(
      run_process({nnc_binary(), "compile", model, "-o", workshop.path(), "--with-board"}).errors,
      HasSubstr("cortex-m4, cortex-m7, cortex-m55"));
}

}  // namespace
}  // namespace nnc::test
