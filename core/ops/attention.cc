#include "core/ops/attention.h"

#include <algorithm>

#include "core/ops/elementwise.h"
#include "core/ops/reduction.h"

namespace nnc::ops {
namespace {

// ---- Spelled out

// Of the conditions that are given.
Expr all_that_hold(const Exprs& conditions) {
  Expr all;
  for (const Expr& condition : conditions) {
    if (condition) all = all ? both(all, condition) : condition;
  }
  return all;
}

Expr is_within(const Expr& positions, const Expr& begin, const Expr& end) {
  return all_that_hold({begin ? begin <= positions : Expr(), end ? positions < end : Expr()});
}

// Keys or values, with zeros for those that are outside every query's bounds.
Expr cropped(const Expr& x, const Exprs& in) {
  const auto outermost = [](Fn function, const Expr& bound) {
    return bound && bound.rank() >= 2 ? reduce(function, bound, {-2}) : bound;
  };
  const Expr is_present =
      is_within(iota_along(x.builder(), x.dim(-2), 0, 2), outermost(Fn::Min, in[Attention::kBegin]),
                outermost(Fn::Max, in[Attention::kEnd]));
  return select(is_present, x, scalar_like(x, 0));
}

Expr with_bias_and_mask(const Expr& products, const Attention& op, const Exprs& in) {
  const Expr positions = products.builder().iota(in[Attention::kKey].dim(-2));
  const Expr is_seen = all_that_hold(
      {in[Attention::kMask], is_within(positions, in[Attention::kBegin], in[Attention::kEnd])});
  const Expr& bias = in[Attention::kBias];
  const Expr scores = bias ? products + bias : products;
  if (!is_seen) return scores;
  Expr otherwise = scalar_like(products, op.hidden);
  if (op.keeps_bias && bias) otherwise = otherwise + bias;
  if (op.keeps_product) otherwise = otherwise + products;
  return select(is_seen, scores, otherwise);
}

AttentionScores scores_of(const Attention& op, const Exprs& in) {
  const Expr query = op.scale == 1 ? in[Attention::kQuery] : in[Attention::kQuery] * op.scale;
  const Expr scaled = matmul(query, move_axis(in[Attention::kKey], -1, -2));
  const Expr capped = op.softcap == 0 ? scaled : unary(Fn::Tanh, scaled / op.softcap) * op.softcap;
  const Expr masked = with_bias_and_mask(capped, op, in);
  Expr weights = softmax(masked, -1);
  if (op.weights != DType::float32)
    weights = cast(stated_cast(weights, {op.weights}), weights.dtype());
  const Expr zero = scalar_like(weights, 0);
  if (op.zeroes_nan_rows) weights = select(is_nan(weights), zero, weights);
  if (op.zeroes_empty_rows) {
    const Expr added = with_bias_and_mask(zero, op, in);
    const Expr is_hidden = equals(added, -HUGE_VAL);
    weights =
        select(added.rank() > 0 ? reduce(Fn::Min, is_hidden, {-1}) : is_hidden, zero, weights);
  }
  return {scaled, capped, masked, weights};
}

// ---- From an operator's terms to the op's

struct Request {
  Attention op{};
  Exprs inputs = Exprs(Attention::kInputs);
};

// Streaming and ranges follow the two products. A later pass joins them again where it can.
Expr emit_request(const Request& request) {
  const Expr& query = request.inputs[Attention::kQuery];
  const Options& options = query.builder().options();
  const bool has_kernel =
      query.dtype() == DType::float32 && options.optimize && !options.stream && !options.ranges;
  return has_kernel ? query.builder().emit(request.op, request.inputs)
                    : spelled_out(request.op, request.inputs);
}

void set_scale(Request& request, const Expr& scale) {
  Expr& query = request.inputs[Attention::kQuery];
  const Expr factor =
      scale ? cast(scale, query.dtype())
            : 1 / unary(Fn::Sqrt, dim_as(query.dtype(), query.builder(), query.dim(-1)));
  const bool is_known = factor.constant() && factor.dtype() == DType::float32 &&
                        !(scale && query.builder().options().swappable);
  if (is_known) {
    request.op.scale = factor.constant()->as<float>()[0];
  } else {
    query = query * factor;
  }
}

// int64 [B or 1, 1, 1, 1]
Expr for_each_batch_row(const Expr& x, const Dim& batch, std::string_view what) {
  expect_integer(x, what);
  const Expr rows = expect_broadcast_to(flattened(cast(x, DType::int64)), {batch}, what);
  return unsqueeze(rows, {1, 2, 3});
}

void set_bounds(Request& request, const Attending& how) {
  const Expr query = request.inputs[Attention::kQuery];
  Builder& builder = query.builder();
  Expr own = iota_along(builder, query.dim(-2), 0, 2);
  if (how.offset) own = own + for_each_batch_row(how.offset, query.dim(0), "the queries' offset");
  // No window is wider than this, and a wider one could overflow.
  constexpr std::int64_t kWidest = std::int64_t{1} << 40;
  const auto keys = [&](std::int64_t count) {
    return builder.dim_scalar(std::min(count, kWidest));
  };
  Expr& end = request.inputs[Attention::kEnd];
  if (how.before) request.inputs[Attention::kBegin] = own - keys(*how.before);
  if (how.after) end = own + (keys(*how.after) + 1);
  if (how.key_lengths) {
    const Expr lengths = for_each_batch_row(how.key_lengths, query.dim(0), "the keys' lengths");
    end = end ? binary(Fn::Min, end, lengths) : lengths;
  }
  request.op.crops = how.hidden == -HUGE_VALF && (how.before || how.key_lengths);
}

// Gives the heads that share a key an axis of their own, along which the key repeats.
void group_heads(Exprs& inputs) {
  const Dim heads = inputs[Attention::kQuery].dim(1), groups = inputs[Attention::kKey].dim(1);
  if (heads == groups || groups == 1) return;
  if (groups == 0) invalid("the keys have no heads");
  inputs[Attention::kQuery].builder().require_equal(
      heads % groups, 0, fmt::format("the remainder of {} heads in {} groups", heads, groups));
  for (int input = 0; input < Attention::kInputs; ++input) {
    Expr& x = inputs[input];
    if (!x || x.rank() < 3) continue;
    const bool is_shared = input == Attention::kKey || input == Attention::kValue || x.dim(-3) == 1;
    const Shape split = is_shared ? Shape{x.dim(-3), 1} : Shape{groups, heads / groups};
    x = reshape(
        x, joined(joined(subshape(x.shape(), 0, x.rank() - 3), split), {x.dim(-2), x.dim(-1)}));
  }
}

Shape shape_of_scores(const Expr& query, const Expr& key) {
  return {query.dim(0), query.dim(1), query.dim(2), key.dim(2)};
}

Request request_for(const Expr& query, const Expr& key, const Expr& value, const Attending& how) {
  Builder& builder = query.builder();
  Request request{{.scale = how.scale.value_or(1),
                   .softcap = how.softcap,
                   .hidden = how.hidden,
                   .keeps_bias = how.keeps_hidden_bias,
                   .zeroes_empty_rows = how.zeroes_empty_rows}};
  const DType dtype = widened(query).dtype();
  int input = Attention::kQuery;
  for (const auto& [x, what] :
       {std::pair(query, "the query"), std::pair(key, "the key"), std::pair(value, "the value")}) {
    expect_rank(x, 4, what);
    expect_float(x, what);
    builder.require_equal(x.dim(0), query.dim(0), fmt::format("the batch size of {}", what));
    request.inputs[input++] = cast(x, dtype);
  }
  builder.require_equal(value.dim(1), key.dim(1), "the number of the value's heads");
  const Shape scores = shape_of_scores(query, key);
  if (how.bias)
    request.inputs[Attention::kBias] =
        expect_broadcast_to(cast(how.bias, dtype), scores, "the mask");
  if (how.mask)
    request.inputs[Attention::kMask] = expect_broadcast_to(how.mask, scores, "the mask");
  if (!how.scale) set_scale(request, {});
  set_bounds(request, how);
  group_heads(request.inputs);
  return request;
}

}  // namespace

Expr split_heads(const Expr& x, std::int64_t heads) {
  expect_rank(x, 3, "an operand with its heads side by side");
  x.builder().require_equal(
      x.dim(2) % positive(heads, "the number of heads"), 0,
      fmt::format("the remainder of {} features in {} heads", x.dim(2), heads));
  return transpose(reshape(x, {x.dim(0), x.dim(1), heads, x.dim(2) / heads}), {0, 2, 1, 3});
}

Expr merge_heads(const Expr& x) {
  return reshape(transpose(x, {0, 2, 1, 3}), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

Expr attention(const Expr& query, const Expr& key, const Expr& value, const Attending& how) {
  const Expr y = emit_request(request_for(query, key, value, how));
  return cast(reshape(y, {query.dim(0), query.dim(1), query.dim(2), value.dim(3)}), query.dtype());
}

AttentionScores attention_scores(const Expr& query, const Expr& key, const Attending& how) {
  const Request request = request_for(query, key, key, how);
  AttentionScores scores = scores_of(request.op, request.inputs);
  for (Expr* x : {&scores.scaled, &scores.capped, &scores.masked, &scores.weights}) {
    *x = cast(reshape(*x, shape_of_scores(query, key)), query.dtype());
  }
  return scores;
}

Expr dot_product_attention(const Expr& query, const Expr& key, const Expr& value, const Expr& mask,
                           const Expr& scale, bool causal) {
  for (const Expr& x : {query, key, value}) expect_rank_at_least(x, 2, "each operand");
  Request request;
  Exprs& in = request.inputs;
  std::ranges::copy(Exprs{widened(query), widened(key), widened(value)}, in.begin());
  set_scale(request, as_scalar(scale, "the scale"));
  request.op.keeps_product = request.op.keeps_bias = false;
  if (causal) set_bounds(request, {.after = 0});
  if (mask)
    in[mask.dtype() == DType::boolean ? Attention::kMask : Attention::kBias] = widened(mask);
  if (mask && mask.rank() > 2) {  // it may have axes that the others lack
    const Shape heads = subshape(mask.shape(), 0, mask.rank() - 2);
    in[Attention::kQuery] = expand(in[Attention::kQuery],
                                   query.builder().broadcast(query.shape(), joined(heads, {1, 1})));
  }
  return cast(emit_request(request), query.dtype());
}

Expr spelled_out(const Attention& op, Exprs inputs) {
  inputs.resize(Attention::kInputs);
  if (op.crops) {
    for (const auto input : {Attention::kKey, Attention::kValue})
      inputs[input] = cropped(inputs[input], inputs);
  }
  return matmul(scores_of(op, inputs).weights, inputs[Attention::kValue]);
}

}  // namespace nnc::ops
