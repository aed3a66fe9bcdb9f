#include "core/transforms/streaming/along_time.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace nnc {
namespace {

constexpr int kFirstSpatialAxis = 2;

std::int64_t not_negative(std::int64_t value) { return std::max<std::int64_t>(value, 0); }

std::int64_t leading_pad(const Dim& amount) {
  if (amount.is_constant()) return amount.value();
  unsupported("cannot stream it, since the padding at its start, {}, depends on the length",
              amount);
}

// Result j of a sliding window reads `span` positions from j * stride - pad on.
struct Slide {
  Slide(const Timeline& time, const Stream& x, const Dim& length, std::int64_t span,
        std::int64_t stride, std::int64_t pad)
      : steps(time.steps_per_call(length)),
        delay(not_negative(ceil_div(span + x.delay - pad - stride, stride).value())),
        first(-delay * stride - pad),
        count((steps - 1) * stride + span) {
    // As in x[:T / 2], where only the end of the sequence tells which steps are kept.
    if (steps * stride != x.steps) {
      unsupported("cannot stream it, since its length {} does not keep pace with its input",
                  length);
    }
  }

  std::int64_t steps;  // of the result
  std::int64_t delay;
  std::int64_t first;  // the frames of x that one call reads
  std::int64_t count;
};

// The time axis of a convolution or a pool.
struct TimeWindow {
  TimeWindow(const Window& window, const Stream& x)
      : axis(x.axis - kFirstSpatialAxis),
        span(window.span(axis).value()),
        stride(window.strides[axis]),
        pad_begin(leading_pad(window.pads_begin[axis])),
        pad_end(window.pads_end[axis]) {}

  Window with_pads(Window window, std::int64_t begin, std::int64_t end) const {
    window.pads_begin[axis] = begin;
    window.pads_end[axis] = end;
    return window;
  }

  Padding padding(const Stream& x, double value, bool overhangs = false) const {
    Padding padding{.value = scalar_like(x.chunk, value)};
    if (pad_begin > 0) padding.begin = 0;
    if (overhangs || !provably_le(pad_end, 0)) padding.end = x.length;
    return padding;
  }

  std::size_t axis;
  std::int64_t span;
  std::int64_t stride;
  std::int64_t pad_begin;
  Dim pad_end;
};

// Each input spreads over `span` results, so a result is whole once the inputs before it are in.
Stream stream_transposed_conv(Timeline& time, Conv op, const Stream& input, Exprs inputs,
                              const Dim& length) {
  const TimeWindow window(op.window, input);
  const std::int64_t history = (window.span - 1) / window.stride;
  const std::int64_t delay =
      std::max({input.delay, std::int64_t{0}, ceil_div(-window.pad_begin, window.stride).value()});
  Padding zeros{.begin = 0, .value = scalar_like(input.chunk, 0)};
  if (!provably_le(length + window.pad_begin, input.length * window.stride))
    zeros.end = input.length;

  inputs[0] = time.frames(input, -delay - history, input.steps + history, zeros);
  op.window = window.with_pads(op.window, history * window.stride, window.span - window.stride);
  return {time.builder().emit(op, inputs), input.axis, input.steps * window.stride,
          delay * window.stride + window.pad_begin, length};
}

double lowest(DType dtype) {
  if (is_float(dtype)) return -std::numeric_limits<double>::infinity();
  return category(dtype) == Category::signed_integer ? -std::ldexp(1, bit_width(dtype) - 1) : 0;
}

// The share of each window's taps that a Mean divides by, shaped to broadcast along time.
Expr counted_share(Timeline& time, const Pool& op, const Stream& x, const Slide& slide) {
  const TimeWindow window(op.window, x);
  Padding uncounted = window.padding(x, 0, op.ceil);
  if (op.count_pads) {
    uncounted.begin.reset();
    uncounted.end = x.length + window.pad_end;
  }
  const Expr ones = time.builder().full(x.chunk.dtype(), {1, 1, slide.count}, 1);
  const Window taps{{op.window.kernel[window.axis]},
                    {window.stride},
                    {op.window.dilations[window.axis]},
                    {0},
                    {0}};
  const Expr counted = time.overwrite(ones, kFirstSpatialAxis, x.steps, slide.first, uncounted);
  Shape along(x.chunk.rank() - x.axis, 1);
  along[0] = slide.steps;
  return reshape(time.builder().emit(Pool{Fn::Mean, taps}, {counted}), along);
}

// Padding that repeats the sequence's own steps has to wait for them, and to remember them.
Stream pad_with_own_steps(Timeline& time, const Pad& op, const Stream& x, const Dim& length) {
  const bool reflects = op.mode == Pad::Mode::reflect;
  const std::int64_t begin = leading_pad(op.begin[x.axis]);
  const std::int64_t end = op.end[x.axis].range().max;
  if (op.mode == Pad::Mode::wrap || end >= Range::kUnbounded) {
    unsupported("cannot stream it, since its padding needs the whole sequence");
  }
  const std::int64_t delay = x.delay + (reflects ? begin : 0);
  const std::int64_t first = -delay - begin - (reflects ? 2 * end : end);
  const std::int64_t count = x.steps - x.delay - first;

  Expr source = time.position(x.steps, -delay - begin) + time.builder().iota(x.steps);
  source = binary(Fn::Max, source, reflects ? -source : scalar_like(source, 0));
  if (end > 0) {
    const Expr last = time.end(x.length - 1);
    source = binary(Fn::Min, source, reflects ? last + last - source : last);
  }
  const Expr indices = clamp(source - time.position(x.steps, first), 0, count - 1);
  return {gather(time.frames(x, first, count), indices, x.axis), x.axis, x.steps, delay, length};
}

// How many of a chunk's steps lie before a position.
Expr steps_before(Timeline& time, const Stream& x, const Expr& position) {
  return clamp(position - time.position(x.steps, -x.delay), 0, x.steps);
}

Stream shown(Timeline& time, const Stream& x) { return time.delayed(x, not_negative(x.delay)); }

}  // namespace

