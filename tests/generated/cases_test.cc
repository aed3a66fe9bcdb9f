// Whatever the interpreter runs, generated code runs too: whole folders of cases, built in batches.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <ucontext.h>

#include <algorithm>
#include <sstream>

#include "driver/checking/test_case.h"
#include "driver/system/console.h"
#include "io/files.h"
#include "soft_backend/soft_backend.h"
#include "tests/generated/workshop.h"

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

  void expect_what_the_interpreter_passes(const Words& folders, const std::string& compiler) const {
    const Words interpreted = passed_cases(nnc(Words{"check"} + folders).output);
    ASSERT_FALSE(interpreted.empty());
    const ProcessResult generated = nnc(Words{"check", "--backend", "cpp"} + interpreted, compiler);
    EXPECT_THAT(lines_that(generated.output, /*pass=*/false),
                testing::ElementsAre(fmt::format("{} passed, 0 failed", interpreted.size())))
        << generated.errors;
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

TEST_F(CppBackend, PassesTheOnnxSuite) {
  expect_what_the_interpreter_passes({onnx_suite_dir()}, "g++ -O0");
}

TEST_F(CppBackend, PassesTheRecurrentCasesUnderClang) {
  if (!shared_dir()) GTEST_SKIP() << "needs ../shared";
  expect_what_the_interpreter_passes({*shared_dir() + "/recurrent"}, "clang++");
}

TEST_F(CppBackend, PassesTheSampleModels) {
  if (!shared_dir()) GTEST_SKIP() << "needs ../shared";
  expect_what_the_interpreter_passes({*shared_dir() + "/models"}, "g++");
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

// Runs a function on a stack of its own, and finds how much of that was written.
std::int64_t stack_used_by(const std::function<void()>& action) {
  constexpr unsigned char kPaint = 0xa5;
  static const std::function<void()>* current;
  current = &action;
  std::vector<unsigned char> stack(256 << 10, kPaint);
  ucontext_t caller, callee;
  getcontext(&callee);
  callee.uc_stack = {.ss_sp = stack.data(), .ss_flags = 0, .ss_size = stack.size()};
  callee.uc_link = &caller;
  makecontext(
      &callee, [] { (*current)(); }, 0);
  swapcontext(&caller, &callee);
  return stack.end() - std::ranges::find_if(stack, [](unsigned char c) { return c != kPaint; });
}

// The interpreter's builds of the kernels stand in for generated code's, which are the same source.
class StackWatcher final : public Backend {
 public:
  const KernelSet& kernels() const override { return KernelSet::portable(); }
  std::unique_ptr<Executable> load(const Program& program) const override {
    return std::make_unique<Watched>(program);
  }

 private:
  struct Watched final : Executable {
    explicit Watched(const Program& program)
        : executor(program), stated(generate_code(program, {}).stack_bytes) {}

    const Failure* run(const Frame& frame) override {
      const Failure* failure = executor.run(frame);  // the dynamic linker's work is not counted
      EXPECT_LE(stack_used_by([&] { executor.run(frame); }), stated);
      return failure;
    }
    std::int64_t output_extent(int output, int axis) const override {
      return executor.output_extent(output, axis);
    }

    Executor executor;
    std::int64_t stated;
  };
};

TEST(GeneratedStack, NoKernelGoesDeeperThanIsStated) {
#ifdef NNC_ADDRESS_SANITIZER
  GTEST_SKIP() << "the sanitizer pads every frame";
#endif
  const auto backend = std::make_shared<const StackWatcher>();
  int measured = 0;
  Words folders = {onnx_suite_dir()};
  if (shared_dir()) folders.push_back(*shared_dir());
  for (const std::string& folder : folders) {
    for (const std::string& directory : find_cases(folder)) {
      SCOPED_TRACE(directory);
      measured += run_case(directory, Options{}, backend).verdict == CaseResult::Verdict::passed;
    }
  }
  EXPECT_GT(measured, 1000);
}

}  // namespace
}  // namespace nnc::test
