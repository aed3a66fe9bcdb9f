// If, Loop and TensorIterator, whose port maps tie a layer's ports to the layers of a body.
#include "core/ops/mapped_loop.h"
#include "importers/openvino/operator.h"

namespace nnc::openvino {
namespace {

using Tie = ops::PortTie;
using Places = std::map<std::int64_t, std::size_t>;

std::size_t place_of(const Places& places, pugi::xml_node entry, const char* attribute,
                     std::string_view what) {
  const std::int64_t id = integer_of(entry, attribute);
  if (!places.contains(id)) invalid("{} {} is no {}", attribute, id, what);
  return places.at(id);
}

struct PortMap : ops::PortTies {
  PortMap(const Layer& layer, const char* name, const Body& body) {
    inputs.resize(body.parameters.size());
    std::map<std::int64_t, Tie> by_port;
    for (const pugi::xml_node entry : layer.element.child(name).children()) {
      const bool is_input = std::string_view(entry.name()) == "input";
      const std::size_t inner =
          is_input ? place_of(body.parameters, entry, "internal_layer_id", "Parameter of the body")
                   : place_of(body.results, entry, "internal_layer_id", "Result of the body");
      const std::string_view purpose = entry.attribute("purpose").value();
      if (purpose == (is_input ? "current_iteration" : "execution_condition")) {
        (is_input ? iteration : condition) = inner;
      } else if (!purpose.empty()) {
        unsupported("the purpose {} is not supported", quote(purpose));
      }
      const std::int64_t port = integer_of(entry, "external_port_id");
      if (port < 0) continue;
      if (is_input ? inputs[inner].has_value() : by_port.contains(port))
        invalid("<{}> has two entries for one tensor", name);
      if (is_input) {
        inputs[inner] = {place_of(layer.input_ports, entry, "external_port_id", "input port"),
                         parts_of(entry)};
      } else {
        by_port[port] = {inner, parts_of(entry)};
      }
    }
    // Files number the outputs by their ports or from zero, so only the order counts.
    for (const auto& [port, tie] : by_port) outputs.push_back(tie);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i] && i != iteration)
        invalid("<{}> gives the Parameter {} no value", name, quote(body.declarations[i].name));
    }
  }

  static std::optional<ops::AxisParts> parts_of(pugi::xml_node entry) {
    if (!entry.attribute("axis")) return std::nullopt;
    return ops::AxisParts{integer_of(entry, "axis"), integer_of(entry, "start", 0),
                          integer_of(entry, "end", -1), integer_of(entry, "stride", 1),
                          ops::positive(integer_of(entry, "part_size", 1), "part_size")};
  }
};

// Both branches take the inputs of the first, and then those of the second.
Translation read_if(Layer& layer) {
  Body bodies[] = {layer.read_body("then_body"), layer.read_body("else_body")};
  const PortMap maps[] = {{layer, "then_port_map", bodies[0]}, {layer, "else_port_map", bodies[1]}};
  ops::expect_count(maps[1].outputs.size(), maps[0].outputs.size(), "the outputs of else_body");
  std::vector<std::size_t> operands = {0};
  Subgraph branches[2];
  for (const int side : {0, 1}) {
    Graph& graph = bodies[side].graph;
    for (const std::optional<Tie>& tie : maps[side].inputs) {
      if (!tie || tie->parts) invalid("a branch has no iterations");
      operands.push_back(tie->place);
    }
    std::vector<Value*> unused(maps[1 - side].inputs.size()), outputs;
    for (Value*& value : unused) value = graph.add_value();
    graph.inputs.insert(side == 0 ? graph.inputs.end() : graph.inputs.begin(), unused.begin(),
                        unused.end());
    for (const Tie& tie : maps[side].outputs) {
      if (tie.parts) invalid("a branch has no iterations");
      outputs.push_back(graph.outputs[tie.place]);
    }
    graph.outputs = outputs;
    branches[side] = std::make_shared<const Graph>(std::move(graph));
    layer.bodies.push_back({side == 0 ? "then_body" : "else_body", {}, branches[side]});
  }
  return [operands, op = If{branches[0], branches[1]}](const Inputs& in) {
    Exprs inputs;
    for (const std::size_t place : operands) inputs.push_back(in[place]);
    return in.builder.emit_all(op, inputs);
  };
}

// A Loop, or a TensorIterator, which has no trip count and no condition.
template <bool kIsLoop>
Translation read_iterator(Layer& layer) {
  Body body = layer.read_body("body");
  const PortMap map(layer, "port_map", body);
  ops::MappedLoop::Places back_edges;
  for (const pugi::xml_node edge : layer.element.child("back_edges").children("edge")) {
    const std::size_t to = place_of(body.parameters, edge, "to-layer", "Parameter of the body");
    const std::size_t from = place_of(body.results, edge, "from-layer", "Result of the body");
    if (to == map.iteration) continue;
    if (map.inputs[to].value_or(Tie{}).parts || !back_edges.emplace(to, from).second)
      invalid("a back edge leads to a Parameter that has another source");
  }
  Declaration counter;
  if (map.iteration) counter = body.declarations[*map.iteration];
  const Subgraph graph = std::make_shared<const Graph>(std::move(body.graph));
  layer.bodies.push_back({"body", {}, graph});
  return [loop = ops::MappedLoop(graph, map, back_edges, counter)](const Inputs& in) {
    return loop.build(in.builder, in.all, kIsLoop);
  };
}

constexpr char kSliceNote[] = "a sliced input covers its whole axis";

constexpr Operator kControlOperators[] = {
    {"If", {1, Operator::kAny}, read_if},
    {"Loop", {2, Operator::kAny}, read_iterator<true>, kSliceNote},
    {"TensorIterator", {1, Operator::kAny}, read_iterator<false>, kSliceNote},
};

}  // namespace

Operators control_operators() { return kControlOperators; }

}  // namespace nnc::openvino
