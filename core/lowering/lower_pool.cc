// Lowers pooling: a reduction over a view of the padded input's windows.
#include "core/lowering/arithmetic.h"
#include "core/lowering/lowering.h"
#include "core/lowering/padding.h"

namespace nnc {
namespace {

// Loading stays quick, whatever a run would cost.
constexpr std::int64_t kMostTapsCountedAhead = 1 << 26;

// x with `padding` wherever the windows for a result of this shape reach outside it.
View padded_for(Emitter& emit, const View& x, const Window& window, const Shape& shape,
                double padding) {
  Shape begin(kFirstSpatialAxis, 0);
  Shape end(kFirstSpatialAxis, 0);
  bool needed = false;
  for (std::size_t i = 0; i < window.kernel.size(); ++i) {
    const std::size_t axis = kFirstSpatialAxis + i;
    const Dim reach = (shape[axis] - 1) * window.strides[i] + window.span(i);
    const Dim overhang = reach - window.pads_begin[i] - x.shape[axis];
    begin.push_back(window.pads_begin[i]);
    end.push_back(max(overhang, 0));
    needed |= begin.back() != 0 || end.back() != 0;
  }
  return needed ? pad_with(emit, x, begin, end, emit.scalar(x.dtype, padding), x.axis_order()) : x;
}

View reduce_windows(Emitter& emit, Fn function, const View& padded, const Window& window,
                    View out) {
  const Shape& shape = out.shape;
  View taps = padded;
  View results = out;
  for (std::size_t i = 0; i < window.kernel.size(); ++i) {
    const int axis = kFirstSpatialAxis + static_cast<int>(i);
    taps =
        taps.windows(axis, shape[axis], window.kernel[i], window.strides[i], window.dilations[i]);
    results = results.with_axis(results.rank());
  }
  emit_reduce(emit, function, taps, results);
  return out;
}

// What Mean divides each position by: the same pooling of ones.
View count_taps(Emitter& emit, const Pool& op, const View& x, Shape shape) {
  Window window = op.window;
  Shape counted = x.shape;
  counted[0] = counted[1] = shape[0] = shape[1] = 1;
  for (std::size_t i = 0; op.count_pads && i < window.kernel.size(); ++i) {
    counted[kFirstSpatialAxis + i] += std::exchange(window.pads_begin[i], 0) + window.pads_end[i];
  }
  const auto count = [&](Emitter& emit, const std::vector<View>& one) {
    const View ones = padded_for(emit, one[0].broadcast_to(counted), window, shape, 0);
    return reduce_windows(emit, Fn::Sum, ones, window,
                          emit.allocate(x.dtype, shape, ones.axis_order()));
  };
  const View one = emit.scalar(x.dtype, 1);
  if (!is_constant(counted) || !is_constant(shape) || !is_constant(window.pads_begin) ||
      (product(shape) * product(window.kernel)).value() > kMostTapsCountedAhead) {
    return count(emit, {one});
  }
  const std::string recipe =
      fmt::format("taps {} {} {} {} {} {}", counted, shape, window.pads_begin,
                  to_string(window.kernel), to_string(window.strides), to_string(window.dilations));
  return emit.prepare(recipe, {one}, count);
}

}  // namespace

void Lowering::visit(const Pool& op) {
  const View& x = input(0);
  const Shape& shape = result_type().shape;
  const Shape no_pads(op.window.kernel.size(), 0);
  const bool has_pads = op.window.pads_begin != no_pads || op.window.pads_end != no_pads;
  const double padding = op.function == Fn::Max ? lowest_value(x.dtype) : 0;
  const View padded = has_pads || op.ceil ? padded_for(emit_, x, op.window, shape, padding) : x;
  const View out = allocate_image(padded.axis_order());
  if (op.function != Fn::Mean || (!op.ceil && (op.count_pads || !has_pads))) {
    return result(reduce_windows(emit_, op.function, padded, op.window, out));
  }
  const View counts = count_taps(emit_, op, x, shape);
  result(binary_of(emit_, Fn::Div, reduce_windows(emit_, Fn::Sum, padded, op.window, out), counts,
                   shape));
}

}  // namespace nnc
