// A branch or a body hands its ranges to the graph round it, as further results of its node.
#include <limits>

#include "core/builder/loop_parts.h"
#include "core/builder/rewrite.h"
#include "core/transforms/ranges/ranges.h"

namespace nnc {
namespace {

constexpr std::string_view kPortPrefix = "the range of ";

// By name: the negative of the least element and the greatest, so that Max joins two ranges.
using Extremes = std::map<std::string, Expr>;
using Names = std::set<std::string>;

bool is_measured(const Value& value) {
  return !value.name.empty() && !value.constant && is_float(value.type.dtype) &&
         value.type.dtype != DType::float64;
}

void collect_names(const Graph& graph, Names& names) {
  for (const Value* input : graph.inputs) {
    if (is_measured(*input)) names.insert(input->name);
  }
  for (const auto& node : graph.nodes()) {
    for (const Value* output : node->outputs) {
      if (is_measured(*output)) names.insert(output->name);
    }
    for (const Subgraph& inner : node->op.subgraphs()) collect_names(*inner, names);
  }
}

Expr no_range(Builder& builder) {
  return builder.full(DType::float32, {2}, -std::numeric_limits<double>::infinity());
}

class Measurer {
 public:
  explicit Measurer(Builder& builder) : builder_(builder) {}

  // Gives the graph's outputs.
  Exprs copy(const Graph& graph, const Exprs& inputs) {
    for (std::size_t i = 0; i < inputs.size(); ++i) measure(*graph.inputs[i], inputs[i]);
    return builder_.inline_graph(graph, inputs, {}, [&](const Site& site) {
      Exprs results = copy_node(site);
      for (std::size_t i = 0; i < results.size(); ++i) measure(*site.node.outputs[i], results[i]);
      return results;
    });
  }

  void widen(const Names& names, const Exprs& ranges) {
    for (auto range = ranges.begin(); const std::string& name : names) widen(name, *range++);
  }

  Exprs ranges_of(const Names& names) {
    Exprs ranges;
    for (const std::string& name : names) {
      ranges.push_back(extremes_.contains(name) ? extremes_[name] : no_range(builder_));
    }
    return ranges;
  }

 private:
  void widen(const std::string& name, const Expr& range) {
    Expr& known = extremes_[name];
    known = known ? binary(Fn::Max, known, range) : range;
  }

  void measure(const Value& old, const Expr& x) {
    if (!is_measured(old)) return;
    const Expr all = reshape(cast(x, DType::float32), {x.size()});
    widen(old.name, concat({-reduce(Fn::Min, all, {0}), reduce(Fn::Max, all, {0})}, 0));
  }

  Exprs copy_node(const Site& site) {
    Names names;
    for (const Subgraph& inner : site.node.op.subgraphs()) collect_names(*inner, names);
    if (const auto* branches = site.node.op.as<If>()) return copy_if(*branches, site.inputs, names);
    if (const auto* loop = site.node.op.as<Loop>()) return copy_loop(*loop, site.inputs, names);
    return builder_.append(site.node.op, site.inputs);
  }

  Exprs copy_if(If op, const Exprs& inputs, const Names& names) {
    for (Subgraph* branch : {&op.then_branch, &op.else_branch}) {
      const Graph& old = **branch;
      if (old.outputs.empty()) continue;  // it fails
      *branch = builder_.subgraph(input_types(old), [&](Builder& inner, const Exprs& in) {
        Measurer measurer(inner);
        const Exprs results = measurer.copy(old, in);
        return results + measurer.ranges_of(names);
      });
    }
    const std::size_t count = op.results.size();
    op.results.resize(count + names.size(), no_range(builder_).type());
    const Exprs results = builder_.append(op, inputs);
    widen(names, rest(results, count));
    return part(results, 0, count);
  }

  // The ranges so far are the first of what the loop carries.
  Exprs copy_loop(const Loop& op, const Exprs& inputs, const Names& names) {
    const std::size_t count = names.size();
    std::vector<Type> types = input_types(*op.body);
    types.insert(types.begin() + kLoopControls, count, no_range(builder_).type());
    const Subgraph body = builder_.subgraph(types, [&](Builder& inner, const Exprs& in) {
      Measurer measurer(inner);
      measurer.widen(names, part(in, kLoopControls, count));
      const Exprs results =
          measurer.copy(*op.body, part(in, 0, kLoopControls) + rest(in, kLoopControls + count));
      return part(results, 0, 1) + measurer.ranges_of(names) + rest(results, 1);
    });
    const Exprs results =
        builder_.append(Loop{body, op.carried + static_cast<int>(count), op.trips},
                        part(inputs, 0, kLoopControls) + Exprs(count, no_range(builder_)) +
                            rest(inputs, kLoopControls));
    widen(names, part(results, 0, count));
    return rest(results, count);
  }

  static std::vector<Type> input_types(const Graph& graph) {
    std::vector<Type> types;
    types.reserve(graph.inputs.size());
    for (const Value* input : graph.inputs) types.push_back(input->type);
    return types;
  }

  Builder& builder_;
  Extremes extremes_;
};

}  // namespace

Graph measure_ranges(const Graph& graph, const Options& options) {
  BuildContext context{.options = options};
  context.symbol_names.enter(graph);
  Builder builder(context);
  Exprs inputs;
  for (const Value* input : graph.inputs) inputs.push_back(builder.input(input->name, input->type));
  Measurer measurer(builder);
  Exprs outputs = measurer.copy(graph, inputs);

  Names names;
  collect_names(graph, names);
  Signature signature = graph.signature;
  const Expr signs = builder.constant(Tensor::from_integers(DType::float32, {2}, Extents{-1, 1}));
  for (const std::string& name : names) {
    signature.outputs.push_back(
        {.name = std::string(kPortPrefix) + name, .first = static_cast<int>(outputs.size())});
    outputs.push_back(measurer.ranges_of({name})[0] * signs);
  }
  return builder.finish(outputs, std::move(signature));
}

std::optional<std::string> measured_tensor(const Port& port) {
  if (!port.name.starts_with(kPortPrefix)) return std::nullopt;
  return port.name.substr(kPortPrefix.size());
}

}  // namespace nnc
