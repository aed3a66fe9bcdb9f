// Small cases of what real exporters write, and of faults that users have reported. Each passes in
// both backends, and one that has a flags.txt passes with and without those flags.
#include <gtest/gtest.h>

#include <iterator>
#include <sstream>

#include "driver/checking/test_case.h"
#include "io/files.h"
#include "tests/generated/workshop.h"

namespace nnc::test {
namespace {

Words words_in(const std::string& path) {
  std::istringstream text(read_file(path));
  return {std::istream_iterator<std::string>(text), {}};
}

void expect_to_pass(const Words& way) {
  const TempDir cache;
  const Words check =
      Words{"env", "XDG_CACHE_HOME=" + cache.path(), "CXX=g++ -O0", nnc_binary(), "check"} + way;
  const auto expect_passes = [&](const Words& arguments) {
    const ProcessResult result = run_process(check + arguments);
    EXPECT_EQ(result.status, 0) << result.output << result.errors;
  };
  for (const char* group : {"cases/contrib", "cases/exporters", "cases/reported"}) {
    const std::string folder = join_path(*shared_dir(), group);
    expect_passes({folder});
    for (const std::string& directory : find_cases(folder)) {
      const std::string flags = join_path(directory, "flags.txt");
      if (exists(flags)) expect_passes(words_in(flags) + Words{directory});
    }
  }
}

class ReportedCases : public testing::Test {
  void SetUp() override {
    if (!shared_dir()) GTEST_SKIP() << "../shared is absent";
  }
};

TEST_F(ReportedCases, Pass) { expect_to_pass({}); }
TEST_F(ReportedCases, PassUnoptimized) { expect_to_pass({"-O0"}); }
TEST_F(ReportedCases, PassAsGeneratedCode) { expect_to_pass({"--backend", "cpp"}); }

}  // namespace
}  // namespace nnc::test
