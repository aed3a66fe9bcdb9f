#include "core/lowering/sharing.h"

#include <algorithm>
#include <bit>

#include "kernels/tally.h"

namespace nnc {
namespace {

// About 3 microseconds, which is three times what it takes to hand a part over.
constexpr std::int64_t kLeastCostOfPart = 160'000;
constexpr std::int64_t kLeastCostOfPiece = 500'000;
// The last two are then a sixteenth of a part each.
constexpr std::int64_t kMostPiecesOfPart = 5;

// The outermost axis that cuts evenly enough.
std::optional<int> axis_to_cut(const View& out, std::int64_t parts) {
  constexpr std::int64_t kFewestInUnevenPart = 8;
  std::optional<int> symbolic;
  for (const std::int64_t axis : out.axis_order()) {
    const Dim& extent = out.shape[axis];
    const bool is_even = extent % parts == 0 || parts * kFewestInUnevenPart <= extent.typical();
    if (!is_even || out.strides[axis] == 0) continue;
    // A symbolic axis may turn out short, but is still better than to cut every row.
    if (extent.is_constant()) return symbolic && out.strides[axis] == 1 ? *symbolic : axis;
    if (!symbolic || is_likely_longer(extent, out.shape[*symbolic])) symbolic = axis;
  }
  return symbolic;
}

// Within a part: runs the body on each piece that it can get.
void take_pieces(Emitter& emit, const View& tally, const Dim& part, std::int64_t grains,
                 std::int64_t pieces, const std::function<void(const Dim&, const Dim&)>& body) {
  const std::int64_t parts = tally.shape[0].value();
  const View found = emit.allocate(DType::boolean, {}), edges = emit.allocate(DType::int64, {2});
  const auto take = [&] {
    emit.call("take_piece", {{"tally", tally},
                             {"found", found},
                             {"piece", edges},
                             {"part", part},
                             {"parts", parts},
                             {"grains", grains},
                             {"pieces", pieces}});
  };
  const auto edge = [&](int which) {
    const Symbol symbol = emit.new_symbol("edge", {which, grains - 1 + which});
    emit.assign(symbol, edges.at(0, which));
    emit.rule_out_failure();
    return Dim(symbol);
  };
  take();
  emit.repeat(parts * pieces, found, [&](const Dim&) {
    const Dim first = edge(0), end = edge(1);
    body(first, end);
    take();
  });
}

}  // namespace

Dim parts_worth(const Emitter& emit, const Dim& cost) {
  if (emit.threads() == 1) return 1;
  return max(min(cost / kLeastCostOfPart, emit.threads()), 1);
}

Stretch stretch_of_part(Emitter& emit, const Dim& extent, std::int64_t grain, const Dim& parts,
                        const Dim& part) {
  if (parts == 1) return {0, extent};
  if (parts.is_constant() && extent % (parts * grain) == 0) {
    return {extent / parts * part, extent / parts};
  }
  const Dim grains = ceil_div(extent, grain);
  const std::int64_t longest = min(extent, ceil_div(grains, parts) * grain).range().max;
  const Dim divisor = emit.define("parts", parts, parts.range());
  const Dim first = emit.define("first", grains * part / divisor, {0, grains.range().max}) * grain;
  const Dim end = min(extent, grains * (part + 1) / divisor * grain);
  return {first, emit.define("count", end - first, {0, longest})};
}

void cut_range(Emitter& emit, const Dim& extent, std::int64_t grain, const Dim& parts,
               const RangeEmitter& emit_part) {
  if (parts == 1) return emit_part(0, extent);
  const Dim count = max(min(parts, ceil_div(extent, grain)), 1);
  emit.parallel(count, [&](const Dim& part) {
    const Stretch own = stretch_of_part(emit, extent, grain, count, part);
    emit_part(own.first, own.count);
  });
}

void share_range(Emitter& emit, const Dim& extent, std::int64_t grain, const Dim& cost,
                 const RangeEmitter& emit_part) {
  cut_range(emit, extent, grain, parts_worth(emit, cost), emit_part);
}

void share_in_pieces(Emitter& emit, const Dim& extent, std::int64_t grain, const Dim& cost,
                     const Dim& most_pieces, const RangeEmitter& emit_part) {
  const std::int64_t parts = emit.threads();
  // Nested loops count against --max-iterations, which is for the model's own.
  if (parts == 1 || !extent.is_constant() || !emit.iterations().empty() ||
      !emit.profile().is_desktop()) {
    return share_range(emit, extent, grain, cost, emit_part);
  }
  const std::int64_t grains = ceil_div(extent, grain).value();
  const std::int64_t shortest_in_part =
      std::min({grains, most_pieces.range().min, cost.range().min / kLeastCostOfPiece}) / parts;
  if (shortest_in_part < 2) return share_range(emit, extent, grain, cost, emit_part);
  const std::int64_t pieces = std::min<std::int64_t>(
      std::bit_width(static_cast<std::uint64_t>(shortest_in_part)), kMostPiecesOfPart);

  const View tally = new_tally(emit, parts);
  emit.parallel(parts, [&](const Dim& part) {
    take_pieces(emit, tally, part, grains, pieces, [&](const Dim& first, const Dim& end) {
      const Dim count = min(end * grain, extent) - first * grain;
      emit_part(first * grain, emit.define("count", count, {1, extent.value()}));
    });
  });
}

View new_tally(Emitter& emit, std::int64_t parts) {
  View tally = emit.allocate(DType::int64, {parts, kernels::kTallyWords});
  emit.fill(tally, 0);
  return tally;
}

void share_views(Emitter& emit, const std::vector<View>& views, const Dim& cost,
                 const std::function<void(const std::vector<View>&)>& emit_part) {
  const Dim parts = parts_worth(emit, cost);
  if (parts == 1) return emit_part(views);
  const std::optional<int> axis = axis_to_cut(views.front(), parts.range().max);
  if (!axis) return emit_part(views);
  cut_range(emit, views.front().shape[*axis], 1, parts, [&](const Dim& first, const Dim& count) {
    std::vector<View> cut = views;
    for (View& view : cut) view = view.sliced(*axis, first, count);
    emit_part(cut);
  });
}

bool is_likely_longer(const Dim& inner, const Dim& outer) {
  const std::int64_t margin = inner.is_constant() ? 1 : 0;
  return outer.typical() + margin <= inner.typical();
}

}  // namespace nnc
