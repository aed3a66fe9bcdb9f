#include "core/lowering/lowering.h"

#include <unordered_map>
#include <unordered_set>

#include "core/analysis/subnormals.h"
#include "core/ir/weights.h"
#include "core/lowering/in_place.h"

namespace nnc {
namespace {

std::string shapes_of(const std::vector<Value*>& values) {
  constexpr int kMostShown = 8;
  std::string text;
  int shown = 0;
  for (const Value* value : values) {
    if (!value) continue;
    if (shown++ == kMostShown) return text + ", ...";
    text += (text.empty() ? "" : ", ") + to_string(value->type.shape);
  }
  return text;
}

// The names of nodes differ from one export to the next, so a swappable program has only types.
std::string label_of(std::vector<Origin> origins, const Options& options) {
  if (options.swappable) {
    for (Origin& origin : origins) origin.name.clear();
  }
  return to_string(origins);
}

}  // namespace

// Lowers the nodes of one graph, and remembers where each value lies.
class GraphLowering {
 public:
  explicit GraphLowering(Emitter& emitter, Ownership ownership = {})
      : emit_(emitter), ownership_(std::move(ownership)) {}

  void bind(const Value* value, View view) {
    ownership_.note(value, view);
    views_[value] = std::move(view);
  }

  // It may be of a narrow constant.
  View stored_view(const Value* value) {
    return value->constant ? emit_.constant(*value->constant) : views_.at(value);
  }
  View view(const Value* value) { return emit_.widened(stored_view(value)); }

  // Whether `node` may now write over its input `target`.
  bool release(const Node& node, const Value* target) {
    const auto evicted = ownership_.release(node, target, view(target));
    if (!evicted) return false;
    for (const Value* value : *evicted) views_[value] = emit_.copy_of(views_[value]);
    return true;
  }

  void lower(const Node& node) {
    if (!node.outputs.empty() && is_narrow_constant(node.outputs[0])) return bind_narrow(node);
    const std::string origin = to_string(node.origins);
    Emitter::Label outer =
        emit_.set_label({label_of(node.origins, emit_.options()),
                         shapes_of(node.inputs) + " -> " + shapes_of(node.outputs)});
    Lowering lowering(emit_, *this, node);
    try {
      node.op.accept(lowering);
    } catch (const Error& error) {
      throw origin.empty() ? error : error.within(origin);
    }
    emit_.set_label(std::move(outer));

    std::vector<View> results = lowering.take();
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      bind(node.outputs[i], std::move(results.at(i)));
    }
  }

 private:
  void bind_narrow(const Node& node) {
    NarrowConstant constant{view(node.inputs[0])};
    if (node.input(1)) constant = {constant.elements, view(node.inputs[1]), view(node.inputs[2])};
    bind(node.outputs[0], emit_.add_narrow(constant));
  }

  Emitter& emit_;
  Ownership ownership_;
  std::unordered_map<const Value*, View> views_;
};

namespace {

// Generated code's callers see these numbers. Labels come first, so that one is also the number of
// its class. But state starts at zero, which must then be the empty string.
void number_strings(const Graph& graph, const std::vector<const Node*>& nodes, Emitter& emitter) {
  for (const StatePair& state : graph.signature.states) {
    const Value* input = graph.inputs[graph.signature.inputs[state.input].first];
    if (input->type.dtype == DType::string) emitter.strings().intern("");
  }
  std::unordered_set<const Value*> reach_outputs(graph.outputs.begin(), graph.outputs.end());
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    const auto is_label = [&](const Value* value) {
      return value->type.dtype == DType::string && reach_outputs.contains(value);
    };
    if (std::ranges::none_of((*node)->outputs, is_label)) continue;
    for (const Value* input : (*node)->inputs) {
      reach_outputs.insert(input);
      if (input && input->constant && is_label(input)) emitter.constant(*input->constant);
    }
  }
}

