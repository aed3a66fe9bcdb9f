// ONNX Runtime's operators for decoders: GroupQueryAttention and RotaryEmbedding.
#include "core/ops/attention.h"
#include "core/ops/counted_cache.h"
#include "core/ops/movement.h"
#include "core/ops/reduction.h"
#include "core/ops/rotary.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

Translation import_rotary_embedding(NodeReader& node) {
  const bool interleaved = node.flag("interleaved");
  const std::int64_t heads = node.integer("num_heads", 0);
  const std::int64_t turned = node.integer("rotary_embedding_dim", 0);
  if (node.real("scale", 1) != 1) unsupported("a scale other than 1 is not supported");
  node.ignore("is_packed_batching");  // the positions say it all
  return [=](const Exprs& in) {
    const Expr &x = in[0], &ids = in[1], &cosines = in[2];
    expect_rank(cosines, 2, "cos_cache");
    const Dim width = 2 * cosines.dim(1);
    const auto rotated = [&](const Expr& by_head) {
      x.builder().require_equal(turned == 0 ? by_head.dim(3) : turned, width, "what turns");
      const Expr positions =
          ids.rank() < 2 ? counting_from(as_scalar(ids, "position_ids"), by_head.dim(2)) : ids;
      return rotate_by_position(by_head, positions, cosines, in[3], interleaved);
    };
    if (x.rank() == 4) return rotated(x);
    expect_rank(x, 3, "the input");
    const std::int64_t count =
        turned == 0 ? (x.dim(2) / max(width, 1)).value() : positive(heads, "num_heads");
    return merge_heads(rotated(split_heads(x, positive(count, "the number of heads"))));
  };
}

class GroupQueryAttention {
 public:
  explicit GroupQueryAttention(NodeReader& node)
      : heads_(positive(node.integer("num_heads"), "num_heads")),
        groups_(positive(node.integer("kv_num_heads"), "kv_num_heads")),
        rotates_(node.flag("do_rotary")),
        interleaved_(node.flag("rotary_interleaved")),
        is_smooth_(node.integer("smooth_softmax", 0) == 1),
        shown_(node.has_output(3) ? node.integer("qk_output", kNothing) : kNothing) {
    node.ignore("qk_output");
    how_.scale = read_attention_scale(node);
    how_.softcap = std::max(node.real("softcap", 0), 0.0F);
    if (node.flag("causal", true)) how_.after = 0;
    if (const std::int64_t window = node.integer("local_window_size", -1); window != -1) {
      if (!how_.after) invalid("local_window_size needs causal attention");
      how_.before = positive(window, "local_window_size") - 1;
    }
    refuse_extensions(node);
    if (!node.has_input(kLasts) || !node.has_input(kTotal))
      invalid("it needs seqlens_k and total_sequence_length");
    if (node.has_input(kPastKey) != node.has_input(kPastValue))
      invalid("past_key and past_value go together");
    if (rotates_ && !(node.has_input(kCosines) && node.has_input(kSines)))
      invalid("do_rotary needs cos_cache and sin_cache");
  }

  Exprs operator()(const Exprs& in) const {
    Exprs heads = split_operands(in);
    Expr &query = heads[kQuery], &key = heads[kKey], &value = heads[kValue];
    const CountedCache cache = count_cache(in, query, key);
    for (Expr* x : {&query, &key}) {
      if (!rotates_ || x->dim(2) == 0) continue;
      const Expr positions = positions_of(in[kPositions], cache, query.dim(2));
      *x = rotate_by_position(*x, positions, in[kCosines], in[kSines], interleaved_);
    }
    key = cache.extended(in[kPastKey], key);
    value = cache.extended(in[kPastValue], value);

    Attending how = how_;
    how.offset = cache.starts();
    how.key_lengths = cache.partial_lengths();
    how.zeroes_empty_rows = how.before && how.key_lengths;  // a window of nothing but padding
    how.bias = in[kBias];
    if (how.bias && cache.is_buffer())
      how.bias = pad_axis(how.bias, -1, 0, key.dim(2) - how.bias.dim(-1));
    Expr y = attention(query, key, value, how);
    if (!is_smooth_ && !in[kSinks] && shown_ == kNothing) return {merge_heads(y), key, value};

    const AttentionScores scores = attention_scores(widened(query), widened(key), how);
    const Expr share = share_beside_sink(scores.masked, in[kSinks]);
    y = cast(widened(y) * share, y.dtype());
    Expr shown = shown_scores(scores, share);
    if (shown && cache.is_buffer())
      shown = slice(shown, 3, 0, single_dim(in[kTotal], "total_sequence_length"));
    return {merge_heads(y), key, value, shown ? cast(shown, y.dtype()) : shown};
  }

