// What nnc says about a TFLite file that it cannot run.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "importers/load.h"
#include "tests/fuzz/exercise.h"
#include "tests/fuzz/tflite_mutator.h"
#include "tests/support/models.h"
#include "tests/tflite/models.h"

namespace nnc::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// The error of a run, where `operators` take x [1, 2] to y.
std::string refusal(const std::string& operators, const std::string& more_tensors = {}) {
  return error_of([&] {
    run(tflite_model({R"({"tensors": {"x": {"shape": [1, 2]}, "y": {})" + more_tensors +
                      R"(}, "inputs": ["x"], "outputs": ["y"], "operators": [)" + operators +
                      "]}"}),
        {{"x", floats({1, 2}, {1, 2})}});
  });
}

TEST(TfliteRefusals, AllUnsupportedOperatorsAreListedByName) {
  const auto model = tflite_model({R"({"tensors": {"x": {}, "y": {}, "text": {"type": "STRING"}},
    "inputs": ["x"], "outputs": ["y"],
    "operators": [{"op": "FlexErf", "in": ["x"], "out": ["y"]},
                  {"op": "TFLite_Detection_PostProcess", "in": ["y"], "out": ["y"]},
                  {"op": "SKIP_GRAM", "in": ["y"], "out": ["y"]},
                  {"op": "CAST", "in": ["y"], "out": ["text"]}]})"});
  EXPECT_THAT(model->unsupported,
              ElementsAre("CAST: tensors of type STRING are not supported",
                          "FlexErf: Flex operators need TensorFlow, and are not supported",
                          "SKIP_GRAM: the operator is not supported",
                          "TFLite_Detection_PostProcess: custom operators are not supported"));
  EXPECT_THAT(error_of([&] { run(model, {{"x", floats({}, {1})}}); }), HasSubstr("FlexErf"));
}

TEST(TfliteRefusals, AnOptionIsNeverIgnored) {
  const std::string weights = R"(, "w": {"shape": [1, 2], "values": [1, 2]})";
  const auto dense = [&](const std::string& options) {
    return refusal(R"({"op": "FULLY_CONNECTED", "in": ["x", "w"], "out": ["y"], )" + options + "}",
                   weights);
  };
  EXPECT_EQ(dense(R"("FullyConnectedOptions": {})"), "no error");
  EXPECT_THAT(dense(R"("FullyConnectedOptions": {"weights_format": 1})"), HasSubstr("shuffled"));
  EXPECT_THAT(dense(R"("FullyConnectedOptions": {"fused_activation_function": "SIGN_BIT"})"),
              HasSubstr("fused activation"));
  EXPECT_THAT(dense(R"("GeluOptions": {"approximate": true})"),
              HasSubstr("an option that nnc does not know"));
}

TEST(TfliteRefusals, AFaultIsNamedWithItsPlace) {
  EXPECT_THAT(refusal(R"({"op": "ADD", "in": ["x", 7], "out": ["y"]})"),
              HasSubstr("operator 0 of subgraph 0, ADD: there is no tensor 7"));
  EXPECT_THAT(refusal(R"({"op": "ADD", "in": ["x"], "out": ["y"]})"),
              HasSubstr("cannot have 1 inputs"));
  EXPECT_THAT(refusal(R"({"op": "NEG", "in": ["y"], "out": ["y"]})"), HasSubstr("'y' has no data"));
  const std::string add = R"({"op": "ADD", "in": ["x", "w"], "out": ["y"]})";
  EXPECT_THAT(refusal(add, R"(, "w": {"shape": [2000000000, 2], "values": [1]})"),
              HasSubstr("its buffer holds 1 elements"));
  EXPECT_THAT(refusal(add, R"(, "w": {"type": "INT8", "values": [1], "scale": 1, "zero": 200})"),
              HasSubstr("the zero point 200"));
}

TEST(TfliteRefusals, AnAbsurdModelStopsAtALimit) {
  EXPECT_THAT(refusal(R"({"op": "WHILE", "in": ["x"], "out": ["y"], "WhileOptions": {}})"),
              HasSubstr("--max-nesting"));
  EXPECT_THAT(refusal(R"({"op": "ADD", "in": ["x", "v"], "out": ["y"]})",
                      R"(, "v": {"shape": [2000000000, 2000], "is_variable": true})"),
              HasSubstr("--max-memory"));

  // Each subgraph calls the next one twice.
  std::vector<std::string> chain;
  for (int next = 1; next < 30; ++next) {
    chain.push_back(
        fmt::format(R"({{"tensors": {{"c": {{"type": "BOOL"}}, "y": {{"type": "BOOL"}}}},
      "inputs": ["c"], "outputs": ["y"], "operators": [{{"op": "IF", "in": ["c", "c"], "out": ["y"],
      "IfOptions": {{"then_subgraph_index": {0}, "else_subgraph_index": {0}}}}}]}})",
                    next));
  }
  chain.emplace_back(R"({"tensors": {"c": {"type": "BOOL"}}, "inputs": ["c"], "outputs": ["c"]})");
  EXPECT_THAT(error_of([&] { tflite_model(chain, {.max_nodes = 1000}); }),
              HasSubstr("--max-nodes"));
}

TEST(TfliteRefusals, ASparseTensorIsCheckedBeforeItsLevelsAreSpread) {
  EXPECT_THAT(refusal(R"({"op": "DENSIFY", "in": ["w"], "out": ["y"]})",
                      R"(, "w": {"type": "INT8", "shape": [30000, 30000], "values": [1],
    "sparsity": {"traversal_order": [0, 1], "dim_metadata": [{}, {}]}})"),
              HasSubstr("more entries than the sparse data"));
}

TEST(TfliteRefusals, ASparseTensorWithNothingStoredKeepsItsType) {
  const auto model = tflite_model({R"({"tensors": {"w": {"type": "INT8", "shape": [2],
    "sparsity": {"traversal_order": [0], "dim_metadata": [{"format": "SPARSE_CSR",
      "array_segments_type": "Int32Vector", "array_segments": {"values": [0, 0]}}]}}},
    "outputs": ["w"]})"});
  EXPECT_EQ(model->graph.outputs.at(0)->constant.value_or(Tensor()).dtype(), DType::int8);
}

TEST(TfliteRefusals, AFileThatIsCutShortIsDamaged) {
  const std::string whole = tflite_bytes(accumulator());
  for (std::size_t size = 8; size + 8 < whole.size(); size += 7) {
    EXPECT_THAT(error_of([&] { load_model_bytes(whole.substr(0, size)); }), HasSubstr("cut short"))
        << size;
  }
}

// A short, seeded run of what `make fuzz` does for long.
TEST(TfliteRefusals, AChangedModelRunsOrIsRefused) {
  constexpr unsigned kTrials = 500;
  const std::string model = tflite_bytes(accumulator()) + std::string(8, '\0');
  unsigned ran = 0;
  for (unsigned seed = 0; seed < kTrials; ++seed) {
    EXPECT_NO_THROW(ran += exercise_model(mutate_tflite(model, seed))) << "seed " << seed;
  }
  EXPECT_GT(ran, 0);
  EXPECT_LT(ran, kTrials);
}

}  // namespace
}  // namespace nnc::test
