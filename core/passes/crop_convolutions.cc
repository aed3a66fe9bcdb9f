#include "core/builder/match.h"
#include "core/passes/passes.h"

namespace nnc {

Graph crop_convolutions(const Graph& graph, const Options& options) {
  return rewrite(graph, options, [](const Site& site) -> std::optional<Exprs> {
    const auto* kept = site.node.op.as<Slice>();
    const Conv* conv = kept ? made_by<Conv>(site.inputs[0]) : nullptr;
    if (!conv || site.node.inputs[0]->uses > 1 || kept->axis < kFirstSpatialAxis ||
        kept->step != 1 || !provably_le(1, kept->extent) || operand(site.inputs[0], 3)) {
      return std::nullopt;
    }

    const Expr& whole = site.inputs[0];
    Expr x = operand(whole);
    Conv cropped = *conv;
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
    const Expr result = site.builder.emit(cropped, {x, operand(whole, 1), operand(whole, 2)});
    return Exprs{reshape(result, site.node.outputs[0]->type.shape)};
  });
}

}  // namespace nnc
