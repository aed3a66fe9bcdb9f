#include "core/lowering/micro_panels.h"

#include "core/lowering/arithmetic.h"
#include "kernels/integer_layout.h"
#include "kernels/micro_layout.h"

namespace nnc {
namespace {

using kernels::kMicroPanelWidth;

Dim depth_of(const View& b) { return b.only_axes(1, b.rank() - 2).size(); }

View as_signed_bytes(Emitter& emit, const View& b) {
  if (b.dtype == DType::int8) return b;
  const View bias = emit.scalar(DType::uint8, kernels::kByteBias);
  View flipped = binary_of(emit, Fn::BitwiseXor, b, bias, b.shape);
  flipped.dtype = DType::int8;
  return flipped;
}

// b as [G, steps, step, panels, width], with zeros after each run and after the last column.
View in_steps(Emitter& emit, const View& b, const Dim& runs, const Dim& run, std::int64_t step,
              std::int64_t width) {
  const Dim steps = ceil_div(run, step), panels = ceil_div(b.shape.back(), width);
  const View padded = emit.allocate(b.dtype, {b.shape[0], runs, steps * step, panels * width});
  emit.fill(padded, 0);
  const View used = padded.sliced(2, 0, run).sliced(3, 0, b.shape.back());
  emit.copy(emit.reshape(b, used.shape), used);
  return View::dense(b.dtype, padded.address, {b.shape[0], runs * steps, step, panels, width});
}

// From [G, panels, ...].
View as_panels(Emitter& emit, const View& ordered) {
  const View packed = emit.dense(ordered);
  const Shape& shape = packed.shape;
  return View::dense(packed.dtype, packed.address,
                     {shape[0], shape[1], product(std::span(shape).subspan(2))});
}

}  // namespace

View prepare_dsp_panels(Emitter& emit, const View& b, const Dim& runs, const Dim& run,
                        DType activations) {
  const bool pairs_alternate = is_byte(activations);
  const auto pack = [&](Emitter& e, const std::vector<View>& from) {
    const View steps =
        in_steps(e, as_signed_bytes(e, from[0]), runs, run, kernels::kDspStep, kMicroPanelWidth);
    // [G, steps, 2, 2 taps, panels, 2, 2 columns]
    const View parts = steps.split(4, 2, 2).split(2, 2, 2);
    return as_panels(e, parts.transposed(pairs_alternate ? Extents{0, 4, 5, 1, 3, 2, 6}
                                                         : Extents{0, 4, 5, 1, 2, 3, 6}));
  };
  return emit.prepare(fmt::format("DSP panels in runs of {}, {}", run, pairs_alternate), {b}, pack);
}

View prepare_helium_panels(Emitter& emit, const View& b, DType activations) {
  const std::int64_t taps = kernels::kHeliumBytes / element_size(activations);
  const auto pack = [&](Emitter& e, const std::vector<View>& from) {
    const View steps =
        in_steps(e, as_signed_bytes(e, from[0]), 1, depth_of(b), taps, kMicroPanelWidth);
    return as_panels(e, steps.transposed({0, 3, 1, 4, 2}));
  };
  return emit.prepare(fmt::format("Helium panels in steps of {}", taps), {b}, pack);
}

View prepare_channel_panels(Emitter& emit, const View& b, const std::optional<View>& zero) {
  const auto pack = [](Emitter& e, const std::vector<View>& from) {
    const View centered = binary_of(e, Fn::Sub, cast_of(e, from[0], DType::int16),
                                    cast_of(e, from[1], DType::int16), from[0].shape);
    const View taps = in_steps(e, centered, 1, depth_of(centered), 1, kernels::kMicroChannels);
    return as_panels(e, taps.transposed({0, 3, 1, 2, 4}));
  };
  const View zeros = zero ? zero->at(0, 0) : emit.scalar(DType::int32, 0);
  if (!b.repeats_one_value() || !zeros.repeats_one_value()) {
    return emit.prepare("channel panels", {b, zeros}, pack);
  }
  const View one = b.only_axes(0, 0).broadcast_to({1, 1, 1});
  View panels = emit.prepare("channel panels", {one, zeros.only_axes(0, 0)}, pack);
  panels.strides[1] = 0;
  return panels;
}

}  // namespace nnc
