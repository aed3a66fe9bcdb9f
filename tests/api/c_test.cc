#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>
#include <vector>

#include "nnc/nnc_c.h"
#include "tests/api/fixtures.h"
#include "tests/support/paths.h"

namespace api_test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

nnc_model* load(const nnc_options* options = nullptr, const char* text = kRunningSum) {
  const std::string bytes = bytes_of(text);
  nnc_model* model = nullptr;
  EXPECT_EQ(nnc_model_from_bytes(bytes.data(), bytes.size(), options, &model), NNC_OK);
  return model;
}

TEST(CApi, PassesStrings) {
  char name[] = "Ada";
  const nnc_string text = {name, 3};
  const float scores[] = {0.25, 0.75};
  const int64_t shape[] = {1, 2};
  const nnc_tensor x = {NNC_STRING, 1, shape, &text}, rows = {NNC_FLOAT32, 2, shape, scores};
  nnc_options* options = nullptr;
  ASSERT_EQ(nnc_options_create(&options), NNC_OK);
  EXPECT_EQ(nnc_options_freeze(options, "x", &x), NNC_OK);
  name[0] = '?';  // It was copied.
  const std::string bytes = bytes_of(kGreeting);
  nnc_model* model = nullptr;
  ASSERT_EQ(nnc_model_from_bytes(bytes.data(), bytes.size(), options, &model), NNC_OK);
  nnc_options_free(options);

  nnc_runner* runner = nullptr;
  nnc_tensor y, keys;
  ASSERT_EQ(nnc_runner_create(model, &runner), NNC_OK);
  EXPECT_EQ(nnc_runner_set_input(runner, "scores", &rows), NNC_OK);
  EXPECT_EQ(nnc_runner_run(runner), NNC_OK);
  ASSERT_EQ(nnc_runner_output(runner, "y", &y), NNC_OK);
  EXPECT_STREQ(static_cast<const nnc_string*>(y.data)->data, "hi Ada");
  ASSERT_EQ(nnc_model_keys(model, "maps", &keys), NNC_OK);
  EXPECT_STREQ(static_cast<const nnc_string*>(keys.data)[1].data, "yes");
  nnc_runner_free(runner);
  nnc_model_free(model);
}

TEST(CApi, DescribesAndDrawsAModel) {
  nnc_model* model = load();
  const nnc_port* ports = nullptr;
  size_t count = 0;
  ASSERT_EQ(nnc_model_outputs(model, &ports, &count), NNC_OK);
  ASSERT_EQ(count, 2u);
  EXPECT_STREQ(ports[1].name, "next");
  EXPECT_EQ(ports[0].dtype, NNC_FLOAT32);
  ASSERT_EQ(ports[0].rank, 1);
  EXPECT_EQ(ports[0].shape[0], -1);
  EXPECT_STREQ(ports[0].dim_names[0], "N");

  const char* author = nullptr;
  EXPECT_EQ(nnc_model_metadata(model, "author", &author), NNC_OK);
  EXPECT_STREQ(author, "Ada");
  char* dot = nullptr;
  ASSERT_EQ(nnc_model_dot(model, true, &dot), NNC_OK);
  const char* note = "";
  ASSERT_EQ(nnc_model_note(model, 0, &note), NNC_OK);
  EXPECT_EQ(note, nullptr);
  EXPECT_THAT(dot, HasSubstr("digraph"));
  std::free(dot);
  nnc_model_free(model);
}

TEST(CApi, StreamsAndGeneratesUnderOptions) {
  float x[] = {1, 2}, y[2] = {};
  const int64_t shape[] = {2};
  const nnc_tensor tensor = {NNC_FLOAT32, 1, shape, x};
  nnc_options* options = nullptr;
  ASSERT_EQ(nnc_options_create(&options), NNC_OK);
  EXPECT_EQ(nnc_options_dim(options, "N", 2, 2), NNC_OK);
  EXPECT_EQ(nnc_options_state(options, "sum", "next"), NNC_OK);
  EXPECT_EQ(nnc_options_freeze(options, "x", &tensor), NNC_OK);
  x[0] = -1;  // It was copied.
  nnc_model* model = load(options);
  nnc_options_free(options);

  const nnc::test::TempDir folder;
  EXPECT_EQ(nnc_model_generate(model, folder.path().c_str(), "sum", NNC_WITH_C), NNC_OK);
  EXPECT_TRUE(std::ifstream(folder / "sum_c.h"));

  nnc_runner* runner = nullptr;
  ASSERT_EQ(nnc_runner_create(model, &runner), NNC_OK);
  nnc_model_free(model);
  EXPECT_EQ(nnc_runner_set_output(runner, "y", y, sizeof y), NNC_OK);
  for (int step = 0; step < 3; ++step) EXPECT_EQ(nnc_runner_run(runner), NNC_OK);
  EXPECT_THAT(y, ElementsAre(3, 6));

  EXPECT_EQ(nnc_runner_reset(runner), NNC_OK);
  EXPECT_EQ(nnc_runner_run(runner), NNC_OK);
  nnc_tensor next;
  ASSERT_EQ(nnc_runner_output(runner, "next", &next), NNC_OK);
  EXPECT_EQ(next.shape[0], 2);
  EXPECT_EQ(static_cast<const float*>(next.data)[1], 2);
  nnc_runner_free(runner);
}

