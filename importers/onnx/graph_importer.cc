#include "importers/onnx/graph_importer.h"

#include <algorithm>

#include "core/ops/basics.h"

namespace nnc::importer {
namespace {

using onnx::AttributeProto;
using onnx::NodeProto;

constexpr std::int64_t kFirstOpsetWithoutConsumedInputs = 6;

template <class Undo>
struct Finally {
  Undo undo;
  ~Finally() { undo(); }
};
template <class Undo>
Finally(Undo) -> Finally<Undo>;

std::string function_key(const std::string& domain, const std::string& name,
                         const std::string& overload) {
  return qualified_name(domain, name) + (overload.empty() ? "" : ":" + overload);
}

// All that decides the body of a call: the node without the names of itself and its values.
std::string call_key(NodeProto call) {
  call.clear_name();
  call.clear_doc_string();
  call.clear_metadata_props();
  for (std::string& name : *call.mutable_input()) name.assign(name.empty() ? 0 : 1, '_');
  for (std::string& name : *call.mutable_output()) name.assign(name.empty() ? 0 : 1, '_');
  return call.SerializeAsString();
}

// A function's body is not drawn, so a trace must lead to the call and not into the body.
Exprs inline_body(Builder& builder, const Graph& body, Exprs inputs) {
  std::erase_if(inputs, [](const Expr& input) { return !input; });
  Trace* const trace = std::exchange(builder.context().trace, nullptr);
  const Finally restore{[&] { builder.context().trace = trace; }};
  return builder.inline_graph(body, inputs);
}

void expect_arity(const Operator& row, const NodeReader& node) {
  for (int i = 0; i < row.inputs.required; ++i) {
    if (!node.has_input(i)) invalid("input {} is missing: it needs {}", i, row.inputs.required);
  }
  if (row.inputs.most != kVariadic && std::cmp_greater(node.input_count(), row.inputs.most)) {
    invalid("it takes at most {} inputs, but has {}", row.inputs.most, node.input_count());
  }
  if (row.outputs != kVariadic && std::cmp_greater(node.output_count(), row.outputs)) {
    invalid("it gives at most {} outputs, but has {}", row.outputs, node.output_count());
  }
}

// Pads the inputs as Translation promises, and keeps the outputs that the node names.
Expansion fit_to_node(Expansion expansion, const Operator& row, const NodeReader& node) {
  std::vector<std::size_t> named;
  for (std::size_t i = 0; i < node.output_count(); ++i) {
    if (node.has_output(i)) named.push_back(i);
  }
  return [expansion = std::move(expansion), named, most = row.inputs.most](Builder& builder,
                                                                           Exprs in) {
    if (std::ssize(in) < most) in.resize(most);
    const Exprs all = expansion(builder, in);
    Exprs results;
    for (const std::size_t i : named) {
      if (i >= all.size() || !all[i]) invalid("it has no output {}", i);
      results.push_back(all[i]);
    }
    return results;
  };
}

Translation import_row(const Operator& row, NodeReader& node) {
  if (node.opset() < row.since) {
    invalid("it needs opset {} of its domain, but the model imports {}", row.since,
            node.opset() == 0 ? "none" : std::to_string(node.opset()));
  }
  expect_arity(row, node);
  if (node.opset() < kFirstOpsetWithoutConsumedInputs) node.ignore("consumed_inputs");
  Translation translation = row.import(node);
  node.expect_all_read();
  if (translation.expansion) {
    translation.expansion = fit_to_node(std::move(translation.expansion), row, node);
  }
  return translation;
}

// Reads an operator again over other subgraphs, so that a weight can be lifted out of them.
Composite::Recapture recapture(const Operator& row, const NodeReader& node) {
  return [&row, node](const std::vector<Subgraph>& subgraphs) {
    NodeReader wider = node.with_capture(subgraphs);
    auto expansion = std::make_shared<const Expansion>(import_row(row, wider).expansion);
    return Composite{wider.op_type(), wider.drawn_attributes(), expansion, recapture(row, wider)};
  };
}

// The body may depend on the types of the inputs, so it is imported only when they are known.
Translation call_standard_function(const NodeProto& node, std::int64_t opset,
                                   const Opsets& opsets) {
  return
      [call = std::make_shared<const NodeProto>(node), opset, opsets](Builder& builder, Exprs in) {
        // It is one operator, so on narrow floats it rounds once.
        const auto dtypes = result_dtypes(*call, opset, in);
        for (Expr& x : in) {
          if (dtypes && x && x.structure() == Structure::tensor) x = ops::widened(x);
        }
        const onnx::FunctionProto function = standard_function(*call, opset, in);
        const onnx::GraphProto proto = instantiate(function, *call);
        Names inputs;
        for (const auto& input : proto.input()) inputs.push_back(input.name());
        ExternalFiles none;
        const Graph body =
            GraphImporter(builder.options().limits, none)
                .import_graph(proto, inputs, with_imports(opsets, function.opset_import()));
        // The user wrote the call, and knows nothing of the nodes in its body.
        for (const auto& inner : body.nodes()) inner->origins.clear();
        Exprs results = inline_body(builder, body, in);
        for (std::size_t i = 0; dtypes && i < results.size(); ++i) {
          if (is_narrow_float(dtypes->at(i))) results[i] = cast(results[i], dtypes->at(i));
        }
        return results;
      };
}

}  // namespace

void GraphImporter::Scope::define(const std::string& name, Value* value) {
  if (name.empty()) invalid("a value has no name");
  if (!values.emplace(name, value).second) invalid("value {} is defined twice", quote(name));
}

Value* GraphImporter::Scope::find(const std::string& name) const {
  if (name.empty()) return nullptr;
  const auto found = values.find(name);
  if (found == values.end()) invalid("value {} is undefined: nothing produces it", quote(name));
  return found->second;
}

GraphImporter::GraphImporter(const Limits& limits, ExternalFiles& files, const FileContents& model)
    : limits_(limits), tensors_(limits, files, model) {}

void GraphImporter::add_function(const onnx::FunctionProto& function) {
  const std::string key = function_key(function.domain(), function.name(), function.overload());
  if (!functions_.emplace(key, &function).second) {
    invalid("function {} is defined twice", quote(key));
  }
}

Graph GraphImporter::import_graph(const onnx::GraphProto& proto, const Names& inputs,
                                  const Opsets& opsets) {
  count_nodes(proto.node_size());
  Scope scope{opsets};
  for (const std::string& name : inputs) {
    scope.graph.inputs.push_back(scope.graph.add_value(name));
    scope.define(name, scope.graph.inputs.back());
  }
  scope.packed_tables = find_packed_tables(proto, inputs, finder_);
  for (const auto& [name, table] : scope.packed_tables) tensors_.keep_packed(*table);
  const std::set<std::string_view> is_input(inputs.begin(), inputs.end());
  for_each_initializer(proto, [&](const std::string& name, const auto& tensor) {
    if (is_input.contains(name)) return;
    scope.values.erase(name);  // of several by one name the last counts, as in ONNX Runtime
    about("initializer " + quote(name),
          [&] { scope.define(name, scope.graph.add_constant(tensors_.read(tensor), name)); });
  });
  for (const NodeProto* node : execution_order(proto, finder_)) {
    about(to_string(std::vector{origin_of(*node)}), [&] { import_node(*node, scope); });
  }
  for (const auto& output : proto.output()) {
    if (output.name().empty()) invalid("an output of the graph has no name");
    scope.graph.outputs.push_back(scope.find(output.name()));
  }
  scope.graph.count_uses();
  return std::move(scope.graph);
}

void GraphImporter::import_node(const NodeProto& node, Scope& scope) {
  const Names captures = finder_.captures_of(node);
  std::vector<Value*> inputs;
  for (const std::string& name : node.input()) inputs.push_back(scope.find(name));
  for (const std::string& name : captures) inputs.push_back(scope.find(name));

  std::vector<Attribute> drawn;
  Composite::Recapture with_capture;
  Translation translation = [&] {
    try {
      NodeReader reader = read_node(node, captures, scope);
      drawn = reader.drawn_attributes();
      if (std::ranges::any_of(node.attribute(), &AttributeProto::has_g)) {
        const auto row = operators().find(qualified_name(node.domain(), node.op_type()));
        if (row != operators().end()) with_capture = recapture(*row->second, reader);
      }
      return translate(node, reader, scope.opsets);
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::unsupported) throw;
      return refuse(node, error);
    }
  }();

