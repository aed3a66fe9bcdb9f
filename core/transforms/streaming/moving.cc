// Ops that move steps along time: padding, and reshapes that merge or split them.
#include <numeric>

#include "core/transforms/streaming/along_time.h"

namespace nnc {
namespace {

// Padding that repeats the sequence's own steps has to wait for them, and to remember them.
Stream pad_with_own_steps(Timeline& time, const Pad& op, const Stream& x, const Dim& length) {
  const bool reflects = op.mode == Pad::Mode::reflect;
  const std::int64_t begin = leading_pad(op.begin[x.axis]);
  const std::int64_t end = op.end[x.axis].range().max;
  if (op.mode == Pad::Mode::wrap || end >= Range::kUnbounded) {
    cannot_stream("its padding needs the whole sequence");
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

}  // namespace

Stream stream_pad(Timeline& time, const Pad& op, const Stream& x, const Expr& value) {
  Pad across = op;
  across.begin[x.axis] = across.end[x.axis] = 0;
  Stream y = time.shown(x);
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
    cannot_stream("the shape {} mixes time with other axes", op.shape);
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

}  // namespace nnc
