#include "core/analysis/dot_dump.h"

#include <unordered_map>

#include "core/analysis/drawing.h"
#include "core/ir/ops.h"

namespace nnc {
namespace {

constexpr const char* kPortStyle = R"(shape=ellipse, fillcolor="#d5ecd4")";
constexpr const char* kWeightedStyle = R"(fillcolor="#d3e3f8")";
constexpr const char* kControlStyle = R"(fillcolor="#fdeec7")";
constexpr const char* kFailedStyle = R"(fillcolor="#ffc9c9", color=red, penwidth=3)";

constexpr std::size_t kMostWeights = 8;    // lines in one label
constexpr std::int64_t kMostElements = 6;  // of a constant whose values are shown

// How an op is drawn. Most are their class's name and attributes.
struct Appearance {
  explicit Appearance(const Op& op) : title(op.class_name()), attributes(op.attributes()) {
    if (const auto* source = op.as<Composite>()) {
      title = source->name;
      attributes = source->source_attributes;
    }
    if (op.as<FullyConnected>() || op.as<Conv>())
      input_names = {"x", "weights", "bias", "residual"};
    if (op.as<BiasScale>() || op.as<Normalize>()) input_names = {"x", "scale", "bias"};
    if (op.as<Cell>() || op.as<Recurrent>() || op.as<ForwardSteps>()) {
      input_names = {"x", "W", "R", "bias", "lengths", "h", "c", "peepholes"};
    }
    if (op.as<Attention>()) input_names = {"query", "key", "value", "bias", "mask", "begin", "end"};
    if (op.as<SmallRecurrent>()) input_names = {"x", "table", "head", "bias", "residual", "h", "c"};
    if (op.as<BackwardSteps>()) {
      input_names = {"saved",   "previous", "R",      "y_grad",
                     "lengths", "h_grad",   "c_grad", "peepholes"};
    }
    if (op.as<If>()) first_capture = 1;
    if (const auto* loop = op.as<Loop>()) first_capture = 2 + loop->carried;
  }

  std::string title;
  std::vector<Attribute> attributes;
  std::vector<const char*> input_names;
  // The node's inputs from this one on are the last inputs of its subgraphs.
  std::optional<std::size_t> first_capture;
};

std::string constant_text(const Tensor& tensor) {
  if (tensor.size() == 0 || tensor.size() > kMostElements) return to_string(tensor);
  std::string values;
  if (is_float(tensor.dtype())) {
    for (const double value : tensor.to_doubles()) values += fmt::format(", {:.6g}", value);
  } else if (tensor.dtype() == DType::string) {
    for (const std::string& value : tensor.to_strings()) values += ", " + quote(value);
  } else {
    for (const std::int64_t value : tensor.to_integers()) values += fmt::format(", {}", value);
  }
  return fmt::format("{} = {}", to_string(tensor), values.substr(2));
}

class Dumper {
 public:
  explicit Dumper(const DotOptions& options) : options_(options) {}

  std::string dump(const Graph& graph) {
    add_graph(graph, Drawing::kTop, {});
    if (!options_.around.empty()) drawing_.keep_around(options_.around, options_.depth);
    return drawing_.to_dot(/*caption=*/options_.failed_node != nullptr ? "" : options_.failure);
  }

 private:
  // What is known about the values of one graph. A subgraph may be drawn more than once.
  struct Scope {
    int cluster;
    std::unordered_map<const Value*, const Tensor*> captured_weights;
    std::unordered_map<const Value*, int> sources{};  // the box that gives each value

    const Tensor* weights(const Value* value) const {
      if (value == nullptr) return nullptr;
      if (value->constant) return &*value->constant;
      return captured_weights.contains(value) ? captured_weights.at(value) : nullptr;
    }
  };

  void add_graph(const Graph& graph, int cluster,
                 std::unordered_map<const Value*, const Tensor*> captured_weights) {
    Scope scope{cluster, std::move(captured_weights)};
    // A subgraph's inputs are drawn where they are first used, since many are not.
    for (const Value* input : graph.inputs) {
      if (cluster == Drawing::kTop) source_of(*input, scope);
    }
    for (const auto& node : graph.nodes()) add_node(*node, scope);
    for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
      const Value& output = *graph.outputs[i];
      const int source = source_of(output, scope);
      const std::string name = port_name(graph.signature.outputs, i, output);
      const int port = drawing_.add_box({cluster, {name}, kPortStyle});
      drawing_.add_edge({source, port, type_text(output)});
    }
  }

