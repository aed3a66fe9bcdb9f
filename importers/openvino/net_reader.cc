#include "importers/openvino/net_reader.h"

#include <algorithm>

namespace nnc::openvino {
namespace {

// The deepest that bodies nest, whatever the limits say, since each level takes stack.
constexpr std::int64_t kDeepestBody = 490;
constexpr std::size_t kLongestTensorName = 4096;

Op composite(std::string name, std::vector<Attribute> attributes, Composite::Expansion expansion) {
  return Composite{std::move(name), std::move(attributes),
                   std::make_shared<const Composite::Expansion>(std::move(expansion))};
}

// A tensor may have several names, or none. Its layer's is the one that people know it by.
std::string choose_name(pugi::xml_attribute list, const std::string& preferred) {
  const Words names = split_list(list.value());
  if (names.empty() || std::ranges::count(names, preferred) > 0) return preferred;
  if (names[0].size() > kLongestTensorName)
    invalid("a tensor's name has more than {} bytes", kLongestTensorName);
  return names[0];
}

std::string output_name(const WiredLayer& wired, std::size_t output) {
  return choose_name(
      wired.output_ports[output].attribute("names"),
      wired.output_ports.size() > 1 ? fmt::format("{}.{}", wired.name, output) : wired.name);
}

std::string port_shape(pugi::xml_node port) {
  return join(port.children("dim"), ",", [](pugi::xml_node dim) { return dim.child_value(); });
}

// From two attributes of a layer, which older files leave to its output port.
Declaration declared(Layer& layer, const std::string& type_attribute,
                     const std::string& shape_attribute, const std::string& name) {
  const pugi::xml_node port = layer.element.child("output").child("port");
  const std::string type = layer.find(type_attribute).value_or("dynamic");
  return {.name = name,
          .dtype = element_type(type == "dynamic" ? port.attribute("precision").value() : type),
          .shape = parse_shape(layer.find(shape_attribute).value_or(port_shape(port)))};
}

Type fixed_type(const Declaration& declaration) {
  if (!declaration.shape || !is_constant(*declaration.shape))
    unsupported("its shape must be fixed");
  return {declaration.dtype.value_or(DType{}), *declaration.shape};
}

// Only a hint, so what cannot be read is left open. A scalar and an unknown rank look alike.
Declaration declare_output(const WiredLayer& result, const std::string& name) {
  const pugi::xml_node port = result.layer.element.child("input").child("port");
  try {
    return {.name = name,
            .dtype = element_type(port.attribute("precision").value()),
            .shape = port.child("dim") ? parse_shape(port_shape(port)) : std::nullopt};
  } catch (const Error&) {
    return {.name = name};
  }
}

void expect_ports(const WiredLayer& wired, std::size_t inputs, std::size_t outputs) {
  if (wired.sources.size() != inputs || wired.output_ports.size() != outputs) {
    invalid("it cannot have {} inputs and {} outputs", wired.sources.size(),
            wired.output_ports.size());
  }
}

}  // namespace

void NetReader::read_main(pugi::xml_node net, Model& model) {
  Wiring wiring(net);
  Body body = read_graph(wiring);
  if (body.results.empty()) invalid("the model has no Result layer");
  model.graph = std::move(body.graph);
  model.inputs = std::move(body.declarations);
  std::set<std::string> names;
  for (const Declaration& input : model.inputs) {
    if (!names.insert(input.name).second) invalid("two inputs are named {}", quote(input.name));
  }

  names.clear();
  for (const WiredLayer& wired : wiring.layers) {
    if (!wired.is("result")) continue;
    const std::string& tensor = model.graph.outputs[model.outputs.size()]->name;
    const std::string own = wired.name.substr(0, wired.name.find("/sink_port_"));
    const pugi::xml_attribute listed = wired.layer.element.attribute("output_names");
    std::string name = *listed.value() != '\0' ? choose_name(listed, own) : tensor;
    while (!names.insert(name).second) name += fmt::format("_{}", model.outputs.size());
    model.outputs.push_back(declare_output(wired, name));
  }

  const auto carry = [&](const Carried& state) {
    model.variables.push_back(state.variable);
    model.graph.inputs.push_back(state.stored);
    model.graph.outputs.push_back(state.next);
  };
  for (const auto& [id, value] : assigned_) {
    if (!variables_.contains(id) && refusals_.empty())
      invalid("the variable {} is assigned, but has no ReadValue", quote(id));
    if (variables_.contains(id)) variables_.at(id).next = value;
  }
  for (const auto& [id, state] : variables_) carry(state);
  if (has_started_) {
    carry({{has_started_->name, {DType::boolean, {}}},
           has_started_,
           model.graph.add_constant(Tensor::scalar(DType::boolean, 1))});
  }
  model.unsupported.assign(refusals_.begin(), refusals_.end());
}

Exprs NetReader::build_alone(pugi::xml_node element, Builder& builder, const Exprs& inputs) {
  Layer layer(element);
  const std::string type = lower_case(element.attribute("type").value());
  if (type == "const") return {builder.constant(constant(layer))};
  if (type != "parameter") return builder.emit_all(translate(layer), inputs);
  const Declaration input = declared(layer, "element_type", "shape", "input");
  if (!input.shape || !input.dtype) unsupported("its rank must be known");
  Shape shape = *input.shape;
  for (Dim& dim : shape) {
    if (dim.symbol()) dim = Dim(builder.context().new_symbol("size", dim.range()));
  }
  return {builder.input({}, {*input.dtype, shape})};
}

Body NetReader::read_graph(Wiring& wiring) {
  layers_ += std::ssize(wiring.order);
  if (layers_ > limits_.max_nodes) {
    over_limit("the model has more than {} nodes; raise the limit with --max-nodes",
               limits_.max_nodes);
  }
  Body body;
  for (const std::size_t place : wiring.order) {
    WiredLayer& wired = wiring.layers[place];
    Values inputs;
    for (const std::optional<Outlet>& source : wired.sources) {
      if (source) inputs.push_back(wiring.layers[source->layer].outputs[source->output]);
    }
    try {
      wired.outputs = read_layer(wired, inputs, body);
      wired.layer.expect_all_read();
    } catch (const Error& error) {
      if (error.kind() == Error::Kind::limit) throw;
      if (error.kind() != Error::Kind::unsupported || wired.is("parameter") || wired.is("result"))
        throw error.within(wired.place());
      refusals_.insert(fmt::format("{}: {}", printable(wired.type), error.what()));
      const auto fail = [error](Builder&, const Exprs&) -> Exprs { throw Error(error); };
      wired.outputs = body.graph
                          .add_node(composite(wired.type, {}, fail), inputs,
                                    wired.layer.outputs_used, {{wired.type, wired.name}})
                          ->outputs;
    }
    for (std::size_t i = 0; i < wired.outputs.size(); ++i) {
      if (wired.outputs[i]->name.empty()) wired.outputs[i]->name = output_name(wired, i);
    }
    if (wired.is("result")) {
      body.results[wired.id] = body.graph.outputs.size();
      body.graph.outputs.push_back(inputs[0]);
    }
  }
  return body;
}

NetReader::Values NetReader::read_layer(WiredLayer& wired, const Values& inputs, Body& body) {
  Layer& layer = wired.layer;
  Graph& graph = body.graph;
  if (wired.is("parameter")) {
    expect_ports(wired, 0, 1);
    Declaration input = declared(layer, "element_type", "shape", output_name(wired, 0));
    input.alias = wired.name;
    body.parameters[wired.id] = graph.inputs.size();
    body.declarations.push_back(std::move(input));
    return {graph.inputs.emplace_back(graph.add_value())};
  }
  if (wired.is("result")) {
    expect_ports(wired, 1, 0);
    return {};
  }
  if (wired.is("const") || wired.is("constant")) {
    expect_ports(wired, 0, 1);
    return {graph.add_constant(constant(layer))};
  }
  if (wired.is("readvalue") || wired.is("assign")) {
    if (depth_ > 0) unsupported("state inside a body is not supported");
    if (wired.is("readvalue")) return {read_value(wired, inputs, graph)};
    expect_ports(wired, 1, layer.outputs_used);
    const std::string id = layer.text("variable_id");
    if (!assigned_.emplace(id, inputs[0]).second)
      invalid("the variable {} is assigned twice", quote(id));
    return Values(layer.outputs_used, inputs[0]);
  }
  return graph.add_node(translate(layer), inputs, layer.outputs_used, {{wired.type, wired.name}})
      ->outputs;
}

Op NetReader::translate(Layer& layer) {
  const auto found = all_operators().find(lower_case(layer.element.attribute("type").value()));
  if (found == all_operators().end()) unsupported("the operator is not supported");
  const Operator& row = found->second;
  if (layer.opset() < row.first_opset)
    unsupported("versions before opset{} are not supported", row.first_opset);
  const std::size_t inputs = layer.input_ports.size();
  if (inputs < row.inputs.first || inputs > row.inputs.second)
    invalid("it cannot have {} inputs", inputs);

  layer.read_body = [&](const char* name) {
    if (!layer.element.child(name)) invalid("it has no <{}>", name);
    if (depth_ >= std::min(limits_.max_nesting, kDeepestBody))
      over_limit("bodies nest more than {} deep; see --max-nesting", depth_);
    ++depth_;
    try {
      Wiring wiring(layer.element.child(name));
      Body body = read_graph(wiring);
      --depth_;
      return body;
    } catch (const Error&) {
      --depth_;
      throw;
    }
  };
  const auto expand = [build = row.read(layer).build, used = layer.outputs_used](Builder& builder,
                                                                                 const Exprs& in) {
    Exprs outputs = build({builder, in});
    if (used != SIZE_MAX && used > outputs.size())
      unsupported("its output {} is used, but nnc gives only {}", used - 1, outputs.size());
    return outputs;
  };
  layer.expect_all_read();
  return composite(std::string(row.name), layer.drawn(), expand);
}

Tensor NetReader::constant(Layer& layer) {
  const Type type = fixed_type(declared(layer, "element_type", "shape", {}));
  return weights_.read(type.dtype, to_extents(type.shape), layer.integer("offset"),
                       layer.integer("size"));
}

Value* NetReader::read_value(WiredLayer& wired, const Values& inputs, Graph& graph) {
  expect_ports(wired, std::min<std::size_t>(inputs.size(), 1), 1);
  const std::string id = wired.layer.text("variable_id");
  Value* stored = graph.add_value();
  const auto [entry, is_new] = variables_.emplace(id, Carried{{id}, stored, stored});
  if (!is_new) invalid("the variable {} is read twice", quote(id));
  Variable& variable = entry->second.variable;

  // A variable that is declared loosely has the shape of what is read.
  Declaration declaration = declared(wired.layer, "variable_type", "variable_shape", id);
  if (!declaration.shape ? !inputs.empty() : !is_constant(*declaration.shape))
    declaration.shape = parse_shape(port_shape(wired.output_ports[0]));
  variable.type = fixed_type(declaration);
  if (inputs.empty()) return stored;
  if (inputs[0]->constant && type_of(*inputs[0]->constant) == variable.type) {
    variable.initial = inputs[0]->constant;
    return stored;
  }

  if (!has_started_) has_started_ = graph.add_value("has_started");
  const auto choose = [](Builder&, const Exprs& in) {
    ops::expect_shape(in[2], in[1].shape(), "the initial value");
    return Exprs{select(in[0], in[1], in[2])};
  };
  return entry->second.next =
             graph
                 .add_node(composite("ReadValue", wired.layer.drawn(), choose),
                           {has_started_, stored, inputs[0]}, 1, {{wired.type, wired.name}})
                 ->outputs[0];
}

}  // namespace nnc::openvino
