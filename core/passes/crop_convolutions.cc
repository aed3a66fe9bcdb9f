#include "core/builder/match.h"
#include "core/passes/passes.h"

namespace nnc {
namespace {

// Of a Conv or an IntegerConv, which `kept` slices.
template <class Convolution>
std::optional<Exprs> cropped_to(const Slice* kept, const Site& site) {
  const auto* conv = made_by<Convolution>(site.inputs[0]);
  if (!conv) return std::nullopt;
  const Expr& whole = site.inputs[0];
  Expr x = operand(whole);
  Convolution cropped = *conv;
  const int axis = kept->axis - kFirstSpatialAxis;
  Dim& pad_begin = cropped.window.pads_begin[axis];
  Dim& pad_end = cropped.window.pads_end[axis];
  if (conv->transposed) {
    pad_begin += kept->start;
    pad_end += whole.dim(kept->axis) - kept->start - kept->extent;
  } else {
    const std::int64_t stride = conv->window.strides[axis];
    const Dim begin = kept->start * stride - pad_begin;
    const Dim end = begin + (kept->extent - 1) * stride + conv->window.span(axis);
    const Dim first = max(begin, 0);
    const Dim last = min(end, x.dim(kept->axis));
    if (!provably_lt(first, last)) return std::nullopt;
    x = slice(x, kept->axis, first, last - first);
    pad_begin = first - begin;
    pad_end = end - last;
  }
  site.builder.absorb(*whole.value()->producer);
  Exprs inputs{x};
  for (std::size_t i = 1; i < whole.value()->producer->inputs.size(); ++i)
    inputs.push_back(operand(whole, i));
  return Exprs{reshape(site.builder.emit(cropped, inputs), site.node.outputs[0]->type.shape)};
}

}  // namespace

Graph crop_convolutions(const Graph& graph, const Options& options) {
  return rewrite(graph, options, [](const Site& site) -> std::optional<Exprs> {
    const auto* kept = site.node.op.as<Slice>();
    if (!kept || site.node.inputs[0]->uses > 1 || kept->axis < kFirstSpatialAxis ||
        kept->step != 1 || !provably_le(1, kept->extent)) {
      return std::nullopt;
    }
    if (!made_by<Conv>(site.inputs[0])) return cropped_to<IntegerConv>(kept, site);
    if (operand(site.inputs[0], 3)) return std::nullopt;  // a residual
    return cropped_to<Conv>(kept, site);
  });
}

}  // namespace nnc
