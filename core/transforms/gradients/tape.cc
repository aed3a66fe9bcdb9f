#include "core/transforms/gradients/tape.h"

#include <algorithm>
#include <unordered_map>

#include "core/transforms/gradients/rules.h"

namespace nnc::gradients {
namespace {

std::vector<Origin> gradient_of(std::vector<Origin> origins) {
  for (Origin& origin : origins) origin.op_type.insert(0, "gradient of ");
  return origins;
}

}  // namespace

Paths::Paths(const Graph& graph, const std::vector<Value*>& sources,
             const std::vector<Value*>& sinks)
    : follows_source_(graph.value_count()), reaches_sink_(graph.value_count()) {
  for (const Value* source : sources) follows_source_[source->id] = true;
  for (const auto& node : graph.nodes()) {
    if (std::ranges::none_of(node->inputs, [&](auto* x) { return follows_source(x); })) continue;
    for (const Value* output : node->outputs) follows_source_[output->id] = true;
  }

  const auto reach = [&](const Value* value) {
    if (value && is_float(value->type.dtype)) reaches_sink_[value->id] = true;
  };
  std::ranges::for_each(sinks, reach);
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    if (std::ranges::none_of((*node)->outputs, [&](auto* y) { return reaches_sink(y); })) continue;
    std::ranges::for_each((*node)->inputs, reach);
  }
}

Tape::Tape(const Graph& graph, std::vector<Value*> sources, std::vector<Value*> sinks)
    : sources_(std::move(sources)), sinks_(std::move(sinks)), paths_(graph, sources_, sinks_) {}

std::optional<Exprs> Tape::record(const Site& site) {
  const Node& node = site.node;
  if (std::ranges::none_of(node.inputs, [&](auto* x) { return paths_.follows_source(x); }) ||
      std::ranges::none_of(node.outputs, [&](auto* y) { return paths_.reaches_sink(y); })) {
    return std::nullopt;
  }
  steps_.push_back({node, site.inputs, emit_and_save(site)});
  return steps_.back().outputs;
}

std::vector<Adjoint> Tape::pull_back(const Exprs& sources, const Exprs& seeds) const {
  std::unordered_map<const Value*, Adjoint> adjoints;
  const auto adjoint_of = [&](const Value* value, const Expr& copy) {
    return paths_.holds(value) ? &adjoints.try_emplace(value, copy).first->second : nullptr;
  };
  for (std::size_t i = 0; i < sinks_.size(); ++i) {
    const Type& type = sinks_[i]->type;
    const Expr seed = reshape(cast(seeds[i], gradient_dtype(type.dtype)), type.shape);
    if (Adjoint* adjoint = adjoint_of(sinks_[i], seed)) adjoint->add(seed);
  }

  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    const Node& node = step->node;
    step->outputs[0].builder().on_behalf_of(gradient_of(node.origins), [&] {
      Exprs arriving;
      for (const Value* output : node.outputs) {
        const auto found = adjoints.find(output);
        const bool is_zero = found == adjoints.end() || found->second.is_zero();
        arriving.push_back(is_zero ? Expr() : found->second.total());
      }
      if (std::ranges::none_of(arriving, &Expr::operator bool)) return;
      std::vector<Adjoint*> leaving;
      for (std::size_t i = 0; i < node.inputs.size(); ++i) {
        leaving.push_back(adjoint_of(node.inputs[i], step->inputs[i]));
      }
      Rules rules(*step, paths_, std::move(arriving), std::move(leaving));
      node.op.accept(rules);
    });
  }

  std::vector<Adjoint> results;
  for (std::size_t i = 0; i < sources_.size(); ++i) {
    results.push_back(adjoints.try_emplace(sources_[i], sources[i]).first->second);
  }
  return results;
}

std::vector<Adjoint> inline_backward(Builder& builder, const Graph& graph, const Exprs& inputs,
                                     const std::vector<std::size_t>& wanted, const Exprs& seeds) {
  std::vector<Value*> sources, sinks;
  Exprs copies, arriving;
  for (const std::size_t i : wanted) {
    sources.push_back(graph.inputs[i]);
    copies.push_back(inputs[i]);
  }
  // A branch that only fails has no outputs.
  for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
    if (!seeds[i]) continue;
    sinks.push_back(graph.outputs[i]);
    arriving.push_back(seeds[i]);
  }
  Tape tape(graph, sources, sinks);
  builder.inline_graph(graph, inputs, {}, [&](const Site& site) { return tape.record(site); });
  return tape.pull_back(copies, arriving);
}

}  // namespace nnc::gradients
