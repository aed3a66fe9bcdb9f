// Runs the ONNX backend suite and the sample models.
//
// A case passes, or it is refused and listed in known_failures.txt. That list can only shrink: a
// listed case that passes fails the test, and so does a wrong answer, listed or not. Only the cases
// in unmatchable.txt, which says why, may differ from what is expected.

#include <gtest/gtest.h>

#include <algorithm>
#include <set>
#include <sstream>
#include <string>
#include <tuple>
#include <vector>

#include "driver/checking/test_case.h"
#include "io/files.h"
#include "tests/support/paths.h"

namespace nnc {
namespace {

using Verdict = CaseResult::Verdict;

// What ONNX's runner applies to every case that has no data.json.
constexpr Tolerance kOnnxTolerance{.relative = 1e-3, .absolute = 1e-7};

struct Configuration {
  std::string name;
  Options options{};
  std::string isa{};
};

void PrintTo(const Configuration& configuration, std::ostream* out) { *out << configuration.name; }

std::vector<Configuration> configurations() {
  std::vector<Configuration> all = {
      {"default"},
      {"unoptimized", {.optimize = false}},
      {"openblas", {.gemm = GemmProvider::openblas}},
  };
  std::vector<std::string> lower_isas = available_isas();
  lower_isas.pop_back();  // The best one is the default.
  for (const std::string& isa : lower_isas) all.push_back({isa, {}, isa});
  return all;
}

std::set<std::string> listed_in(const std::string& file, const std::string& group) {
  std::istringstream lines(read_file(test::source_dir() + "/tests/conformance/" + file));
  std::set<std::string> names;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(group + "/")) names.insert(line);
  }
  return names;
}

void expect_conformance(const std::string& root, const std::string& group,
                        const Configuration& configuration, const Tolerance& tolerance) {
  const std::vector<std::string> cases = find_cases(join_path(root, group));
  ASSERT_FALSE(cases.empty());
  const auto backend = interpreter_backend(configuration.isa);
  std::set<std::string> unvisited = listed_in("known_failures.txt", group);
  const std::set<std::string> unmatchable = listed_in("unmatchable.txt", group);
  for (const std::string& directory : cases) {
    const std::string name = join_path(group, base_name(directory));
    ASSERT_FALSE(exists(join_path(directory, "data.json"))) << name << " has its own tolerance";
    const bool is_listed = unvisited.erase(name) > 0;
    const CaseResult result = run_case(directory, configuration.options, backend, tolerance);
    if (result.verdict == Verdict::wrong && !unmatchable.contains(name)) {
      ADD_FAILURE() << name << " gives a wrong answer: " << result.reason;
    } else if (result.verdict == Verdict::refused && !is_listed) {
      ADD_FAILURE() << name << " is refused: " << result.reason;
    } else if (result.verdict == Verdict::passed && is_listed) {
      ADD_FAILURE() << name << " passes, so remove it from known_failures.txt";
    }
  }
  for (const std::string& name : unvisited) ADD_FAILURE() << name << " is listed, but is no case";
}

using Parameters = std::tuple<std::string, Configuration>;

std::string test_name(const testing::TestParamInfo<Parameters>& info) {
  std::string name = std::get<0>(info.param) + "_" + std::get<1>(info.param).name;
  std::ranges::replace(name, '-', '_');
  return name;
}

class OnnxSuite : public testing::TestWithParam<Parameters> {};

TEST_P(OnnxSuite, PassesOrIsKnownToBeRefused) {
  const auto& [group, configuration] = GetParam();
  expect_conformance(test::onnx_suite_dir(), group, configuration, kOnnxTolerance);
}

INSTANTIATE_TEST_SUITE_P(All, OnnxSuite,
                         testing::Combine(testing::Values("node", "simple", "pytorch-converted",
                                                          "pytorch-operator"),
                                          testing::Values(Configuration{"default"})),
                         test_name);

class Samples : public testing::TestWithParam<Parameters> {};

TEST_P(Samples, MatchTheirReferences) {
  const auto shared = test::shared_dir();
  if (!shared) GTEST_SKIP() << "../shared is absent";
  const auto& [group, configuration] = GetParam();
  expect_conformance(*shared, group, configuration, Tolerance{});
}

INSTANTIATE_TEST_SUITE_P(All, Samples,
                         testing::Combine(testing::Values("recurrent", "models"),
                                          testing::ValuesIn(configurations())),
                         test_name);

}  // namespace
}  // namespace nnc
