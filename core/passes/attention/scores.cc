#include "core/passes/attention/scores.h"

#include "core/builder/match.h"
#include "core/ir/weights.h"
#include "core/ops/basics.h"
#include "core/passes/attention/compact.h"
#include "core/passes/rounding.h"

namespace nnc::attending {
namespace {

// ---- The product

bool is_moderate(double factor) {
  return std::abs(factor) <= kLargestMovedFactor && std::abs(factor) >= 1 / kLargestMovedFactor;
}

// Which operand it scales and by how much, if a node multiplies or divides by a constant.
std::optional<std::pair<std::size_t, double>> scaling_by(const Node& node) {
  const auto* op = node.op.as<Elementwise>();
  if (!op || node.inputs.size() != 2) return std::nullopt;
  for (const std::size_t scaled : {0, 1}) {
    const std::optional<Tensor>& other = node.inputs[1 - scaled]->constant;
    if (!other || other->size() != 1 || node.inputs[scaled]->type != node.outputs[0]->type)
      continue;
    const double number = other->to_doubles()[0];
    if (!is_moderate(number)) continue;
    if (op->function == Fn::Prod) return std::pair(scaled, number);
    if (op->function == Fn::Div && scaled == 0) return std::pair(scaled, 1 / number);
  }
  return std::nullopt;
}

bool only_moves(const Expr& x) {
  return made_by<Transpose>(x) || made_by<Reshape>(x) || made_by<Expand>(x) || made_by<Slice>(x);
}

// Moves x's constant factors into `scale`, or every step would scale the whole cache.
Expr unscaled(const Expr& x, float& scale, int depth = 8) {
  const Node* node = x.value()->producer;
  if (!node || depth == 0) return x;
  if (only_moves(x)) {
    const Expr source = unscaled(operand(x), scale, depth - 1);
    return is_same(source, operand(x)) ? x : x.builder().emit(node->op, {source});
  }
  const auto scaling = scaling_by(*node);
  if (!scaling || !is_moderate(scale * scaling->second)) return x;
  scale = static_cast<float>(scale * scaling->second);
  return unscaled(operand(x, scaling->first), scale, depth - 1);
}

// Goes past a Reshape of the heads, so that it meets the Transpose that it undoes.
Expr transposed_matrices(const Expr& x) {
  if (!made_by<Reshape>(x) || !keeps_matrices(operand(x).shape(), x.shape())) {
    return move_axis(x, -1, -2);
  }
  return reshape(transposed_matrices(operand(x)),
                 ops::joined(heads_of(x.shape()), {x.dim(-1), x.dim(-2)}));
}

// ---- Masks

// Where `addend` hides keys by a formula, which is worth having apart from the bias.
bool hide_by_adding(Scores& scores, const Expr& addend) {
  const std::optional<Choice> any = choice_of(addend);
  if (!any) return false;
  const std::optional<Choice> choice = any->with_inside(0);
  if (!choice) return false;
  const auto hidden = static_cast<float>(scalar_value(choice->outside).value_or(0));
  if (choice->literals.empty()) return true;
  Sight sight = scores.sight;
  // Only -inf is the same whether it is added once or twice.
  const bool is_like_earlier =
      scores.op.keeps_product && hidden == -HUGE_VALF && hidden == scores.op.hidden;
  if (sight.hides() && !is_like_earlier) return false;
  sight.narrow(choice->literals, scores.shape.back());
  if (!sight.has_bounds() && (addend.rank() < 2 || addend.dim(-2) == 1)) return false;
  scores.sight = sight;
  scores.op.hidden = hidden;
  return true;
}

bool add_to(Scores& scores, const Expr& addend, int depth = 2) {
  if (hide_by_adding(scores, addend)) return true;
  // A causal mask and another, which may be far smaller than their sum.
  if (const auto [a, b] = arguments_of(Fn::Sum, addend);
      a && depth > 0 && (choice_of(a) || choice_of(b))) {
    return add_to(scores, a, depth - 1) && add_to(scores, b, depth - 1);
  }
  if (scores.bias && !scores.op.keeps_bias) return false;
  scores.op.keeps_bias = true;
  scores.bias = scores.bias ? scores.bias + addend : addend;
  return true;
}

// Of a Select between the scores, where `condition` is `keeps`, and a constant.
bool hide_by_replacing(Scores& scores, const Expr& condition, bool keeps, const Expr& other) {
  const std::optional<double> hidden = scalar_value(other);
  if (!hidden) return false;
  const bool is_like_earlier = !scores.op.keeps_product && *hidden == scores.op.hidden &&
                               !(scores.bias && scores.op.keeps_bias);
  if (scores.sight.hides() && !is_like_earlier) return false;
  std::vector<Literal> literals{{condition, keeps}};
  if (const std::optional<Choice> any = choice_of(condition)) {
    if (const std::optional<Choice> choice = any->with_inside(keeps)) literals = choice->literals;
  }
  if (literals.empty()) return true;
  scores.sight.narrow(literals, scores.shape.back());
  scores.op.hidden = static_cast<float>(*hidden);
  scores.op.keeps_product = scores.op.keeps_bias = false;
  return true;
}

// ---- From the Softmax back to the product

bool may_pass_on_scores(const Node& node) {
  const Op& op = node.op;
  if (op.as<Reshape>())
    return keeps_matrices(node.inputs[0]->type.shape, node.outputs[0]->type.shape);
  return op.as<Elementwise>() || op.as<Unary>() || op.as<Select>() || op.as<Expand>();
}

class ScoresReader {
 public:
  ScoresReader(const Site& site, Dim values) : site_(site), values_(std::move(values)) {}

