#include "core/lowering/winograd/calls.h"

#include "core/lowering/sharing.h"

namespace nnc::winograd {
namespace {

using kernels::kMostWinogradPoints, kernels::kWinogradGap, kernels::kWinogradWidth;

Operands tiling_operands(const AxisPlan& axis) {
  const kernels::WinogradTiling& tiling = axis.tiling;
  return {{"taps", tiling.taps}, {"points", tiling.points}, {"outputs", tiling.outputs}};
}

View floats(Emitter& emit, const Shape& shape) { return emit.allocate(DType::float32, shape); }

View spare_tile(Emitter& emit) {
  return floats(emit, {kMostWinogradPoints, kMostWinogradPoints, kWinogradWidth});
}

View room_for_weights(Emitter& emit, const Plan& plan, const Dim& panels, const Dim& channels) {
  const Dim point = channels * plan.x.tiling.groups() * emit.profile().panel_width + kWinogradGap;
  return floats(emit, {panels, plan.points(), point});
}

// On every run, so that only the ordinary panels are stored.
View transform_weights(Emitter& emit, const ArrangedConvolution& convolution, const Plan& plan) {
  const Dim &panels = convolution.panels().shape[0], &channels = convolution.channels();
  View out = room_for_weights(emit, plan, panels, channels);
  emit.call("winograd_weights", {{"panels", convolution.panels()},
                                 {"out", out},
                                 {"spare", spare_tile(emit)},
                                 {"count", panels},
                                 {"depth", channels},
                                 {"channels", channels},
                                 {"y", tiling_operands(plan.y)},
                                 {"x", tiling_operands(plan.x)}});
  return out;
}

Operands scratch_operands(Emitter& emit, const Plan& plan, const Dim& channels,
                          const Dim& columns) {
  const std::int64_t panel = emit.profile().panel_width;
  const std::int64_t panels =
      ceil_div(std::min(columns.range().max, kWinogradWidth), panel).value();
  const Dim inputs = ceil_div(channels * (plan.block + plan.x.halo()), panel) * panel;
  std::optional<View> weights;
  if (!plan.keeps_weights) weights = room_for_weights(emit, plan, panels, kernels::kWinogradDepth);
  return {{"block", plan.block},
          {"inputs", floats(emit, {plan.points(), inputs + kWinogradGap})},
          {"products", floats(emit, {plan.points(), plan.block * panels * panel + kWinogradGap})},
          {"weights", weights},
          {"spare", spare_tile(emit)}};
}

// The axis of the result that threads share, and the grain that they cut it in.
std::pair<int, std::int64_t> cut_for_threads(const ArrangedConvolution& whole, const Plan& plan) {
  // Then no two transform the same weights.
  if (!plan.keeps_weights && provably_le(2 * kWinogradWidth, whole.columns())) {
    return {ArrangedConvolution::kColumnAxis, kWinogradWidth};
  }
  const int axis = whole.outermost_long_axis();
  if (axis == 0) return {0, 1};
  return {axis, (plan.x.spatial == axis - kFirstSpatialAxis ? plan.x : plan.y).period()};
}

}  // namespace

void emit_calls(Emitter& emit, const ImageConvolution& convolution, const Plan& plan) {
  const ArrangedConvolution whole(emit, convolution, *plan.x.spatial);
  const std::pair<int, std::int64_t> cut = cut_for_threads(whole, plan);
  const auto emit_piece = [&](const Dim& first, const Dim& count) {
    std::optional<View> transformed;
    if (plan.keeps_weights) transformed = transform_weights(emit, whole, plan);
    const ArrangedConvolution piece = whole.sliced(cut.first, first, count);
    emit.call("winograd_convolution",
              {{"convolution", piece.operands()},
               {"y", tiling_operands(plan.y)},
               {"x", tiling_operands(plan.x)},
               {"transformed", transformed},
               {"scratch", scratch_operands(emit, plan, whole.channels(), whole.columns())}});
  };
  const Dim cost = convolution.out.size() * whole.channels() * 2;
  share_range(emit, convolution.out.shape[cut.first], cut.second, cost, emit_piece);
}

}  // namespace nnc::winograd
