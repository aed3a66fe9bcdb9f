#include <gmock/gmock.h>

#include <fstream>

#include "nnc/nnc.h"
#include "tests/api/fixtures.h"
#include "tests/support/paths.h"

namespace api_test {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

constexpr char kFit[] = R"(
  g (float[2] target) => (float loss) <float[2] W = {0, 0}> {
    miss = Sub(W, target)
    loss = ReduceSumSquare<keepdims = 0>(miss)
  })";
constexpr float kTarget[] = {3, -4};

float scalar(const nnc::TensorView& tensor) { return *static_cast<const float*>(tensor.data); }

class Training : public ::testing::Test {
 protected:
  Training() { std::ofstream(path_, std::ios::binary) << bytes_of(kFit); }

  float saved_loss() const {
    nnc::Runner runner(nnc::Model::load(path_));
    runner.set_input("target", {nnc::DType::float32, {2}, kTarget});
    runner.run();
    return scalar(runner.output("loss"));
  }

  nnc::test::TempDir folder_;
  std::string path_ = folder_ / "fit.onnx";
};

TEST_F(Training, ImprovesWeightsAndSavesThem) {
  nnc::GradientSession session(path_, {"loss"}, {"target", "W"});
  ASSERT_EQ(session.weights().size(), 1);
  const nnc::GradientSession::Weight& weight = session.weights()[0];
  auto* const values = static_cast<float*>(weight.data);
  for (int step = 0; step < 20; ++step) {
    session.clear_inputs();
    session.set_input("target", {nnc::DType::float32, {2}, kTarget});
    session.run();
    const auto* gradient = static_cast<const float*>(session.gradient(weight.name).data);
    for (std::size_t i = 0; i < weight.size; ++i) values[i] -= 0.25F * gradient[i];
  }
  EXPECT_THAT(std::vector(values, values + 2),
              ElementsAre(FloatNear(3, 1e-4), FloatNear(-4, 1e-4)));
  EXPECT_EQ(saved_loss(), 25);
  session.save(path_);
  EXPECT_LT(saved_loss(), 1e-8);
}

TEST_F(Training, KeepsTheFileIfAWeightDoesNotFit) {
  const auto save = [&](const std::string& name, std::int64_t size) {
    return [=, this] {
      nnc::save_with_weights(path_, {{name, {nnc::DType::float32, {size}, kTarget}}}, path_);
    };
  };
  EXPECT_THAT(save("V", 2), ThrowsMessage<nnc::Error>(HasSubstr("there is no weight 'V'")));
  EXPECT_THAT(save("W", 1),
              ThrowsMessage<nnc::Error>(HasSubstr("'W' is float32[2], but was given")));
  EXPECT_EQ(saved_loss(), 25);
}

TEST_F(Training, ShowsTheNewPorts) {
  const nnc::Model model = nnc::Model::load(path_, {}, {{"grad", "loss"}, {"wrt", "W"}});
  ASSERT_EQ(model.inputs().size(), 3);
  EXPECT_EQ(model.inputs()[1].name, "loss_grad");
  EXPECT_EQ(scalar(model.default_value("loss_grad").value()), 1);
  EXPECT_FALSE(model.default_value("target"));
  EXPECT_THAT(model.output_names(), ElementsAre("loss", "W_grad"));
  EXPECT_THAT(model.with_options({}).output_names(), ElementsAre("loss"));
}

}  // namespace
}  // namespace api_test
