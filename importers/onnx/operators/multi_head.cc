// ONNX Runtime's Attention, QAttention and MultiHeadAttention.
#include "core/ops/attention.h"
#include "core/ops/matrix.h"
#include "core/ops/movement.h"
#include "core/ops/quantized.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {

std::optional<float> read_attention_scale(NodeReader& node) {
  const float scale = node.real("scale", 0);
  if (scale == 0) return std::nullopt;
  return scale;
}

namespace {

// A vector holds where each row's keys end. Where they start may follow, or else running totals.
Expr keys_between_bounds(const Expr& bounds, const Dim& batch, const Dim& keys) {
  const auto column = [&](const Dim& first) {
    return reshape(cast(slice(bounds, 0, first, batch), DType::int64), {batch, 1, 1});
  };
  const Expr position = bounds.builder().iota(keys);
  if (bounds.size() == 2 * batch) return both(column(batch) <= position, position < column(0));
  if (bounds.size() != 3 * batch + 2)
    bounds.builder().require_equal(bounds.size(), batch, "the size of the mask");
  return position < column(0);
}

// Booleans that broadcast to [B, heads, queries, keys].
Expr unpadded_keys(const Expr& mask, const Expr& query, const Dim& keys) {
  expect_integer(mask, "the mask");
  if (mask.rank() < 1 || mask.rank() > 3) unsupported("a mask of rank {}", mask.rank());
  if (mask.rank() == 1) return unsqueeze(keys_between_bounds(mask, query.dim(0), keys), {1});
  return 0 < unsqueeze(mask, mask.rank() == 2 ? Extents{1, 2} : Extents{1});
}

// The attributes that the three share.
struct MultiHead {
  explicit MultiHead(NodeReader& node)
      : heads(positive(node.integer("num_heads"), "num_heads")),
        scale(read_attention_scale(node)),
        padding_score(node.real("mask_filter_value", -10000)),
        is_causal(node.flag("unidirectional")) {}

  // Padding only lowers a score, so a row of nothing else still has a result.
  Attending attending(const Expr& query, const Expr& key, const Expr& mask, const Expr& bias,
                      const Dim& past) const {
    Builder& builder = query.builder();
    Attending how{.scale = scale, .bias = bias ? widened(bias) : bias};
    if (mask) {
      const Expr lowered =
          select(unpadded_keys(mask, query, key.dim(2)), builder.scalar(DType::float32, 0),
                 builder.scalar(DType::float32, padding_score));
      how.bias = bias ? how.bias + lowered : lowered;
    }
    if (!is_causal) return how;
    // A lone query sees every key, however many came with it.
    const Dim added = key.dim(2) - past;
    how.offset =
        builder.dim_scalar(added == query.dim(2) ? past : past + max(2 - query.dim(2), 0) * added);
    how.after = 0;
    // The future takes the place of padding, which may be as low.
    if (how.bias) how.hidden = std::numeric_limits<float>::lowest();
    how.keeps_hidden_bias = !mask;
    return how;
  }