  Names outputs(node.output().begin(), node.output().end());
  if (!translation.op) std::erase(outputs, "");
  if (translation.constant) {
    for (const std::string& name : outputs) {
      scope.define(name, scope.graph.add_constant(*translation.constant, name));
    }
    return;
  }
  if (!translation.op) {
    translation.op = Composite{node.op_type(), std::move(drawn),
                               std::make_shared<const Expansion>(std::move(translation.expansion)),
                               std::move(with_capture)};
  }
  const Node* added =
      scope.graph.add_node(*translation.op, std::move(inputs), outputs.size(), {origin_of(node)});
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    added->outputs[i]->name = outputs[i];
    if (!outputs[i].empty()) scope.define(outputs[i], added->outputs[i]);
  }
}

NodeReader GraphImporter::read_node(const NodeProto& node, const Names& captures,
                                    const Scope& scope) {
  const Opsets& opsets = scope.opsets;
  SourceNode source{.op_type = node.op_type(), .captures = captures.size()};
  if (node.input_size() > 0 && scope.packed_tables.contains(node.input(0))) {
    source.packed_table = to_dtype(scope.packed_tables.at(node.input(0))->data_type());
  }
  if (const auto opset = opsets.find(canonical_domain(node.domain())); opset != opsets.end()) {
    source.opset = opset->second;
  }
  for (const std::string& name : node.input()) source.inputs.push_back(!name.empty());
  for (const std::string& name : node.output()) source.outputs.push_back(!name.empty());

  std::set<std::string_view> seen;
  for (const AttributeProto& attribute : node.attribute()) {
    const std::string place = "attribute " + quote(attribute.name());
    if (!seen.insert(attribute.name()).second) invalid("{} is given twice", place);
    const auto read = [&] { return read_attribute(attribute, captures, opsets); };
    source.attributes.push_back({attribute.name(), about(place, read)});
  }
  return NodeReader(std::move(source));
}

