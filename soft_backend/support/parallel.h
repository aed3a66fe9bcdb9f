// Hands the parts of a step to the caller's `parallel_for`, or runs them in turn.
#ifndef NNC_SOFT_BACKEND_SUPPORT_PARALLEL_H_
#define NNC_SOFT_BACKEND_SUPPORT_PARALLEL_H_

#include "kernels/float_mode.h"

namespace nnc::kernels::generated {
namespace {

template <class Steps>
struct PartsOfStep {
  const Steps& steps;
  bool (Steps::*body)(int part);
  bool flushes = FlushToZero::is_on();
  bool has_failed = false;
  int failed_step = 0;
  typename Steps::Status status{};

  // A part works on a copy of the steps, and so has symbols of its own.
  static void run(void* work, int part) {
    PartsOfStep& parts = *static_cast<PartsOfStep*>(work);
    const FlushToZero flush(parts.flushes);
    Steps own = parts.steps;
    if ((own.*parts.body)(part) || __atomic_test_and_set(&parts.has_failed, __ATOMIC_RELAXED)) {
      return;
    }
    parts.failed_step = own.failed_step;
    parts.status = own.status;
  }
};

template <class Steps>
bool run_parts(Steps& steps, std::int64_t count, bool (Steps::*body)(int part)) {
  PartsOfStep<Steps> parts{steps, body};
  if (steps.parallel_for != nullptr && count > 1) {
    steps.parallel_for(steps.parallel_context, static_cast<int>(count), parts.run, &parts);
  } else {
    for (int part = 0; part < count; ++part) parts.run(&parts, part);
  }
  return !parts.has_failed || steps.fail(parts.failed_step, parts.status);
}

}  // namespace
}  // namespace nnc::kernels::generated

#endif  // NNC_SOFT_BACKEND_SUPPORT_PARALLEL_H_
