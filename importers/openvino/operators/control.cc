// If, Loop and TensorIterator, whose port maps tie a layer's ports to the layers of a body.
#include <algorithm>

#include "core/ops/loops.h"
#include "core/ops/movement.h"
#include "importers/openvino/operator.h"

namespace nnc::openvino {
namespace {

using Places = std::map<std::int64_t, std::size_t>;

std::size_t place_of(const Places& places, pugi::xml_node entry, const char* attribute,
                     std::string_view what) {
  const std::int64_t id = integer_of(entry, attribute);
  if (!places.contains(id)) invalid("{} {} is no {}", attribute, id, what);
  return places.at(id);
}

// How a tensor is cut into a part for each iteration, or joined from them.
struct Parts {
  std::int64_t axis, start, end, stride, size;

  // x as [iterations, a part...]. OpenVINO itself is unsure what any but the whole axis means.
  Expr cut(const Expr& x) const {
    const Dim& length = x.dim(axis);
    const std::int64_t first = stride > 0 ? start : end, last = stride > 0 ? end : start;
    if (first != 0 || (last != -1 && length != last && length - 1 != last) ||
        (stride != size && stride != -size)) {
      unsupported("a sliced input must cover its whole axis, with a stride of its part_size");
    }
    Shape shape = x.shape();
    shape[x.axis(axis)] = size;
    shape.insert(shape.begin() + x.axis(axis), length / size);
    return oriented(move_axis(reshape(x, shape), x.axis(axis), 0));
  }
  Expr join(const Expr& stacked) const {
    const int along = Expr::normalize_axis(axis, stacked.rank() - 1);
    return ops::merge_axes(move_axis(oriented(stacked), 0, along), along, along + 2);
  }
  Expr oriented(const Expr& x) const { return stride < 0 ? reverse(x, 0) : x; }
};

// One entry of a port map.
struct Tie {
  std::size_t place = 0;  // of the layer's input, or of the body's Result
  std::optional<Parts> parts{};
};

struct PortMap {
  PortMap(const Layer& layer, const char* name, const Body& body) : inputs(body.parameters.size()) {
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

  static std::optional<Parts> parts_of(pugi::xml_node entry) {
    if (!entry.attribute("axis")) return std::nullopt;
    return Parts{integer_of(entry, "axis"), integer_of(entry, "start", 0),
                 integer_of(entry, "end", -1), integer_of(entry, "stride", 1),
                 ops::positive(integer_of(entry, "part_size", 1), "part_size")};
  }

  std::vector<std::optional<Tie>> inputs;  // for each Parameter
  std::vector<Tie> outputs{};
  std::optional<std::size_t> iteration{}, condition{};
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
class Iterator {
 public:
  Iterator(Layer& layer, Body body, bool is_loop)
      : map_(layer, "port_map", body), is_loop_(is_loop) {
    for (const pugi::xml_node edge : layer.element.child("back_edges").children("edge")) {
      const std::size_t to = place_of(body.parameters, edge, "to-layer", "Parameter of the body");
      const std::size_t from = place_of(body.results, edge, "from-layer", "Result of the body");
      if (to == map_.iteration) continue;
      if (tie(to).parts || !back_edges_.emplace(to, from).second)
        invalid("a back edge leads to a Parameter that has another source");
    }
    for (const auto& [to, from] : back_edges_) {
      carried_results_.emplace(from, parameters_.size());
      parameters_.push_back(to);
    }
    for (std::size_t i = 0; i < map_.inputs.size(); ++i) {
      if (!back_edges_.contains(i) && i != map_.iteration) parameters_.push_back(i);
    }
    if (map_.iteration) counter_ = body.declarations[*map_.iteration];
    body_ = std::make_shared<const Graph>(std::move(body.graph));
    layer.bodies.push_back({"body", {}, body_});
  }

  Exprs operator()(const Inputs& in) const {
    Exprs operands;
    std::optional<Dim> steps;
    for (const std::size_t parameter : parameters_) {
      const auto [place, parts] = tie(parameter);
      operands.push_back(parts ? parts->cut(in[place]) : in[place]);
      if (!parts) continue;
      const Dim& count = operands.back().dim(0);
      if (steps && !is_loop_) in.builder.require_equal(count, *steps, "the number of slices");
      steps = steps && is_loop_ ? min(*steps, count) : count;
    }
    if (!is_loop_ && !steps) unsupported("it has no sliced input to count its iterations by");

    const auto stacked =
        std::ranges::count_if(map_.outputs, [&](const Tie& output) { return !is_carried(output); });
    const Exprs results = ops::general_loop(
        in.builder, is_loop_ ? trip_count(in, steps) : in.builder.dim_scalar(steps.value_or(0)),
        is_loop_ ? in[1] : Expr(), operands, back_edges_.size(), back_edges_.size() + stacked,
        [&](const Expr& iteration, const Exprs& values) { return step(iteration, values); });

    Exprs outputs;
    for (std::size_t next = back_edges_.size(); const Tie& output : map_.outputs) {
      if (is_carried(output)) {
        outputs.push_back(results[carried_results_.at(output.place)]);
      } else {
        const Expr& all = results[next++];
        outputs.push_back(output.parts ? output.parts->join(all) : element(all, 0, all.dim(0) - 1));
      }
    }
    return outputs;
  }

 private:
  Tie tie(std::size_t parameter) const { return map_.inputs[parameter].value_or(Tie{}); }
  bool is_carried(const Tie& output) const {
    return !output.parts && carried_results_.contains(output.place);
  }

  // A negative count sets no bound, but the slices do.
  static Expr trip_count(const Inputs& in, const std::optional<Dim>& steps) {
    ops::expect_integer(in[0], "the trip count");
    const Expr count = cast(ops::as_scalar(in[0], "the trip count"), DType::int64);
    if (!steps && count.constant() && count.constant()->to_integers()[0] < 0) return {};
    const Expr most = in.builder.dim_scalar(steps.value_or(Range::kUnbounded));
    return select(count < 0.0, most, steps ? binary(Fn::Min, count, most) : count);
  }

  Exprs step(const Expr& iteration, const Exprs& values) const {
    Builder& builder = iteration.builder();
    Exprs arguments(map_.inputs.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      arguments[parameters_[i]] =
          tie(parameters_[i]).parts ? ops::element_at(values[i], iteration) : values[i];
    }
    if (map_.iteration) {
      const Shape ones(counter_.shape.value_or(Shape()).size(), 1);
      arguments[*map_.iteration] =
          reshape(cast(iteration, counter_.dtype.value_or(DType::int64)), ones);
    }
    const Exprs results = builder.inline_graph(*body_, arguments);
    Exprs given{map_.condition ? results[*map_.condition] : builder.scalar(DType::boolean, 1)};
    for (const auto& [to, from] : back_edges_) given.push_back(results[from]);
    for (const Tie& output : map_.outputs) {
      if (!is_carried(output)) given.push_back(results[output.place]);
    }
    return given;
  }

  PortMap map_;
  bool is_loop_;
  Subgraph body_;
  Declaration counter_;
  std::map<std::size_t, std::size_t> back_edges_;       // the Result that feeds a Parameter
  std::map<std::size_t, std::size_t> carried_results_;  // where such a Result is among the operands
  std::vector<std::size_t> parameters_;                 // of the operands, the carried ones first
};

template <bool kIsLoop>
Translation read_iterator(Layer& layer) {
  return Iterator(layer, layer.read_body("body"), kIsLoop);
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
