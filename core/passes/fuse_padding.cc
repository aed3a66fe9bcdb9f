#include "core/builder/match.h"
#include "core/passes/passes.h"

namespace nnc {

Graph fuse_padding(const Graph& graph, const Options& options) {
  return rewrite(graph, options, [](const Site& site) -> std::optional<Exprs> {
    const auto* conv = site.node.op.as<Conv>();
    const Pad* pad = conv && !conv->transposed ? made_by<Pad>(site.inputs[0]) : nullptr;
    if (!pad || pad->mode != Pad::Mode::constant) return std::nullopt;
    const Expr value = operand(site.inputs[0], 1);
    if (value && scalar_value(value) != 0.0) return std::nullopt;

    Conv fused = *conv;
    for (std::size_t axis = 0; axis < pad->begin.size(); ++axis) {
      if (axis >= kFirstSpatialAxis) {
        fused.window.pads_begin[axis - kFirstSpatialAxis] += pad->begin[axis];
        fused.window.pads_end[axis - kFirstSpatialAxis] += pad->end[axis];
      } else if (pad->begin[axis] != 0 || pad->end[axis] != 0) {
        return std::nullopt;
      }
    }
    site.builder.absorb(*site.inputs[0].value()->producer);
    Exprs inputs = site.inputs;
    inputs[0] = operand(inputs[0]);
    return site.builder.emit_all(fused, inputs);
  });
}

}  // namespace nnc