Stream stream_conv(Timeline& time, const Conv& op, const Stream& x, Exprs inputs,
                   const Dim& length) {
  if (op.transposed) return stream_transposed_conv(time, op, x, std::move(inputs), length);
  const TimeWindow window(op.window, x);
  const Slide slide(time, x, length, window.span, window.stride, window.pad_begin);
  Conv unpadded = op;
  unpadded.window = window.with_pads(op.window, 0, 0);
  inputs[0] = time.frames(x, slide.first, slide.count, window.padding(x, 0));
  return {time.builder().emit(unpadded, inputs), x.axis, slide.steps, slide.delay, length};
}

Stream stream_pool(Timeline& time, const Pool& op, const Stream& x, const Dim& length) {
  const TimeWindow window(op.window, x);
  const Slide slide(time, x, length, window.span, window.stride, window.pad_begin);
  const Padding padding =
      window.padding(x, op.function == Fn::Max ? lowest(x.chunk.dtype()) : 0, op.ceil);
  Pool unpadded = op;
  unpadded.window = window.with_pads(op.window, 0, 0);
  Expr y = time.builder().emit(unpadded, {time.frames(x, slide.first, slide.count, padding)});
  const bool counts_every_tap = op.count_pads ? !op.ceil : !padding.begin && !padding.end;
  if (op.function == Fn::Mean && !counts_every_tap) y = y / counted_share(time, op, x, slide);
  return {y, x.axis, slide.steps, slide.delay, length};
}

Stream stream_windows(Timeline& time, const Windows& op, const Stream& x, const Dim& length) {
  const Slide slide(time, x, length, (op.size.value() - 1) * op.dilation + 1, op.stride, 0);
  const Expr y = time.builder().emit(op, {time.frames(x, slide.first, slide.count)});
  return {y, x.axis, slide.steps, slide.delay, length};
}

Stream stream_slice(Timeline& time, const Slice& op, const Stream& x) {
  if (op.step < 0) unsupported("cannot stream it, since it runs backwards in time");
  // A start is often clamped to the length, which matters only where nothing is left.
  const std::int64_t start = time.when_long(op.start);
  if (op.start.range().max > start || time.when_long(op.start, 1) != start ||
      start > time.when_long(x.length) / 2) {
    unsupported("cannot stream it, since where it starts, {}, depends on the length", op.start);
  }
  const Slide slide(time, x, op.extent, 1, op.step, -start);
  const Expr y = slice(time.frames(x, slide.first, slide.count), x.axis, 0, slide.steps, op.step);
  return {y, x.axis, slide.steps, slide.delay, op.extent};
}

Stream stream_pad(Timeline& time, const Pad& op, const Stream& x, const Expr& value) {
  Pad across = op;
  across.begin[x.axis] = across.end[x.axis] = 0;
  Stream y = shown(time, x);
  y.chunk = time.builder().emit(across, {y.chunk, value});
  const Dim length = op.begin[x.axis] + x.length + op.end[x.axis];
  if (op.mode != Pad::Mode::constant) return pad_with_own_steps(time, op, y, length);

  const std::int64_t begin = leading_pad(op.begin[x.axis]);
  y.delay -= begin;
  y.length = length;
  y.padding.value = value ? reshape(value, {}) : scalar_like(y.chunk, 0);
  if (begin > 0) y.padding.begin = begin;
  if (op.end[x.axis] != 0) y.padding.end = x.length + begin;
  return y;
}

Stream stream_running_sum(Timeline& time, const Stream& x) {
  Stream y = shown(time, x);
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

Stream stream_reshape(Timeline& time, const Reshape& op, const Stream& x, int axis) {
  const auto before = [](const Shape& shape, int end) {
    return product(std::span(shape).first(end)).value();
  };
  const auto after = [](const Shape& shape, int start) {
    return product(std::span(shape).subspan(start + 1)).value();
  };
  const std::int64_t rows = before(x.chunk.shape(), x.axis) * x.outer;
  const std::int64_t new_rows = before(op.shape, axis);
  const std::int64_t width = after(x.chunk.shape(), x.axis);
  const std::int64_t new_width = after(op.shape, axis);
  const std::int64_t outer = new_rows > 0 && width > 0 && new_width > 0 ? rows / new_rows : 0;
  if (outer == 0 || rows % new_rows != 0 || op.shape[axis] % outer != 0) {
    unsupported("cannot stream it, since the shape {} mixes time with other axes", op.shape);
  }

  // Where steps are merged or split, a chunk must start with a whole new one.
  Stream y = x;
  if (width != new_width) {
    const std::int64_t whole = new_width / std::gcd(width, new_width);
    y = time.delayed(x, ceil_div(not_negative(x.delay), whole).value() * whole);
    y.delay = y.delay * width / new_width;
  }
  y.axis = axis;
  y.outer = outer;
  y.length = op.shape[axis] / outer;
  y.steps = time.steps_per_call(y.length);
  Shape shape = op.shape;
  shape[axis] = outer * y.steps;
  y.chunk = reshape(y.chunk, shape);
  return y;
}

Expr last_steps(Timeline& time, const Stream& input, std::int64_t count) {
  const Stream x = shown(time, input);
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
    unsupported("cannot stream it, since it runs backwards in time");
  }
  Builder& builder = time.builder();
  const Stream x = shown(time, input);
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
    const bool is_zero =
        initial.constant() &&
        std::ranges::count(initial.constant()->to_doubles(), 0.0) == initial.constant()->size();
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
