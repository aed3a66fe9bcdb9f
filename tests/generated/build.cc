#include "tests/generated/build.h"

#include <gtest/gtest.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdlib>

#include "cpp_backend/cpp_backend.h"
#include "driver/checking/test_case.h"
#include "driver/system/console.h"
#include "importers/load.h"
#include "interpreter/runner.h"
#include "soft_backend/soft_backend.h"
#include "tests/support/models.h"

namespace nnc::test {
namespace {

// Runs a function on a stack of its own, and finds how much of that was written.
std::int64_t stack_used_by(const std::function<void()>& action) {
  constexpr char kPaint = 0x5a;
  static const std::function<void()>* current;
  current = &action;
  std::string stack(256 << 10, kPaint);
  ucontext_t caller, callee;
  getcontext(&callee);
  callee.uc_stack = {.ss_sp = stack.data(), .ss_flags = 0, .ss_size = stack.size()};
  callee.uc_link = &caller;
  makecontext(
      &callee, [] { (*current)(); }, 0);
  swapcontext(&caller, &callee);
  return static_cast<std::int64_t>(stack.size() - stack.find_first_not_of(kPaint));
}

class StackWatcher final : public Executable {
 public:
  StackWatcher(std::unique_ptr<Executable> watched, std::int64_t stated)
      : watched_(std::move(watched)), stated_(stated) {}

  const Failure* run(const Frame& frame) override {
#ifdef NNC_ADDRESS_SANITIZER  // which does not follow a change of stack
    return watched_->run(frame);
#endif
    const Failure* failure = nullptr;
    EXPECT_LE(stack_used_by([&] { failure = watched_->run(frame); }), stated_);
    return failure;
  }
  std::int64_t output_extent(int output, int axis) const override {
    return watched_->output_extent(output, axis);
  }

 private:
  std::unique_ptr<Executable> watched_;
  std::int64_t stated_;
};

class WatchedBackend final : public Backend {
 public:
  explicit WatchedBackend(const Build& build) {
    setenv("XDG_CACHE_HOME", cache_.path().c_str(), 1);
    setenv("CXX", build.compiler.c_str(), 1);
    setenv("CXXFLAGS", join(strict_flags(), " ").c_str(), 1);
    backend_ = std::make_unique<CppBackend>(build.isa);
  }

  const KernelSet& kernels() const override { return backend_->kernels(); }
  std::unique_ptr<Executable> load(const Program& program) const override {
    return std::make_unique<StackWatcher>(backend_->load(program),
                                          generate_code(program, {}).stack_bytes);
  }
  void expect(const Program& program) const { backend_->expect(program); }

 private:
  TempDir cache_;
  std::unique_ptr<CppBackend> backend_;
};

SessionLoader loader_for(const std::shared_ptr<const Backend>& backend) {
  return [=](const std::string& path) {
    auto model = std::make_shared<const Model>(load_model(path));
    return std::make_shared<const Session>(std::move(model), Options{}, backend);
  };
}

}  // namespace

bool needs_a_heap(const std::string& directory) {
  bool found = false;
  for (const PlannedRun& run : plan_case(directory, loader_for(interpreter_backend()))) {
    for_each_step(run.program->steps, [&](const Step& step) {
      found = found || std::holds_alternative<TextCall>(step.action);
    });
  }
  return found;
}

void expect_cases_to_pass(const Build& build, const std::string& folder,
                          const Tolerance& tolerance) {
  Words cases = find_cases(folder);
  std::erase_if(cases, [&](const std::string& directory) {
    return run_case(directory, loader_for(interpreter_backend()), tolerance).verdict !=
           CaseResult::Verdict::passed;
  });
  std::erase_if(cases, needs_a_heap);
  ASSERT_FALSE(cases.empty());
  const auto backend = std::make_shared<const WatchedBackend>(build);
  for (const std::string& directory : cases) {
    for (const PlannedRun& run : plan_case(directory, loader_for(backend)))
      backend->expect(*run.program);
  }
  for (const std::string& directory : cases) {
    SCOPED_TRACE(directory);
    const CaseResult result = run_case(directory, loader_for(backend), tolerance);
    EXPECT_EQ(result.verdict, CaseResult::Verdict::passed) << result.reason;
  }
}

void expect_the_interpreters_results(const Build& build, const std::string& text,
                                     const Feeds& feeds, const Tolerance& tolerance,
                                     const Options& options) {
  SCOPED_TRACE(build.compiler + " " + build.isa);
  const auto model = parse_model(text);
  const std::vector<Data> expected = run(model, feeds, options);
  Runner runner(std::make_shared<const Session>(model, options,
                                                std::make_shared<const WatchedBackend>(build)));
  const std::vector<Data>& actual = runner.run(feeds);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    EXPECT_EQ(compare(actual.at(i), expected[i], tolerance).difference, "")
        << model->outputs[i].name;
  }
}

}  // namespace nnc::test
