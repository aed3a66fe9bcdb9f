#include "core/lowering/lowering.h"

#include <unordered_set>

#include "core/analysis/subnormals.h"
#include "core/ir/weights.h"
#include "core/lowering/exact_halves.h"
#include "core/lowering/graph_lowering.h"
#include "core/lowering/held_state.h"
#include "core/lowering/strips/choice.h"
#include "core/lowering/strips/loop.h"

namespace nnc {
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

// Narrow weights take no step, and would stand between the layers of a chain.
std::vector<const Node*> weights_first(std::vector<const Node*> nodes) {
  std::unordered_set<const Node*> weights;
  const auto is_weights = [&](const Node* node) { return weights.contains(node); };
  for (const Node* node : nodes) {
    const bool shows_weights =
        rearranges(*node) && is_weights(node->inputs[0]->producer) && node->op.symbols().empty();
    if (shows_weights || std::ranges::any_of(node->outputs, is_narrow_constant))
      weights.insert(node);
  }
  std::stable_partition(nodes.begin(), nodes.end(), is_weights);
  return nodes;
}

void lower_nodes(const std::vector<const Node*>& nodes, const std::vector<Value*>& inputs,
                 const std::vector<Value*>& outputs, const std::vector<strips::Strips>& all_strips,
                 Signature& signature, Emitter& emitter) {
  GraphLowering lowering(emitter);
  lowering.note_packed_tables(nodes);
  if (is_decoder(nodes, outputs)) lowering.prefer_exact_halves();
  for (const Value* input : inputs) lowering.bind(input, emitter.add_input(input->type));
  HeldState held(signature, inputs, outputs, emitter, lowering);
  auto strips = all_strips.begin();
  for (std::size_t next = 0; next < nodes.size();) {
    if (strips != all_strips.end() && strips->chain.layers.front().node == nodes[next]) {
      next += strips->chain.layers.size();
      strips::emit_loop(emitter, lowering, *strips++);
    } else {
      held.lower(*nodes[next++]);
    }
  }
  for (std::size_t number = 0; Value * output : outputs) {
    // Its name may be that of a weight or of an inner tensor.
    const std::string name = emitter.options().swappable ? "" : " " + quote(output->name);
    emitter.set_label({"output" + name, shapes_of({output})});
    const View* memory = held.memory_of(number++);
    emitter.add_output(memory ? *memory : lowering.view(output));
  }
  held.finish();
}

}  // namespace

Program lower(const Graph& graph, const Target& target) {
  const std::vector<const Node*> nodes = weights_first(graph.nodes_needed_for(graph.outputs));
  Emitter emitter(target, symbols_in(nodes, graph.inputs));
  number_strings(graph, nodes, emitter);
  Signature signature = graph.signature;
  lower_nodes(nodes, graph.inputs, graph.outputs, strips::choose(graph, nodes, target.options),
              signature, emitter);
  Program program = emitter.finish(std::move(signature));
  program.flushes_subnormals =
      target.options.optimize && should_flush_subnormals(graph, target.options.swappable);
  program.is_swappable = target.options.swappable;
  program.dispatches = target.options.dispatch;
  return program;
}

Program lower(const std::vector<const Node*>& nodes, const std::vector<Value*>& inputs,
              const std::vector<Value*>& outputs, const Target& target) {
  Emitter emitter(target, symbols_in(nodes, inputs));
  Signature none;
  lower_nodes(nodes, inputs, outputs, {}, none, emitter);
  return emitter.finish();
}

Lowering::Lowering(Emitter& emitter, GraphLowering& graph, const Node& node)
    : emit_(emitter), graph_(graph), node_(node) {
  find_inputs();
}

Lowering::Lowering(Emitter& emitter, GraphLowering& graph, const Node& node,
                   std::vector<std::optional<View>> inputs, std::optional<View> destination)
    : emit_(emitter),
      graph_(graph),
      node_(node),
      inputs_(std::move(inputs)),
      destination_(std::move(destination)) {}

std::vector<View> Lowering::lower() && {
  try {
    node_.op.accept(*this);
  } catch (const Error& error) {
    throw node_.origins.empty() ? error : error.within(to_string(node_.origins));
  }
  return std::move(results_);
}

void Lowering::find_inputs() {
  inputs_.resize(node_.inputs.size());
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (node_.inputs[i]) inputs_[i] = graph_.operand(node_, i);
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

View Lowering::allocate_image(const Extents& axis_order) {
  if (destination_) return *destination_;
  return emit_.allocate(result_type().dtype, result_type().shape, axis_order);
}

}  // namespace nnc
