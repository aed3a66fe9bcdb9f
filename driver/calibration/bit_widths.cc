// Rounding errors are about independent, so their powers add. Each tensor's is measured once, with
// all else as it was, and the tensors that save most for their noise go first.
#include "driver/calibration/bit_widths.h"

#include <algorithm>
#include <cmath>

#include "driver/system/console.h"

namespace nnc {
namespace {

constexpr std::size_t kMostTrials = 64;  // beyond which tensors are tried in groups

// An output's noise may grow to the larger of two multiples: of what is wanted, and of what it is.
struct Round {
  int from, to;  // bits
  double beyond_wanted, beyond_present;
};
// The first rounds the small layers' weights too. Integers are the aim, so it tolerates 6 dB more.
constexpr Round kRounds[] = {{TensorRange::kFloatBits, 16, 4, 4}, {16, 8, 1, 1.25}};

using Sizes = std::map<std::string, std::int64_t>;

struct Group {
  std::vector<std::string> tensors{};
  std::int64_t size = 0;
  Noise noise{};
  double cost = 0;  // the share of the noise that is allowed, for each element
};

// The largest share of `allowed` that an output takes. One that has no bound takes none.
double share_of(const Noise& noise, const Noise& allowed) {
  double share = 0;
  for (std::size_t port = 0; port < noise.size(); ++port) {
    if (std::isfinite(allowed[port]) && noise[port] > 0)
      share = std::max(share, noise[port] / allowed[port]);
  }
  return share;
}

Ranges with_bits(Ranges ranges, std::span<const Group> groups, int bits) {
  for (const Group& group : groups) {
    for (const std::string& tensor : group.tensors) ranges.tensors.at(tensor).bits = bits;
  }
  return ranges;
}

// Those of `sizes` that have `bits`. Names that sort together mostly belong together.
std::vector<Group> groups_with(const Ranges& ranges, Sizes sizes, int bits) {
  std::erase_if(sizes,
                [&](const auto& size) { return ranges.tensors.at(size.first).bits != bits; });
  std::vector<Group> groups(std::min(sizes.size(), kMostTrials));
  for (std::size_t place = 0; const auto& [tensor, size] : sizes) {
    Group& group = groups[place++ * groups.size() / sizes.size()];
    group.tensors.push_back(tensor);
    group.size += size;
  }
  return groups;
}

// Gives `bits` to as many of the groups as the noise allows.
Ranges narrowed(const Ranges& ranges, std::vector<Group> groups, int bits, const Trials& trials,
                const Noise& allowed) {
  const auto is_quiet = [&](const Ranges& tried) {
    return share_of(trials.against_float(trials.run(tried)), allowed) <= 1;
  };
  if (Ranges all = with_bits(ranges, groups, bits); is_quiet(all)) return all;

  const Trials::Outputs before = trials.run(ranges);
  ProgressBar bar;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    bar.show(static_cast<double>(i) / static_cast<double>(groups.size()));
    Group& group = groups[i];
    group.noise = Trials::between(trials.run(with_bits(ranges, {&group, 1}, bits)), before);
    group.cost = share_of(group.noise, allowed) / static_cast<double>(group.size + 1);
  }
  std::ranges::stable_sort(groups, {}, &Group::cost);

  Noise total = trials.against_float(before);
  std::vector<Group> taken;
  for (const Group& group : groups) {
    if (share_of(total + group.noise, allowed) > 1) continue;
    total += group.noise;
    taken.push_back(group);
  }
  // Where they did not quite add, the noisiest go back.
  std::ranges::stable_sort(taken, {}, [&](const Group& g) { return share_of(g.noise, allowed); });
  while (!taken.empty() && !is_quiet(with_bits(ranges, taken, bits))) taken.pop_back();
  return with_bits(ranges, taken, bits);
}

Ranges with_all(Ranges ranges, int bits) {
  for (auto& [tensor, range] : ranges.tensors) range.bits = range.bits.value_or(bits);
  return ranges;
}

}  // namespace

void choose_bit_widths(Ranges& ranges, const Trials& trials, double decibels) {
  // A function becomes a table only in 8 bits, so those round the most tensors.
  const Sizes sizes = trials.rounded(with_all(ranges, 8));
  for (const auto& [tensor, size] : sizes) ranges.tensors.at(tensor).bits = TensorRange::kFloatBits;

  const double wanted = std::pow(10, -decibels / 10);
  for (const auto& [from, to, beyond_wanted, beyond_present] : kRounds) {
    Noise allowed = trials.against_float(trials.run(ranges)) * beyond_present;
    for (double& noise : allowed) noise = std::max(noise, wanted * beyond_wanted);
    ranges = narrowed(ranges, groups_with(ranges, sizes, from), to, trials, allowed);
  }
}

}  // namespace nnc