  std::int64_t heads;
  std::optional<float> scale;
  float padding_score;
  bool is_causal;
};

// ---- Attention and QAttention, which project their input, and stack the keys on the values.

MultiHead read_projecting(NodeReader& node) {
  for (const char* name : {"do_rotary", "past_present_share_buffer"}) {
    if (node.flag(name)) unsupported("{} is not supported", name);
  }
  node.ignore("rotary_embedding_dim");
  return MultiHead(node);
}

struct ProjectedInputs {
  Expr projected, mask, past, bias{};
};

Exprs attend_to_self(const MultiHead& layer, const ProjectedInputs& in, const Extents& sizes,
                     bool gives_present) {
  expect_rank(in.projected, 3, "the input");
  const Exprs parts =
      split(in.projected, 2, sizes.empty() ? Shape(3, in.projected.dim(2) / 3) : to_shape(sizes));
  const Expr query = split_heads(parts[0], layer.heads);
  Expr key = split_heads(parts[1], layer.heads), value = split_heads(parts[2], layer.heads);
  Expr present = gives_present || in.past ? stack({key, value}, 0) : Expr();
  if (in.past) {
    expect_rank(in.past, 5, "the past");
    present = concat({in.past, present}, 3);
    key = element(present, 0, 0);
    value = element(present, 0, 1);
  }
  const Attending how = layer.attending(query, key, in.mask, in.bias, in.past ? in.past.dim(3) : 0);
  return {merge_heads(attention(query, key, value, how)), present};
}

Translation import_projecting_attention(NodeReader& node) {
  const Extents sizes = node.integers("qkv_hidden_sizes");
  if (!sizes.empty()) expect_count(sizes.size(), 3, "qkv_hidden_sizes");
  if (node.has_input(6)) unsupported("past_sequence_length is not supported");
  return [=, layer = read_projecting(node), gives_present = node.has_output(1)](const Exprs& in) {
    return attend_to_self(layer, {batched_gemm(in[0], in[1], in[2], {}), in[3], in[4], in[5]},
                          sizes, gives_present);
  };
}

Translation import_quantized_attention(NodeReader& node) {
  return [layer = read_projecting(node), gives_present = node.has_output(1)](const Exprs& in) {
    expect_float(in[2], "the bias");
    expect_rank(in[1], 2, "the weights");
    const Quantized x = checked_bytes(
        {in[0], as_scalar(in[3], "input_scale"), as_scalar(in[6], "input_zero_point")});
    const Expr projected =
        quantized_matmul(x, checked_bytes({in[1], in[4], in[7]}), cast(in[2], DType::float32));
    return attend_to_self(layer, {cast(projected, in[2].dtype()), in[5], in[8]}, {}, gives_present);
  };
}

// ---- MultiHeadAttention

// The query, the key and the value by head. Those that come so have their bias already.
Exprs biased_heads(const Exprs& in, std::int64_t heads) {
  const Expr& bias = in[3];
  if (bias) expect_rank(bias, 1, "the bias");
  expect_rank(in[0], 3, "the query");
  Exprs by_head;
  for (int i = 0; i < 3; ++i) {
    const Expr& x = in[i];
    if (x.rank() == 4) {
      by_head.push_back(x);
      continue;
    }
    expect_rank(x, 3, "the key or the value");
    by_head.push_back(
        split_heads(bias ? x + slice(bias, 0, i * in[0].dim(2), x.dim(2)) : x, heads));
  }
  return by_head;
}

Translation import_multi_head_attention(NodeReader& node) {
  if (!node.has_input(1) || !node.has_input(2))
    unsupported("a packed query, key or value is not supported");
  if (node.has_input(8) || node.has_input(9))
    unsupported("past_sequence_length and cache_indirection are not supported");
  if (node.has_input(6) != node.has_input(7)) invalid("past_key and past_value go together");
  return [layer = MultiHead(node), gives_scores = node.has_output(3)](const Exprs& in) {
    const Exprs heads = biased_heads(in, layer.heads);
    const Expr& query = heads[0];
    const Expr key = in[6] ? concat({in[6], heads[1]}, 2) : heads[1];
    const Expr value = in[7] ? concat({in[7], heads[2]}, 2) : heads[2];
    const Attending how = layer.attending(query, key, in[4], in[5], in[6] ? in[6].dim(2) : 0);
    Exprs results{merge_heads(attention(query, key, value, how)), key, value};
    if (!gives_scores) return results;
    const Expr scores = attention_scores(query, key, how).masked;
    results.push_back(
        binary(Fn::Max, scores, scalar_like(scores, std::numeric_limits<float>::lowest())));
    return results;
  };
}

constexpr Operator kMultiHeadOperators[] = {
    {"com.microsoft.Attention",
     1,
     {2, 7},
     2,
     import_projecting_attention,
     "no `do_rotary` or shared buffer"},
    {"com.microsoft.MultiHeadAttention",
     1,
     {1, 10},
     4,
     import_multi_head_attention,
     "no packed inputs or shared buffer"},
    {"com.microsoft.QAttention",
     1,
     {5, 9},
     2,
     import_quantized_attention,
     "no `do_rotary` or shared buffer"},
};

}  // namespace

OperatorTable multi_head_operators() { return kMultiHeadOperators; }

}  // namespace nnc::importer
