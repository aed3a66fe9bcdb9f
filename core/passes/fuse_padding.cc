#include "core/builder/match.h"
#include "core/passes/passes.h"

namespace nnc {
namespace {

std::optional<double> value_or_zero(const Expr& x) { return x ? scalar_value(x) : 0.0; }

// For a Conv or an IntegerConv, which pads with `zero`.
template <class Convolution>
std::optional<Exprs> with_padding(const Convolution& conv, const Expr& zero, const Site& site) {
  const Pad* pad = conv.transposed ? nullptr : made_by<Pad>(site.inputs[0]);
  if (!pad || pad->mode != Pad::Mode::constant) return std::nullopt;
  const std::optional<double> value = value_or_zero(operand(site.inputs[0], 1));
  if (!value || value != value_or_zero(zero)) return std::nullopt;

  Convolution fused = conv;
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
}

}  // namespace

Graph fuse_padding(const Graph& graph, const Options& options) {
  return rewrite(graph, options, [](const Site& site) -> std::optional<Exprs> {
    if (const auto* conv = site.node.op.as<Conv>()) return with_padding(*conv, {}, site);
    const auto* conv = site.node.op.as<IntegerConv>();
    if (!conv) return std::nullopt;
    const bool has_zero = site.node.input(IntegerConv::kAZero) != nullptr;
    return with_padding(*conv, has_zero ? site.inputs[IntegerConv::kAZero] : Expr(), site);
  });
}

}  // namespace nnc
