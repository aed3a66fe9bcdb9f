#include "core/lowering/strips/estimates.h"

#include <algorithm>
#include <cmath>

#include "core/ir/traits.h"
#include "core/ir/weights.h"
#include "core/lowering/sliding_depthwise.h"

namespace nnc::strips {
namespace {

// In instructions.
constexpr double kLayerCall = 400;
constexpr double kMovingCall = 120;
constexpr double kPerByteAndLane = 0.5;
constexpr double kPerMissedByte = 0.2;
constexpr double kCodeOfWindow = 2000;  // so that strips are not chosen for nothing

// A smaller image streams from the next cache about as fast as windows roll.
constexpr double kCachesToMiss = 2;

double bytes_of(const Type& type) {
  double bytes = static_cast<double>(element_size(type.dtype));
  for (const Dim& dim : type.shape) bytes *= static_cast<double>(dim.typical());
  return bytes;
}

bool is_view(const Node& node) {
  return node.inputs.size() == 1 && traits_of(node.op).role == Role::movement;
}

double weight_bytes(const Layer& layer) {
  double bytes = 0;
  for (const Value* input : layer.node->inputs) {
    if (layer.slides && input && is_stored(input)) bytes += bytes_of(input->type);
  }
  return bytes;
}

}  // namespace

bool misses_cache(const Profile& profile, const Value* value) {
  return profile.cache > 0 &&
         bytes_of(value->type) > kCachesToMiss * static_cast<double>(profile.cache);
}

Estimator::Estimator(const Graph& graph, const std::vector<const Node*>& nodes,
                     const Options& options)
    : nodes_(nodes),
      options_(options),
      profile_(*options.target),
      owners_(graph.value_count()),
      last_reads_(graph.value_count()),
      last_reads_of_memory_(graph.value_count()),
      alive_before_(nodes.size() + 2) {
  const auto note_reads = [&](const std::vector<Value*>& values, std::size_t position) {
    for (const Value* value : values) {
      if (value) last_reads_[value->id] = position;
      if (value && owners_[value->id]) last_reads_of_memory_[owners_[value->id]->id] = position;
    }
  };
  planners_.reserve(nodes.size());
  for (std::size_t position = 0; position < nodes.size(); ++position) {
    const Node& node = *nodes[position];
    planners_.push_back(winograd::Planner::of(node, options));
    note_reads(node.inputs, position);
    for (const Value* result : node.outputs) {
      const bool takes_none = is_view(node) || is_narrow_constant(result);
      owners_[result->id] = takes_none ? owners_[node.inputs[0]->id] : result;
    }
    note_reads(node.outputs, position);
  }
  note_reads(graph.outputs, nodes.size());

  for (std::size_t position = 0; position < nodes.size(); ++position) {
    alive_before_[position + 1] += alive_before_[position];
    for (const Value* result : nodes[position]->outputs) {
      alive_before_[position + 1] += own_bytes(result);
      alive_before_[last_reads_of_memory_[result->id] + 1] -= own_bytes(result);
    }
  }
}

double Estimator::own_bytes(const Value* value) const {
  return owners_[value->id] == value ? bytes_of(value->type) : 0;
}

bool Estimator::dies_by(std::size_t position, const Value* value) const {
  const Value* owner = value ? owners_[value->id] : nullptr;
  return owner && last_reads_of_memory_[owner->id] <= position;
}

double Estimator::to_move(double bytes) const { return bytes * kPerByteAndLane / profile_.lanes; }

double Estimator::to_fetch(const Value* value) const {
  return misses_cache(profile_, value) ? bytes_of(value->type) * kPerMissedByte : 0;
}

Estimate Estimator::of_winograd(std::size_t position, std::int64_t rows) const {
  const std::optional<winograd::Planner>& planner = planners_[position];
  if (!planner) return {};
  const auto [known, is_new] = known_of_winograd_.try_emplace({position, rows});
  if (!is_new) return known->second;
  Shape whole = nodes_[position]->outputs[0]->type.shape, strip = whole;
  const std::int64_t all_rows = whole[kRowAxis].typical();
  whole[kRowAxis] = all_rows;
  strip[kRowAxis] = rows;
  const double strips = static_cast<double>(all_rows) / static_cast<double>(rows);
  const double lost = std::max(strips * planner->cost(strip) - planner->cost(whole), 0.0);
  const std::optional<winograd::Plan> plan = planner->plan(strip);
  return known->second = {plan ? static_cast<double>(plan->bytes) : 0, lost};
}

double Estimator::arithmetic_of(const Node& node) const {
  return static_cast<double>(traits_of(node.op).work(node).multiply_adds.typical()) /
         profile_.lanes;
}

double Estimator::arithmetic() const {
  double instructions = 0;
  for (const Node* node : nodes_) instructions += arithmetic_of(*node);
  return instructions;
}

Estimate Estimator::alone(std::size_t position, const std::optional<Layer>& layer) const {
  const Node& node = *nodes_[position];
  Estimate estimate{alive_before_[position]};
  const auto can_be_overwritten = [&](const Value* input) {
    return dies_by(position, input) && input->type == node.outputs[0]->type;
  };
  if (!(is_elementwise(node.op) || node.op.as<LookUp>()) ||
      std::ranges::none_of(node.inputs, can_be_overwritten)) {
    for (const Value* result : node.outputs) estimate.bytes += own_bytes(result);
  }
  if (!layer) return estimate;

  // A residual that ends here is the result's memory, which is then fetched once.
  constexpr std::size_t kResidual = 3;
  const Value* residual = node.op.as<Conv>() ? node.input(kResidual) : nullptr;
  estimate.overhead = kLayerCall + (can_be_overwritten(residual) ? 0 : to_fetch(node.outputs[0]));
  const auto& planner = planners_[position];
  const bool pads_itself = suits_sliding_depthwise(node, options_) ||
                           (planner && planner->plan(node.outputs[0]->type.shape));
  for (const Reach& reach : layer->reaches) {
    const Value* input = node.inputs[reach.input];
    estimate.overhead += to_fetch(input);
    if (!layer->slides || !reach.is_padded() || pads_itself) continue;
    Type padded = input->type;
    for (std::size_t axis = 0; axis < padded.shape.size(); ++axis) {
      padded.shape[axis] += reach.before[axis] + reach.after[axis];
    }
    estimate.bytes += bytes_of(padded);
    estimate.overhead += to_move(bytes_of(padded)) + 2 * kMovingCall * (reach.before.size() - 2);
  }
  return estimate;
}

std::optional<Estimate> Estimator::in_strips(std::size_t position, const Chain& chain,
                                             std::int64_t scale) const {
  const Pace pace(chain, scale);
  const auto trips = static_cast<double>(pace.trips().typical());
  Estimate estimate{alive_before_[position]};
  double windows = 0, weights = 0;
  double strips[2] = {};  // the largest that are in no window: a layer's input and its result
  for (const Image& image : chain.images) {
    const std::int64_t rate = pace.rate(image);
    const double whole = bytes_of(image.type());
    const Layer* maker = image.maker < 0 ? nullptr : &chain.layers[image.maker];
    const bool has_place = image.is_whole || image.has_window;
    if (maker) {
      const double calls = std::ceil(whole / static_cast<double>(image.row_bytes() * rate));
      estimate.overhead += calls * (kLayerCall + to_move(weight_bytes(*maker)));
      const Estimate winograd = of_winograd(position + image.maker, rate);
      const auto twice = static_cast<double>((image.above + image.below) * (options_.threads - 1));
      const double share_made_twice = twice * static_cast<double>(image.row_bytes()) / whole;
      estimate.overhead += winograd.overhead + share_made_twice * arithmetic_of(*maker->node);
      weights += winograd.bytes > 0 ? winograd.bytes : weight_bytes(*maker);
    }
    if (maker && image.is_whole) estimate.bytes += whole;
    if (image.is_whole) estimate.overhead += to_fetch(image.value);
    if (maker && !(maker->slides && has_place)) {
      strips[1] = std::max(strips[1], static_cast<double>(image.row_bytes() * rate));
      if (strips[1] > strips[0]) std::swap(strips[0], strips[1]);
    }
    const int copies =
        (image.is_whole && image.has_window) + (maker && !maker->slides && has_place);
    estimate.overhead += copies * (trips * kMovingCall + to_move(whole));
    if (!image.has_window) continue;
    const double window = bytes_of({image.type().dtype, image.window_shape(rate)});
    const double kept = window * static_cast<double>(image.kept) / (image.kept + rate);
    windows += window;
    estimate.overhead += kCodeOfWindow + to_move(window) + trips * (kMovingCall + to_move(kept));
  }
  const double working = windows + strips[0] + strips[1];
  if (profile_.cache > 0 && working + weights > static_cast<double>(profile_.cache)) return {};
  estimate.bytes += working;

  // A result that must start before a larger source rarely finds room there.
  const Value* spent = chain.spent ? chain.images[*chain.spent].value : nullptr;
  if (dies_by(position + chain.layers.size() - 1, spent)) {
    const double source = bytes_of(spent->type), result = bytes_of(chain.result().type());
    const auto lead = static_cast<double>(std::max<std::int64_t>(pace.lead_over_spent(), 0));
    if (lead == 0 || result > source) estimate.bytes -= std::clamp(result - lead, 0.0, source);
  }
  return estimate;
}

}  // namespace nnc::strips