SymbolNames symbols_in(const std::vector<const Node*>& nodes, const std::vector<Value*>& inputs) {
  SymbolNames names;
  for (const Value* input : inputs) names.enter(input->type.shape);
  for (const Node* node : nodes) names.enter(*node);
  return names;
}

Program lower_nodes(const std::vector<const Node*>& nodes, const std::vector<Value*>& inputs,
                    const std::vector<Value*>& outputs, Emitter& emitter) {
  GraphLowering lowering(emitter);
  for (const Value* input : inputs) lowering.bind(input, emitter.add_input(input->type));
  for (const Node* node : nodes) lowering.lower(*node);
  for (Value* output : outputs) {
    emitter.set_label({"output " + quote(output->name), shapes_of({output})});
    emitter.add_output(lowering.view(output));
  }
  return emitter.finish();
}

}  // namespace

Program lower(const Graph& graph, const Target& target) {
  const std::vector<const Node*> nodes = graph.nodes_needed_for(graph.outputs);
  Emitter emitter(target, symbols_in(nodes, graph.inputs));
  number_strings(graph, nodes, emitter);
  Program program = lower_nodes(nodes, graph.inputs, graph.outputs, emitter);
  program.signature = graph.signature;
  program.flushes_subnormals =
      target.options.optimize && should_flush_subnormals(graph, target.options.swappable);
  program.is_swappable = target.options.swappable;
  return program;
}

Program lower(const std::vector<const Node*>& nodes, const std::vector<Value*>& inputs,
              const std::vector<Value*>& outputs, const Target& target) {
  Emitter emitter(target, symbols_in(nodes, inputs));
  return lower_nodes(nodes, inputs, outputs, emitter);
}

Lowering::Lowering(Emitter& emitter, GraphLowering& graph, const Node& node)
    : emit_(emitter), graph_(graph), node_(node) {
  find_inputs();
}

void Lowering::find_inputs() {
  inputs_.resize(node_.inputs.size());
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    const Value* value = node_.inputs[i];
    const bool stays_narrow =
        reads_narrow(node_, i) || rearranges(node_) || !captured_as(node_, i).empty();
    if (value) inputs_[i] = stays_narrow ? graph_.stored_view(value) : graph_.view(value);
  }
}

std::optional<View> Lowering::take_input(std::size_t index) {
  if (!graph_.release(node_, node_.inputs[index])) return std::nullopt;
  find_inputs();
  return emit_.dense(input(index));
}

View Lowering::writable_input(std::size_t index) {
  const std::optional<View> taken = take_input(index);
  return taken ? *taken : emit_.copy_of(input(index));
}

std::vector<View> Lowering::lower_subgraph(const Graph& graph, const std::vector<View>& inputs,
                                           const std::vector<std::size_t>& owned) {
  std::vector<const Value*> owned_values;
  std::vector<View> owned_views;
  for (const std::size_t index : owned) {
    owned_values.push_back(graph.inputs[index]);
    owned_views.push_back(inputs[index]);
  }
  const std::vector<const Node*> order = reads_first(graph, owned_values);
  GraphLowering lowering(emit_, {order, graph.outputs, owned_views});
  for (std::size_t i = 0; i < graph.inputs.size(); ++i)
    lowering.bind(graph.inputs[i], inputs.at(i));
  for (const Node* node : order) lowering.lower(*node);
  std::vector<View> outputs;
  for (const Value* output : graph.outputs) outputs.push_back(lowering.view(output));
  return outputs;
}

const View& Lowering::input(std::size_t index) const { return inputs_.at(index).value(); }

std::optional<View> Lowering::optional_input(std::size_t index) const {
  return index < inputs_.size() ? inputs_[index] : std::nullopt;
}

std::vector<View> Lowering::inputs_from(std::size_t first) const {
  std::vector<View> views;
  for (std::size_t i = first; i < inputs_.size(); ++i) views.push_back(input(i));
  return views;
}

View Lowering::allocate_result(std::size_t index) {
  return emit_.allocate(result_type(index).dtype, result_type(index).shape);
}

}  // namespace nnc
