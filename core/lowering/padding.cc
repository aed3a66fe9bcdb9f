#include "core/lowering/padding.h"

#include "core/lowering/lowering.h"

namespace nnc {
namespace {

Shape padded_shape(const Shape& shape, const Shape& begin, const Shape& end) {
  Shape padded = shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) padded[axis] += begin[axis] + end[axis];
  return padded;
}

View interior(View view, const Shape& begin, const Shape& shape) {
  for (int axis = 0; axis < view.rank(); ++axis) view = view.sliced(axis, begin[axis], shape[axis]);
  return view;
}

// Fills the last `amount` elements along an axis from the `length` elements before them.
void extend(Emitter& emit, const View& out, int axis, const Dim& length, const Dim& amount,
            Pad::Mode mode) {
  Dim filled = out.shape[axis] - amount;
  if (mode == Pad::Mode::edge || length == 1) {
    emit.copy(out.sliced(axis, filled - 1, 1), out.sliced(axis, filled, amount));
    return;
  }
  // Padding can be longer than the data. Each copy then doubles what the next may read.
  const bool reflects = mode == Pad::Mode::reflect;
  Dim readable = reflects ? length - 1 : length;
  for (Dim left = amount; left != 0; readable *= 2) {
    const Dim count = provably_lt(readable, left) && length.is_constant() ? readable : left;
    emit.check(readable - count, "padding longer than the data needs a constant length");
    const View source = reflects ? out.sliced(axis, filled - 2, count, -1)
                                 : out.sliced(axis, filled - readable, count);
    emit.copy(source, out.sliced(axis, filled, count));
    filled += count;
    left -= count;
  }
}

}  // namespace

View fill_margins(Emitter& emit, const View& out, const Shape& begin, const Shape& end,
                  const View& value) {
  const View filler = value.reshaped({}).value();
  View inside = out;
  for (const std::int64_t each : out.axis_order()) {
    const int axis = static_cast<int>(each);
    const Dim before = max(begin[axis], 0);
    const Dim after = max(end[axis], 0);
    const Dim& total = out.shape[axis];
    emit.copy(filler, inside.sliced(axis, 0, min(before, total)));
    emit.copy(filler, inside.sliced(axis, max(total - after, 0), min(after, total)));
    inside = inside.sliced(axis, before, max(total - before - after, 0));
  }
  return inside;
}

View pad_with(Emitter& emit, const View& x, const Shape& begin, const Shape& end, const View& value,
              const Extents& axis_order) {
  View out = emit.allocate(x.dtype, padded_shape(x.shape, begin, end), axis_order);
  const View inside = fill_margins(emit, out, begin, end, value);
  Shape cropped;
  for (const Dim& amount : begin) cropped.push_back(max(amount, 0) - amount);
  emit.copy(interior(x, cropped, inside.shape), inside);
  return out;
}

View with_channels_last(Emitter& emit, const View& image) {
  if (image.is_adjacent(1)) return image;
  View copy = emit.allocate(image.dtype, image.shape, channels_last(image.rank()));
  emit.copy(image, copy);
  return copy;
}

void Lowering::visit(const Pad& op) {
  const View& x = input(0);
  if (op.mode == Pad::Mode::constant) {
    const View value = optional_input(1).value_or(emit_.constant(Tensor(x.dtype, {})));
    return result(pad_with(emit_, x, op.begin, op.end, value, x.axis_order()));
  }

  const View out = emit_.allocate(x.dtype, result_type().shape, x.axis_order());
  Shape begin = op.begin;
  Shape done = x.shape;
  emit_.copy(x, interior(out, begin, done));
  for (int axis = 0; axis < x.rank(); ++axis) {
    begin[axis] = 0;
    done[axis] = out.shape[axis];
    const View band = interior(out, begin, done);
    const View backwards = band.sliced(axis, done[axis] - 1, done[axis], -1);
    extend(emit_, band, axis, x.shape[axis], op.end[axis], op.mode);
    extend(emit_, backwards, axis, x.shape[axis], op.begin[axis], op.mode);
  }
  result(out);
}

}  // namespace nnc
