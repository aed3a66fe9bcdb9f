// Copying one graph's nodes into another, which is how specialization and every pass work.
#include <algorithm>

#include "core/builder/rewrite.h"

namespace nnc {
namespace {

// Counts one level of nesting while it lives.
class Nested {
 public:
  explicit Nested(BuildContext& context) : context_(context) {
    // The main graph is the first level, and is not nested.
    if (context.nesting > context.options.limits.max_nesting) {
      over_limit("graphs and functions nest more than {} deep; raise the limit with --max-nesting",
                 context.options.limits.max_nesting);
    }
    ++context.nesting;
  }
  Nested(const Nested&) = delete;
  ~Nested() { --context_.nesting; }

 private:
  BuildContext& context_;
};

// Whether a typed node's inputs are what they were, so that the Builder has nothing new to learn.
bool is_undisturbed(const Site& site) {
  const auto is_like = [](const Value* old, const Expr& copy) {
    if (!old) return true;
    const Value& now = *copy.value();
    if (old->type != now.type || old->constant.has_value() != now.constant.has_value())
      return false;
    if (!old->producer || !now.producer) return old->producer == now.producer;
    return old->producer->op.kind() == now.producer->op.kind();
  };
  return site.node.op.subgraphs().empty() &&
         std::ranges::equal(site.node.inputs, site.inputs, is_like);
}

// Ranges go by name, and the rearrangement that has the name may be merged away.
void share_name_with_sources(const Value* value) {
  while (made_by<Transpose>(value) || made_by<Reshape>(value)) {
    Value* source = value->producer->inputs[0];
    if (!source->name.empty()) return;
    source->name = value->name;
    value = source;
  }
}

std::vector<Type> result_types(const Node& node) {
  std::vector<Type> types;
  types.reserve(node.outputs.size());
  for (const Value* output : node.outputs) types.push_back(output->type);
  return types;
}

}  // namespace

Exprs Builder::inline_graph(const Graph& graph, const Exprs& inputs,
                            const std::vector<Value*>& results, const Rule& own_rule) {
  if (inputs.size() != graph.inputs.size()) {
    invalid("a subgraph has {} inputs, but is given {}", graph.inputs.size(), inputs.size());
  }
  const Nested nested(context_);
  Exprs copies(graph.value_count());
  const auto define = [&](const Value* old, const Expr& copy) {
    copies[old->id] = copy;
    if (!copy) return;
    if (copy.value()->name.empty()) copy.value()->name = old->name;
    if (options().ranges) share_name_with_sources(copy.value());
    if (context_.trace && copy.structure() == Structure::tensor) {
      context_.trace->types[old] = copy.type();
    }
  };
  const std::function<Expr(const Value*)> mapped = [&](const Value* old) {
    if (!old) return Expr();
    if (old->constant && !copies[old->id]) define(old, constant(*old->constant));
    return copies[old->id];
  };

  for (std::size_t i = 0; i < inputs.size(); ++i) define(graph.inputs[i], inputs[i]);
  for (const auto& node : graph.nodes()) {
    Exprs operands;
    for (const Value* input : node->inputs) operands.push_back(mapped(input));
    const Exprs outputs =
        copy_node({*this, *node, operands, mapped}, own_rule ? own_rule : context_.rule);
    for (std::size_t i = 0; i < std::min(outputs.size(), node->outputs.size()); ++i) {
      define(node->outputs[i], outputs[i]);
    }
  }
  Exprs outputs;
  for (const Value* result : results.empty() ? graph.outputs : results) {
    outputs.push_back(mapped(result));
    if (!outputs.back()) invalid("nothing computes {}", quote(result->name));
  }
  return outputs;
}

Exprs Builder::copy_node(const Site& site, const Rule& rule) {
  const Node& node = site.node;
  std::optional<Exprs> outputs;
  try {
    on_behalf_of(node.origins, [&] {
      context_.count_nodes(1);
      if (rule) outputs = rule(site);
      if (outputs) return;
      const std::size_t first_node = graph_.nodes().size();
      const auto is_loose = [&](const Expr& x) { return loose_ranks_.contains(x.value()); };
      const bool takes_loose = !loose_ranks_.empty() && std::ranges::any_of(site.inputs, is_loose);
      outputs = rule && is_undisturbed(site) ? add_node(node.op, site.inputs, result_types(node))
                                             : emit_all(node.op, site.inputs);
      if (takes_loose) follow_loose_ranks(site.inputs, first_node, *outputs);
    });
  } catch (const Error&) {
    if (context_.trace && !context_.trace->failed_node) context_.trace->failed_node = &node;
    throw;
  }
  return std::move(*outputs);
}

void Builder::on_behalf_of(const std::vector<Origin>& origins,
                           const std::function<void()>& action) {
  std::vector<Origin> outer = origins.empty() ? origins_ : std::exchange(origins_, origins);
  try {
    action();
  } catch (const Error& error) {
    origins_ = std::move(outer);
    throw origins.empty() ? error : error.within(to_string(origins));
  }
  origins_ = std::move(outer);
}

void Builder::absorb(const Node& node) {
  // A long chain that keeps folding into one node must not make its label grow without end.
  constexpr std::size_t kMaxOrigins = 24;
  auto place = origins_.begin();
  for (const Origin& origin : node.origins) {
    if (origins_.size() < kMaxOrigins && std::ranges::find(origins_, origin) == origins_.end()) {
      place = origins_.insert(place, origin) + 1;
    }
  }
}

Subgraph Builder::subgraph(const std::vector<Type>& inputs,
                           const std::function<Exprs(Builder&, const Exprs&)>& body) {
  Builder inner(context_);
  inner.is_inner_ = true;
  inner.origins_ = origins_;
  Exprs parameters;
  for (const Type& type : inputs) parameters.push_back(inner.input({}, type));
  return std::make_shared<const Graph>(inner.finish(body(inner, parameters)));
}

Graph rewrite(const Graph& graph, const Options& options, const Rule& rule) {
  BuildContext context{.options = options, .rule = rule};
  context.symbol_names.enter(graph);
  Builder builder(context);
  Exprs inputs;
  for (const Value* input : graph.inputs) inputs.push_back(builder.input(input->name, input->type));
  return builder.finish(builder.inline_graph(graph, inputs), graph.signature);
}

}  // namespace nnc
