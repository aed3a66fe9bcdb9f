#include <algorithm>
#include <unordered_map>

#include "core/passes/passes.h"

namespace nnc {
namespace {

// Past this, steps wait for the cache.
constexpr std::int64_t kMostUnits = 64;
// A tiny layer leaves gaps between its gates. That pays over a sequence, in either direction.
constexpr std::int64_t kMostTinyUnits = 7, kFewestTinySteps = 8;
// A product of one row with more weights than this no longer hides behind a step's activations.
constexpr std::int64_t kMostOuterWeights = 2048;
// Each output of a head is a sum across lanes.
constexpr std::int64_t kMostOutputs = 4;
// Generated code has a copy of the kernel for each layer, and a tiny one's is short.
constexpr std::int64_t kMostLayers = 4, kMostTinyLayers = 16;

enum HeadInput { kHeadX, kHeadWeights, kHeadBias, kHeadResidual };  // of a FullyConnected

bool is_float_constant(const Value* value) {
  return value->constant && value->type.dtype == DType::float32;
}

// Null unless the node is a Cell, or a Recurrent that runs forwards.
const CellSpec* forward_cell(const Node& node) {
  if (const auto* cell = node.op.as<Cell>()) return &cell->spec;
  const auto* layer = node.op.as<Recurrent>();
  return layer && layer->direction == Direction::forward ? &layer->cells.front() : nullptr;
}

bool is_tiny(const Node& layer) {
  return provably_le(layer.input(kR)->type.shape.back(), kMostTinyUnits);
}

bool suits_kernel(const Node& node, const CellSpec* spec) {
  if (!spec || (spec->kind != CellKind::lstm && !spec->resets_after_product())) return false;
  if (spec->needs_slopes(node.input(kPeepholes) != nullptr) || node.input(kLengths)) return false;
  if (!is_float_constant(node.input(kW)) || !is_float_constant(node.input(kR))) return false;
  const Shape& x = node.input(kX)->type.shape;
  if (is_tiny(node) && !provably_le(kFewestTinySteps, x[0])) return false;
  const Dim& batch = x.rbegin()[1];
  return batch == 1 && (!node.input(kBias) || is_float_constant(node.input(kBias))) &&
         Range{1, kMostUnits}.contains(node.input(kR)->constant->extents().back()) &&
         Range{1, kMostOuterWeights}.contains(node.input(kW)->constant->size());
}

bool is_small_layer(const Node& node) { return suits_kernel(node, forward_cell(node)); }

bool is_tiny_and_goes_back(const Node& node) {
  const auto* layer = node.op.as<Recurrent>();
  const auto suits = [&](const CellSpec& spec) { return suits_kernel(node, &spec); };
  return layer && layer->direction != Direction::forward && is_tiny(node) &&
         std::ranges::all_of(layer->cells, suits);
}

// Each direction as a layer that runs forwards.
std::optional<Exprs> split_directions(const Site& site) {
  if (!is_tiny_and_goes_back(site.node)) return std::nullopt;
  const Recurrent& op = *site.node.op.as<Recurrent>();
  std::vector<Exprs> parts(site.node.outputs.size());
  for (int direction = 0; direction < std::ssize(op.cells); ++direction) {
    const bool goes_back = direction + 1 == std::ssize(op.cells);
    Exprs inputs = site.inputs;
    for (Expr& input : std::span(inputs).subspan(kW)) {
      if (input) input = slice(input, 0, direction, 1);
    }
    if (goes_back) inputs[kX] = reverse(inputs[kX], 0);
    Exprs results = site.builder.emit_all(Recurrent{{op.cells[direction]}}, inputs);
    if (goes_back) results[0] = reverse(results[0], 0);
    for (std::size_t i = 0; i < parts.size(); ++i) parts[i].push_back(results[i]);
  }
  Exprs joined(parts.size());
  for (std::size_t i = 0; i < parts.size(); ++i) joined[i] = concat(parts[i], i == 0 ? 1 : 0);
  return joined;
}

// Whether the node leaves its operand's elements in their order.
bool only_reshapes(const Node& node) {
  const auto* moved = node.op.as<Transpose>();
  if (!moved) return node.op.as<Reshape>() != nullptr;
  Extents order = moved->permutation;
  std::erase_if(order, [&](std::int64_t axis) { return node.inputs[0]->type.shape[axis] == 1; });
  return std::ranges::is_sorted(order);
}

// The layer whose h this node takes to a few outputs at each step, or null.
const Node* layer_under(const Node& head) {
  if (!head.op.as<FullyConnected>() || !is_float_constant(head.input(kHeadWeights))) return nullptr;
  if (head.input(kHeadBias) && !is_float_constant(head.input(kHeadBias))) return nullptr;
  if (!provably_le(head.outputs[0]->type.shape.back(), kMostOutputs)) return nullptr;
  const Value* y = head.input(kHeadX);
  bool is_shared = y->uses > 1;
  while (y->producer && only_reshapes(*y->producer)) {
    y = y->producer->input(0);
    is_shared |= y->uses > 1;
  }
  const Node* layer = y->producer;
  const bool matches = layer && is_small_layer(*layer) && y == layer->outputs[0] &&
                       y->type.shape.back() == head.input(kHeadX)->type.shape.back();
  // A Cell's one h is also its final state, which stays at hand.
  return matches && (!is_shared || layer->op.as<Cell>()) ? layer : nullptr;
}

// The op's table, with the gates in its order.
Expr table_of(const Site& site, const CellSpec& spec) {
  const Exprs& in = site.inputs;
  const Dim hidden = in[kR].dim(-1), columns = hidden * spec.gates();
  const auto rows = [&](const Expr& x) {
    return transpose(reshape(x, {columns, x.dim(-1)}), {1, 0});
  };
  const Expr biases = site.node.input(kBias) ? reshape(in[kBias], {2, columns})
                                             : site.builder.full(DType::float32, {2, columns}, 0);
  const Expr all = concat({rows(in[kW]), rows(in[kR]), biases}, 0);
  Exprs gates;
  for (const char gate : std::string_view(spec.kind == CellKind::lstm ? "iofc" : "zrh")) {
    gates.push_back(slice(all, 1, spec.gate_offset(gate, hidden), hidden));
  }
  return concat(gates, 1);
}

class SmallLayers {
 public:
  SmallLayers(const Graph& graph, std::int64_t most_tiny_layers) {
    for (const auto& node : graph.nodes()) {
      if (is_small_layer(*node)) heads_[node.get()] = nullptr;
      if (const Node* layer = layer_under(*node); layer && !heads_[layer])
        heads_[layer] = node.get();
    }
    for (const bool tiny : {true, false}) {
      const auto is_of_kind = [&](const auto& entry) { return is_tiny(*entry.first) == tiny; };
      const std::int64_t most = tiny ? most_tiny_layers : kMostLayers;
      if (std::ranges::count_if(heads_, is_of_kind) > most) std::erase_if(heads_, is_of_kind);
    }
  }

