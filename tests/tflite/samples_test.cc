// Whole models through the command: the public ones in ../shared, and one that keeps state.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "io/files.h"
#include "io/process.h"
#include "tests/support/paths.h"
#include "tests/tflite/models.h"

namespace nnc::test {
namespace {

using Words = std::vector<std::string>;

// With a cache of its own, and a quick compiler.
ProcessResult command(const Words& arguments) {
  const TempDir cache;
  Words words{"env", "XDG_CACHE_HOME=" + cache.path(), "CXX=g++ -O0", nnc_binary()};
  words.insert(words.end(), arguments.begin(), arguments.end());
  return run_process(words);
}

// Integers are exact, streams included. Floats are within the default tolerance.
void expect_samples_to_match(Words flags) {
  if (!shared_dir() || !is_directory(*shared_dir() + "/tflite"))
    GTEST_SKIP() << "no ../shared/tflite";
  flags.insert(flags.begin(), {"check", *shared_dir() + "/tflite"});
  const ProcessResult result = command(flags);
  EXPECT_THAT(result.output, testing::EndsWith(" passed, 0 failed\n")) << result.errors;
}

TEST(TfliteSamples, Match) { expect_samples_to_match({}); }
TEST(TfliteSamples, MatchUnoptimized) { expect_samples_to_match({"-O0"}); }
TEST(TfliteSamples, MatchAsGeneratedCode) { expect_samples_to_match({"--backend", "cpp"}); }

TEST(TfliteCommands, StreamCarriesVariablesAndNoCommandShowsThem) {
  const TempDir folder;
  const std::string model = folder / "total.tflite";
  write_file(model, tflite_bytes(accumulator()));
  write_file(folder / "x.json", "[[1, 2], [1, 2]]");
  for (const char* backend : {"interpreter", "cpp"}) {
    EXPECT_EQ(command({"stream", model, "-i", folder / "x.json", "--backend", backend}).output,
              "0 11 22\n1 12 24\n");
  }
  EXPECT_THAT(command({"run", model, "-i", "[1,2]"}).output,
              testing::AllOf(testing::HasSubstr("sum"), testing::Not(testing::HasSubstr("total"))));
  const auto report = nlohmann::json::parse(command({"info", model, "--json"}).output);
  EXPECT_EQ(report["inputs"].size() + report["outputs"].size(), 2);
  EXPECT_EQ(report["variables"][0]["name"], "total");

  command({"compile", model, "--name", "net", "-o", folder.path()});
  const std::string header = read_file(folder / "net.h");
  const std::size_t state = header.find("struct State");
  EXPECT_THAT(header.substr(state, header.find("};", state) - state),
              testing::HasSubstr("total[2]"));
}

}  // namespace
}  // namespace nnc::test
