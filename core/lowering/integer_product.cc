#include "core/lowering/integer_product.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "core/lowering/arithmetic.h"
#include "core/lowering/kernel_names.h"
#include "core/lowering/map_calls.h"
#include "core/lowering/padding.h"
#include "core/lowering/panels.h"
#include "core/lowering/sharing.h"
#include "kernels/integer_layout.h"

namespace nnc {
namespace {

using kernels::kBytePanelWidth;
using kernels::kBytesPerWord;

// b [G, depth..., N] as [G, runs, run, N], with the last two extended by weights of zero.
View padded_weights(Emitter& emit, const View& b, const Shape& shape, const Dim& run,
                    std::int64_t zero) {
  View padded = emit.allocate(DType::int8, shape);
  emit.fill(padded, static_cast<double>(zero));
  const View used = padded.sliced(2, 0, run).sliced(3, 0, b.shape.back());
  emit.copy(emit.reshape(b, used.shape), used);
  return padded;
}

// How the kernel walks the sum, and the weights in that order: [G, panels, steps, step's bytes].
struct PackedSum {
  Shape extents, strides;
  View weights;
};

// A step takes four activations that lie side by side.
PackedSum pack_words(Emitter& emit, const Product& p) {
  const LoopNest loops = merge_loops(std::array{p.depth_of_a()});
  PackedSum sum{loops.extents, loops.strides[0], {}};
  if (sum.strides.back() != 1 && sum.extents.back() != 1) {
    sum.extents.emplace_back(1);
    sum.strides.emplace_back(1);
  }
  const Dim run = sum.extents.back(), words = ceil_div(run, kBytesPerWord);
  const Dim runs = product(std::span(sum.extents).first(sum.extents.size() - 1));
  const Dim panels = ceil_div(p.columns(), kBytePanelWidth);
  sum.extents.back() = words;
  sum.strides.back() = kBytesPerWord;

  // Two int16 activations meet a word's even bytes, and the next two its odd ones.
  const bool interleaves = p.a.dtype == DType::int16;
  const std::int64_t zero = p.integers->weights_zero;
  const auto pack = [&](Emitter& e, const std::vector<View>& from) {
    const Shape shape{p.groups(), runs, words * kBytesPerWord, panels * kBytePanelWidth};
    const View parts =
        View::dense(DType::int8, padded_weights(e, from[0], shape, run, zero).address,
                    {p.groups(), runs * words, 2, 2, panels, kBytePanelWidth});
    const View packed = e.dense(
        parts.transposed(interleaves ? Extents{0, 4, 1, 5, 3, 2} : Extents{0, 4, 1, 5, 2, 3}));
    return View::dense(DType::int8, packed.address,
                       {p.groups(), panels, runs * words, kBytePanelWidth * kBytesPerWord});
  };
  sum.weights = emit.prepare(
      fmt::format("words in runs of {} for {} from {}", run, p.a.dtype, zero), {p.b}, pack);
  return sum;
}

// A step takes one tap of each channel. Weights that are all the same are stored once.
PackedSum pack_taps(Emitter& emit, const Product& p) {
  const LoopNest loops = merge_loops(std::array{p.depth_of_a()});
  const Shape shape{1, ceil_div(p.columns(), kBytePanelWidth), p.depth(), kBytePanelWidth};
  View b = p.b;
  const auto repeats = [&](int axis) { return b.strides[axis] == 0 || b.shape[axis] == 1; };
  bool is_uniform = b.size() != 0;
  for (int axis = 0; axis < b.rank(); ++axis) is_uniform &= repeats(axis);
  if (is_uniform) b = b.only_axes(0, 0).broadcast_to({1, 1, kBytePanelWidth});

  const auto pack = [](Emitter& e, const std::vector<View>& from) {
    const Dim taps = from[0].only_axes(1, from[0].rank() - 2).size();
    const Dim panels = ceil_div(from[0].shape.back(), kBytePanelWidth);
    const View padded = padded_weights(e, from[0], {1, taps, 1, panels * kBytePanelWidth}, 1, 0);
    return e.dense(padded.at(2, 0).split(2, panels, kBytePanelWidth).moved(2, 1));
  };
  return {loops.extents, loops.strides[0], emit.prepare("taps", {b}, pack).broadcast_to(shape)};
}

// The bias, less what the activations' zero point adds to each column's sum.
std::optional<View> column_offsets(Emitter& emit, const Product& p) {
  const Shape shape{p.groups(), p.columns()};
  const std::int64_t zero = p.integers->a_zero, weights_zero = p.integers->weights_zero;
  if (zero == 0) return p.bias ? std::optional(prepare_dense(emit, *p.bias, shape)) : std::nullopt;
  const auto subtract = [&](Emitter& e, const std::vector<View>& from) {
    Extents depth_axes(p.b.rank() - 2);
    std::iota(depth_axes.begin(), depth_axes.end(), 1);
    const View weights =
        binary_of(e, Fn::Sub, cast_of(e, from[0], DType::int32),
                  e.scalar(DType::int32, static_cast<double>(weights_zero)), p.b.shape);
    const View sums = reduction_of(e, Fn::Sum, weights, depth_axes);
    View out = e.allocate(DType::int32, shape);
    emit_binary(e, Fn::Prod, e.reshape(sums, shape),
                e.scalar(DType::int32, static_cast<double>(-zero)), out);
    emit_binary(e, Fn::Sum, out, from[1], out);
    return out;
  };
  return emit.prepare(fmt::format("offsets from {} and {}", zero, weights_zero),
                      {p.b, p.bias ? *p.bias : emit.scalar(DType::int32, 0)}, subtract);
}

// The rows' loops, with the longest one first.
Operands row_sweep(const View& a, const View& out) {
  const LoopNest nest = merge_loops(std::array{a, out});
  std::size_t longest = nest.extents.size() - 1;
  for (std::size_t loop = longest; loop-- > 0;) {
    const Dim& best = nest.extents[longest];
    if (provably_lt(best, min(nest.extents[loop], kernels::kLongIntegerLine))) longest = loop;
  }
  std::vector<View> views;
  for (const Shape& strides : nest.strides) {
    View loops = a;
    loops.shape = nest.extents;
    loops.strides = strides;
    views.push_back(loops.moved(static_cast<int>(longest), loops.rank() - 1));
  }
  views.push_back(View::dense(a.dtype, {}, views[0].shape));  // which only keeps that order
  return sweep_over(views, 2);
}

Shape with_loops(Shape values, const Dim& filler) {
  if (std::ssize(values) > kernels::kIntegerDepthLoops) {
    unsupported("the window of an integer convolution takes more than {} loops",
                kernels::kIntegerDepthLoops);
  }
  values.insert(values.begin(), kernels::kIntegerDepthLoops - values.size(), filler);
  return values;
}

}  // namespace

View padded_integers(Emitter& emit, const View& x, std::int64_t zero, const Shape& begin,
                     const Shape& end, const Extents& axis_order) {
  // Up to here, one call that fills it all is quicker than one for each margin.
  constexpr std::int64_t kMostFilledWhole = 4096;
  Shape stored;
  Extents places(x.rank());
  for (const std::int64_t axis : axis_order) {
    places[axis] = std::ssize(stored);
    stored.push_back(begin[axis] + x.shape[axis] + end[axis]);
  }
  const View memory = emit.allocate(x.dtype, {product(stored) + kernels::kIntegerOverread});
  View padded = View::dense(x.dtype, memory.address, stored).transposed(places);
  const View value = emit.scalar(x.dtype, static_cast<double>(zero));
  View inside = padded;
  if (padded.size() != x.size() && provably_le(memory.size(), kMostFilledWhole)) {
    emit.copy(value, memory);
    for (int axis = 0; axis < x.rank(); ++axis)
      inside = inside.sliced(axis, begin[axis], x.shape[axis]);
  } else {
    inside = fill_margins(emit, padded, begin, end, value);
  }
  emit.copy(x, inside);
  return padded;
}

bool is_read_exactly(const View& x, std::int64_t groups, bool is_depthwise) {
  const Dim rest =
      is_depthwise ? x.shape[1] % kBytePanelWidth : x.shape[1] / groups % kBytesPerWord;
  return rest == 0 && x.strides[1] == 1;
}

void emit_integer_product(Emitter& emit, Product p) {
  const bool is_depthwise = p.is_depthwise();
  if (is_depthwise) p = p.with_groups_as_columns();
  const std::int64_t flip = !is_depthwise && p.a.dtype == DType::int8 ? -INT8_MIN : 0;
  p.integers->a_zero += flip;
  const PackedSum sum = is_depthwise ? pack_taps(emit, p) : pack_words(emit, p);
  const auto by_column = [&](const std::optional<View>& values) -> std::optional<View> {
    if (!values) return std::nullopt;
    return prepare_dense(emit, *values, values->shape);
  };
  const Operands shared{{"weights", sum.weights},
                        {"offsets", column_offsets(emit, p)},
                        {"mantissas", by_column(p.integers->mantissas)},
                        {"shifts", by_column(p.integers->shifts)},
                        {"depth", with_loops(sum.extents, 1)},
                        {"depth_strides", with_loops(sum.strides, 0)},
                        {"groups", p.groups()},
                        {"columns", p.columns()},
                        {"group_strides", Shape{p.a.strides[0], p.out.strides[0]}},
                        {"weight_steps", sum.weights.only_axes(0, 3).strides},
                        {"flip", flip},
                        {"weights_zero", p.integers->weights_zero},
                        {"narrowing", narrowing_operands(p.integers->narrowing)}};
  const std::string kernel = is_depthwise
                                 ? by_type("integer_depthwise", p.a.dtype)
                                 : by_type("integer_product", flip != 0 ? DType::uint8 : p.a.dtype);
  const Dim cost = p.out.size().is_constant() ? p.out.size() * p.depth() : p.out.size();
  share_views(emit, {p.rows_of(p.out), p.rows_of(p.a)}, cost, [&](const std::vector<View>& rows) {
    emit.call(
        kernel,
        shared + Operands{{"a", rows[1]}, {"out", rows[0]}, {"rows", row_sweep(rows[1], rows[0])}});
  });
}

Operands narrowing_operands(const Narrowing& narrowing) {
  return {{"rounding", static_cast<int>(narrowing.rounding)},
          {"zero", narrowing.zero},
          {"low", narrowing.low},
          {"high", narrowing.high},
          {"bytes", element_size(narrowing.to)}};
}

}  // namespace nnc
