#include "core/transforms/ranges/rounding_plan.h"

#include <algorithm>
#include <cmath>

#include "core/passes/dequantized.h"
#include "core/transforms/weight_rounding.h"

namespace nnc {
namespace {

// How far beyond its measured range a tensor may go before it is clipped.
constexpr double kByteHeadroom = 1.25;
constexpr double kShortHeadroom = 4;
// Between these, a product of two scales stays a normal number.
constexpr double kFinestScale = 1e-18;
constexpr double kCoarsestScale = 1e18;
constexpr int kDeepestSearch = 8;

std::optional<ops::Coding> coding_over(double low, double high, int bits) {
  const double scale = bits == 8 ? (high - low) * kByteHeadroom / UINT8_MAX
                                 : std::max(high, -low) * kShortHeadroom / INT16_MAX;
  if (bits == TensorRange::kFloatBits || !(scale > kFinestScale && scale < kCoarsestScale))
    return std::nullopt;
  if (bits != 8) return ops::Coding{DType::int16, static_cast<float>(scale)};
  return ops::Coding{DType::int8, static_cast<float>(scale),
                     INT8_MIN + std::llround(-low * kByteHeadroom / scale)};
}

bool is_layer(const Node& node) { return node.op.as<Conv>() || node.op.as<FullyConnected>(); }

bool gives_one_float(const Node& node) {
  return node.outputs.size() == 1 && node.outputs[0]->type.dtype == DType::float32;
}

// The inputs that a node in integers reads as integers.
std::vector<const Value*> integer_operands(const Node& node) {
  if (is_layer(node)) return {node.inputs[0]};
  std::vector<const Value*> operands(node.inputs.begin(), node.inputs.end());
  if (const auto alike = inputs_rounded_alike(node); !alike.empty()) {
    operands.clear();
    for (const std::size_t input : alike) operands.push_back(node.inputs[input]);
  }
  std::erase_if(operands, [](const Value* x) { return !x || x->constant; });
  return operands;
}

// Whether its result lies within the ranges of its operands, widened to hold zero.
bool stays_in_range(const Node& node) {
  if (node.op.as<Pad>()) return !node.input(1);
  if (node.op.as<Cast>()) return is_float(node.inputs[0]->type.dtype) && gives_one_float(node);
  if (node.op.as<Concat>()) return integer_operands(node).size() == node.inputs.size();
  return moves_one_tensor(node);
}

}  // namespace

RoundingPlan::RoundingPlan(const Graph& graph, const Options& options,
                           std::function<bool(const Node&)> may_narrow)
    : options_(options), may_narrow_(std::move(may_narrow)) {
  plan(graph);
}

void RoundingPlan::plan(const Graph& graph) {
  for (const auto& node : graph.nodes()) {
    for (const Subgraph& inner : node->op.subgraphs()) plan(*inner);
    if (!can_be_layer(*node)) continue;
    layers_.insert(node.get());
    at_hand_.insert({node->inputs[0], node->outputs[0]});
  }
  std::unordered_set<const Node*> able;
  for (const auto& node : graph.nodes()) {
    if (!can_follow_layers(*node)) continue;
    able.insert(node.get());
    at_hand_.insert(node->outputs[0]);
  }
  std::vector<int> integer_uses(graph.value_count());
  for (auto place = graph.nodes().rbegin(); place != graph.nodes().rend(); ++place) {
    const Node* node = place->get();
    const auto is_wanted = [&](const Value* y) { return integer_uses[y->id] == y->uses; };
    if (!is_integer_layer(*node) && !(able.contains(node) && is_wanted(node->outputs[0]))) continue;
    integer_nodes_.insert(node);
    for (const Value* x : integer_operands(*node)) ++integer_uses[x->id];
  }
}

bool RoundingPlan::can_be_layer(const Node& node) const {
  if (!is_layer(node) || !gives_one_float(node) || is_kept_float(node, options_)) return false;
  const Value* x = node.inputs[0];
  if (x->constant || !may_narrow_(node)) return false;
  if (options_.ranges->missing.contains(x->name) && ranges_covering(x).empty()) {
    invalid(
        "--ranges: there is no range for tensor {}, which {} reads; calibrate again, or add "
        "it with \"bits\": 32 to keep it in floats",
        quote(x->name), to_string(node.origins));
  }
  return coding_of(x).has_value();
}

bool RoundingPlan::can_follow_layers(const Node& node) const {
  if (!gives_one_float(node) || is_layer(node) || is_kept_float(node, options_)) return false;
  const std::vector<const Value*> operands = integer_operands(node);
  const auto is_at_hand = [&](const Value* x) { return at_hand_.contains(x); };
  if (!inputs_rounded_alike(node).empty()) return std::ranges::any_of(operands, is_at_hand);

  const auto is_coded = [&](const Value* x) { return is_at_hand(x) && coding_of(x); };
  if (operands.empty() || !std::ranges::all_of(operands, is_coded)) return false;
  if (averaging_window(node) || (combines_two(node) && operands.size() == 2)) return true;
  return argument_of_function(node) && coding_of(operands[0])->dtype == DType::int8;
}

RoundingPlan::Names RoundingPlan::rounding_of(const Node& node, std::size_t input) const {
  const Value* x = node.inputs[input];
  if (!integer_nodes_.contains(&node) || std::ranges::count(integer_operands(node), x) == 0)
    return {};
  // Here the rounding of the result reaches back by itself.
  if (!inputs_rounded_alike(node).empty() && (x->uses == 1 || !at_hand_.contains(x))) return {};
  return coding_of(x) ? inherited_ranges(x) : Names();
}

std::optional<ops::Coding> RoundingPlan::coding_for(const Names& names) const {
  TensorRange whole{.bits = 8};
  for (const std::string& name : names) {
    const auto& [min, max, bits] = options_.ranges->tensors.at(name);
    whole = {std::min(whole.min, min), std::max(whole.max, max),
             std::max(*whole.bits, bits.value_or(TensorRange::kUsualBits))};
  }
  return coding_over(whole.min, whole.max, *whole.bits);
}

std::optional<ops::Coding> RoundingPlan::coding_of(const Value* x) const {
  return coding_for(ranges_covering(x));
}

// A tensor that the model does not name may be made of some that it does.
RoundingPlan::Names RoundingPlan::ranges_covering(const Value* x, int depth) const {
  if (options_.ranges->tensors.contains(x->name)) return {x->name};
  if (depth == kDeepestSearch || !x->producer || !stays_in_range(*x->producer)) return {};
  std::set<std::string> names;
  const std::vector<const Value*> operands = integer_operands(*x->producer);
  for (const Value* operand : std::set(operands.begin(), operands.end())) {
    const Names more = ranges_covering(operand, depth + 1);
    if (more.empty()) return {};
    names.insert(more.begin(), more.end());
  }
  return {names.begin(), names.end()};
}

// What is picked out of integers keeps their scale, and is not rounded again.
RoundingPlan::Names RoundingPlan::inherited_ranges(const Value* x) const {
  const Value* source = x;
  for (const Node* node = x->producer; integer_nodes_.contains(node);) {
    if (!moves_one_tensor(*node) && !(node->op.as<Pool>() && !averaging_window(*node))) break;
    const Value* operand = node->inputs[0];
    if (operand->uses > 1 && coding_of(operand)) source = operand;
    node = operand->producer;
  }
  return ranges_covering(source);
}

}  // namespace nnc
