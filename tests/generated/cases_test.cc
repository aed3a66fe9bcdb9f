// `--backend cpp`: whatever the interpreter runs without a heap, generated code runs too.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <sstream>

#include "driver/system/console.h"
#include "io/files.h"
#include "tests/generated/build.h"

namespace nnc::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

class CppBackend : public testing::Test, protected Workshop {
 protected:
  // Runs nnc with a cache of this test's own.
  ProcessResult nnc(const Words& arguments, const std::string& compiler = "g++ -O0") const {
    return run_process(Words{"env", "XDG_CACHE_HOME=" + path(), "CXX=" + compiler,
                             "CXXFLAGS=" + join(strict_flags(), " "), nnc_binary()} +
                       arguments);
  }

  static Words lines_that(const std::string& output, bool pass) {
    Words lines;
    std::istringstream text(output);
    for (std::string line; std::getline(text, line);) {
      if (line.starts_with("ok ") == pass) lines.push_back(line);
    }
    return lines;
  }

  static Words passed_cases(const std::string& output) {
    Words cases = lines_that(output, /*pass=*/true);
    for (std::string& line : cases) line = line.substr(0, line.rfind(": ")).substr(line.find('/'));
    return cases;
  }

  const std::string relu_ = onnx_suite_dir() + "/node/test_relu";
};

TEST_F(CppBackend, PassesTheOnnxSuiteUnoptimized) {
  const Words check = {"check", "--rtol", fmt::format("{}", kOnnxTolerance.relative), "--atol",
                       fmt::format("{}", kOnnxTolerance.absolute)};
  Words interpreted = passed_cases(nnc(check + Words{onnx_suite_dir()}).output);
  EXPECT_EQ(std::erase_if(interpreted, needs_a_heap), 20U);
  ASSERT_FALSE(interpreted.empty());
  const ProcessResult generated = nnc(check + Words{"--backend", "cpp"} + interpreted);
  EXPECT_THAT(lines_that(generated.output, /*pass=*/false),
              testing::ElementsAre(fmt::format("{} passed, 0 failed", interpreted.size())))
      << generated.errors;
}

TEST_F(CppBackend, NamesTheNodeThatFails) {
  const std::string model = save_model("pick", R"(
    pick (float[2] x, int64 i) => (float y) { y = Gather(x, i) })");
  const Words call = {"run", model, "-i", "x=[1,2]", "-i", "i=2"};
  const ProcessResult generated = nnc(call + Words{"--backend", "cpp"});
  EXPECT_EQ(generated.status, 1);
  EXPECT_THAT(generated.errors, HasSubstr("Gather"));
  EXPECT_EQ(generated.errors, nnc(call).errors);
}

TEST_F(CppBackend, StreamsWithState) {
  const std::string model = save_model("total", R"(
    total (float[1] x, float[1] sum) => (float[1] y, float[1] next) {
      next = Add(sum, x)
      y = Neg(next)
    })");
  write_file(*this / "x.json", "[1, 2, 3]");
  const Words call = {"stream", model, "-i", "x=" + *this / "x.json", "--state", "sum=next"};
  const ProcessResult generated = nnc(call + Words{"--backend", "cpp"});
  EXPECT_THAT(generated.output, HasSubstr("-6")) << generated.errors;
  EXPECT_EQ(generated.output, nnc(call).output);
}

TEST_F(CppBackend, BuildsOnceForEachCompiler) {
  write_file(*this / "counting", R"(
    case "$*" in *-shared*) echo built >> "$0.log";; esac
    exec g++ "$@" -O0)");
  const std::string compiler = "sh " + *this / "counting";
  const Words call = {"check", "--backend", "cpp", relu_};
  EXPECT_EQ(nnc(call, compiler).status, 0);
  EXPECT_EQ(nnc(call, compiler).status, 0);
  EXPECT_EQ(read_file(*this / "counting.log"), "built\n");
  EXPECT_EQ(nnc(call, compiler + " -DOTHER").status, 0);
  EXPECT_EQ(read_file(*this / "counting.log"), "built\nbuilt\n");
}

TEST_F(CppBackend, LeavesAloneACacheThatOthersCanWrite) {
  make_directories(*this / "nnc/cpp");
  ASSERT_EQ(::chmod((*this / "nnc/cpp").c_str(), 0777), 0);
  EXPECT_EQ(nnc({"check", "--backend", "cpp", relu_}).status, 0);
  EXPECT_THAT(list_directory(*this / "nnc/cpp"), IsEmpty());
}

TEST_F(CppBackend, SaysWhatIsWrongWithTheCompiler) {
  const Words call = {"bench", "--backend", "cpp", relu_ + "/model.onnx"};
  EXPECT_THAT(nnc(call, "no-such-compiler").errors, HasSubstr("$CXX"));
  EXPECT_THAT(nnc(call, "g++ --no-such-flag").errors, HasSubstr("--no-such-flag"));
}

}  // namespace
}  // namespace nnc::test
