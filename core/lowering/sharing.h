// Splits a call between threads, where it is large enough for that to pay.
#pragma once

#include <functional>
#include <vector>

#include "core/lowering/emitter.h"

namespace nnc {

// What it costs to read or write an element, in multiply-adds.
inline constexpr std::int64_t kElementCost = 8;

// Cuts 0..extent into runs of whole `grain`s. `part` adds exactly one call for each, and those
// calls write apart. `cost` is that of all of them, in multiply-adds.
void share_range(Emitter& emit, const Dim& extent, std::int64_t grain, const Dim& cost,
                 const std::function<void(const Dim& first, const Dim& count)>& part);

// Cuts views of one shape along an outer axis of the first, which is the one that is written.
void share_views(Emitter& emit, const std::vector<View>& views, const Dim& cost,
                 const std::function<void(const std::vector<View>&)>& part);

}  // namespace nnc