  std::optional<Scores> read(const Value* x) {
    const Node* node = x->producer;
    if (!node || x->uses != 1 || x->type.shape.size() < 2 || --budget_ < 0) return std::nullopt;
    if (x->type.dtype != DType::float32) return std::nullopt;
    if (std::optional<Scores> scores = read_product(*node)) return scores;
    if (!may_pass_on_scores(*node)) return std::nullopt;
    for (std::size_t i = 0; i < node->inputs.size(); ++i) {
      std::optional<Scores> scores = read(node->inputs[i]);
      if (!scores || !pass_through(*scores, *node, i)) continue;
      site_.builder.absorb(*node);
      return scores;
    }
    return std::nullopt;
  }

 private:
  // Constant keys are weights, which a product reads faster, since it packs them.
  std::optional<Scores> read_product(const Node& node) const {
    const auto* layer = node.op.as<FullyConnected>();
    const bool is_plain = layer && node.inputs.size() == 2 && layer->activation.fn == Fn::Identity;
    if (!node.op.as<MatMul>() && !is_plain) return std::nullopt;
    if (node.inputs[1]->constant || is_narrow_constant(node.inputs[1])) return std::nullopt;
    Scores scores{.shape = node.outputs[0]->type.shape};
    scores.query = unscaled(site_.mapped(node.inputs[0]), scores.op.scale);
    scores.key = as_stored(unscaled(site_.mapped(node.inputs[1]), scores.op.scale));
    if (!layer || !layer->transposed_weights) scores.key = transposed_matrices(scores.key);
    site_.builder.absorb(node);
    return scores;
  }

  // Applies a node that takes the scores as its input `at`.
  bool pass_through(Scores& scores, const Node& node, std::size_t at) const {
    const Shape& shape = node.outputs[0]->type.shape;
    if (node.op.as<Reshape>()) {
      scores.regroup(heads_of(shape));
      return true;
    }
    // A mask's symbols may seem to stretch the keys, which a run with as many values never does.
    const Dim keys = scores.shape.back();
    if (shape.back() != keys && values_ != keys) return false;
    scores.shape = shape;
    scores.shape.back() = keys;
    if (node.op.as<Expand>()) return true;

    const auto other = [&](std::size_t i) {
      return compact(site_.mapped(node.inputs[i]), scores.shape);
    };
    if (node.op.as<Select>()) return hide_by_replacing(scores, other(0), at == 1, other(3 - at));
    const auto* elementwise = node.op.as<Elementwise>();
    if (elementwise && node.inputs.size() == 2) {
      if (elementwise->function == Fn::Sum) return add_to(scores, other(1 - at));
      if (elementwise->function == Fn::Sub && at == 0) return add_to(scores, -other(1));
    }
    return rescale(scores, node);
  }

  // A factor or a tanh, of which a soft cap is made.
  static bool rescale(Scores& scores, const Node& node) {
    const auto scaling = scaling_by(node);
    if (scaling && scaling->second == 1) return true;
    if (scores.bias || scores.sight.hides()) return false;
    if (scaling) {
      scores.op.scale = static_cast<float>(scores.op.scale * scaling->second);
      scores.op.softcap = static_cast<float>(scores.op.softcap * scaling->second);
      return is_moderate(scores.op.scale);
    }
    const auto* function = node.op.as<Unary>();
    return function && function->function.fn == Fn::Tanh &&
           std::exchange(scores.op.softcap, 1) == 0;
  }

  const Site& site_;
  Dim values_;
  int budget_ = 32;  // of nodes
};

}  // namespace

void Scores::regroup(const Shape& heads) {
  for (Expr* x : {&query, &key, &bias, &sight.mask, &sight.begin, &sight.end}) {
    *x = regrouped(*x, heads_of(shape), heads);
  }
  shape = ops::joined(heads, {shape.end() - 2, shape.end()});
}

Expr as_stored(const Expr& x) {
  std::vector<const Op*> movements;
  Expr source = x;
  for (; only_moves(source); source = operand(source)) {
    movements.push_back(&source.value()->producer->op);
  }
  const bool is_widened = made_by<Cast>(source) && operand(source).dtype() == DType::float16;
  if (!is_widened || operand(source).constant()) return x;
  source = operand(source);
  for (auto op = movements.rbegin(); op != movements.rend(); ++op)
    source = x.builder().emit(**op, {source});
  return source;
}

std::optional<Scores> scores_of(const Site& site, const Value* x, const Dim& values) {
  return ScoresReader(site, values).read(x);
}

}  // namespace nnc::attending