  bool are_worth_fusing() const { return !heads_.empty(); }

  std::optional<Exprs> operator()(const Site& site) {
    if (heads_.contains(&site.node)) return replace_layer(site, heads_.at(&site.node));
    if (sums_.contains(&site.node)) return Exprs{finish_head(site, sums_.at(&site.node))};
    return std::nullopt;
  }

 private:
  Exprs replace_layer(const Site& site, const Node* head) {
    const Node& node = site.node;
    const CellSpec& spec = *forward_cell(node);
    const Expr& x = site.inputs[kX];
    const Dim steps = x.dim(0), hidden = site.inputs[kR].dim(-1);
    Exprs inputs(kInitialC + 1);
    inputs[kX] = reshape(x, {steps, x.dim(-1)});
    inputs[SmallRecurrent::kTable] = table_of(site, spec);
    for (const int state : {kInitialH, kInitialC}) {
      if (node.input(state)) inputs[state] = reshape(site.inputs[state], {hidden});
    }
    if (head) add_head(site, *head, inputs);

    Exprs results = site.builder.emit_all(SmallRecurrent{spec.kind}, inputs);
    if (head) {
      sums_[head] = results[0];
      results[0] = site.builder.full(DType::float32, {steps, hidden}, 0);  // only the head read it
    }
    if (node.op.as<Cell>()) results.erase(results.begin());
    for (std::size_t i = 0; i < results.size(); ++i) {
      results[i] = reshape(results[i], node.outputs[i]->type.shape);
    }
    return results;
  }

  static void add_head(const Site& site, const Node& head, Exprs& inputs) {
    const Expr weights = site.mapped(head.input(kHeadWeights));
    const bool by_row = head.op.as<FullyConnected>()->transposed_weights;
    inputs[SmallRecurrent::kHead] = by_row ? weights : transpose(weights, {1, 0});
    inputs[SmallRecurrent::kHeadBias] = site.mapped(head.input(kHeadBias));
    // One that is computed after the layer has no counterpart yet.
    if (const Expr residual = site.mapped(head.input(kHeadResidual))) {
      inputs[SmallRecurrent::kResidual] = reshape(residual, {inputs[kX].dim(0), residual.dim(-1)});
    }
    site.builder.absorb(head);
  }

  static Expr finish_head(const Site& site, const Expr& sums) {
    Expr y = reshape(sums, site.node.outputs[0]->type.shape);
    const bool has_residual = sums.value()->producer->input(SmallRecurrent::kResidual) != nullptr;
    if (site.node.input(kHeadResidual) && !has_residual) y = y + site.inputs[kHeadResidual];
    return unary(site.node.op.as<FullyConnected>()->activation, y);
  }

  std::unordered_map<const Node*, const Node*> heads_;  // of each small layer, or null
  std::unordered_map<const Node*, Expr> sums_;          // of each head, before its activation
};

}  // namespace

Graph fuse_small_layers(const Graph& graph, const Options& options) {
  // A microcontroller overlaps nothing, and has tiles of its own.
  const bool is_wanted = options.target->scarce == kernels::Scarce::time &&
                         options.recurrent == RecurrentForm::fused &&
                         options.weights == DType::float32 &&
                         options.gemm != GemmProvider::openblas;
  if (!is_wanted) return Graph(graph);
  const bool takes_tiny = options.target->is_desktop();
  const auto fuse = [&](const Graph& forward) {
    const SmallLayers layers(forward, takes_tiny ? kMostTinyLayers : 0);
    return layers.are_worth_fusing() ? rewrite(forward, options, layers) : Graph(forward);
  };
  if (!takes_tiny || !graph.any_node(is_tiny_and_goes_back)) return fuse(graph);
  return fuse(rewrite(graph, options, split_directions));
}

}  // namespace nnc