SourceAttribute::Value GraphImporter::read_attribute(const AttributeProto& attribute,
                                                     const Names& captures, const Opsets& opsets) {
  if (!attribute.ref_attr_name().empty()) invalid("it is a reference outside any function");
  switch (attribute.type()) {
    case AttributeProto::INT: return attribute.i();
    case AttributeProto::FLOAT: return attribute.f();
    case AttributeProto::STRING: return attribute.s();
    case AttributeProto::TENSOR: return tensors_.read(attribute.t());
    case AttributeProto::SPARSE_TENSOR: return tensors_.read(attribute.sparse_tensor());
    case AttributeProto::GRAPH: return import_nested(attribute.g(), captures, opsets);
    case AttributeProto::TYPE_PROTO: return to_declaration(attribute.name(), attribute.tp());
    case AttributeProto::INTS: return Extents(attribute.ints().begin(), attribute.ints().end());
    case AttributeProto::FLOATS:
      return Floats(attribute.floats().begin(), attribute.floats().end());
    case AttributeProto::STRINGS:
      return Strings(attribute.strings().begin(), attribute.strings().end());
    case AttributeProto::UNDEFINED: invalid("its type is missing");
    default: unsupported("lists of tensors, graphs or types are not supported");
  }
}

Subgraph GraphImporter::import_nested(const onnx::GraphProto& proto, const Names& captures,
                                      const Opsets& opsets) {
  const Finally leave{[&] { --nesting_; }};
  if (++nesting_ > limits_.max_nesting) {
    over_limit("graphs and functions nest more than {} deep; raise the limit with --max-nesting",
               limits_.max_nesting);
  }
  const NameSet constants = initializer_names(proto);
  Names inputs;
  for (const auto& input : proto.input()) {
    if (!constants.contains(input.name())) inputs.push_back(input.name());
  }
  // One branch may define a name that the other captures. It takes that capture and ignores it.
  const auto defined = defined_names(proto);
  for (const std::string& name : captures) {
    inputs.push_back(defined.contains(name) ? name + " (outer)" : name);
  }
  return std::make_shared<const Graph>(import_graph(proto, inputs, opsets));
}

