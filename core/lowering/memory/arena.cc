#include "core/lowering/memory/arena.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "runtime/dim.h"

namespace nnc::memory {
namespace {

// Careful layouts look at pairs of leases that live at once, and all together at this many.
constexpr std::int64_t kMostPairsVisited = 1 << 21;

// Hands out pieces of the arena, best fit first, and grows it only when nothing fits.
class FreeList {
 public:
  std::int64_t take(std::int64_t size) {
    if (const auto fit = by_size_.lower_bound({size, 0}); fit != by_size_.end()) {
      const auto [hole, offset] = *fit;
      erase_hole(offset);
      if (hole > size) add_hole(offset + size, hole - size);
      return offset;
    }
    const std::int64_t offset = erase_hole_ending_at(size_);
    size_ = (Dim(offset) + size).value();
    return offset;
  }

  void give_back(std::int64_t offset, std::int64_t size) {
    std::int64_t end = offset + size;
    if (holes_.contains(end)) end += erase_hole(end);
    const std::int64_t begin = erase_hole_ending_at(offset);
    add_hole(begin, end - begin);
  }

  std::int64_t size() const { return size_; }

 private:
  void add_hole(std::int64_t offset, std::int64_t size) {
    holes_[offset] = size;
    by_size_.insert({size, offset});
  }

  std::int64_t erase_hole(std::int64_t offset) {
    const std::int64_t size = holes_.extract(offset).mapped();
    by_size_.erase({size, offset});
    return size;
  }

  // Returns where that hole began, or `end` if there is none.
  std::int64_t erase_hole_ending_at(std::int64_t end) {
    const auto next = holes_.lower_bound(end);
    if (next == holes_.begin()) return end;
    const auto [offset, size] = *std::prev(next);
    return offset + size == end ? end - erase_hole(offset) : end;
  }

  std::map<std::int64_t, std::int64_t> holes_;
  std::set<std::pair<std::int64_t, std::int64_t>> by_size_;
  std::int64_t size_ = 0;
};

template <class Key>
std::vector<int> leases_by(const std::vector<Lease>& leases, const Key& key) {
  std::vector<int> order(leases.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int lease) { return key(leases[lease]); });
  return order;
}

// Visits the leases' beginnings and ends in time. Of those that begin at once, the larger go first.
template <class Begin, class End>
void sweep_leases(const std::vector<Lease>& leases, const Begin& begin, const End& end) {
  const std::vector<int> by_end = leases_by(leases, [](const Lease& lease) { return lease.last; });
  auto ending = by_end.begin();
  for (const int lease :
       leases_by(leases, [](const Lease& lease) { return std::pair(lease.first, -lease.size); })) {
    while (leases[*ending].last < leases[lease].first) end(*ending++);
    begin(lease);
  }
}

Packing pack_in_time(const std::vector<Lease>& leases) {
  FreeList free;
  std::vector<std::int64_t> offsets(leases.size());
  sweep_leases(
      leases, [&](int lease) { offsets[lease] = free.take(leases[lease].size); },
      [&](int lease) { free.give_back(offsets[lease], leases[lease].size); });
  return {std::move(offsets), free.size()};
}

std::int64_t count_pairs(const std::vector<Lease>& leases) {
  std::int64_t pairs = 0, alive = 0;
  sweep_leases(
      leases, [&](int) { pairs += alive++; }, [&](int) { --alive; });
  return pairs;
}

// Gives each lease in turn the lowest place that those before it leave.
class FirstFit {
 public:
  explicit FirstFit(const std::vector<Lease>& leases) : leases_(leases), rivals_(leases.size()) {
    std::vector<int> alive;
    const auto begin = [&](int lease) {
      rivals_[lease] = alive;
      for (const int other : alive) rivals_[other].push_back(lease);
      alive.push_back(lease);
    };
    sweep_leases(leases, begin, [&](int lease) { std::erase(alive, lease); });
  }

  Packing pack(const std::vector<int>& order) const {
    Packing packing{std::vector<std::int64_t>(leases_.size(), -1)};
    std::vector<Range> taken;  // offsets strictly between the ends
    for (const int lease : order) {
      taken.clear();
      for (const int rival : rivals_[lease]) {
        const std::int64_t at = packing.offsets[rival];
        if (at >= 0) taken.push_back({at - distance(lease, rival), at + distance(rival, lease)});
      }
      std::ranges::sort(taken, {}, &Range::min);
      std::int64_t offset = 0;
      for (const Range& range : taken) {
        if (range.min < offset) offset = std::max(offset, range.max);
      }
      packing.offsets[lease] = offset;
      packing.size = std::max(packing.size, offset + leases_[lease].size);
    }
    return packing;
  }

 private:
  // How far `lower` must start before `upper`.
  std::int64_t distance(int lower, int upper) const {
    const Lease& lease = leases_[lower];
    const bool overlaps = lease.overlap && lease.overlap->other == upper;
    return overlaps ? std::min(lease.overlap->lead, lease.size) : lease.size;
  }

  const std::vector<Lease>& leases_;
  std::vector<std::vector<int>> rivals_;  // those that live at the same time
};

}  // namespace

std::int64_t peak_of(const std::vector<Lease>& leases) {
  Dim alive = 0;
  std::int64_t peak = 0;
  sweep_leases(
      leases, [&](int lease) { peak = std::max(peak, (alive += leases[lease].size).value()); },
      [&](int lease) { alive -= leases[lease].size; });
  return peak;
}

Packing pack(const std::vector<Lease>& leases, int attempts) {
  Packing best = pack_in_time(leases);
  const auto overlaps = [](const Lease& lease) { return lease.overlap.has_value(); };
  const std::int64_t least = std::ranges::any_of(leases, overlaps) ? 0 : peak_of(leases);
  if (best.size == least) return best;
  std::int64_t left = std::min<std::int64_t>(
      attempts, kMostPairsVisited / (count_pairs(leases) + std::ssize(leases)));
  if (left == 0) return best;

  // The largest go first. Then whichever ended up on top chooses first in the next attempt.
  const FirstFit first_fit(leases);
  std::vector<int> order = leases_by(leases, [](const Lease& lease) { return -lease.size; });
  for (; left > 0 && best.size > least; --left) {
    const Packing packing = first_fit.pack(order);
    if (packing.size < best.size) best = packing;
    const auto top = std::ranges::find_if(order, [&](int lease) {
      return packing.offsets[lease] + leases[lease].size == packing.size;
    });
    std::rotate(order.begin(), top, top + 1);
  }
  return best;
}

}  // namespace nnc::memory
