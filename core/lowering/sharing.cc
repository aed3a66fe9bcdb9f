#include "core/lowering/sharing.h"

#include <algorithm>

namespace nnc {
namespace {

// About 15 microseconds, which is some ten times what it takes to hand a part over.
constexpr std::int64_t kLeastCostOfPart = 500'000;

std::int64_t parts_worth(const Emitter& emit, const Dim& cost) {
  if (!cost.is_constant()) return 1;
  return std::min<std::int64_t>(emit.options().threads, cost.value() / kLeastCostOfPart);
}

}  // namespace

void share_range(Emitter& emit, const Dim& extent, std::int64_t grain, const Dim& cost,
                 const std::function<void(const Dim& first, const Dim& count)>& part) {
  const std::int64_t grains = extent.is_constant() ? ceil_div(extent, grain).value() : 1;
  const std::int64_t parts = std::min(parts_worth(emit, cost), grains);
  if (parts <= 1) return part(0, extent);
  const auto edge = [&](std::int64_t i) { return min(extent, grains * i / parts * grain); };
  for (std::int64_t i = 0; i < parts; ++i) {
    part(edge(i), edge(i + 1) - edge(i));
    if (i > 0) emit.run_beside_previous();
  }
}

void share_views(Emitter& emit, const std::vector<View>& views, const Dim& cost,
                 const std::function<void(const std::vector<View>&)>& part) {
  const std::int64_t parts = parts_worth(emit, cost);
  if (parts <= 1) return part(views);
  const View& out = views.front();
  // The outermost axis that cuts evenly enough.
  constexpr std::int64_t kFewestInUnevenPart = 8;
  for (const std::int64_t axis : out.axis_order()) {
    const Dim& extent = out.shape[axis];
    const bool is_even = extent % parts == 0 || provably_le(parts * kFewestInUnevenPart, extent);
    if (!is_even || out.strides[axis] == 0) continue;
    return share_range(emit, extent, 1, cost, [&](const Dim& first, const Dim& count) {
      std::vector<View> cut = views;
      for (View& view : cut) view = view.sliced(static_cast<int>(axis), first, count);
      part(cut);
    });
  }
  part(views);
}

}  // namespace nnc
