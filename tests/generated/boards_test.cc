// Models on emulated Cortex-M boards. `make test-cross` runs this, and installs what it needs.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <sstream>

#include "cpp_backend/board_backend.h"
#include "driver/checking/test_case.h"
#include "interpreter/runner.h"
#include "io/files.h"
#include "soft_backend/soft_backend.h"
#include "tests/generated/narrow_model.h"
#include "tests/generated/workshop.h"
#include "tests/support/decoder.h"
#include "tests/support/models.h"

namespace nnc::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

Runner runner_on(std::string_view core, const std::string& model, Options options = {}) {
  options.target = &*std::ranges::find(kernels::kProfiles, core, &Profile::name);
  return Runner(std::make_shared<const Session>(parse_model(model), options, board_backend()));
}

class Core : public testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(CortexM, Core, testing::Values("cortex-m4", "cortex-m55"));

// Rows and columns end inside tiles and vectors, and every operand arrives at run time.
TEST_P(Core, LayersMatchTheInterpreterAndCarryState) {
  const std::string model = R"(
    layers (float[1, 5, 7, 3] x, float[19, 5, 3, 1] w, float[19] bias, float[19, 1, 3, 3] taps,
            float[1, 28, 21] lstm_w, float[1, 28, 7] lstm_r, float[1, 15, 7] gru_w,
            float[1, 15, 5] gru_r, float[1, 1, 5] h) => (float[] y, float[] next)
        <float[1] slope = {0.25}, int64[3] steps = {19, 1, 21}> {
      keys = Transpose<perm = [0, 1, 3, 2]>(x)
      scores = MatMul(x, keys)
      weights = Softmax(scores)
      attended = MatMul(weights, x)
      convolved = Conv<pads = [1, 0, 1, 0]>(attended, w, bias)
      rectified = PRelu(convolved, slope)
      filtered = Conv<group = 19, pads = [1, 1, 1, 1]>(rectified, taps, bias)
      positive = Relu(filtered)
      sequence = Reshape(positive, steps)
      remembered = LSTM<hidden_size = 7>(sequence, lstm_w, lstm_r)
      flat = Flatten(remembered)
      one = Constant<value_ints = [1]>()
      again = Unsqueeze(flat, one)
      all, next = GRU<hidden_size = 5, linear_before_reset = 1>(again, gru_w, gru_r, , , h)
      y = Softmax(all)
    })";
  const auto parsed = parse_model(model);
  Feeds feeds;
  for (const Declaration& input : parsed->inputs) {
    if (input.name == "h") continue;
    feeds.emplace(input.name, random_floats(to_extents(*input.shape), feeds.size()));
  }
  const Options options{.states = {{"h", "next"}}};
  Runner board = runner_on(GetParam(), model, options);
  Runner host(std::make_shared<const Session>(parsed, options));
  for (int frame = 0; frame < 3; ++frame) {
    const std::vector<Data>&actual = board.run(feeds), &expected = host.run(feeds);
    EXPECT_TRUE(matches(actual[0], expected[0]));
    EXPECT_TRUE(matches(actual[1], expected[1]));
  }

  const auto& executable = dynamic_cast<const BoardExecutable&>(board.executable());
  const GeneratedCode code = generate_code(board.program(), {});
  EXPECT_LE(executable.costs().stack_bytes, code.stack_bytes);
  EXPECT_LE(executable.costs().ram_bytes, code.ram_bytes());
  EXPECT_NEAR(executable.costs().flash_bytes, code.flash_bytes(), code.flash_bytes() / 3.0);
}

TEST(Boards, StateGrows) {
  Runner board =
      runner_on("cortex-m4", kDecoder,
                {.dims = {{"P", {0, 2}}},
                 .states = {{"past.key", "present.key"}, {"past.value", "present.value"}}});
  const Feeds feeds = {{"tokens", floats({1, 1}, {2})}, {"mask", floats({1, 1}, {1})}};
  Feeds second = feeds;
  second["mask"] = floats({1, 2}, {0, 1});
  board.run(feeds);
  EXPECT_TRUE(matches(board.run(second)[1], floats({1, 2, 2, 1}, {2, 2, 20, 20})));
  second["mask"] = floats({1, 3}, {1, 1, 1});
  EXPECT_THAT(error_of([&] { board.run(second); }), HasSubstr("past its bound"));
}

TEST_P(Core, NarrowWeightsMatchTheInterpreter) {
  const Options options = narrow_options(DType::int8);
  Runner board = runner_on(GetParam(), narrow_model(), options);
  EXPECT_TRUE(matches(board.run(narrow_feeds())[0], run(narrow_model(), narrow_feeds(), options)[0],
                      kNarrowTolerance.absolute));
}

TEST(Helium, FunctionsKeepTheirAccuracy) {
  const std::string model = R"(
    functions (float[N] x) => (float[] a, float[] b, float[] c, float[] d, float[] e) {
      a = Sigmoid(x)  b = Tanh(x)  c = Exp(x)  d = Elu(x)  e = Relu(x)
    })";
  std::vector<double> x = {NAN, INFINITY, -INFINITY, 1e30, -1e30, 1e-20, -0.0};
  for (double value = -86; value < 86; value += 0.013) x.push_back(value);
  const Feeds feeds = {{"x", floats({std::ssize(x)}, x)}};
  const std::vector<Data> actual = runner_on("cortex-m55", model).run(feeds);
  const std::vector<Data> expected = run(model, feeds);
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const Tolerance few_ulp{.relative = 5e-7, .absolute = 0};
    EXPECT_EQ(compare(actual[i].tensor(), expected[i].tensor(), few_ulp).difference, "") << i;
  }
}

