// State that grows, pairs by pattern, and models that feed themselves, through the command.
#include "tests/driver/command_line.h"
#include "tests/support/decoder.h"

namespace nnc::test {
namespace {

using ::testing::HasSubstr;

// The next token is one more than the sum of all so far.
constexpr const char* kCounter = R"(
  counter (float[1] token, float[P] "past.self", float[1] "past.cross")
      => (float[1] next, float[] "present.self") {
    "present.self" = Concat<axis = 0>("past.self", token)
    sum = ReduceSum("present.self")
    next = Add(sum, "past.cross")
  })";

std::vector<std::string> counting(const std::string& command, std::vector<std::string> more) {
  more.insert(more.begin(), {command, "m.onnx", "--state", "token=next", "--state",
                             "past.*=present.*", "--dim", "P=0..4", "-i", "past.cross=[1]"});
  return more;
}

TEST_F(CommandLine, AModelFeedsItselfForACountOfSteps) {
  write_model(kCounter);
  EXPECT_EQ(output_of(counting("stream", {"--steps", "4", "-i", "token=[1]"})),
            "0 2\n1 4\n2 8\n3 16\n");
  EXPECT_EQ(output_of(counting("stream", {"--steps", "2", "-i", "past.self=[5,5]"})),
            "0 11\n1 22\n");
  EXPECT_THAT(error_of(counting("stream", {"--steps", "5"})),
              HasSubstr("frame 4, at step 4: the state 'past.self' would grow past its bound"));
  EXPECT_THAT(error_of(counting("stream", {"--steps", "2", "--output", "present.self"})),
              HasSubstr("there is nothing to show"));
}

TEST_F(CommandLine, BenchAndInfoKnowStateThatGrows) {
  write_model(kCounter);
  EXPECT_THAT(output_of(counting("bench", {"--json", "--seconds", "0.01"})),
              HasSubstr("\"past_positions\": 2"));
  EXPECT_THAT(output_of(counting("info", {})), HasSubstr("State grows along 'P' to 4 positions"));
}

TEST_F(CommandLine, APatternMustPairSomething) {
  write_model(kDecoder);
  const auto refusal = [&](const char* pair) {
    return error_of({"info", "m.onnx", "--state", pair});
  };
  EXPECT_THAT(refusal("cache.*=present.*"), HasSubstr("no input matches 'cache.*'"));
  EXPECT_THAT(refusal("past.*=next.*"), HasSubstr("'past.key' would need 'next.key'"));
  EXPECT_THAT(refusal("past.*=present.key"), HasSubstr("the same number of stars"));
  EXPECT_THAT(output_of({"info", "m.onnx", "--state", "past*e*=present*e*", "--dim", "P=0..4",
                         "--dim", "B=1"}),
              HasSubstr("16 bytes each"));
}

TEST_F(CommandLine, AStarInANameIsNoPattern) {
  write_model(R"(g (float[1] "h*", float[1] hx) => (float[1] "n*", float[1] nx) {
    "n*" = Add("h*", hx)
    nx = Neg("n*")
  })");
  EXPECT_EQ(output_of({"stream", "m.onnx", "--state", "h*=n*", "-i", "hx=[2]", "--steps", "2"}),
            "0 -2\n1 -4\n");
}

}  // namespace
}  // namespace nnc::test
