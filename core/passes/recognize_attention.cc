#include "core/builder/match.h"
#include "core/ir/weights.h"
#include "core/ops/basics.h"
#include "core/passes/attention/compact.h"
#include "core/passes/attention/scores.h"
#include "core/passes/passes.h"

namespace nnc {
namespace {

using attending::heads_of;

// What it guards, if x is `Where(IsNaN(p), 0, p)` and nothing else reads p.
const Value* guarded_against_nan(const Site& site, const Value* x) {
  constexpr int kUsesInGuard = 3;
  if (!made_by<Select>(x) || x->uses != 1) return nullptr;
  const Expr guard = site.mapped(x);
  const Value* p = x->producer->inputs[2];
  if (!made_by<Select>(guard) || p->uses != kUsesInGuard || p->type != x->type) return nullptr;
  const auto [a, b] = arguments_of(Fn::Equal, argument_of(Fn::Not, operand(guard, 0)));
  const bool matches = is_same(a, b) && is_same(a, operand(guard, 2)) &&
                       scalar_value(attending::compact(operand(guard, 1), guard.shape())) == 0;
  return matches ? p : nullptr;
}

// What x was before its heads were reshaped, as for a product over one axis of them, and before it
// was rounded. `rounded` becomes the type that it went through.
const Value* before_handling(const Value* x, DType& rounded) {
  for (; x->uses == 1 && (made_by<Reshape>(x) || made_by<Cast>(x)); x = x->producer->inputs[0]) {
    const Type& source = x->producer->inputs[0]->type;
    if (!attending::keeps_matrices(source.shape, x->type.shape)) break;
    if (source.dtype == DType::float32 || source.dtype == rounded) continue;
    if (!is_half(source.dtype) || rounded != DType::float32) break;
    rounded = source.dtype;
  }
  return x;
}

// The heads from which x's were reshaped, as when each key is repeated for a group of queries. That
// Reshape would be a copy.
Shape original_heads(const Expr& x, const Shape& heads) {
  const bool is_regrouped = made_by<Reshape>(x) && heads_of(x.shape()) == heads &&
                            attending::keeps_matrices(operand(x).shape(), x.shape());
  return is_regrouped && operand(x).rank() > x.rank() ? heads_of(operand(x).shape()) : heads;
}

std::optional<Exprs> attention_ending_in(const Site& site) {
  const auto* layer = site.node.op.as<FullyConnected>();
  const bool is_plain = layer && site.inputs.size() == 2 && !layer->transposed_weights &&
                        layer->activation.fn == Fn::Identity;
  if (!site.node.op.as<MatMul>() && !is_plain) return std::nullopt;
  if (site.inputs[0].dtype() != DType::float32) return std::nullopt;
  DType rounded = DType::float32;
  const Value* weights = before_handling(site.node.inputs[0], rounded);
  const Value* guarded = guarded_against_nan(site, weights);
  if (!guarded && weights->uses != 1) return std::nullopt;
  if (guarded) weights = guarded;
  const auto* softmax = made_by<Softmax>(weights);
  if (!softmax || softmax->log || softmax->axis + 1 != std::ssize(weights->type.shape)) {
    return std::nullopt;
  }
  Expr value = site.inputs[1];
  if (value.constant() || is_narrow_constant(value.value())) return std::nullopt;
  value = attending::as_stored(value);
  site.builder.absorb(*weights->producer);
  auto scores = attending::scores_of(site, weights->producer->inputs[0], value.dim(-2));
  if (!scores) return std::nullopt;
  scores->regroup(heads_of(site.inputs[0].shape()));

  const Shape& result = site.node.outputs[0]->type.shape;
  const Shape heads = heads_of(result);
  scores->shape = ops::joined(heads, {result[heads.size()], scores->shape.back()});
  Shape groups = original_heads(scores->key, heads);
  if (groups == heads) groups = original_heads(value, heads);
  scores->regroup(groups);
  value = attending::regrouped(value, heads, groups);
  // A mask may have axes that the product lacks.
  const Shape queries = ops::joined(groups, {result[heads.size()], scores->query.dim(-1)});
  scores->op.weights = rounded;
  scores->op.zeroes_nan_rows = guarded != nullptr;
  const auto& [mask, begin, end] = scores->sight;
  const Expr y = site.builder.emit(scores->op, {expand(scores->query, queries), scores->key, value,
                                                scores->bias, mask, begin, end});
  return Exprs{reshape(y, result)};
}

std::optional<Exprs> reading_as_stored(const Site& site) {
  Exprs inputs = site.inputs;
  for (const auto i : {Attention::kKey, Attention::kValue})
    inputs[i] = attending::as_stored(inputs[i]);
  return site.builder.emit_all(site.node.op, inputs);
}

}  // namespace

bool may_attend(const Node& node) { return node.op.as<Softmax>() || node.op.as<Attention>(); }

Graph recognize_attention(const Graph& graph, const Options& options) {
  return rewrite(graph, options, [](const Site& site) {
    return site.node.op.as<Attention>() ? reading_as_stored(site) : attention_ending_in(site);
  });
}

}  // namespace nnc
