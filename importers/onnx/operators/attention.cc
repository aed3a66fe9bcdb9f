// Attention, with its cache.
#include "core/ops/attention.h"

#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

constexpr std::int64_t kFirstOpsetWithShortMasks = 24;
constexpr std::int64_t kFirstOpsetWithWindows = 25;

std::optional<std::int64_t> read_window_side(NodeReader& node, std::string_view name) {
  const std::int64_t size = node.opset() < kFirstOpsetWithWindows ? -1 : node.integer(name, -1);
  if (size < -1) invalid("{} is {}, but must be at least -1", name, size);
  if (size == -1) return std::nullopt;
  return size;
}

Attending read_attending(NodeReader& node) {
  node.dtype("softmax_precision");  // it is never narrower than float32
  Attending how{.scale = node.find<float>("scale"),
                .softcap = node.real("softcap", 0),
                .before = read_window_side(node, "left_window_size"),
                .after = read_window_side(node, "right_window_size"),
                .zeroes_empty_rows = true};
  if (node.flag("is_causal")) how.after = 0;
  return how;
}

Expr AttentionScores::*read_score_output(NodeReader& node) {
  constexpr Expr AttentionScores::*kModes[] = {&AttentionScores::scaled, &AttentionScores::capped,
                                               &AttentionScores::masked, &AttentionScores::weights};
  const std::int64_t mode = node.integer("qk_matmul_output_mode", 0);
  if (mode < 0 || mode >= std::ssize(kModes)) {
    invalid("qk_matmul_output_mode is {}, but must be from 0 to 3", mode);
  }
  return node.has_output(3) ? kModes[mode] : nullptr;
}

// It hides the keys that it does not reach.
Expr lengthened_mask(const Expr& mask, const Dim& keys) {
  if (mask.rank() == 0 || mask.dim(-1) == keys) return mask;
  mask.builder().require_at_least(keys, mask.dim(-1), "the number of keys under the mask");
  const bool is_boolean = mask.dtype() == DType::boolean;
  const Expr x = is_boolean ? mask : as_float(mask);
  const Shape more = joined(Shape(x.rank() - 1, 0), {keys - x.dim(-1)});
  return pad(x, Shape(x.rank(), 0), more, scalar_like(x, is_boolean ? 0 : -HUGE_VAL));
}

Expr with_heads(const Expr& x, std::optional<std::int64_t> heads, std::string_view attribute) {
  if (x.rank() != 3) return x;
  if (!heads) invalid("inputs with 3 dimensions need the attribute {}", attribute);
  return split_heads(x, *heads);
}

Translation import_attention(NodeReader& node) {
  enum { kQ, kK, kV, kMask, kPastKey, kPastValue, kKeyLengths };
  if (node.has_input(kPastKey) != node.has_input(kPastValue)) {
    invalid("past_key and past_value must be given together");
  }
  const auto query_heads = node.find<std::int64_t>("q_num_heads");
  const auto key_heads = node.find<std::int64_t>("kv_num_heads");
  const bool may_be_short = node.opset() >= kFirstOpsetWithShortMasks;
  return [=, attributes = read_attending(node), scores = read_score_output(node)](Builder& builder,
                                                                                  const Exprs& in) {
    Attending how = attributes;
    const Expr query = with_heads(in[kQ], query_heads, "q_num_heads");
    Expr key = with_heads(in[kK], key_heads, "kv_num_heads");
    Expr value = with_heads(in[kV], key_heads, "kv_num_heads");
    how.key_lengths = in[kKeyLengths];
    if (in[kPastKey]) {
      key = concat({in[kPastKey], key}, 2);
      value = concat({in[kPastValue], value}, 2);
      how.offset = builder.dim_scalar(in[kPastKey].dim(2));
    } else if (how.key_lengths) {
      how.offset = how.key_lengths - builder.dim_scalar(query.dim(2));
    }
    if (const Expr& mask = in[kMask]) {
      Expr& given = mask.dtype() == DType::boolean ? how.mask : how.bias;
      given = may_be_short ? lengthened_mask(mask, key.dim(2)) : mask;
    }
    const Expr y = attention(query, key, value, how);
    return Exprs{in[kQ].rank() == 3 ? merge_heads(y) : y, key, value,
                 scores ? attention_scores(query, key, how).*scores : Expr()};
  };
}

constexpr Operator kAttentionOperators[] = {{"Attention", 23, {3, 7}, 4, import_attention}};

}  // namespace

OperatorTable attention_operators() { return kAttentionOperators; }

}  // namespace nnc::importer
