// Convolutions, as products over a view of the input's windows. Results are stored channels last.
//
// A transposed convolution is an ordinary one for each phase of its stride.
#include <algorithm>
#include <numeric>

#include "core/lowering/arithmetic.h"
#include "core/lowering/channel_dots.h"
#include "core/lowering/gemm.h"
#include "core/lowering/integer_epilogue.h"
#include "core/lowering/integer_product.h"
#include "core/lowering/lowering.h"
#include "core/lowering/padding.h"
#include "core/lowering/sliding_depthwise.h"
#include "core/lowering/sparse_rows.h"
#include "core/lowering/winograd/calls.h"

namespace nnc {
namespace {

constexpr int kFirstSpatial = 2;

// Evenly spaced indices along an axis.
struct Progression {
  Dim first;
  Dim count;
  std::int64_t step = 1;
};

// An ordinary convolution along one axis. Its i-th output sums, over its t-th taps, the inputs at
// first_input + i * stride + t * dilation. Those outside the input are zero.
struct Sweep {
  Progression outputs, taps;
  Dim first_input;
  std::int64_t stride = 1, dilation = 1;
  Dim overhang{};  // at least how far it reads past the end of the input

  Dim last_input() const {
    return first_input + (outputs.count - 1) * stride + (taps.count - 1) * dilation;
  }
};

// Drops the taps at either end that only ever meet padding.
Sweep trimmed(Sweep sweep, const Dim& extent) {
  if (!sweep.first_input.is_constant() || !(extent - sweep.last_input()).is_constant())
    return sweep;
  if (sweep.outputs.count.is_constant()) {
    const Dim travel = (sweep.outputs.count - 1) * sweep.stride;
    auto taps_within = [&](const Dim& padding) {
      return min(max(ceil_div(padding - travel, sweep.dilation), 0), sweep.taps.count - 1);
    };
    const Dim leading = taps_within(-sweep.first_input);
    sweep.taps.first += leading * sweep.taps.step;
    sweep.taps.count -= leading;
    sweep.first_input += leading * sweep.dilation;
    sweep.taps.count -= taps_within(sweep.last_input() + 1 - extent);
  }
  sweep.overhang = sweep.last_input() + 1 - extent;
  return sweep;
}

// What a convolution does along one axis.
struct AxisPlan {
  std::vector<Sweep> sweeps;
  bool reaches_every_output = true;
};

AxisPlan plan_ordinary(const Window& window, int axis, const Dim& inputs, const Dim& outputs) {
  const Sweep sweep{.outputs = {0, outputs},
                    .taps = {0, window.kernel[axis]},
                    .first_input = -window.pads_begin[axis],
                    .stride = window.strides[axis],
                    .dilation = window.dilations[axis],
                    .overhang = window.pads_end[axis]};
  return {{trimmed(sweep, inputs)}};
}

// Gives each of the few outputs that meet padding a sweep of its own, without those taps.
AxisPlan with_separate_borders(const AxisPlan& plan, const Dim& inputs) {
  constexpr std::int64_t kMaxBorder = 2;
  const Sweep& whole = plan.sweeps.front();
  const Dim leading = ceil_div(max(-whole.first_input, 0), whole.stride);
  const Dim trailing = ceil_div(max(whole.overhang, 0), whole.stride);
  const Dim inner = whole.outputs.count - leading - trailing;
  if (!inner.is_constant() || inner.value() < 1 ||
      !provably_le(max(leading, trailing), kMaxBorder)) {
    return plan;
  }
  AxisPlan parts;
  for (Dim first = 0; first != whole.outputs.count;) {
    Sweep part = whole;
    part.outputs = {first, first == leading ? inner : 1};
    part.first_input += first * whole.stride;
    parts.sweeps.push_back(trimmed(part, inputs));
    first += part.outputs.count;
  }
  return parts;
}

// Tap k takes input i to output i * stride + k * dilation - pad. So taps a `period` apart reach the
// same outputs, and taken backwards they read the input forwards.
AxisPlan plan_transposed(const Window& window, int axis, const Dim& inputs, const Dim& outputs) {
  const std::int64_t stride = window.strides[axis], dilation = window.dilations[axis];
  const std::int64_t kernel = window.kernel[axis], period = stride / std::gcd(stride, dilation);
  AxisPlan plan{.sweeps = {}, .reaches_every_output = period == stride && kernel >= stride};
  for (std::int64_t phase = 0; phase < std::min(period, kernel); ++phase) {
    const std::int64_t taps = (kernel - 1 - phase) / period + 1;
    const std::int64_t last_tap = phase + (taps - 1) * period;
    const Dim shift = Dim(last_tap) * dilation - window.pads_begin[axis];
    const Dim first_output = shift % stride;
    Sweep sweep{.outputs = {first_output, ceil_div(outputs - first_output, stride), stride},
                .taps = {last_tap, taps, -period},
                .first_input = -(shift / stride),
                .dilation = dilation / (stride / period)};
    sweep.overhang = sweep.last_input() + 1 - inputs;
    if (sweep.outputs.count != 0) plan.sweeps.push_back(trimmed(sweep, inputs));
  }
  return plan;
}

// A picture's few planes are read as quickly as its pixels would be, which spares it the copy.
bool reads_planes(const Emitter& emit, const Conv& op, const View& x, const View& out) {
  constexpr std::int64_t kMostPlanes = 4, kMostTaps = 9, kFewestColumns = 8;
  return emit.profile().is_desktop() && op.groups == 1 && !op.transposed &&
         x.is_adjacent(x.rank() - 1) && provably_le(x.shape[1], kMostPlanes) &&
         product(op.window.kernel) <= kMostTaps && provably_le(kFewestColumns, out.shape[1]) &&
         provably_le(out.shape[1], emit.profile().panel_width);
}

// Whether more calls, each with its own copy of some weights, cost less than a padded copy of `x`.
bool suits_separate_borders(const View& x, const View& weights) {
  constexpr std::int64_t kCostOfCalls = 8192, kCopiesOfWeights = 8;  // in elements copied
  return is_constant(x.shape) && x.rank() <= kFirstSpatial + 2 && Emitter::is_constant(weights) &&
         provably_le(kCostOfCalls + weights.size() * kCopiesOfWeights, x.size());
}

std::vector<AxisPlan> plan_axes(const Conv& op, const View& x, const View& out) {
  const auto plan = op.transposed ? plan_transposed : plan_ordinary;
  std::vector<AxisPlan> plans;
  for (int axis = kFirstSpatial; axis < x.rank(); ++axis) {
    plans.push_back(plan(op.window, axis - kFirstSpatial, x.shape[axis], out.shape[axis]));
  }
  return plans;
}

// The padding that all the sweeps need, before and after each axis. It moves them along.
std::pair<Shape, Shape> make_room(std::vector<AxisPlan>& plans) {
  const int rank = kFirstSpatial + static_cast<int>(plans.size());
  Shape begin(rank), end(rank);
  for (int axis = kFirstSpatial; axis < rank; ++axis) {
    std::vector<Sweep>& sweeps = plans[axis - kFirstSpatial].sweeps;
    for (const Sweep& sweep : sweeps) {
      begin[axis] = max(begin[axis], -sweep.first_input);
      end[axis] = max(end[axis], sweep.overhang);
    }
    for (Sweep& sweep : sweeps) sweep.first_input += begin[axis];
  }
  return {begin, end};
}

// Windows are read channels last, unless `any_layout` will do.
View arrange_input(Emitter& emit, const View& x, std::vector<AxisPlan>& plans, bool any_layout) {
  const auto [begin, end] = make_room(plans);
  const Extents order = channels_last(x.rank());
  if (const Shape none(x.rank()); begin != none || end != none) {
    return pad_with(emit, x, begin, end, emit.scalar(x.dtype, 0), order);
  }
  return any_layout ? x : with_channels_last(emit, x);
}

// [N, G * C, spatial...] as [G, N, spatial..., C].
View grouped(const View& view, std::int64_t groups) {
  return view.split(1, groups, view.shape[1] / groups).moved(2, view.rank()).moved(1, 0);
}

// As [G, kernel..., C, M].
View grouped_weights(const View& weights, const Conv& op) {
  const View split = weights.split(0, op.groups, weights.shape[0] / op.groups);
  const int last = split.rank() - 1;
  return split.moved(op.transposed ? 1 : 2, last).moved(1, last);
}

View taken(const View& view, int axis, const Progression& indices) {
  return view.sliced(axis, indices.first, indices.count, indices.step);
}

// Narrows `product` to each combination of sweeps in turn, from spatial axis `axis` on.
void emit_sweeps(Emitter& emit, const Product& product, const std::vector<AxisPlan>& plans,
                 int axis) {
  if (axis == std::ssize(plans)) return emit_product(emit, product);
  const int position = kFirstSpatial + axis;
  for (const Sweep& sweep : plans[axis].sweeps) {
    Product part = product;
    const int rank = part.a.rank();
    part.a =
        part.a.sliced(position, sweep.first_input, sweep.last_input() + 1 - sweep.first_input)
            .windows(position, sweep.outputs.count, sweep.taps.count, sweep.stride, sweep.dilation)
            .moved(rank - 1, rank);
    part.b = taken(part.b, 1 + axis, sweep.taps);
    part.out = taken(part.out, position, sweep.outputs);
    if (part.residual) part.residual = taken(*part.residual, position, sweep.outputs);
    emit_sweeps(emit, part, plans, axis + 1);
  }
}

// Gives every output the value that it has where no tap reaches it.
void emit_empty_sum(Emitter& emit, Product product) {
  Shape a_shape = product.out.shape;
  a_shape.back() = 0;
  product.a = emit.scalar(product.a.dtype, 0).broadcast_to(a_shape);
  product.b = emit.scalar(product.b.dtype, 0).broadcast_to({a_shape[0], 0, product.columns()});
  emit_product(emit, product);
}

void emit_convolution(Emitter& emit, const Product& whole, const std::vector<AxisPlan>& plans) {
  if (!std::ranges::all_of(plans, &AxisPlan::reaches_every_output)) emit_empty_sum(emit, whole);
  emit_sweeps(emit, whole, plans, 0);
}

// [G * M] as [G, M].
std::optional<View> by_group(const std::optional<View>& values, std::int64_t groups) {
  if (!values) return std::nullopt;
  return values->split(0, groups, values->shape[0] / groups);
}

}  // namespace

void Lowering::visit(const Conv& op) {
  const Type& type = result_type();
  const View& x = input(0);
  const View out = allocate_image(channels_last(x.rank()));
  result(out);
  if (out.size() == 0) return;
  if (filters_whole_channels(node_) && emit_channel_dots(emit_, op, inputs_, out)) return;

  const ImageConvolution image{op, x, input(1), out, optional_input(2), optional_input(3)};
  if (suits_sliding_depthwise(node_, emit_.options())) return emit_sliding_depthwise(emit_, image);
  const auto planner = winograd::Planner::of(node_, emit_.options());
  if (const auto plan = planner ? planner->plan(out.shape) : std::nullopt) {
    return winograd::emit_calls(emit_, image, *plan);
  }

  std::vector<AxisPlan> plans = plan_axes(op, x, out);
  const bool in_planes = reads_planes(emit_, op, x, out);
  if (!op.transposed && (in_planes || x.is_adjacent(1)) && suits_separate_borders(x, input(1))) {
    for (int axis = kFirstSpatial; AxisPlan & plan : plans) {
      plan = with_separate_borders(plan, x.shape[axis++]);
    }
  }
  const bool is_pointwise = op.groups == 1 && product(op.window.kernel) == 1;
  // A phase of a few channels would give the activation a sliver of a vector at a time.
  const bool activates_last = op.transposed && product(op.window.strides) > 1 &&
                              op.activation.fn != Fn::Identity && op.activation.fn != Fn::Relu &&
                              provably_le(out.shape[1] * 4, emit_.profile().lanes - 1);
  Product whole{.a = grouped(arrange_input(emit_, x, plans, is_pointwise || in_planes), op.groups),
                .b = grouped_weights(input(1), op),
                .out = grouped(out, op.groups),
                .bias = by_group(optional_input(2), op.groups),
                .activation = activates_last ? Activation{} : op.activation,
                .skips_zeros = may_skip_zeros(node_, emit_.options())};
  if (const auto residual = optional_input(3)) {
    whole.residual = grouped(residual->broadcast_to(type.shape), op.groups);
  }
  emit_convolution(emit_, whole, plans);
  if (activates_last) emit_unary(emit_, op.activation, out, out);
}

void Lowering::visit(const IntegerConv& op) {
  const Conv conv{op.window, op.groups, op.transposed};
  const View& x = input(IntegerConv::kA);
  const Extents order = channels_last(x.rank());
  const View out = allocate_image(order);
  result(out);
  if (out.size() == 0) return;

  Shape taps = to_shape(op.window.kernel);
  taps.insert(taps.begin(), {op.groups, 1});
  const View weights = optional_input(IntegerConv::kB)
                           ? input(IntegerConv::kB)
                           : emit_.scalar(DType::int8, 1).broadcast_to(taps);
  const auto by_column = [&](int index) {
    const std::optional<View> values = optional_input(index);
    return values ? by_group(values->broadcast_to({out.shape[1]}), op.groups) : values;
  };
  const IntegerEpilogue integers =
      integer_epilogue(emit_, optional_input(IntegerConv::kAZero), by_column, op.narrowing);
  std::vector<AxisPlan> plans = plan_axes(conv, x, out);
  const auto [begin, end] = make_room(plans);
  const bool is_depthwise = op.groups > 1 && x.shape[1] == op.groups && out.shape[1] == op.groups;
  const bool stays = begin == Shape(x.rank()) && end == begin &&
                     (emit_.has_slack(x) || is_read_exactly(emit_, x, op.groups, is_depthwise));
  const View padded =
      stays ? x : padded_integers(emit_, x, zero_of(emit_, integers, x.dtype), begin, end, order);
  emit_convolution(emit_,
                   {.a = grouped(padded, op.groups),
                    .b = grouped_weights(weights, conv),
                    .out = grouped(out, op.groups),
                    .bias = by_column(IntegerConv::kOffset),
                    .activation = op.activation,
                    .integers = integers},
                   plans);
}

}  // namespace nnc
