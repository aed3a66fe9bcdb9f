#include "core/lowering/integer_product.h"

#include <algorithm>
#include <array>

#include "core/lowering/arithmetic.h"
#include "core/lowering/byte_panels.h"
#include "core/lowering/integer_epilogue.h"
#include "core/lowering/kernel_names.h"
#include "core/lowering/map_calls.h"
#include "core/lowering/micro_product.h"
#include "core/lowering/padding.h"
#include "core/lowering/sharing.h"
#include "kernels/integer_layout.h"
#include "kernels/micro_layout.h"

namespace nnc {
namespace {

using kernels::kBytePanelWidth;
using kernels::kBytesPerWord;

// The views with their loops merged, and the longest loop last.
std::vector<View> along_longest_line(const std::vector<View>& views) {
  const LoopNest nest = merge_loops(views);
  std::size_t longest = nest.extents.size() - 1;
  for (std::size_t loop = longest; loop-- > 0;) {
    const Dim& best = nest.extents[longest];
    if (provably_lt(best, min(nest.extents[loop], kernels::kLongIntegerLine))) longest = loop;
  }
  std::vector<View> lines = views;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    lines[i].shape = nest.extents;
    lines[i].strides = nest.strides[i];
    lines[i] = lines[i].moved(static_cast<int>(longest), lines[i].rank() - 1);
  }
  return lines;
}

// The sum as the kernel walks it. Its last loop is a run of the weights.
struct OrderedSum {
  View taps;     // of `a`, with an axis for each loop
  View weights;  // [G, depth..., N], in that order
  WordSteps steps;
};

// A word meets activations that lie side by side.
OrderedSum dense_sum(const Product& p) {
  const LoopNest loops = merge_loops(std::array{p.depth_of_a()});
  OrderedSum sum{{p.a.dtype, {}, loops.extents, loops.strides[0]},
                 p.b,
                 p.a.dtype == DType::int16 ? WordSteps::in_pairs : WordSteps::four};
  if (!sum.taps.is_adjacent(sum.taps.rank() - 1)) sum.taps = sum.taps.with_axis(sum.taps.rank());
  return sum;
}

// A word's taps lie across the lines of rows, so that the rows of a line can share them.
OrderedSum depthwise_sum(const Product& p) {
  const Dim line_step =
      along_longest_line({p.rows_of(p.a), p.rows_of(p.out)}).front().strides.back();
  OrderedSum sum{p.depth_of_a(), p.b, WordSteps::taps};
  for (int axis = sum.taps.rank(); axis-- > 0 && sum.taps.rank() > 1;) {
    if (sum.taps.shape[axis] != 1) continue;
    sum.taps = sum.taps.at(axis, 0);
    sum.weights = sum.weights.at(axis + 1, 0);
  }
  if (const int last = sum.taps.rank() - 1; last > 0 && sum.taps.strides[last] == line_step) {
    sum.taps = sum.taps.moved(last, last - 1);
    sum.weights = sum.weights.moved(last + 1, last);
  }
  return sum;
}

// A kernels::SumWords.
Operands word_operands(Emitter& emit, const OrderedSum& sum) {
  const View& taps = sum.taps;
  if (taps.rank() > kernels::kMaxRank) {
    unsupported("the window of an integer convolution takes more than {} loops", kernels::kMaxRank);
  }
  const Shape extents(taps.shape.rbegin(), taps.shape.rend());
  const Shape strides(taps.strides.rbegin(), taps.strides.rend());
  Dim span = 0;
  for (int axis = 0; axis < taps.rank(); ++axis)
    span += extents[axis] * max(strides[axis], -strides[axis]);
  emit.check(INT32_MAX - span, "the window of an integer product spans more than 2^31 elements");

  const std::int64_t steps = steps_per_word(sum.steps),
                     listed = sum.steps == WordSteps::taps ? steps : 1;
  const Dim runs = product(std::span(extents).subspan(1)),
            words = runs * ceil_div(extents[0], steps);
  const auto list = [&](Emitter& e, const std::vector<View>&) {
    View places = e.allocate(DType::int32, {words * listed});
    e.call("word_places", {{"places", places},
                           {"extents", extents},
                           {"strides", strides},
                           {"runs", runs},
                           {"steps_per_word", steps},
                           {"listed", listed}});
    return places;
  };
  const std::string recipe = fmt::format("places of {} in {} by {}", steps, extents, strides);
  const bool is_known = is_constant(extents) && is_constant(strides);
  const bool slides = taps.rank() == 2 && runs == kernels::kSlidingWords && words == runs;
  return {{"places", is_known ? emit.prepare(recipe, {}, list) : list(emit, {})},
          {"count", words},
          {"slide", slides ? strides[1] : 0}};
}

// Weights that are the same in all columns, as when windows are summed, share one panel.
View panels_of(Emitter& emit, const View& weights, const Dim& run, WordSteps steps) {
  const int last = weights.rank() - 1;
  if (weights.strides[last] != 0) return prepare_byte_panels(emit, weights, run, steps);
  Shape shape = weights.shape;
  shape[last] = kBytePanelWidth;
  View panels =
      prepare_byte_panels(emit, weights.sliced(last, 0, 1).broadcast_to(shape), run, steps);
  panels.strides[1] = 0;
  return panels;
}

// The fields of the kernel that depend on the weights.
Operands weight_operands(Emitter& emit, const Product& p, const OrderedSum& sum) {
  const Dim& run = sum.taps.shape.back();
  const View panels = panels_of(emit, sum.weights, run, sum.steps);
  const std::optional<View> zero = zero_of_signed_weights(emit, p);
  std::optional<View> ones;
  if (zero) {
    const View one = emit.scalar(DType::int8, 1).broadcast_to({1, p.depth(), kBytePanelWidth});
    ones = prepare_byte_panels(emit, one, run, sum.steps);
  }
  return {{"panels", panels},
          {"weights_zero", zero},
          {"ones", ones},
          {"words", word_operands(emit, sum)},
          {"panel_steps", panels.only_axes(0, 2).strides}};
}

}  // namespace

