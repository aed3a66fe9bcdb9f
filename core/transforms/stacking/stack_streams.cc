// Copies a graph for several streams, node by node.
#include <algorithm>
#include <set>

#include "core/builder/loop.h"
#include "core/ir/traits.h"
#include "core/transforms/stacking/stacking.h"
#include "core/transforms/transforms.h"

namespace nnc {
namespace {

bool has_stream_axis(const Expr& copy, const Value& original) {
  return copy.shape().size() > original.type.shape.size();
}

Shape behind(const Dim& streams, Shape shape) {
  shape.insert(shape.begin(), streams);
  return shape;
}

Expr repeated(const Expr& copy, const Value& original, const Dim& streams) {
  return has_stream_axis(copy, original) ? copy : expand(copy, behind(streams, copy.shape()));
}

// Whether it gives a value to a symbol that the nodes after it may use.
bool decides_a_size(const Node& node) {
  if (node.op.as<Measure>()) return true;
  const auto* branch = node.op.as<If>();
  if (!branch) return false;
  for (const Subgraph& side : node.op.subgraphs()) {
    const std::set<std::string> locals = local_symbols(*side);
    for (std::size_t i = 0; i < side->outputs.size(); ++i) {
      const Type& type = side->outputs[i]->type;
      const auto is_local = [&](const Symbol& symbol) { return locals.contains(symbol.name); };
      if (type != branch->results[i] ||
          std::ranges::any_of(product(type.shape).symbols(), is_local))
        return true;
    }
  }
  return false;
}

std::optional<Exprs> stack_node(const StackedSite& site) {
  if (site.stacks_only({})) return std::nullopt;
  if (decides_a_size(site.node)) unsupported("a size may differ from stream to stream");
  const auto rule = site.node.op.subgraphs().empty() ? stack_operator : stack_control_flow;
  if (std::optional<Exprs> results = rule(site)) return results;
  return loop_over_streams(site);
}

// A run numbers its strings in a table of its own, and what it draws depends on the loops around.
bool needs_a_run_of_its_own(const Node& node) {
  return node.op.as<Text>() || traits_of(node.op).conduct.varies;
}

// A batch knows each stream's results by the shapes of its inputs alone.
bool has_foreseeable_shapes(const Graph& graph) {
  std::set<std::string> given;
  for (const Value* input : graph.inputs) {
    for (const Dim& size : input->type.shape) {
      for (const Symbol& symbol : size.symbols()) given.insert(symbol.name);
    }
  }
  for (const Value* output : graph.outputs) {
    for (const Dim& size : output->type.shape) {
      const auto is_given = [&](const Symbol& symbol) { return given.contains(symbol.name); };
      if (!std::ranges::all_of(size.symbols(), is_given)) return false;
    }
  }
  return true;
}

void expect_stackable(const Graph& graph) {
  const auto is_text = [](const Value* value) { return value->type.dtype == DType::string; };
  if (graph.inputs.empty() || std::ranges::any_of(graph.inputs, is_text) ||
      std::ranges::any_of(graph.outputs, is_text) || graph.any_node(needs_a_run_of_its_own)) {
    unsupported("streams cannot share strings or random numbers");
  }
  if (!graph.signature.growths.empty()) unsupported("streams cannot share state that grows");
  if (!has_foreseeable_shapes(graph)) unsupported("only a run knows the size of an output");
}

// State is the caller's to carry, and every input is there.
Signature plain_ports(const Signature& signature) {
  Signature plain{.inputs = signature.inputs, .outputs = signature.outputs};
  for (Port& port : plain.inputs) port.default_value.reset();
  return plain;
}

}  // namespace

bool StackedSite::is_stacked(std::size_t input) const {
  return node.input(input) && has_stream_axis(inputs[input], *node.inputs[input]);
}

bool StackedSite::stacks_only(const std::vector<std::size_t>& allowed) const {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (is_stacked(i) && std::ranges::count(allowed, i) == 0) return false;
  }
  return true;
}

Expr StackedSite::stacked(std::size_t input) const {
  return node.input(input) ? repeated(inputs[input], *node.inputs[input], streams) : Expr();
}

Shape StackedSite::for_each_stream(Shape shape) const { return behind(streams, std::move(shape)); }

Exprs inline_stacked(Builder& builder, const Graph& graph, const Exprs& inputs,
                     const Dim& streams) {
  const Rule rule = [&](const Site& site) { return stack_node({site, streams}); };
  Exprs results = builder.inline_graph(graph, inputs, {}, rule);
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i] = repeated(results[i], *graph.outputs[i], streams);
  }
  return results;
}

Exprs loop_over_streams(const StackedSite& site) {
  const auto one_stream = [&](const Dim& stream, const Exprs&, Exprs inputs) {
    Builder* inner = nullptr;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!site.is_stacked(i)) continue;
      inputs[i] = element(inputs[i], 0, stream);
      inner = &inputs[i].builder();
    }
    return inner->emit_all(site.node.op, inputs);
  };
  return counted_loop(site.builder, site.streams, {}, site.inputs, one_stream);
}

Graph stack_streams(const Graph& graph, const Options& options) {
  expect_stackable(graph);
  BuildContext context{.options = options, .rule = [](const Site&) { return std::nullopt; }};
  context.symbol_names.enter(graph);
  const Dim streams(context.new_symbol("streams", {2, options.streams}));
  Builder builder(context);
  Exprs inputs;
  for (const Value* input : graph.inputs) {
    inputs.push_back(
        builder.input(input->name, {input->type.dtype, behind(streams, input->type.shape)}));
  }
  return builder.finish(inline_stacked(builder, graph, inputs, streams),
                        plain_ports(graph.signature));
}

}  // namespace nnc
