// A depthwise convolution whose window is narrow. It sums neighbouring outputs together, so each
// input is loaded once for all the taps of a row that read it.
#ifndef NNC_KERNELS_SLIDING_DEPTHWISE_H_
#define NNC_KERNELS_SLIDING_DEPTHWISE_H_

#include "kernels/image_convolution.h"

namespace nnc::kernels {
namespace {

// Along x the window has kTaps, a stride of kStride, and no dilation.
template <int kTaps, int kStride>
struct SlidingDepthwise {
  static constexpr int kOutputs = 8;
  static constexpr int kInputs = (kOutputs - 1) * kStride + kTaps;

  // Up to kOutputs of a row, for all channels.
  struct Run {
    const float* a;         // the first input that is inside the image
    Index first_tap, taps;  // along y
    Index first, end;       // the inputs along x that are inside
    Index outputs;
    const float* residual;
    float* out;
  };

  // The usual run lacks no more than what a centred window's padding takes, and its last output.
  // So only these need a test.
  static constexpr int kUsualFirst = kTaps / 2, kUsualEnd = kInputs - kTaps / 2 - kStride;

  template <bool kIsUsual>
  static NNC_INLINE void add_row(Vec (&sums)[kOutputs], const Run& run, const float* a, Index step,
                                 const float* weights, Index lanes) {
    Vec taps[kTaps];
    NNC_UNROLL
    for (int t = 0; t < kTaps; ++t) taps[t] = in_register(load(weights + t * kPanelWidth));
    NNC_UNROLL
    for (int i = 0; i < kInputs; ++i) {
      if ((!kIsUsual || i < kUsualFirst) && i < run.first) continue;
      if ((!kIsUsual || i >= kUsualEnd) && i >= run.end) break;
      const Vec input = in_register(kIsUsual ? load(a) : load_partial(a, lanes));
      a += step;
      keep_stepping(a);
      NNC_UNROLL
      for (int t = i % kStride; t < kTaps; t += kStride) {
        const int output = (i - t) / kStride;
        if (t <= i && output < kOutputs) sums[output] = fma(input, taps[t], sums[output]);
      }
    }
  }

  // A usual run takes whole vectors.
  template <bool kIsUsual>
  static NNC_NOINLINE void sum_run(const ImageConvolution& args, const Run& run, Index first_column,
                                   Index end_column, const QuickActivation quick) {
    const Index step = args.x.a, row_step = args.y.a * args.y.dilation, out_step = args.x.out;
    const Index panel_step = args.y.taps * kTaps * kPanelWidth;
    const float* panels = args.panels + run.first_tap * kTaps * kPanelWidth;
    const auto has_output = [&](int i) {
      return (kIsUsual && i + 1 < kOutputs) || i < run.outputs;
    };
    for (Index column = first_column; column < end_column; column += kLanes) {
      const Index lanes = kIsUsual ? kLanes : lesser(end_column - column, kLanes);
      Vec sums[kOutputs];
      NNC_UNROLL
      for (int i = 0; i < kOutputs; ++i) sums[i] = Vec{};
      const float* weights = panels + column / kPanelWidth * panel_step + column % kPanelWidth;
      for (Index tap = 0; tap < run.taps; ++tap, weights += kTaps * kPanelWidth) {
        add_row<kIsUsual>(sums, run, run.a + tap * row_step + column, step, weights, lanes);
      }
      const Vec bias = args.bias ? load_lanes(args.bias + column, lanes) : Vec{};
      NNC_UNROLL
      for (int i = 0; i < kOutputs; ++i) sums[i] += bias;
      if (run.residual) {
        NNC_UNROLL
        for (int i = 0; i < kOutputs; ++i) {
          if (has_output(i))
            sums[i] += load_lanes(run.residual + i * args.x.residual + column, lanes);
        }
      }
      quick.apply(sums);
      float* out = run.out + column;
      NNC_UNROLL
      for (int i = 0; i < kOutputs; ++i) {
        if (has_output(i)) store_lanes(out, sums[i], lanes);
        out += out_step;
        keep_stepping(out);
      }
    }
  }

  static NNC_INLINE void sum_run_at(const ImageConvolution& args, Index image, Index row,
                                    Index place, const QuickActivation& quick) {
    const ImageAxis &y = args.y, &x = args.x;
    const Index top = row * y.stride - y.padding, left = place * kStride - x.padding;
    Run run;
    run.first_tap = y.count_before(0, top, y.taps);
    run.taps = y.count_before(y.inputs, top, y.taps) - run.first_tap;
    run.first = left < 0 ? -left : 0;
    run.end = lesser(x.inputs - left, kInputs);
    run.outputs = lesser(x.outputs - place, kOutputs);
    run.a = args.a + image * args.images.a + (top + run.first_tap * y.dilation) * y.a +
            (left + run.first) * x.a;
    run.residual = args.residual_at(image, row, place, 0);
    run.out = args.out_at(image, row, place);
    const bool is_usual =
        run.first <= kUsualFirst && run.end >= kUsualEnd && run.outputs >= kOutputs - 1;
    const Index whole = is_usual ? args.columns & -kLanes : 0;
    if (whole > 0) sum_run<true>(args, run, 0, whole, quick);
    if (whole < args.columns) sum_run<false>(args, run, whole, args.columns, quick);
  }
};

template <int kTaps, int kStride>
void sliding_depthwise(const ImageConvolution& args) {
  using Sums = SlidingDepthwise<kTaps, kStride>;
  constexpr Index kBand = 4;  // rows that go along together, while their inputs are in L1
  const QuickActivation quick(args.activation);
  for (Index image = 0; image < args.images.count; ++image) {
    for (Index top = 0; top < args.y.outputs; top += kBand) {
      const Index bottom = lesser(top + kBand, args.y.outputs);
      for (Index place = 0; place < args.x.outputs; place += Sums::kOutputs) {
        // The last run overlaps the one before.
        const Index start = place == 0 ? 0 : lesser(place, args.x.outputs - Sums::kOutputs);
        for (Index row = top; row < bottom; ++row) Sums::sum_run_at(args, image, row, start, quick);
      }
      for (Index row = top; row < bottom && !quick.is_all(); ++row) {
        activate_pixels(args.activation, args.out_at(image, row, 0), args.x.outputs, args.x.out,
                        args.columns);
      }
    }
  }
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_SLIDING_DEPTHWISE_H_
