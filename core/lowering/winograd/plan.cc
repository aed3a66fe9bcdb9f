#include "core/lowering/winograd/plan.h"

#include <algorithm>
#include <cmath>

#include "core/ir/ops.h"
#include "runtime/tensor_source.h"

namespace nnc::winograd {
namespace {

// Costs, in multiply-adds of a vector.
constexpr double kPerInput = 3.5, kPerProduct = 4, kPerWeight = 7;  // to transform a vector
constexpr double kPerTile = 150;
constexpr double kPerPointOfBlock = 100;
// A smaller gain is not worth the larger error.
constexpr double kMostOfDirectCost = 0.85, kLeastSaving = 20'000;

// Fewer channels than this are signals rather than features, and span too wide a range.
constexpr std::int64_t kFewestChannels = 8;
// A tile's largest error is about kRoundingError of its results, times a factor for each axis.
constexpr double kRoundingError = 1.2e-6;
constexpr double kMagnification[kernels::kMostWinogradPoints / 2 + 1] = {1, 0, 1.5, 2.2, 4.4};
// Where inputs are about 1.
constexpr double kLargestError = 8e-5;
// Smaller weights could underflow in their transform.
constexpr double kLeastGain = 0x1p-40;

std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

// A bound says little of a long axis, so no cost is spread over more than this.
std::int64_t likely_extent(const Dim& extent) {
  constexpr std::int64_t kLongest = 1 << 10;
  const std::int64_t typical = std::max<std::int64_t>(extent.typical(), 1);
  return extent.is_constant() || is_open(extent) ? typical : std::min(typical, kLongest);
}

double tiles_along(const AxisPlan& axis, const Shape& result) {
  if (!axis.spatial) return 1;
  const std::int64_t outputs = likely_extent(result[kFirstSpatialAxis + *axis.spatial]);
  return static_cast<double>(divide_up(outputs, axis.period()) * axis.dilation + axis.halo());
}

// Whole numbers, or small ones times a power of two, stand for arithmetic whose sums are exact.
bool gives_exact_sums(std::span<const float> weights, double typical) {
  constexpr int kFractionBits = 10;
  const double scale = std::ldexp(1, std::max(kFractionBits - std::ilogb(typical), 0));
  return std::ranges::all_of(weights, [&](float w) { return w * scale == std::trunc(w * scale); });
}

// How much larger than the inputs the sums are, in the column where they are largest: a folded
// normalization gives each its own scale. Infinite if no further error is allowed them.
double gain_of(const Tensor& tensor) {
  const std::span<const float> weights = tensor.as<float>();
  const std::size_t depth = weights.size() / tensor.extents()[0];
  double total = 0, largest = 0;
  for (std::size_t first = 0; first < weights.size(); first += depth) {
    double squares = 0;
    for (const double weight : weights.subspan(first, depth)) squares += weight * weight;
    total += squares;
    largest = std::max(largest, squares);
  }
  const double gain = std::sqrt(largest), typical = std::sqrt(total / tensor.size());
  const bool is_ordinary = std::isfinite(total) && gain >= kLeastGain;
  return is_ordinary && !gives_exact_sums(weights, typical) ? gain : HUGE_VAL;
}

bool has_the_form(const Node& node) {
  const Conv* conv = node.op.as<Conv>();
  if (!conv || conv->transposed || conv->groups != 1) return false;
  const Window& window = conv->window;
  const Value& weights = *node.inputs[1];
  return weights.constant && weights.type.dtype == DType::float32 && window.kernel.size() <= 2 &&
         product(window.kernel) > 1 && product(window.strides) == 1 &&
         weights.constant->size() > 0 && weights.type.shape[1].value() >= kFewestChannels;
}

}  // namespace

Planner::Planner(const Node& node, const kernels::Profile& profile)
    : node_(&node),
      profile_(&profile),
      channels_(node.inputs[1]->type.shape[1].value()),
      columns_(node.inputs[1]->type.shape[0].value()) {}

std::optional<Planner> Planner::of(const Node& node, const Options& options) {
  // The choice goes by the weights' values, which a swappable program must not.
  if (!options.optimize || options.swappable || options.gemm == GemmProvider::openblas ||
      !options.target->is_desktop() || options.target->scarce != kernels::Scarce::time ||
      !has_the_form(node)) {
    return std::nullopt;
  }
  return Planner(node, *options.target);
}

double Planner::gain() const {
  const Tensor& weights = *node_->inputs[1]->constant;
  const auto measure = [&] { return gain_of(weights.loaded()); };
  const std::string question = fmt::format("gain of {} columns", columns_);
  if (!gain_) gain_ = weights.source() ? weights.source()->measured(question, measure) : measure();
  return *gain_;
}

std::vector<AxisPlan> Planner::ways_along(int spatial, bool is_x) const {
  const Window& window = node_->op.as<Conv>()->window;
  const bool exists = spatial < std::ssize(window.kernel);
  AxisPlan way;
  if (exists) way = {spatial, {window.kernel[spatial], 1, 1}, window.dilations[spatial]};
  const std::int64_t taps = way.tiling.taps;
  if (taps == 1) return is_x ? std::vector<AxisPlan>{} : std::vector{way};

  std::vector<AxisPlan> ways;
  for (std::int64_t points = 4; points <= kernels::kMostWinogradPoints; points += 2) {
    const std::int64_t outputs = points - taps + 1, in_groups = points / 2;
    way.tiling = {taps, points, outputs};
    if (outputs > 1) ways.push_back(way);
    way.tiling.outputs = in_groups;
    if (is_x && in_groups > outputs) ways.push_back(way);
  }
  return ways;
}

double Planner::direct_cost(const Shape& result) const {
  const std::int64_t depth = node_->inputs[1]->constant->size() / columns_;
  auto cost = static_cast<double>(depth * divide_up(columns_, profile_->lanes));
  // A few columns have their lanes along the sum.
  if (columns_ < 4) cost = static_cast<double>(columns_ * divide_up(depth, profile_->lanes));
  for (std::size_t axis = 0; axis < result.size(); ++axis) {
    if (axis != 1) cost *= static_cast<double>(likely_extent(result[axis]));
  }
  return cost;
}

// Chooses how many of so many tiles go at a time.
void Planner::fit_to_cache(Plan& plan, double tiles) const {
  constexpr std::int64_t kLeastBlock = 24, kMostBlock = 132, kTilesForEachOfHalo = 4;
  const std::int64_t cache = profile_->cache / std::int64_t{sizeof(float)};
  const std::int64_t weights = weight_vectors(plan) * profile_->lanes;
  // Larger weights would come back no faster than they are transformed.
  plan.keeps_weights = weights <= cache + cache / 4;
  const std::int64_t each =
      plan.points() * (channels_ + std::min(columns_, kernels::kWinogradWidth));
  const std::int64_t fitting = std::clamp(cache / 4 / each, kLeastBlock, kMostBlock);
  const std::int64_t most =
      std::max(plan.keeps_weights ? fitting : kMostBlock, kTilesForEachOfHalo * plan.x.halo());
  const std::int64_t block = std::llround(std::min(static_cast<double>(most), tiles));
  plan.block = divide_up(block, profile_->tile_rows) * profile_->tile_rows;
  plan.bytes = std::int64_t{sizeof(float)} * (plan.block * each + std::min(weights, cache / 4));
}

std::int64_t Planner::weight_vectors(const Plan& plan) const {
  return plan.points() * plan.x.tiling.groups() * channels_ * divide_up(columns_, profile_->lanes);
}

Plan Planner::estimated(const AxisPlan& y, const AxisPlan& x, const Shape& result) const {
  const double tiles =
      likely_extent(result[0]) * tiles_along(y, result) * tiles_along(x, result) - x.halo();
  Plan plan{y, x};
  fit_to_cache(plan, tiles);

  const double blocks = std::ceil(tiles / plan.block);
  const std::int64_t inputs = plan.points() * divide_up(channels_, profile_->lanes);
  const std::int64_t products = plan.points() * divide_up(columns_, profile_->lanes);
  const double for_tiles = (tiles + blocks * x.halo()) * (inputs * kPerInput + kPerTile) +
                           tiles * products * kPerProduct;
  const double for_each_weight = std::max<double>(tiles, profile_->tile_rows) + blocks +
                                 kPerWeight * (plan.keeps_weights ? 1 : blocks);
  plan.cost = weight_vectors(plan) * for_each_weight + for_tiles +
              blocks * plan.points() * kPerPointOfBlock;
  return plan;
}

std::optional<Plan> Planner::plan(const Shape& result) const {
  if (product(result) == 0) return std::nullopt;
  std::optional<Plan> best;
  const double direct = direct_cost(result);
  double to_beat = std::min(direct * kMostOfDirectCost, direct - kLeastSaving);
  for (const int x_axis : {1, 0}) {
    for (const AxisPlan& x : ways_along(x_axis, /*is_x=*/true)) {
      for (const AxisPlan& y : ways_along(1 - x_axis, /*is_x=*/false)) {
        const double error = kRoundingError * kMagnification[y.tiling.points / 2] *
                             kMagnification[x.tiling.points / 2];
        const Plan plan = estimated(y, x, result);
        if (plan.cost >= to_beat || error * gain() > kLargestError) continue;
        best = plan;
        to_beat = plan.cost;
      }
    }
  }
  return best;
}

double Planner::cost(const Shape& result) const {
  const std::optional<Plan> best = plan(result);
  return best ? best->cost : direct_cost(result);
}

}  // namespace nnc::winograd
