#include <algorithm>
#include <unordered_map>

#include "core/ir/traits.h"
#include "core/ir/weights.h"
#include "core/passes/passes.h"

namespace nnc {
namespace {

// Whether each element of its result is one of its inputs', as it is.
bool passes_elements_on(const Op& op) {
  const auto* scatter = op.as<Scatter>();
  return traits_of(op).role == Role::movement || op.as<Select>() || op.as<Pad>() ||
         (scatter && scatter->reduction == Fn::Identity);
}

// A cache grows as it is stored. Widening it first would copy it twice.
bool extends_an_input(const Node& node) {
  const Value* first = node.inputs[0];
  while (made_by<Slice>(first)) first = first->producer->inputs[0];
  return node.op.as<Concat>() && !first->producer && !first->constant;
}

// Gives each half-precision result a float32 twin, which arithmetic then reads in its place. The
// result itself stays only where something else needs it.
class FloatKeeper {
 public:
  std::optional<Exprs> operator()(const Site& site) {
    const Node& node = site.node;
    if (node.outputs.size() != 1 || node.inputs.empty()) return std::nullopt;
    const DType dtype = node.outputs[0]->type.dtype;
    const auto* conversion = node.op.as<Cast>();
    if (conversion && dtype == DType::float32 && has_twin(node.inputs[0])) {
      return Exprs{twins_.at(node.inputs[0])};
    }
    if (only_stores_halves(node)) {
      twins_[node.outputs[0]] = site.inputs[0];
    } else if (is_half(dtype) && passes_elements_on(node.op) && !extends_an_input(node)) {
      move_twins(site);
    }
    return std::nullopt;
  }

 private:
  bool has_twin(const Value* value) const { return twins_.contains(value); }

  void move_twins(const Site& site) {
    const std::vector<Value*>& old = site.node.inputs;
    if (std::ranges::none_of(old, [&](const Value* input) { return has_twin(input); })) return;
    Exprs inputs = site.inputs;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i] || !is_half(inputs[i].dtype())) continue;
      inputs[i] = has_twin(old[i]) ? twins_.at(old[i]) : cast(inputs[i], DType::float32);
    }
    twins_[site.node.outputs[0]] = site.builder.emit(site.node.op, inputs);
  }

  std::unordered_map<const Value*, Expr> twins_;  // of the old graph's values
};

}  // namespace

bool only_stores_halves(const Node& node) {
  const auto* conversion = node.op.as<Cast>();
  return conversion && is_half(conversion->to) && !conversion->is_stated &&
         node.inputs[0]->type.dtype == DType::float32;
}

Graph keep_floats(const Graph& graph, const Options& options) {
  return rewrite(graph, options, FloatKeeper());
}

}  // namespace nnc
