#include "importers/onnx/operators/window.h"

#include "importers/onnx/operators/common.h"

namespace nnc::importer {
namespace {

using AutoPad = WindowAttributes::AutoPad;

Extents positive_list(NodeReader& node, std::string_view name) {
  Extents values = node.integers(name);
  for (const std::int64_t value : values) positive(value, name);
  return values;
}

Extents or_default(const Extents& values, std::size_t count, std::int64_t fallback,
                   std::string_view what) {
  if (values.empty()) return Extents(count, fallback);
  expect_count(values.size(), count, what);
  return values;
}

bool is_same(AutoPad mode) { return mode == AutoPad::same_upper || mode == AutoPad::same_lower; }

// The part of `total` padding that goes in front. The odd element goes behind for SAME_UPPER.
Dim front_share(const Dim& total, AutoPad mode) {
  return mode == AutoPad::same_upper ? total / 2 : total - total / 2;
}

Window explicit_window(const WindowAttributes& given, std::size_t rank,
                       const Extents& weights_kernel) {
  if (!given.kernel.empty() && !weights_kernel.empty() && given.kernel != weights_kernel) {
    invalid("kernel_shape is {}, but the weights' is {}", to_string(given.kernel),
            to_string(weights_kernel));
  }
  const Extents& kernel = given.kernel.empty() ? weights_kernel : given.kernel;
  expect_count(kernel.size(), rank, "the kernel's shape");
  const Shape pads = to_shape(or_default(given.pads, 2 * rank, 0, "pads"));
  return {kernel, or_default(given.strides, rank, 1, "strides"),
          or_default(given.dilations, rank, 1, "dilations"), subshape(pads, 0, rank),
          subshape(pads, rank, 2 * rank)};
}

}  // namespace

WindowAttributes::WindowAttributes(NodeReader& node)
    : kernel(positive_list(node, "kernel_shape")),
      strides(positive_list(node, "strides")),
      dilations(positive_list(node, "dilations")),
      pads(node.integers("pads")),
      auto_pad(node.choice<AutoPad>("auto_pad", {{"NOTSET", AutoPad::none},
                                                 {"VALID", AutoPad::valid},
                                                 {"SAME_UPPER", AutoPad::same_upper},
                                                 {"SAME_LOWER", AutoPad::same_lower},
                                                 {"", AutoPad::none}})) {
  for (const std::int64_t amount : pads) {
    if (amount < 0) invalid("pads must not be negative, but are {}", to_string(pads));
    if (amount > 0 && auto_pad != AutoPad::none) invalid("pads and auto_pad are both given");
  }
}

Window WindowAttributes::over(const Shape& spatial, const Extents& weights_kernel) const {
  Window window = explicit_window(*this, spatial.size(), weights_kernel);
  if (!is_same(auto_pad)) return window;
  for (std::size_t i = 0; i < spatial.size(); ++i) {
    const std::int64_t stride = window.strides[i];
    const Dim reach = (ceil_div(spatial[i], stride) - 1) * stride + window.span(i);
    const Dim total = max(reach - spatial[i], 0);
    window.pads_begin[i] = front_share(total, auto_pad);
    window.pads_end[i] = total - window.pads_begin[i];
  }
  return window;
}

Window WindowAttributes::transposed_over(const Shape& spatial, const Extents& weights_kernel,
                                         const Extents& output_padding,
                                         const Extents& output_shape) const {
  const std::size_t rank = spatial.size();
  Window window = explicit_window(*this, rank, weights_kernel);
  const Extents extra = or_default(output_padding, rank, 0, "output_padding");
  // Some exporters put the batch and the channels in front.
  const std::size_t skipped = output_shape.size() == rank + 2 ? 2 : 0;
  if (!output_shape.empty()) expect_count(output_shape.size() - skipped, rank, "output_shape");

  for (std::size_t i = 0; i < rank; ++i) {
    if (extra[i] < 0) invalid("output_padding must not be negative, but is {}", extra[i]);
    if (!output_shape.empty() || is_same(auto_pad)) {
      const std::int64_t stride = window.strides[i];
      const Dim wanted = output_shape.empty() ? spatial[i] * stride : output_shape[skipped + i];
      const Dim total = (spatial[i] - 1) * stride + window.span(i) + extra[i] - wanted;
      window.pads_begin[i] = front_share(max(total, 0), auto_pad);
      window.pads_end[i] = total - window.pads_begin[i];
    }
    window.pads_end[i] -= extra[i];
  }
  return window;
}

Shape spatial_dims(const Expr& x) {
  expect_rank_at_least(x, 3, "the input");
  return subshape(x.shape(), 2, x.rank());
}

}  // namespace nnc::importer