 private:
  // clang-format off
  enum Input {
    kQuery, kKey, kValue, kPastKey, kPastValue, kLasts, kTotal, kCosines, kSines, kPositions,
    kBias, kSinks, kKeyScale, kValueScale, kQueryNorm, kKeyNorm, kQueryLengths
  };
  // clang-format on
  enum Shown : std::int64_t { kNothing, kBeforeSoftmax, kAfterSoftmax };

  static void refuse_extensions(NodeReader& node) {
    for (const char* name : {"k_quant_type", "v_quant_type"}) node.choice<int>(name, {{"NONE", 0}});
    if (node.integer("kv_cache_bit_width", 0) != 0 || node.has_input(kKeyScale) ||
        node.has_input(kValueScale)) {
      unsupported("a quantized cache is not supported");
    }
    if (node.flag("sliding_window_cache")) unsupported("sliding_window_cache is not supported");
    if (node.has_input(kQueryLengths)) unsupported("query_seqlens is not supported");
    if (node.has_input(kQueryNorm) || node.has_input(kKeyNorm))
      unsupported("q_norm_weight and k_norm_weight are not supported");
    for (const char* name : {"qk_norm_epsilon", "q_norm_epsilon", "k_norm_epsilon"})
      node.ignore(name);
  }

  // Without a key, the query holds the heads of all three.
  Exprs split_operands(const Exprs& in) const {
    if (!in[kKey] && !in[kValue]) {
      const Dim all = Dim(heads_) + groups_ + groups_;
      return split(split_heads(in[kQuery], all.value()), 1, {heads_, groups_, groups_});
    }
    if (!in[kKey] || !in[kValue]) invalid("key and value go together");
    return {split_heads(in[kQuery], heads_), split_heads(in[kKey], groups_),
            split_heads(in[kValue], groups_)};
  }

  // A layer with no keys of its own reads the cache that another has filled.
  static CountedCache count_cache(const Exprs& in, const Expr& query, const Expr& key) {
    const bool is_filled = in[kPastKey] && key.dim(2) == 0;
    if (!is_filled)
      query.builder().require_equal(key.dim(2), query.dim(2), "the length of the key");
    expect_integer(in[kLasts], "seqlens_k");
    expect_integer(in[kTotal], "total_sequence_length");
    query.builder().require_equal(in[kLasts].size(), query.dim(0), "the size of seqlens_k");
    if (in[kPastKey]) expect_rank(in[kPastKey], 4, "past_key");
    return {reshape(in[kLasts], {query.dim(0)}) + 1, as_scalar(in[kTotal], "total_sequence_length"),
            in[kPastKey] ? in[kPastKey].dim(2) : 0, query.dim(2), is_filled};
  }

  // A first step reads only the first of the ids, and counts on from it.
  static Expr positions_of(const Expr& ids, const CountedCache& cache, const Dim& count) {
    if (!ids) return counting_from(cache.starts(), count);
    expect_rank(ids, 2, "position_ids");
    return select(cache.is_first_step(), counting_from(slice(flattened(ids), 0, 0, 1), count),
                  cast(slice_between(ids, 1, 0, count), DType::int64));
  }

  // A sink is one more score in each head's softmax, with no value. A smooth softmax has one of 0.
  Expr share_beside_sink(const Expr& scores, const Expr& sinks) const {
    if (!sinks && !is_smooth_) return scalar_like(scores, 1);
    const Expr level = log_sum_exp(scores, {3});
    if (!sinks) return unary(Fn::Sigmoid, level);
    expect_shape(sinks, {heads_}, "head_sink");
    return unary(Fn::Sigmoid, level - reshape(cast(sinks, level.dtype()), {heads_, 1, 1}));
  }

  Expr shown_scores(const AttentionScores& scores, const Expr& share) const {
    if (shown_ == kAfterSoftmax) return scores.weights * share;
    if (shown_ != kBeforeSoftmax) return {};
    return select(equals(scores.masked, -HUGE_VAL), scalar_like(scores.masked, 0), scores.masked);
  }

  std::int64_t heads_, groups_;
  bool rotates_, interleaved_, is_smooth_;
  std::int64_t shown_;
  Attending how_;
};

Translation import_group_query_attention(NodeReader& node) { return GroupQueryAttention(node); }

constexpr Operator kGroupedQueryOperators[] = {
    {"com.microsoft.GroupQueryAttention",
     1,
     {1, 17},
     4,
     import_group_query_attention,
     "no quantized or sliding cache, norms or `query_seqlens`"},
    {"com.microsoft.RotaryEmbedding", 1, {4, 4}, 1, import_rotary_embedding, "`scale` 1 only"},
};

}  // namespace

OperatorTable grouped_query_operators() { return kGroupedQueryOperators; }

}  // namespace nnc::importer
