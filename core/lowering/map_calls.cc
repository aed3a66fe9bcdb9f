#include "core/lowering/map_calls.h"

#include <algorithm>

#include "core/lowering/sharing.h"

namespace nnc {
namespace {

constexpr std::size_t kSweepArrays = 4;  // as in kernels/sweep.h
constexpr std::size_t kLeastSweepRank = 2;

int varying_axes(const View& view) {
  int count = 0;
  for (int axis = 0; axis < view.rank(); ++axis)
    count += view.shape[axis] != 1 && view.strides[axis] != 0;
  return count;
}

// Whether writing over `source` would change what is yet to be read through `other`.
bool overlaps_differently(const View& source, const View& other) {
  return source.address.space == other.address.space &&
         source.address.index == other.address.index &&
         (source.address.offset != other.address.offset || source.shape != other.shape ||
          source.strides != other.strides);
}

// Short rows that follow one another are one loop, unless an operand is stretched across them. Only
// a run knows that, so the extents are expressions that join the rows in the runs where it is not.
void join_rows_unless_stretched(LoopNest& nest) {
  constexpr std::int64_t kLongRow = 256;
  const std::size_t inner = nest.extents.size() - 1;
  if (inner == 0 || !provably_lt(nest.extents[inner], kLongRow)) return;
  Dim& rows = nest.extents[inner - 1];
  Dim& length = nest.extents[inner];
  Dim apart = 0;
  for (const Shape& strides : nest.strides) {
    apart = max(apart, differs(strides[inner - 1], strides[inner] * length));
  }
  if (apart.evaluate([](const Symbol& symbol) { return symbol.range.max; }) != 0) return;
  length *= rows - apart * (rows - 1);
  rows = 1 + apart * (rows - 1);
}

}  // namespace

Operands sweep_over(const std::vector<View>& views, std::size_t leader) {
  LoopNest nest = merge_loops_in_memory_order(views, leader);
  join_rows_unless_stretched(nest);
  Shape extents(nest.extents.rbegin(), nest.extents.rend());
  Shape strides;
  for (std::size_t loop = extents.size(); loop-- > 0;) {
    for (std::size_t array = 0; array < kSweepArrays; ++array) {
      strides.push_back(array < views.size() ? nest.strides[array][loop] : 0);
    }
  }
  while (!strides.empty() && strides.back() == 0) strides.pop_back();
  if (extents.size() < kLeastSweepRank) extents.resize(kLeastSweepRank, 1);
  return {{"rank", extents.size()}, {"extents", extents}, {"strides", strides}};
}

void emit_map(Emitter& emit, std::string_view kernel, const std::vector<View>& operands,
              const View& out, const MapParameters& parameters, std::string_view problem) {
  std::vector<View> views{out};
  for (const View& operand : operands) views.push_back(operand.broadcast_to(out.shape));
  const Dim cost = out.size() * kElementCost * std::ssize(views);
  share_views(emit, views, cost, [&](const std::vector<View>& part) {
    const Operands fields{
        {"options", parameters.options}, {"alpha", parameters.alpha},
        {"beta", parameters.beta},       {"sweep", sweep_over(part)},
        {"out", part.front()},           {"in", std::vector(part.begin() + 1, part.end())}};
    emit.call(kernel, fields, problem);
  });
}

View allocate_like(Emitter& emit, const Type& type, const std::vector<View>& operands) {
  std::vector<View> views;
  views.reserve(operands.size());
  for (const View& operand : operands) views.push_back(operand.broadcast_to(type.shape));
  // Of equals, a constant yields, since its layout is not one that a neighbouring call chose.
  const auto weight = [](const View& view) {
    return 2 * varying_axes(view) + !Emitter::is_constant(view);
  };
  return emit.allocate(type.dtype, type.shape, std::ranges::max(views, {}, weight).axis_order());
}

void allow_in_place(Emitter& emit, const std::vector<View>& operands, const View& out) {
  for (const View& source : operands) {
    const auto conflicts = [&](const View& other) { return overlaps_differently(source, other); };
    if (source.dtype == out.dtype && source.shape == out.shape &&
        std::ranges::none_of(operands, conflicts)) {
      emit.allow_in_place(source, out);
    }
  }
}

}  // namespace nnc