View padded_integers(Emitter& emit, const View& x, const View& zero, const Shape& begin,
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
  View inside = padded;
  if (padded.size() != x.size() && provably_le(memory.size(), kMostFilledWhole)) {
    emit.copy(zero, memory);
    for (int axis = 0; axis < x.rank(); ++axis)
      inside = inside.sliced(axis, begin[axis], x.shape[axis]);
  } else {
    inside = fill_margins(emit, padded, begin, end, zero);
  }
  emit.copy(x, inside);
  return padded;
}

bool is_read_exactly(const Emitter& emit, const View& x, std::int64_t groups, bool is_depthwise) {
  if (takes_micro_products(emit, x.shape[1])) {
    return x.is_adjacent(1) && (!is_depthwise || x.shape[1] % kernels::kMicroChannels == 0);
  }
  const Dim rest =
      is_depthwise ? x.shape[1] % kBytePanelWidth : x.shape[1] / groups % kBytesPerWord;
  return rest == 0 && x.strides[1] == 1;
}

Operands row_sweep(const std::vector<View>& rows) {
  std::vector<View> lines = along_longest_line(rows);
  lines.push_back(View::dense(rows[0].dtype, {}, lines[0].shape));  // which only keeps that order
  return sweep_over(lines, rows.size());
}

void emit_integer_product(Emitter& emit, Product p) {
  if (takes_micro_products(emit, p.depth())) return emit_micro_product(emit, p);
  const bool is_depthwise = p.is_depthwise();
  if (is_depthwise) p = p.with_groups_as_columns();
  std::vector<View> rows{p.out.at(p.out.rank() - 1, 0), p.a.only_axes(0, p.out.rank() - 1)};
  if (const auto& zeros = p.integers->row_zeros) rows.push_back(zeros->broadcast_to(rows[0].shape));
  Shape group_strides;
  for (View& view : rows) {
    group_strides.push_back(view.strides[0]);
    view = view.at(0, 0);
  }
  const Operands shared = weight_operands(emit, p, is_depthwise ? depthwise_sum(p) : dense_sum(p)) +
                          Operands{{"groups", p.groups()},
                                   {"columns", p.columns()},
                                   {"group_strides", group_strides},
                                   {"a_is_signed", p.a.dtype != DType::uint8},
                                   {"a_zero", as_weight(p.integers->a_zero)},
                                   {"epilogue", epilogue_operands(emit, p)}};
  const std::string kernel = by_type(is_depthwise ? "integer_depthwise" : "integer_product",
                                     is_byte(p.a.dtype) ? DType::uint8 : p.a.dtype);
  const Dim cost = p.out.size() * p.depth();
  share_views(emit, rows, cost, [&](const std::vector<View>& part) {
    emit.call(kernel, shared + Operands{{"out", part[0]},
                                        {"a", part[1]},
                                        {"row_zeros", part.size() > 2 ? Operand(part[2]) : kAbsent},
                                        {"rows", row_sweep(part)}});
  });
  const bool is_done = p.activation.fn == Fn::Identity || p.activation.fn == Fn::Relu;
  if (!is_done) emit_unary(emit, p.activation, p.out, p.out);
}

}  // namespace nnc
