#include "core/passes/dequantized.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/builder/match.h"
#include "core/builder/weights.h"
#include "core/ir/traits.h"

namespace nnc {
namespace {

constexpr std::size_t kMostMovementsSeenThrough = 8;
// Int32 holds the sum of this many differences of 16 bits.
constexpr std::int64_t kMostExactTaps = 1 << 15;

std::vector<std::size_t> every_input(const Node& node) {
  std::vector<std::size_t> positions(node.inputs.size());
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

}  // namespace

bool moves_one_tensor(const Node& node) {
  return traits_of(node.op).role == Role::movement && !node.op.as<Concat>();
}

std::vector<std::size_t> inputs_rounded_alike(const Node& node) {
  const Op& op = node.op;
  const auto picks = [](const auto* of_its_class) {
    return of_its_class && (of_its_class->function == Fn::Max || of_its_class->function == Fn::Min);
  };
  const bool clips = op.as<Unary>() && clip_bounds(op.as<Unary>()->function);
  if (moves_one_tensor(node) || clips || picks(op.as<Pool>()) || picks(op.as<Reduce>())) return {0};
  if (op.as<Concat>() || op.as<Pad>() || picks(op.as<Elementwise>())) return every_input(node);
  if (op.as<Select>()) return {1, 2};
  return {};
}

bool combines_two(const Node& node) {
  const auto* op = node.op.as<Elementwise>();
  return op && node.inputs.size() == 2 &&
         (op->function == Fn::Sum || op->function == Fn::Sub || op->function == Fn::Prod);
}

const Value* argument_of_function(const Node& node) {
  if (!node.op.as<Unary>() && !node.op.as<Elementwise>()) return nullptr;
  const Value* argument = nullptr;
  for (const Value* input : node.inputs) {
    if (input->constant && input->constant->size() == 1) continue;
    if (input->constant || (argument && argument != input)) return nullptr;
    argument = input;
  }
  return argument && argument->type == node.outputs[0]->type ? argument : nullptr;
}

std::optional<Window> averaging_window(const Node& node) {
  const auto* pool = node.op.as<Pool>();
  const auto* mean = node.op.as<Reduce>();
  if (!(pool && pool->function == Fn::Mean) && !(mean && mean->function == Fn::Mean))
    return std::nullopt;
  const Shape& shape = node.inputs[0]->type.shape;
  const int rank = static_cast<int>(shape.size());
  if (rank <= kFirstSpatialAxis || !shape[1].is_constant()) return std::nullopt;
  const Shape none(rank - kFirstSpatialAxis);
  const Extents ones(none.size(), 1);
  Window window = pool ? pool->window : Window{ones, ones, ones, none, none};
  if (pool) {
    const bool is_padded = window.pads_begin != none || window.pads_end != none;
    if (pool->ceil || (is_padded && !pool->count_pads)) return std::nullopt;
  } else {
    for (const std::int64_t axis : mean->axes) {
      if (axis < kFirstSpatialAxis || !shape[axis].is_constant()) return std::nullopt;
      window.kernel[axis - kFirstSpatialAxis] = shape[axis].value();
    }
  }
  const std::int64_t taps = product(window.kernel);
  if (taps == 0 || taps > kMostExactTaps) return std::nullopt;
  return window;
}

std::optional<std::pair<float, float>> clip_bounds(const Activation& function) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const auto& [fn, alpha, beta] = function;
  if (fn == Fn::Identity) return std::pair(-kInfinity, kInfinity);
  if (fn == Fn::Relu) return std::pair(0.0F, kInfinity);
  if (fn == Fn::Clip && alpha <= beta) return std::pair(alpha, beta);
  return std::nullopt;
}

std::optional<ops::Quantized> dequantized(const Site& site, const Value* x, int axis) {
  std::vector<const Node*> movements;
  while (x->producer && moves_one_tensor(*x->producer) &&
         movements.size() < kMostMovementsSeenThrough) {
    movements.insert(movements.begin(), x->producer);
    x = x->producer->inputs[0];
  }
  if (!made_by<Dequantize>(x) || made_by<Dequantize>(x)->packed) return std::nullopt;
  const std::vector<Value*>& inputs = x->producer->inputs;
  if (!is_activation_type(inputs[0]->type.dtype)) return std::nullopt;
  ops::Quantized found{site.mapped(inputs[0]), site.mapped(inputs[1]), site.mapped(inputs[2])};
  for (Expr* parameter : {&found.scale, &found.zero}) {
    if (!varies_only_along(parameter->shape(), found.values.rank(), movements.empty() ? axis : -1))
      return std::nullopt;
    *parameter = reshape(*parameter, parameter->size() == 1 ? Shape{} : Shape{parameter->size()});
  }
  for (const Node* node : movements) {
    site.builder.on_behalf_of(node->origins, [&] {
      found.values = site.builder.emit(node->op, {found.values, site.mapped(node->input(1))});
    });
  }
  return found;
}

std::optional<ops::Coding> constant_coding(DType dtype, const Expr& scale, const Expr& zero) {
  if (!inspected(scale) || !inspected(zero)) return std::nullopt;
  const std::optional<double> step = scalar_value(scale), offset = scalar_value(zero);
  if (!step || !offset || !std::isnormal(static_cast<float>(*step)) || *step < 0)
    return std::nullopt;
  const Range all = range_of(dtype);
  const auto least = static_cast<double>(all.min), most = static_cast<double>(all.max);
  if (*offset != std::clamp(std::round(*offset), least, most)) return std::nullopt;
  // No value may stand for an infinity.
  if (*step * (most - least) > std::numeric_limits<float>::max()) return std::nullopt;
  return ops::Coding{dtype, static_cast<float>(*step), static_cast<std::int64_t>(*offset)};
}

bool varies_only_along(const Shape& values, int rank, int axis) {
  const int first = rank - static_cast<int>(values.size());
  for (int i = first; i < rank; ++i) {
    if (i < 0 || (i != axis && values[i - first] != 1)) return false;
  }
  return true;
}

}  // namespace nnc