  static std::string port_name(const std::vector<Port>& ports, int index, const Value& value) {
    for (const Port& port : ports) {
      if (port.first <= index && index < port.first + port.count) return port.name;
    }
    return value.name.empty() ? fmt::format("output {}", index) : value.name;
  }

  int source_of(const Value& value, Scope& scope) {
    if (!scope.sources.contains(&value)) {
      Drawing::Box box{
          scope.cluster, {value.name.empty() ? "input" : value.name}, kPortStyle, {value.name}};
      if (const Tensor* weights = scope.weights(&value)) {
        box.lines = {constant_text(*weights)};
        box.style = kWeightedStyle;
      }
      scope.sources[&value] = drawing_.add_box(std::move(box));
    }
    return scope.sources.at(&value);
  }

  void add_node(const Node& node, Scope& scope) {
    const Appearance appearance(node.op);
    const int box = drawing_.add_box(describe(node, appearance, scope));
    for (const Value* input : node.inputs) {
      if (input == nullptr || scope.weights(input) != nullptr) continue;
      drawing_.add_edge({source_of(*input, scope), box, type_text(*input)});
    }
    for (const Value* output : node.outputs) scope.sources[output] = box;
    for (const Attribute& attribute : appearance.attributes) {
      if (!attribute.subgraph) continue;
      const int cluster = drawing_.add_cluster({scope.cluster, box, attribute.name});
      add_graph(*attribute.subgraph, cluster,
                captured_weights(node, appearance, *attribute.subgraph, scope));
    }
  }

  static std::unordered_map<const Value*, const Tensor*> captured_weights(
      const Node& node, const Appearance& appearance, const Graph& subgraph, const Scope& scope) {
    std::unordered_map<const Value*, const Tensor*> weights;
    const std::size_t first = appearance.first_capture.value_or(node.inputs.size());
    auto inner = subgraph.inputs.rbegin();
    for (std::size_t i = node.inputs.size(); i > first && inner != subgraph.inputs.rend(); --i) {
      weights[*inner++] = scope.weights(node.inputs[i - 1]);
    }
    return weights;
  }

  Drawing::Box describe(const Node& node, const Appearance& appearance, const Scope& scope) const {
    Drawing::Box box{scope.cluster, {appearance.title}};
    for (const Origin& origin : node.origins) {
      if (!origin.name.empty()) box.names.push_back(origin.name);
    }
    if (!box.names.empty()) box.lines.push_back(box.names[0]);
    if (box.names.size() > 1) box.lines.back() += fmt::format(" + {} more", box.names.size() - 1);
    for (const Value* output : node.outputs) {
      if (output != nullptr) box.names.push_back(output->name);
    }

    for (const Attribute& attribute : appearance.attributes) {
      if (attribute.subgraph) {
        box.style = kControlStyle;
      } else {
        box.details.push_back(fmt::format("{} = {}", attribute.name, attribute.text));
      }
    }
    fold_weights(node, appearance, scope, box);
    if (options_.failed_node == &node) {
      box.style = kFailedStyle;
      box.details.push_back("FAILED: " + options_.failure);
    }
    return box;
  }

  static void fold_weights(const Node& node, const Appearance& appearance, const Scope& scope,
                           Drawing::Box& box) {
    std::size_t count = 0;
    for (std::size_t i = 0; i < appearance.first_capture.value_or(node.inputs.size()); ++i) {
      const Tensor* weights = scope.weights(node.input(i));
      if (weights == nullptr) continue;
      box.names.push_back(node.inputs[i]->name);
      if (weights->size() > kMostElements && box.style.empty()) box.style = kWeightedStyle;
      if (++count > kMostWeights) continue;
      const bool is_named = i < appearance.input_names.size();
      const std::string name = is_named ? appearance.input_names[i] : fmt::format("input {}", i);
      box.details.push_back(fmt::format("{}: {}", name, constant_text(*weights)));
    }
    if (count > kMostWeights) box.details.push_back(fmt::format("{} more", count - kMostWeights));
  }

  std::string type_text(const Value& value) const {
    if (options_.types == nullptr) return to_string(value.type);
    const auto type = options_.types->find(&value);
    return type == options_.types->end() ? "" : to_string(type->second);
  }

  const DotOptions& options_;
  Drawing drawing_;
};

}  // namespace

std::string dump_dot(const Graph& graph, const DotOptions& options) {
  return Dumper(options).dump(graph);
}

}  // namespace nnc