TEST(CApi, StreamsAWholeSequenceModel) {
  nnc_options* options = nullptr;
  ASSERT_EQ(nnc_options_create(&options), NNC_OK);
  EXPECT_EQ(nnc_options_set(options, "stream", "T=2"), NNC_OK);
  nnc_model* model = load(options, kPairSums);
  nnc_runner* runner = nullptr;
  ASSERT_EQ(nnc_runner_create(model, &runner), NNC_OK);
  nnc_model_free(model);
  int64_t delay = 0;
  EXPECT_EQ(nnc_runner_delay(runner, &delay), NNC_OK);
  EXPECT_EQ(delay, 1);

  std::vector<float> y;
  const auto collect = [&] {
    nnc_tensor piece;
    ASSERT_EQ(nnc_runner_output(runner, "y", &piece), NNC_OK);
    const auto* steps = static_cast<const float*>(piece.data);
    y.insert(y.end(), steps, steps + piece.shape[2]);
  };
  const float x[] = {1, 2, 3, 4};
  const int64_t shape[] = {1, 1, 2};
  for (const float* steps : {x, x + 2}) {
    const nnc_tensor chunk = {NNC_FLOAT32, 3, shape, steps};
    EXPECT_EQ(nnc_runner_set_input(runner, "x", &chunk), NNC_OK);
    EXPECT_EQ(nnc_runner_run(runner), NNC_OK);
    collect();
  }
  for (bool more; nnc_runner_flush(runner, &more) == NNC_OK && more;) collect();
  EXPECT_THAT(y, ElementsAre(3, 5, 7, 4));
  nnc_runner_free(runner);

  EXPECT_EQ(nnc_options_set(options, "recurrent", "folded"), NNC_OK);
  EXPECT_EQ(nnc_model_load("absent.onnx", options, &model), NNC_INVALID);
  EXPECT_THAT(nnc_last_error(), HasSubstr("--recurrent: expected fused|loop"));
  nnc_options_free(options);
}

TEST(CApi, TurnsEveryFailureIntoAStatus) {
  nnc_model* model = nullptr;
  EXPECT_EQ(nnc_model_load("absent.onnx", nullptr, &model), NNC_INVALID);
  EXPECT_THAT(nnc_last_error(), HasSubstr("absent.onnx"));
  EXPECT_EQ(model, nullptr);
  EXPECT_EQ(nnc_model_load(nullptr, nullptr, &model), NNC_INVALID);
  EXPECT_STREQ(nnc_last_error(), "the argument `path` is null");
  const std::string unknown = bytes_of("g (float x) => (y) { y = Foo(x) }");
  EXPECT_EQ(nnc_model_from_bytes(unknown.data(), unknown.size(), nullptr, &model), NNC_UNSUPPORTED);

  const nnc_port* ports = nullptr;
  size_t count = 0;
  EXPECT_EQ(nnc_model_inputs(nullptr, &ports, &count), NNC_INVALID);
  EXPECT_EQ(nnc_runner_run(nullptr), NNC_INVALID);

  model = load();
  nnc_runner* runner = nullptr;
  ASSERT_EQ(nnc_runner_create(model, &runner), NNC_OK);
  for (const nnc_tensor& bad :
       {nnc_tensor{NNC_FLOAT32, -1, nullptr, &count}, nnc_tensor{NNC_FLOAT32, 1, nullptr, &count},
        nnc_tensor{NNC_FLOAT32, 0, nullptr, nullptr}}) {
    EXPECT_EQ(nnc_runner_set_input(runner, "x", &bad), NNC_INVALID);
  }
  EXPECT_EQ(nnc_runner_run(runner), NNC_INVALID);
  EXPECT_THAT(nnc_last_error(), HasSubstr("input 'x'"));
  nnc_runner_free(runner);
  nnc_model_free(model);
}

}  // namespace
}  // namespace api_test
