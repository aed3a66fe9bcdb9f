// One position of a depthwise convolution whose taps lie side by side, as a streaming model keeps
// each channel's history. The lanes run along the taps, so the history is read where it lies.
#ifndef NNC_KERNELS_CHANNEL_DOTS_H_
#define NNC_KERNELS_CHANNEL_DOTS_H_

#include "kernels/simd.h"
#include "kernels/transpose_lanes.h"

namespace nnc::kernels {
namespace {

// out = the sum of x * weights over the taps + bias + residual. Those two may be null.
struct ChannelDotsArgs {
  const float* x;         // [rows, channels, taps]
  const float* weights;   // [channels, taps]
  const float* bias;      // [channels]
  const float* residual;  // [rows, channels]
  float* out;             // likewise
  Index rows, channels, taps;
  Index x_strides[2], residual_stride, out_stride;
  NNC_FIELDS(x, weights, bias, residual, out, rows, channels, taps, x_strides, residual_stride,
             out_stride)
};

// A lane for each of the next channels. Those past the `last` repeat it.
NNC_INLINE Vec dots_of_channels(const float* x, Index stride, const float* weights, Index taps,
                                Index last) {
  const Index tail = taps % kLanes, whole = taps - tail;
  Vec sums[kLanes];
  NNC_UNROLL
  for (int c = 0; c < kLanes; ++c) {
    Vec sum = load_partial(x + whole, tail) * load_partial(weights + whole, tail);
    for (Index t = 0; t < whole; t += kLanes) sum = fma(load(x + t), load(weights + t), sum);
    sums[c] = sum;
    x += c < last ? stride : 0;
    weights += c < last ? taps : 0;
  }
  return sums_as_lanes(sums);
}

inline void channel_dots(const ChannelDotsArgs& args) {
  const Index stride = args.x_strides[1];
  for (Index row = 0; row < args.rows; ++row) {
    const float* const x = args.x + row * args.x_strides[0];
    for (Index c = 0; c < args.channels; c += kLanes) {
      const Index left = args.channels - c;
      Vec y = dots_of_channels(x + c * stride, stride, args.weights + c * args.taps, args.taps,
                               left - 1);
      if (args.bias) y += load_up_to(args.bias + c, left);
      if (args.residual) y += load_up_to(args.residual + row * args.residual_stride + c, left);
      store_up_to(args.out + row * args.out_stride + c, y, left);
    }
  }
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_CHANNEL_DOTS_H_
