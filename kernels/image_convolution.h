// A convolution over one or two axes, for the kernels that meet its padding themselves.
#ifndef NNC_KERNELS_IMAGE_CONVOLUTION_H_
#define NNC_KERNELS_IMAGE_CONVOLUTION_H_

#include "kernels/activation.h"
#include "kernels/tile.h"

namespace nnc::kernels {
namespace {

constexpr Index lesser(Index a, Index b) { return a < b ? a : b; }

// Output i sums the inputs at i * stride - padding + tap * dilation. Those outside are zero.
struct ImageAxis {
  Index taps, stride, dilation, padding, inputs, outputs;
  Index a, out, residual;  // steps through the tensors
  NNC_FIELDS(taps, stride, dilation, padding, inputs, outputs, a, out, residual)

  // How many of `most` places, a dilation apart from `first` on, lie before `end`.
  NNC_INLINE Index count_before(Index end, Index first, Index most) const {
    if (first + (most - 1) * dilation < end) return most;
    return first < end ? (end - first + dilation - 1) / dilation : 0;
  }
};

struct ImageBatch {
  Index count;
  Index a, out, residual;
  NNC_FIELDS(count, a, out, residual)
};

// out = activation(convolution + bias + residual). Channels and columns are adjacent everywhere,
// and nothing overlaps `out`. The bias and the residual may be null.
struct ImageConvolution {
  const float* a;
  const float* panels;  // of [y taps, x taps, channels]
  const float* bias;
  const float* residual;
  float* out;
  ImageBatch images;
  ImageAxis y, x;
  Index channels, columns;  // that each sum reads, and of the result
  Activation activation;
  NNC_FIELDS(a, panels, bias, residual, out, images, y, x, channels, columns, activation)

  float* out_at(Index image, Index row, Index place) const {
    return out + image * images.out + row * y.out + place * x.out;
  }
  const float* residual_at(Index image, Index row, Index place, Index column) const {
    if (!residual) return nullptr;
    return residual + image * images.residual + row * y.residual + place * x.residual + column;
  }
  // The weights of a vector of columns.
  const float* weights_at(Index column) const {
    const Index depth = y.taps * x.taps * channels;
    return panels + column / kPanelWidth * depth * kPanelWidth + column % kPanelWidth;
  }
};

// What is quick enough of an activation to apply in registers: all of it, or else nothing.
class QuickActivation {
 public:
  explicit QuickActivation(const Activation& activation)
      : fn_(activation.fn), alpha_(activation.alpha), beta_(activation.beta) {}

  bool is_all() const {
    return fn_ == Fn::Identity || fn_ == Fn::Relu || fn_ == Fn::Clip || fn_ == Fn::LeakyRelu;
  }

  template <int kCount>
  NNC_INLINE void apply(Vec (&values)[kCount]) const {
    if (fn_ == Fn::Relu) return apply_as<Fn::Relu>(values);
    if (fn_ == Fn::Clip) return apply_as<Fn::Clip>(values);
    if (fn_ == Fn::LeakyRelu) return apply_as<Fn::LeakyRelu>(values);
  }

 private:
  template <Fn kFn, int kCount>
  NNC_INLINE void apply_as(Vec (&values)[kCount]) const {
    NNC_UNROLL
    for (int i = 0; i < kCount; ++i)
      values[i] = Functor<kFn>::apply(values[i], splat(alpha_), splat(beta_));
  }

  Fn fn_;
  float alpha_, beta_;
};

// In place, on `count` pixels of `width` columns.
inline void activate_pixels(const Activation& activation, float* pixels, Index count, Index step,
                            Index width) {
  const Index run = step == width ? count : 1;
  for (Index i = 0; i < count; i += run) {
    activate(activation, pixels + i * step, pixels + i * step, run * width);
  }
}

// Up to a vector, without a branch where that is quicker.
NNC_INLINE Vec load_lanes(const float* from, Index lanes) {
  return kMasksAreFree ? load_partial(from, lanes) : load_up_to(from, lanes);
}
NNC_INLINE void store_lanes(float* to, Vec v, Index lanes) {
  kMasksAreFree ? store_partial(to, v, lanes) : store_up_to(to, v, lanes);
}

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_IMAGE_CONVOLUTION_H_
