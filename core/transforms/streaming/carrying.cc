// Ops that carry something of every earlier step: running sums, last steps and recurrent layers.
#include <algorithm>

#include "core/builder/weights.h"
#include "core/transforms/streaming/along_time.h"

namespace nnc {
namespace {

// How many of a chunk's steps lie before a position.
Expr steps_before(Timeline& time, const Stream& x, const Expr& position) {
  return clamp(position - time.position(x.steps, -x.delay), 0, x.steps);
}

}  // namespace

Stream stream_running_sum(Timeline& time, const Stream& x) {
  Stream y = time.shown(x);
  const Expr addends =
      time.frames(y, -y.delay, y.steps, {.begin = 0, .value = scalar_like(y.chunk, 0)});
  Type type = addends.type();
  type.shape[y.axis] = 1;
  const std::size_t total = time.add_state("sum", type);
  const Expr all = concat({time.before(total), addends}, y.axis);
  y.chunk = slice(time.builder().emit(Cumulative{Fn::Sum, y.axis}, {all}), y.axis, 1, y.steps);
  time.carry(total, slice(y.chunk, y.axis, y.steps - 1, 1));
  return y;
}

Expr last_steps(Timeline& time, const Stream& input, std::int64_t count) {
  const Stream x = time.shown(input);
  Type type = x.chunk.type();
  type.shape[x.axis] = count;
  const std::size_t held = time.add_state("last", type);
  const Expr indices = time.builder().iota(count) + steps_before(time, x, time.end(x.length));
  const Expr last = gather(concat({time.before(held), x.chunk}, x.axis), indices, x.axis);
  time.carry(held, last);
  return last;
}

StreamedRecurrent stream_recurrent(Timeline& time, const Recurrent& op, const Stream& input,
                                   Exprs inputs, bool stops) {
  if (op.direction != Direction::forward) {
    cannot_stream("it runs backwards in time");
  }
  Builder& builder = time.builder();
  const Stream x = time.shown(input);
  const Dim& batch = x.chunk.dim(1);
  inputs.resize(kPeepholes + 1);
  inputs[kX] = x.chunk;

  std::vector<std::size_t> states;
  for (const int slot : {kInitialH, kInitialC}) {
    if (slot == kInitialC && op.cells[0].kind != CellKind::lstm) break;
    const Type type{x.chunk.dtype(), {1, batch, inputs[kR].dim(2)}};
    states.push_back(time.add_state(slot == kInitialH ? "h" : "c", type));
    Expr state = time.before(states.back());
    const Expr initial = inputs[slot] ? inputs[slot] : scalar_like(state, 0);
    const Tensor* known = inspected(initial);
    const bool is_zero =
        !inputs[slot] || (known && std::ranges::count(known->to_doubles(), 0.0) == known->size());
    if (x.delay > 0 || !is_zero)
      state = select(0 < time.position(x.steps, -x.delay), state, initial);
    inputs[slot] = state;
  }

  // The call in which the sequence starts moves its first step to the front, and back afterwards.
  const Expr steps = builder.iota(x.steps);
  Expr skipped;
  Expr count;
  if (stops) count = steps_before(time, x, time.end(x.length));
  if (x.delay % x.steps != 0) {
    skipped = steps_before(time, x, scalar_like(steps, 0));
    inputs[kX] = gather(x.chunk, clamp(steps + skipped, 0, x.steps - 1), 0);
    count = clamp((count ? count : scalar_like(steps, x.steps)) - skipped, 0, x.steps);
  }
  inputs[kLengths] = count ? expand(count, {batch}) : Expr();

  const Exprs results = builder.emit_all(op, inputs);
  StreamedRecurrent streamed{x, {}};
  streamed.y.chunk =
      skipped ? gather(results[0], clamp(steps - skipped, 0, x.steps - 1), 0) : results[0];
  for (std::size_t i = 0; i < states.size(); ++i) {
    const Expr& next = results[1 + i];
    streamed.states.push_back(stops ? select(0 < count, next, time.before(states[i])) : next);
    time.carry(states[i], streamed.states.back());
  }
  return streamed;
}

}  // namespace nnc
