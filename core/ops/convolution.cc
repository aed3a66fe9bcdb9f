#include "core/ops/convolution.h"

#include <algorithm>

namespace nnc::ops {
namespace {

Extents or_default(const Extents& values, std::size_t count, std::int64_t fallback,
                   std::string_view what) {
  if (values.empty()) return Extents(count, fallback);
  expect_count(values.size(), count, what);
  return values;
}

bool is_same(Padding mode) { return mode == Padding::same_upper || mode == Padding::same_lower; }

// The part of `total` padding that goes in front.
Dim front_share(const Dim& total, Padding mode) {
  return mode == Padding::same_upper ? total / 2 : total - total / 2;
}

Window explicit_window(const WindowSpec& given, std::size_t rank, const Extents& weights_kernel) {
  given.check();
  if (!given.kernel.empty() && !weights_kernel.empty() && given.kernel != weights_kernel) {
    invalid("kernel_shape is {}, but the weights' is {}", to_string(given.kernel),
            to_string(weights_kernel));
  }
  const Extents& kernel = given.kernel.empty() ? weights_kernel : given.kernel;
  expect_count(kernel.size(), rank, "the kernel's shape");
  Shape pads = to_shape(or_default(given.pads, 2 * rank, 0, "pads"));
  if (given.padding != Padding::given) pads.assign(2 * rank, 0);
  return {kernel, or_default(given.strides, rank, 1, "strides"),
          or_default(given.dilations, rank, 1, "dilations"), subshape(pads, 0, rank),
          subshape(pads, rank, 2 * rank)};
}

// Some converters write the pads that a rule gives beside it. A pool follows the rule whatever they
// are, but no runtime says which of the two a convolution means.
void expect_agreement(const WindowSpec& given, const Window& window) {
  const Shape found = joined(window.pads_begin, window.pads_end);
  const bool has_pads = std::ranges::any_of(given.pads, [](std::int64_t pad) { return pad != 0; });
  if (given.padding == Padding::given || !has_pads || !is_constant(found)) return;
  if (to_extents(found) != given.pads) {
    invalid("pads are {}, but auto_pad gives {}", to_string(given.pads), found);
  }
}

Extents kernel_of(const Expr& weights, const Expr& x) {
  expect_rank(weights, x.rank(), "the weights");
  return to_extents(spatial_dims(weights));
}

}  // namespace

void WindowSpec::check() const {
  for (const std::int64_t size : kernel) positive(size, "kernel_shape");
  for (const std::int64_t stride : strides) positive(stride, "strides");
  for (const std::int64_t dilation : dilations) positive(dilation, "dilations");
  for (const std::int64_t amount : pads) {
    if (amount < 0) invalid("pads must not be negative, but are {}", to_string(pads));
  }
}

Window WindowSpec::over(const Shape& spatial, const Extents& weights_kernel) const {
  Window window = explicit_window(*this, spatial.size(), weights_kernel);
  if (!is_same(padding)) return window;
  for (std::size_t i = 0; i < spatial.size(); ++i) {
    const std::int64_t stride = window.strides[i];
    const Dim reach = (ceil_div(spatial[i], stride) - 1) * stride + window.span(i);
    const Dim total = max(reach - spatial[i], 0);
    window.pads_begin[i] = front_share(total, padding);
    window.pads_end[i] = total - window.pads_begin[i];
  }
  return window;
}

Shape spatial_dims(const Expr& x) {
  expect_rank_at_least(x, 3, "the input");
  return subshape(x.shape(), 2, x.rank());
}

Expr windows_of(Expr x, const Window& window) {
  const int first = x.rank() - static_cast<int>(window.kernel.size());
  for (int i = 0; i < std::ssize(window.kernel); ++i) {
    x = x.builder().emit(
        Windows{first + i, window.kernel[i], window.strides[i], window.dilations[i]}, {x});
  }
  return x;
}

Conv Convolution::of(const Expr& x, const Expr& weights) const {
  const Shape spatial = spatial_dims(x);
  Conv op{window.over(spatial, kernel_of(weights, x)), groups};
  expect_agreement(window, op.window);
  return op;
}

Conv undoing(const WindowSpec& forward, const Shape& restored, const Expr& x, const Expr& weights) {
  const Shape spatial = spatial_dims(x);
  expect_count(restored.size(), spatial.size(), "the output's spatial shape");
  Window window = forward.over(restored, kernel_of(weights, x));
  for (std::size_t i = 0; i < spatial.size(); ++i) {
    const Dim reach = (spatial[i] - 1) * window.strides[i] + window.span(i);
    window.pads_end[i] = reach - window.pads_begin[i] - restored[i];
  }
  return {window, 1, /*transposed=*/true};
}

Expr convolution(const Expr& x, const Expr& weights, const Expr& bias, const Convolution& how) {
  return x.builder().emit(how.of(x, weights), {x, weights, bias});
}

Expr transposed_convolution(const Expr& x, const Expr& weights, const Expr& bias,
                            const Convolution& how, const Extents& output_padding,
                            const Shape& output_shape) {
  const Shape spatial = spatial_dims(x);
  const std::size_t rank = spatial.size();
  Window window = explicit_window(how.window, rank, kernel_of(weights, x));
  const Extents extra = or_default(output_padding, rank, 0, "output_padding");
  // Some exporters put the batch and the channels in front.
  const std::size_t skipped = output_shape.size() == rank + 2 ? 2 : 0;
  if (!output_shape.empty()) expect_count(output_shape.size() - skipped, rank, "output_shape");

  for (std::size_t i = 0; i < rank; ++i) {
    if (extra[i] < 0) invalid("output_padding must not be negative, but is {}", extra[i]);
    if (!output_shape.empty() || is_same(how.window.padding)) {
      const std::int64_t stride = window.strides[i];
      const Dim wanted = output_shape.empty() ? spatial[i] * stride : output_shape[skipped + i];
      const Dim total = (spatial[i] - 1) * stride + window.span(i) + extra[i] - wanted;
      window.pads_begin[i] = front_share(max(total, 0), how.window.padding);
      window.pads_end[i] = total - window.pads_begin[i];
    }
  }
  if (output_shape.empty()) expect_agreement(how.window, window);
  for (std::size_t i = 0; i < rank; ++i) window.pads_end[i] -= extra[i];
  return x.builder().emit(Conv{window, how.groups, /*transposed=*/true}, {x, weights, bias});
}

}  // namespace nnc::ops
