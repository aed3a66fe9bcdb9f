#include "core/lowering/sharing.h"

#include <algorithm>

namespace nnc {
namespace {

// About 3 microseconds, which is three times what it takes to hand a part over.
constexpr std::int64_t kLeastCostOfPart = 160'000;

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
