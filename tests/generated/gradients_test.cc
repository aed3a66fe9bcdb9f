// Gradients in generated code, as its users meet them.
#include <gmock/gmock.h>

#include <sstream>

#include "io/files.h"
#include "tests/generated/workshop.h"

namespace nnc::test {
namespace {

// The demo's, from Debian's pocketsphinx-testdata.
constexpr char kRecording[] =
    "/usr/share/pocketsphinx/test/data/librivox/sense_and_sensibility_01_austen_64kb-0890.wav";

class GeneratedGradients : public testing::Test, protected Workshop {};

TEST_F(GeneratedGradients, TakeDefaultsForNullInputs) {
  generate_from_text("net", R"(
    g (float[1, 1, T] x) => (float[] y, float sum) <float[1, 1, 2] W = {2, 3}> {
      y = Conv(x, W)
      sum = ReduceSum<keepdims = 0>(y)
    })",
                     {"--dim", "T=2..9", "--grad", "sum", "--grad", "y", "--wrt", "x", "--wrt", "W",
                      "--embed-params", "--with-c", "--with-main"});
  run_main({"net"}, R"(
    net::Params params;
    net::Model model(params);
    const float x[] = {1, 2, 4}, arriving[] = {0, 1}, other[] = {5, 7}, nothing = 0;
    float to_x[3], to_w[2];
    net::Inputs in{};
    net::Outputs out{};
    in.x = x;
    in.dims = {3, 2};
    out.x_grad = to_x;
    out.W_grad = to_w;
    CHECK(model.run(in, out) == net::Status::null_input);
    in.y_grad = arriving;
    CHECK(model.run(in, out) == net::Status::ok);
    CHECK(to_x[0] == 2 && to_x[1] == 7 && to_x[2] == 6 && to_w[0] == 5 && to_w[1] == 10);
    in.W = other;
    in.sum_grad = &nothing;
    CHECK(model.run(in, out) == net::Status::ok);
    CHECK(to_x[0] == 0 && to_x[1] == 5 && to_x[2] == 7);
    CHECK(params.defaults().W[1] == 3 && params.defaults().x == nullptr);
    in.dims.y_grad_dim2 = 1;
    CHECK(model.run(in, out) == net::Status::bad_dimension);)");

  // Its main() needs no file for an input with a default.
  const auto bytes = [](const std::vector<float>& values) {
    return std::string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
  };
  write_file(*this / "input_0.bin", bytes({1, 2, 4}));
  write_file(*this / "input_1.bin", bytes({0, 1}));
  must_run({build({"clang++", "-std=c++17"}, {"net_main.cc", "net.cc"}), path(), path()});
  EXPECT_EQ(read_file(*this / "output_3.bin"), bytes({5, 10}));
}

TEST_F(GeneratedGradients, AloneCarryTheBackwardKernels) {
  const std::string model = R"(
    g (float[5, 1, 2] x, float[1, 8, 2] W) => (float[] y) { y = LSTM<hidden_size = 2>(x, W, W) })";
  generate_from_text("plain", model);
  generate_from_text("learner", model, {"--grad", "y", "--wrt", "W"});
  for (const std::string header : {"saving_gates.h", "recurrent_backward.h"}) {
    EXPECT_FALSE(exists(*this / ("plain_kernels/" + header))) << header;
    EXPECT_TRUE(exists(*this / ("learner_kernels/" + header))) << header;
  }
}

TEST_F(GeneratedGradients, LowerTheExamplesLossWithoutAHeap) {
  const std::string rnn = "If_0_then_branch__Inline_0__decoder.rnn.";
  generate(silero_vad_model(), "learner",
           silero_flags() + Words{"--embed-params", "--grad", "output", "--wrt", rnn + "weight_ih",
                                  "--wrt", rnn + "weight_hh", "--wrt", rnn + "bias_ih"});
  // Nothing defines what these calls are diverted to, so a program that makes one does not link.
  const std::string program =
      build({"clang++", "-std=c++17", "-O1", "-I", path(), source_dir() + "/examples/fine_tune.cc",
             "-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=_Znwm,--wrap=_Znam"},
            {"learner.cc"});
  std::istringstream printed(must_run({program, kRecording}));
  std::vector<double> losses;
  for (std::string line; std::getline(printed, line);) {
    losses.push_back(std::stod(line.substr(line.rfind(' '))));
  }
  ASSERT_GE(losses.size(), 2);
  EXPECT_LT(losses.back(), 0.7 * losses.front());
}

}  // namespace
}  // namespace nnc::test
