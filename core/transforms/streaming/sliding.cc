// Ops whose window slides along time. Each call runs the op, unpadded, on the frames that it reads.

#include "core/transforms/streaming/along_time.h"

namespace nnc {
namespace {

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
      cannot_stream("its length {} does not keep pace with its input", length);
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
    return padding(x, scalar_like(x.chunk, value), overhangs);
  }
  Padding padding(const Stream& x, const Expr& value, bool overhangs = false) const {
    Padding padding{.value = value};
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
template <class Convolution>
Stream stream_transposed_conv(Timeline& time, Convolution op, const Stream& input, Exprs inputs,
                              const Expr& zero, const Dim& length) {
  const TimeWindow window(op.window, input);
  const std::int64_t history = (window.span - 1) / window.stride;
  const std::int64_t delay =
      std::max({input.delay, std::int64_t{0}, ceil_div(-window.pad_begin, window.stride).value()});
  Padding zeros{.begin = 0, .value = zero};
  if (!provably_le(length + window.pad_begin, input.length * window.stride))
    zeros.end = input.length;

  inputs[0] = time.frames(input, -delay - history, input.steps + history, zeros);
  op.window = window.with_pads(op.window, history * window.stride, window.span - window.stride);
  return {time.builder().emit(op, inputs), input.axis, input.steps * window.stride,
          delay * window.stride + window.pad_begin, length};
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

// Generated State keeps the history of a convolution of bytes in small groups as floats, less the
// zero point. Users store those bytes, so their layout cannot change.
bool keeps_history_in_floats(const IntegerConv& op, const Exprs& inputs) {
  constexpr std::int64_t kMostTerms = 258;
  const Expr& weights = inputs[IntegerConv::kB];
  return op.groups > 1 && weights && provably_le(weights.size(), weights.dim(0) * kMostTerms);
}

}  // namespace

Stream stream_conv(Timeline& time, const Conv& op, const Stream& x, Exprs inputs,
                   const Dim& length) {
  const Expr zero = scalar_like(x.chunk, 0);
  if (op.transposed) return stream_transposed_conv(time, op, x, std::move(inputs), zero, length);
  const TimeWindow window(op.window, x);
  const Slide slide(time, x, length, window.span, window.stride, window.pad_begin);
  Conv unpadded = op;
  unpadded.window = window.with_pads(op.window, 0, 0);
  inputs[0] = time.frames(x, slide.first, slide.count, window.padding(x, zero));
  return {time.builder().emit(unpadded, inputs), x.axis, slide.steps, slide.delay, length};
}

Stream stream_conv(Timeline& time, const IntegerConv& op, const Stream& x, Exprs inputs,
                   const Dim& length) {
  const DType dtype = x.chunk.dtype();
  inputs.resize(std::max<std::size_t>(inputs.size(), IntegerConv::kAZero + 1));
  const Expr& given = inputs[IntegerConv::kAZero];
  const Expr zero = given ? reshape(cast(given, dtype), {}) : scalar_like(x.chunk, 0);
  if (op.transposed) return stream_transposed_conv(time, op, x, std::move(inputs), zero, length);
  const TimeWindow window(op.window, x);
  const Slide slide(time, x, length, window.span, window.stride, window.pad_begin);
  if (keeps_history_in_floats(op, inputs)) {
    const Expr offset = cast(zero, DType::float32);
    Stream reals = x;
    reals.chunk = cast(x.chunk, DType::float32) - offset;
    if (x.padding.value) reals.padding.value = cast(x.padding.value, DType::float32) - offset;
    const Expr frames = time.frames(reals, slide.first, slide.count, window.padding(reals, 0));
    inputs[0] = cast(frames + offset, dtype);
  } else {
    inputs[0] = time.frames(x, slide.first, slide.count, window.padding(x, zero));
  }
  IntegerConv unpadded = op;
  unpadded.window = window.with_pads(op.window, 0, 0);
  return {time.builder().emit(unpadded, inputs), x.axis, slide.steps, slide.delay, length};
}

Stream stream_pool(Timeline& time, const Pool& op, const Stream& x, const Dim& length) {
  const TimeWindow window(op.window, x);
  const Slide slide(time, x, length, window.span, window.stride, window.pad_begin);
  const Padding padding =
      window.padding(x, op.function == Fn::Max ? lowest_value(x.chunk.dtype()) : 0, op.ceil);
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
  if (op.step < 0) cannot_stream("it runs backwards in time");
  // A start is often clamped to the length, which matters only where nothing is left.
  const std::int64_t start = time.when_long(op.start);
  if (op.start.range().max > start || time.when_long(op.start, 1) != start ||
      start > time.when_long(x.length) / 2) {
    cannot_stream("where it starts, {}, depends on the length", op.start);
  }
  const Slide slide(time, x, op.extent, 1, op.step, -start);
  const Expr y = slice(time.frames(x, slide.first, slide.count), x.axis, 0, slide.steps, op.step);
  return {y, x.axis, slide.steps, slide.delay, op.extent};
}

}  // namespace nnc
