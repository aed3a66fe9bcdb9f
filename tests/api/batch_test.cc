// Several runners in one call, from C++ and from C.
#include <gmock/gmock.h>

#include "nnc/nnc.h"
#include "nnc/nnc_c.h"
#include "tests/api/fixtures.h"

namespace api_test {
namespace {

nnc::Model load_for_streams(const char* text, const nnc::Flags& flags) {
  const std::string bytes = bytes_of(text);
  return nnc::Model::from_bytes(bytes.data(), bytes.size(), {}, flags);
}

std::vector<float> y_of(const nnc::Runner& runner) {
  const nnc::TensorView& y = runner.output("y");
  const auto* data = static_cast<const float*>(y.data);
  return {data, data + y.byte_size() / sizeof(float)};
}

TEST(PublicBatch, StreamsJoinAndFailOnTheirOwn) {
  const nnc::Model model = load_for_streams(kRunningSum, {{"state", "sum=next"}, {"streams", 8}});
  nnc::Batch batch(model);
  nnc::Runner early(model), late(model);
  const float one = 1, ten = 10;
  float written = 0;
  early.set_input("x", {nnc::DType::float32, {1}, &one});
  early.set_output("y", &written, sizeof written);
  batch.run({&early});
  EXPECT_THROW(batch.run({&early, &late}), nnc::Error);  // it has no input yet
  EXPECT_EQ(batch.failed_stream(), 1);
  EXPECT_THROW(early.output("y"), nnc::Error);

  late.set_input("x", {nnc::DType::float32, {1}, &ten});
  batch.run({&early, &late});
  EXPECT_EQ(written, 2);
  EXPECT_EQ(y_of(late), std::vector{10.F});
}

TEST(PublicBatch, AFailureLeavesStateThatTheCallerCarries) {
  const nnc::Model model = load_for_streams(kRunningSum, {{"streams", 2}});
  nnc::Batch batch(model);
  nnc::Runner good(model), cramped(model);
  float one = 1, sums[] = {5, 7};
  for (float* sum = sums; nnc::Runner * runner : {&good, &cramped}) {
    runner->set_input("x", {nnc::DType::float32, {1}, &one});
    runner->set_input("sum", {nnc::DType::float32, {1}, sum});
    runner->set_output("next", sum++, runner == &good ? sizeof(float) : 1);
  }
  EXPECT_THROW(batch.run({&good, &cramped}), nnc::Error);
  EXPECT_THAT(sums, ::testing::ElementsAre(5, 7));
  cramped.set_output("next", &sums[1], sizeof(float));
  batch.run({&good, &cramped});
  EXPECT_THAT(sums, ::testing::ElementsAre(6, 8));
}

TEST(PublicBatch, SequencesEndAtTheirOwnTimes) {
  const nnc::Model model = load_for_streams(kPairSums, {{"stream", "T=2"}, {"streams", 2}});
  nnc::Batch batch(model);
  nnc::Runner full(model), cut(model);
  const float x[] = {1, 2};
  full.set_input("x", {nnc::DType::float32, {1, 1, 2}, x});
  cut.set_input("x", {nnc::DType::float32, {1, 1, 2}, x});
  batch.run({&full, &cut});
  cut.set_input("x", {nnc::DType::float32, {1, 1, 1}, x + 1});
  batch.run({&full, &cut});
  EXPECT_THAT(y_of(full), ::testing::ElementsAre(2 + 1, 1 + 2));
  EXPECT_THAT(y_of(cut), ::testing::ElementsAre(2 + 2, 2 + 0));
  ASSERT_TRUE(full.flush());
  EXPECT_THAT(y_of(full), ::testing::ElementsAre(2 + 0));
}

TEST(PublicBatch, NeedsItsOption) {
  EXPECT_THAT([] { nnc::Batch batch(load_for_streams(kRunningSum, {})); },
              ::testing::ThrowsMessage<nnc::Error>(::testing::HasSubstr("--streams")));
}

TEST(PublicBatch, FromC) {
  const std::string bytes = bytes_of(kRunningSum);
  nnc_options* options = nullptr;
  nnc_model* model = nullptr;
  nnc_batch* batch = nullptr;
  ASSERT_EQ(nnc_options_create(&options), NNC_OK);
  nnc_options_state(options, "sum", "next");
  nnc_options_set(options, "streams", "4");
  ASSERT_EQ(nnc_model_from_bytes(bytes.data(), bytes.size(), options, &model), NNC_OK);
  ASSERT_EQ(nnc_batch_create(model, &batch), NNC_OK);

  const float x[] = {1, 10};
  const int64_t shape[] = {1};
  nnc_runner* runners[3] = {};
  for (int i = 0; i < 2; ++i) {
    const nnc_tensor input = {NNC_FLOAT32, 1, shape, &x[i]};
    ASSERT_EQ(nnc_runner_create(model, &runners[i]), NNC_OK);
    nnc_runner_set_input(runners[i], "x", &input);
  }
  int failed = 0;
  EXPECT_EQ(nnc_batch_run(batch, runners, 2, nullptr), NNC_OK);
  EXPECT_EQ(nnc_batch_run(batch, runners, 3, &failed), NNC_INVALID);
  EXPECT_EQ(failed, 2);
  EXPECT_EQ(nnc_batch_run(batch, runners, 2, &failed), NNC_OK);
  EXPECT_EQ(failed, -1);
  nnc_tensor y;
  ASSERT_EQ(nnc_runner_output(runners[1], "y", &y), NNC_OK);
  EXPECT_EQ(*static_cast<const float*>(y.data), 20);

  for (nnc_runner* runner : runners) nnc_runner_free(runner);
  nnc_batch_free(batch);
  nnc_model_free(model);
  nnc_options_free(options);
}

}  // namespace
}  // namespace api_test
