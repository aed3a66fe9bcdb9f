// Attention, which is one call that reads its operands where they lie.
#include "core/lowering/lowering.h"
#include "core/lowering/sharing.h"
#include "kernels/attention_layout.h"

namespace nnc {
namespace {

// The result, and then the op's inputs.
constexpr const char* kAttentionFields[] = {"out",  "query", "key",   "value",
                                            "bias", "mask",  "begin", "end"};
constexpr std::size_t field_of(Attention::Input input) { return input + 1; }

// The kernel's loops over heads. An omitted operand has strides of zero.
LoopNest loops_over_heads(const std::vector<std::optional<View>>& operands) {
  const View& out = operands.front().value();
  const Shape heads(out.shape.begin(), out.shape.end() - 2);
  std::vector<View> starts;
  starts.reserve(operands.size());
  for (const std::optional<View>& x : operands) {
    starts.push_back(x ? x->only_axes(0, out.rank() - 2) : View{}.broadcast_to(heads));
  }
  LoopNest nest = merge_loops(starts);
  const auto repeats = [&](Attention::Input input) {
    return nest.strides[field_of(input)].back() == 0;
  };
  if (!repeats(Attention::kKey) || !repeats(Attention::kValue) || !repeats(Attention::kBegin) ||
      !repeats(Attention::kEnd)) {
    if (nest.extents.size() == kernels::kMaxRank) unsupported("the heads have too many axes");
    nest.extents.emplace_back(1);
    for (Shape& strides : nest.strides) strides.emplace_back(0);
  }
  return nest;
}

Operands head_matrices(const std::optional<View>& x, const Shape& strides) {
  const auto stride = [&](int from_end) -> Dim {
    if (!x) return 0;
    const int axis = x->rank() - from_end;
    return x->is_adjacent(axis) ? 1 : x->strides[axis];
  };
  return {{"data", x}, {"strides", strides}, {"row", stride(2)}, {"column", stride(1)}};
}

std::optional<View> room_to_widen(Emitter& emit, const View& stored) {
  if (stored.dtype == DType::float32) return std::nullopt;
  return emit.allocate(DType::float32,
                       {kernels::attention_keys(emit.profile()), stored.shape.back()});
}

Operands weight_rounding(DType weights) {
  if (weights == DType::float32) return {{"magnifier", 0.0F}, {"least", 0.0F}};
  if (weights == DType::float16) return {{"magnifier", 0x1p13F}, {"least", 0x1p-14F}};
  return {{"magnifier", 0x1p16F}, {"least", 0x1p-126F}};
}

// As the query is laid out, so that heads that came side by side go back without a copy.
Extents order_of_result(const View& query) {
  Extents order = query.axis_order();
  std::erase(order, query.rank() - 1);
  order.push_back(query.rank() - 1);
  return order;
}

}  // namespace

void Lowering::visit(const Attention& op) {
  const Shape& shape = result_type().shape;
  const auto for_every_head = [&](const View& x, const Dim& rows, const Dim& columns) {
    Shape target(shape.begin(), shape.end() - 2);
    target.insert(target.end(), {rows, columns});
    return x.broadcast_to(target);
  };
  const auto matrices = [&](Attention::Input index) {
    View x = input(index);
    const int rows = x.rank() - 2, columns = rows + 1;
    const bool fits = x.is_adjacent(columns) || (index != Attention::kQuery && x.is_adjacent(rows));
    if (!fits) x = emit_.copy_of(x);
    return for_every_head(x, x.shape[rows], x.shape[columns]);
  };
  const View query = matrices(Attention::kQuery), key = matrices(Attention::kKey);
  const View out = emit_.allocate(DType::float32, shape, order_of_result(query));
  const Dim &queries = shape[shape.size() - 2], &keys = key.shape[key.rank() - 2];
  const Dim &depth = key.shape.back(), &value_depth = shape.back();

  std::vector<std::optional<View>> views{out, query, key, matrices(Attention::kValue)};
  views.resize(std::size(kAttentionFields));
  for (const auto index :
       {Attention::kBias, Attention::kMask, Attention::kBegin, Attention::kEnd}) {
    if (const std::optional<View> x = optional_input(index)) {
      views[field_of(index)] = for_every_head(*x, queries, index < Attention::kBegin ? keys : 1);
    }
  }
  const LoopNest heads = loops_over_heads(views);
  const Dim rows = product(heads.extents) * queries;
  Operands operands{{"rank", heads.extents.size()},
                    {"extents", heads.extents},
                    {"queries", queries},
                    {"keys", keys},
                    {"depth", depth},
                    {"value_depth", value_depth},
                    {"scale", op.scale},
                    {"softcap", op.softcap},
                    {"hidden", op.hidden},
                    {"rounding", weight_rounding(op.weights)},
                    {"keeps_product", op.keeps_product},
                    {"keeps_bias", op.keeps_bias},
                    {"zeroes_empty_rows", op.zeroes_empty_rows},
                    {"zeroes_nan_rows", op.zeroes_nan_rows},
                    {"crops", op.crops},
                    {"all_shares", rows}};
  const auto operand = [&](std::size_t i) { return head_matrices(views[i], heads.strides[i]); };
  for (std::size_t i = 0; i < views.size(); ++i) {
    const bool is_stored = i == field_of(Attention::kKey) || i == field_of(Attention::kValue);
    if (!is_stored) operands.emplace_back(kAttentionFields[i], operand(i));
  }

  const Profile& profile = emit_.profile();
  const Shape scratch_shape{depth + value_depth + kernels::attention_extras(profile),
                            kernels::kAttentionVectors * profile.panel_width};
  // A lone query waits for each key to be read.
  const Dim cost = (rows + product(heads.extents) * kElementCost) * keys * (depth + value_depth);
  const Dim most_pieces = rows / scratch_shape.back();  // of a block of queries each
  share_in_pieces(emit_, rows, 1, cost, most_pieces, [&](const Dim& first, const Dim& count) {
    std::optional<View> scratch;
    if (queries != 1) scratch = emit_.allocate(DType::float32, scratch_shape);
    Operands part{{"first_share", first}, {"shares", count}, {"scratch", scratch}};
    for (const std::size_t i : {field_of(Attention::kKey), field_of(Attention::kValue)}) {
      const std::optional<View> room = room_to_widen(emit_, views[i].value());
      part.emplace_back(kAttentionFields[i], Operands{{"all", operand(i)}, {"widened", room}});
    }
    emit_.call("attention", operands + part);
  });
  result(out);
}

}  // namespace nnc