TEST(Helium, IsLeftOutWhereASubnormalNumberMatters) {
  Runner board = runner_on("cortex-m55", "g (float[4] x) => (float[4] y) { y = Log(x) }");
  EXPECT_TRUE(matches(board.run({{"x", floats({4}, {1e-40, 1, 1, 1})}})[0],
                      floats({4}, {std::log(1e-40), 0, 0, 0})));
}

TEST(CortexM, SizesVaryAndAFailedStepIsNamed) {
  Runner board = runner_on("cortex-m7", R"(
    g (float[N] x, int64[2] at) => (float[] picked, int64[] found) {
      picked = Gather(x, at)
      found = NonZero(x)
    })",
                           {.dims = {{"N", {1, 9}}}});
  const Tensor x = floats({3}, {5, 0, 7});
  EXPECT_THAT(error_of([&] {
                board.run({{"x", x}, {"at", int64s({2}, {0, 3})}});
              }),
              HasSubstr("Gather"));
  const std::vector<Data>& results = board.run({{"x", x}, {"at", int64s({2}, {2, 0})}});
  EXPECT_TRUE(matches(results[0], floats({2}, {7, 5})));
  EXPECT_TRUE(matches(results[1], int64s({1, 2}, {0, 2})));
}

TEST(CortexM, StepsAddUpToTheRun) {
  Runner board =
      runner_on("cortex-m4", "g (float[9999] x) => (float[] y) { t = Tanh(x) y = Neg(t) }");
  board.run({{"x", random_floats({9999})}});
  const auto& executable = dynamic_cast<const BoardExecutable&>(board.executable());
  const std::vector<StepInstructions> steps = executable.count_steps();
  ASSERT_EQ(steps.size(), 2U);
  EXPECT_GT(steps[0].instructions, 3 * steps[1].instructions);
  EXPECT_GT(steps[1].instructions, 3 * 9999);  // a load, a negation and a store
  EXPECT_NEAR(steps[0].instructions + steps[1].instructions, executable.costs().instructions, 1000);
}

// The commands at the top of NAME_board.cc, which start with three spaces and go on with five.
std::vector<std::string> commands_in(const std::string& source) {
  std::vector<std::string> commands;
  std::istringstream lines(source);
  for (std::string line; std::getline(lines, line) && line.starts_with("//");) {
    if (!line.starts_with("//   ")) continue;
    if (!line.starts_with("//     ")) commands.emplace_back();
    commands.back() += line.substr(2);
  }
  return commands;
}

TEST(CortexM, SileroVadBecomesAnImageByItsOwnInstructions) {
  const Workshop workshop;
  workshop.generate(silero_vad_model(), "vad",
                    silero_flags() + Words{"--target", "cortex-m4", "--with-board"});
  write_file(workshop / "inputs.bin", std::string(3 * 512 * sizeof(float), '\0'));
  for (const std::string& command : commands_in(read_file(workshop / "vad_board.cc"))) {
    must_run({"env", "-C", workshop.path(), "sh", "-c", command});
  }
  const std::string bytes = read_file(workshop / "outputs.bin");
  ASSERT_EQ(bytes.size(), 3 * sizeof(float));
  const auto speech = Tensor::borrow(DType::float32, {3}, bytes.data()).clone().to_doubles();
  EXPECT_THAT(speech, testing::Each(AllOf(testing::Gt(0), testing::Lt(0.1))));
  EXPECT_NE(speech[0], speech[1]);  // the state moved on

  const std::string symbols = must_run({"arm-none-eabi-nm", "--demangle", workshop / "vad.elf"});
  EXPECT_THAT(symbols, HasSubstr("update_lstm"));
  for (const char* unused :
       {"update_gru", "sinf", "sqrtf", "malloc", "atexit", "unwind", "__dso_handle"}) {
    EXPECT_THAT(symbols, Not(HasSubstr(unused)));
  }
}

TEST(CortexM, TheSpeechModelsMatch) {
  if (!shared_dir()) GTEST_SKIP() << "needs the sample models";
  must_run({nnc_binary(), "check", *shared_dir() + "/models/dtln_1", "--target", "cortex-m4"});
  must_run({nnc_binary(), "check", *shared_dir() + "/models/gtcrn", "--target", "cortex-m55"});
}

TEST(CortexM, ACalibratedModelMatchesTheInterpreter) {
  if (!shared_dir()) GTEST_SKIP() << "needs the sample models";
  const Workshop workshop;
  const std::string model = *shared_dir() + "/models/dtln_1/model.onnx";
  const std::string data = *shared_dir() + "/models/dtln_1/test_data_set_0";
  const std::string ranges = workshop / "ranges.json", expected = workshop / "expected";
  must_run({nnc_binary(), "calibrate", model, "-i", "input_2=" + data + "/input_0.pb", "--state",
            "input_3=tf_op_layer_stack_2", "-o", ranges});
  const Words run = {nnc_binary(), "run", model, "--input-dir", data, "--ranges", ranges};
  must_run(run + Words{"-o", expected});
  EXPECT_THAT(must_run(run + Words{"--target", "cortex-m55", "--expect", expected}),
              HasSubstr("all 2"));
}

}  // namespace
}  // namespace nnc::test