Translation GraphImporter::translate(const NodeProto& node, NodeReader& reader,
                                     const Opsets& opsets) {
  const auto function =
      functions_.find(function_key(node.domain(), node.op_type(), node.overload()));
  if (function != functions_.end()) return call_function(*function->second, node, opsets);
  const std::string name = qualified_name(node.domain(), node.op_type());
  if (operators().contains(name)) return import_row(*operators().at(name), reader);
  if (has_standard_function(node, reader.opset())) {
    return call_standard_function(node, reader.opset(), opsets);
  }
  unsupported("{}", refusal_reason(name));
}

Translation GraphImporter::call_function(const onnx::FunctionProto& function, const NodeProto& node,
                                         const Opsets& opsets) {
  if (!active_functions_.insert(&function).second) {
    invalid("function {} is recursive: it calls itself", quote(function.name()));
  }
  CaptureFinder outer = std::exchange(finder_, {});  // the nodes of the body do not last
  const Finally leave{[&] {
    active_functions_.erase(&function);
    finder_ = std::move(outer);
  }};

  const std::string key = call_key(node);
  auto body = bodies_.find(key);
  if (body != bodies_.end()) {
    count_nodes(body->second.node_count);
  } else {
    const std::int64_t count_before = node_count_;
    Subgraph graph = import_nested(instantiate(function, node), {},
                                   with_imports(opsets, function.opset_import()));
    body = bodies_.emplace(key, FunctionBody{std::move(graph), node_count_ - count_before}).first;
  }
  return [graph = body->second.graph](Builder& builder, const Exprs& in) {
    return inline_body(builder, *graph, in);
  };
}

Translation GraphImporter::refuse(const NodeProto& node, const Error& error) {
  Refusal& refusal = refusals_[{qualified_name(node.domain(), node.op_type()), error.what()}];
  if (refusal.count++ == 0) refusal.first_node = origin_of(node).name;
  const std::string domain = canonical_domain(node.domain());
  return [error = domain.empty() ? error : error.within("domain " + quote(domain))](
             const Exprs&) -> Exprs { throw error; };
}

void GraphImporter::count_nodes(std::int64_t count) {
  node_count_ += count;
  if (node_count_ > limits_.max_nodes) {
    over_limit("the model expands to more than {} nodes; raise the limit with --max-nodes",
               limits_.max_nodes);
  }
}

std::vector<Subgraph> GraphImporter::function_bodies() const {
  std::vector<Subgraph> graphs;
  graphs.reserve(bodies_.size());
  for (const auto& [call, body] : bodies_) graphs.push_back(body.graph);
  return graphs;
}

std::vector<std::string> GraphImporter::refusals() const {
  std::vector<std::string> messages;
  for (const auto& [key, refusal] : refusals_) {
    const std::string others =
        refusal.count > 1 ? fmt::format(" and {} more", refusal.count - 1) : "";
    messages.push_back(fmt::format("{} (node {}{}): {}", printable(key.first),
                                   quote(refusal.first_node), others, key.second));
  }
  return messages;
}

}  // namespace nnc::importer
