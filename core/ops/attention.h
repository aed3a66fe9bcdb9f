// Scaled dot-product attention. A cache is a `concat` of the past and the new keys in front of it.
#pragma once

#include <cmath>
#include <optional>

#include "core/ops/basics.h"

namespace nnc::ops {

// [B, S, heads * D] as [B, heads, S, D], and back.
Expr split_heads(const Expr& x, std::int64_t heads);
Expr merge_heads(const Expr& x);

// Every tensor here may be omitted.
struct Attending {
  std::optional<float> scale{};  // of the products; by default 1 / sqrt(D)
  float softcap = 0;             // unless 0, a scaled product p becomes softcap * tanh(p / softcap)
  Expr bias{};                   // is then added. Numbers that broadcast to [B, H, queries, keys]

  // Query i stands at key i + offset. It sees the keys that all of these allow.
  Expr offset{};                         // integers, one or [B]; by default 0
  std::optional<std::int64_t> before{};  // how many keys before its own
  std::optional<std::int64_t> after{};   // how many after it: 0 is causal
  Expr key_lengths{};                    // integers [B]: the rest of the keys are padding
  Expr mask{};                           // booleans that broadcast as the bias does; true allows

  // Is added to the scores of the other keys. If it is -inf, then padding and what lies before
  // every query's window are never read, and may hold anything.
  float hidden = -HUGE_VALF;
  bool keeps_hidden_bias = true;   // or else `hidden` is added in its place
  bool zeroes_empty_rows = false;  // a query with -inf added to every score gives 0, and not NaN
};

// query [B, H, queries, D], key [B, G, keys, D], value [B, G, keys, E]  ->  [B, H, queries, E]
// Each run of H / G heads shares a key and a value. The result has the query's type.
Expr attention(const Expr& query, const Expr& key, const Expr& value, const Attending& how);

// What lies between the two products, each [B, H, queries, keys] in the query's type. Only those
// that the model uses are computed.
struct AttentionScores {
  Expr scaled, capped, masked, weights;
};
AttentionScores attention_scores(const Expr& query, const Expr& key, const Attending& how);

// The same over any leading axes [..., positions, features], which broadcast. The `scale`? is a
// tensor, and the `mask`? is added unless it is boolean.
Expr dot_product_attention(const Expr& query, const Expr& key, const Expr& value, const Expr& mask,
                           const Expr& scale, bool causal);

// What the op class means, in products and a softmax of any float type.
Expr spelled_out(const Attention& op, Exprs inputs);

}  // namespace nnc::ops
