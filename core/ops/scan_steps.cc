#include "core/ops/scan_steps.h"

#include <algorithm>

#include "core/builder/loop.h"

namespace nnc::ops {

Exprs scan_steps(const Expr& x, const Exprs& states, Exprs captures, const StepFunction& step) {
  if (x.dim(0) == 1) {
    Exprs results = step(element(x, 0, 0), states, captures);
    results.insert(results.begin(), unsqueeze(results[0], {0}));
    return results;
  }
  captures.push_back(x);
  const auto body = [&](const Dim& time, const Exprs& carried, const Exprs& inside) {
    const Expr& steps = inside.back();
    Exprs next = step(gather(steps, steps.builder().dim_scalar(time), 0), carried, inside);
    next.push_back(next[0]);
    return next;
  };
  Exprs results = counted_loop(x.builder(), x.dim(0), states, captures, body);
  std::rotate(results.begin(), results.end() - 1, results.end());
  return results;
}

Expr state_rows(const Expr& state, const Expr& x) {
  expect_rank(x, 3, "the input");
  return reshape(state, {x.dim(1), state.size() / max(x.dim(1), 1)});
}

}  // namespace nnc::ops
