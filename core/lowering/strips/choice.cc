#include "core/lowering/strips/choice.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/lowering/strips/estimates.h"

namespace nnc::strips {
namespace {

constexpr std::size_t kLongestChain = 12;
// A large graph gets shorter chains, so that no more than about this many are tried.
constexpr std::size_t kMostChainsTried = 20'000;

class Chooser {
 public:
  Chooser(const Graph& graph, const std::vector<const Node*>& nodes, const Options& options)
      : nodes_(nodes),
        profile_(*options.target),
        threads_(options.threads),
        estimator_(graph, nodes, options) {}

  std::vector<Strips> choose() {
    list_ways();
    std::vector<Strips> chosen;
    for (const Way* way : quickest_within(saves_ram() ? least_peak() : HUGE_VAL).ways) {
      if (way->scale > 0) chosen.push_back({*chain_of(way->begin, way->end), way->scale});
    }
    return chosen;
  }

 private:
  // A way to run some consecutive nodes.
  struct Way {
    std::size_t begin, end;
    std::int64_t scale;  // of the strips, or 0 for one node as a whole
    Estimate estimate;
  };

  struct Path {
    double overhead = HUGE_VAL;
    std::vector<const Way*> ways{};
  };

  bool saves_ram() const { return profile_.scarce == kernels::Scarce::ram; }

  std::optional<Chain> chain_of(std::size_t begin, std::size_t end) const {
    std::vector<Layer> layers;
    layers.reserve(end - begin);
    for (std::size_t position = begin; position < end; ++position) {
      layers.push_back(*layers_[position]);
    }
    return Chain::of(std::move(layers), /*has_bands=*/threads_ > 1,
                     [&](const Value* value) { return estimator_.is_needed_from(end, value); });
  }

  // In the order of their beginnings.
  void list_ways() {
    layers_.reserve(nodes_.size());
    for (const Node* node : nodes_) layers_.push_back(as_layer(*node));
    const std::size_t count = std::ranges::count_if(layers_, &std::optional<Layer>::has_value);
    const std::size_t longest = std::min(kMostChainsTried / (count + 1) + 1, kLongestChain);
    for (std::size_t begin = 0; begin < nodes_.size(); ++begin) {
      ways_.push_back({begin, begin + 1, 0, estimator_.alone(begin, layers_[begin])});
      bool slides = false, helps = saves_ram();
      for (std::size_t end = begin + 1; end <= std::min(begin + longest, nodes_.size()); ++end) {
        if (!layers_[end - 1]) break;
        slides |= layers_[end - 1]->slides;
        // A cache gains only from the images inside a chain.
        if (slides && helps) list_strips(begin, end);
        if (!saves_ram() && !(helps = misses_cache(profile_, nodes_[end - 1]->outputs[0]))) break;
      }
    }
  }

  // Where time is scarce these are 2^k and 3 * 2^k, which suit the tiles of the kernels.
  std::int64_t next_scale(std::int64_t scale) const {
    if (saves_ram()) return scale + scale / 4 + 1;
    return scale + std::max<std::int64_t>(std::bit_floor<std::uint64_t>(scale) / 2, 1);
  }

  void list_strips(std::size_t begin, std::size_t end) {
    const std::optional<Chain> chain = chain_of(begin, end);
    if (!chain) return;
    const Image& result = chain->result();
    for (std::int64_t scale = 1; scale * result.rate < result.rows().typical();
         scale = next_scale(scale)) {
      const std::optional<Estimate> estimate = estimator_.in_strips(begin, *chain, scale);
      if (!estimate) return;
      ways_.push_back({begin, end, scale, *estimate});
    }
  }

  // The shortest path through the nodes, by the ways that need no more than `bytes`.
  Path quickest_within(double bytes) const {
    std::vector<double> overheads(nodes_.size() + 1, HUGE_VAL);
    std::vector<const Way*> arrivals(nodes_.size() + 1);
    overheads[0] = 0;
    for (const Way& way : ways_) {
      const double overhead = overheads[way.begin] + way.estimate.overhead;
      if (way.estimate.bytes > bytes || overhead >= overheads[way.end]) continue;
      overheads[way.end] = overhead;
      arrivals[way.end] = &way;
    }
    Path path{overheads.back()};
    for (const Way* way = arrivals.back(); way; way = arrivals[way->begin])
      path.ways.push_back(way);
    std::ranges::reverse(path.ways);
    return path;
  }

  double least_peak() const {
    const double allowed =
        quickest_within(HUGE_VAL).overhead + estimator_.arithmetic() * profile_.time_for_ram / 100;
    std::vector<double> peaks{HUGE_VAL};
    for (const Way& way : ways_) peaks.push_back(way.estimate.bytes);
    std::ranges::sort(peaks);
    return *std::ranges::partition_point(
        peaks, [&](double bytes) { return quickest_within(bytes).overhead > allowed; });
  }

  const std::vector<const Node*>& nodes_;
  const Profile& profile_;
  const int threads_;
  const Estimator estimator_;
  std::vector<std::optional<Layer>> layers_;  // for each node
  std::vector<Way> ways_;
};

}  // namespace

std::vector<Strips> choose(const Graph& graph, const std::vector<const Node*>& nodes,
                           const Options& options) {
  const Profile& profile = *options.target;
  const auto may_gain = [&](const Node* node) {
    const bool slides = node->op.as<Conv>() || node->op.as<IntegerConv>() || node->op.as<Pool>();
    return slides &&
           (profile.scarce == kernels::Scarce::ram || misses_cache(profile, node->outputs[0]));
  };
  if (!options.optimize || std::ranges::none_of(nodes, may_gain)) return {};
  return Chooser(graph, nodes, options).choose();
}

}  // namespace nnc::strips
