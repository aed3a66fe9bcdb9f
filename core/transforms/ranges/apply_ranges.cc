// Writes the graph as a quantizer would, between Quantize and Dequantize nodes. The passes for
// models that arrive in that form then do the rest.
#include "core/builder/match.h"
#include "core/ops/quantized.h"
#include "core/passes/passes.h"
#include "core/transforms/ranges/byte_weights.h"
#include "core/transforms/ranges/rounding_plan.h"
#include "core/transforms/weight_rounding.h"

namespace nnc {
namespace {

constexpr std::size_t kWeightsInput = 1;

// The axis of a layer's weights along which their scales may differ.
int axis_of_scales(const Node& layer) {
  if (const auto* dense = layer.op.as<FullyConnected>()) return dense->transposed_weights ? 0 : 1;
  const Conv& conv = *layer.op.as<Conv>();
  return conv.transposed && layer.inputs[kWeightsInput]->type.shape[0] != conv.groups ? 1 : 0;
}

bool has_roundable_weights(const Node& layer, const Options& options) {
  const std::optional<Tensor>& stored = layer.inputs[kWeightsInput]->constant;
  if (!stored || stored->size() == 0) return false;
  BuildContext context{.options = options};
  Builder builder(context);
  const Expr weights = builder.constant(*stored);
  return is_finite_constant(weights) && !is_sensitive(weights, axis_of_scales(layer));
}

Expr rounded(const Expr& x, const ops::Coding& to) {
  const Expr scale = scalar_like(x, to.scale);
  const Expr zero = scalar_like(x, static_cast<double>(to.zero));
  return ops::dequantize({ops::quantize(x, scale, zero, to.dtype), scale, zero});
}

std::optional<Exprs> with_rounded_inputs(const Site& site, const RoundingPlan& plan) {
  const Node& node = site.node;
  const auto& on_use = site.builder.options().ranges->on_use;
  Exprs inputs = site.inputs;
  bool is_changed = false;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const RoundingPlan::Names names = plan.rounding_of(node, i);
    const std::optional<ops::Coding> coding = plan.coding_for(names);
    if (!coding) continue;
    const Node* producer = node.inputs[i]->producer;
    site.builder.on_behalf_of(producer ? producer->origins : node.origins,
                              [&] { inputs[i] = rounded(inputs[i], *coding); });
    for (const std::string& name : names) {
      if (on_use) on_use(name, inputs[i].size().range().min);
    }
    is_changed = true;
  }
  if (plan.is_integer_layer(node)) {
    Expr& weights = inputs[kWeightsInput];
    weights = ops::dequantize(round_to_bytes(weights, axis_of_scales(node)));
  }
  if (!is_changed) return std::nullopt;
  return site.builder.emit_all(node.op, inputs);
}

}  // namespace

Graph apply_ranges(const Graph& graph, const Options& options) {
  // Integers are what was asked for, even under -O0.
  Options fusing = options;
  fusing.optimize = true;
  const Graph folded = fuse_scales_and_biases(graph, fusing);
  const RoundingPlan plan(folded, options,
                          [&](const Node& layer) { return has_roundable_weights(layer, options); });
  const Graph spelled =
      rewrite(folded, fusing, [&](const Site& site) { return with_rounded_inputs(site, plan); });
  return keep_integers(fuse_quantized(spelled, fusing), fusing);
}

}  // namespace nnc
