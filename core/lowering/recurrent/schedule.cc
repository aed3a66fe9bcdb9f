#include "core/lowering/recurrent/schedule.h"

#include <cmath>

#include "core/lowering/gemm.h"

namespace nnc::recurrent {
namespace {

// Costs are in multiply-adds.
constexpr double kMeetingCost = 50'000;  // to hand parts over and wait for them: a microsecond
constexpr double kRelayCost = 20'000;    // for parts that are running to wait for each other
constexpr double kGateCost = 30;         // of one gate of one unit
constexpr double kPassingCost = 20;      // of one unit's state, to another core

double estimate(const Dim& dim) { return static_cast<double>(dim.typical()); }

// Weights that are not constant would be packed again for each piece.
bool can_cut(const Emitter& emit, const Layer& layer) {
  const std::optional<View>& weights = layer.inputs[kW];
  return emit.options().optimize && emit.profile().cache > 0 && !insists_on_blas(emit) &&
         !layer.saved && weights && Emitter::is_constant(*weights);
}

// Nested loops count against --max-iterations, which is for the model's own.
bool can_add_loop(const Emitter& emit) { return emit.iterations().empty(); }

// Leaves room for the state and the inputs.
bool stays_in_cache(const Emitter& emit, double weights) {
  return weights * sizeof(float) <= 0.8 * static_cast<double>(emit.profile().cache);
}

// What one thread spends on one step of one direction.
struct StepCosts {
  const Emitter& emit;
  const Layer& layer;

  double input(double rows) const { return estimate(layer.inputs[kW]->size()) * rows; }

  // Few rows wait for their weights, which take as long to arrive as two or three rows to sum.
  double recurrence(double rows, double share_of_units = 1) const {
    const double weights = estimate(layer.inputs[kR]->size()) * share_of_units;
    const double gates = estimate(layer.inputs[kR]->shape[0]) * share_of_units;
    return weights * std::hypot(rows, stays_in_cache(emit, weights) ? 2 : 3) +
           gates * rows * kGateCost;
  }

  double relays(double rows) const {
    return layer.products_in_step() * (kRelayCost + rows * estimate(layer.hidden()) * kPassingCost);
  }
};

double cost_of(const Parts& parts, const Emitter& emit, std::span<const Layer> directions) {
  const Layer& layer = directions.front();
  const StepCosts step{emit, layer};
  const double steps = estimate(layer.steps() * std::ssize(directions));
  if (parts.directions * parts.rows > 1) {
    const double rows = estimate(ceil_div(layer.batch(), parts.rows));
    const double share = steps / static_cast<double>(parts.directions);
    return share * (step.input(rows) + step.recurrence(rows)) + 2 * kMeetingCost;
  }
  const double rows = estimate(layer.batch()), inputs = steps * step.input(rows);
  const double shared_inputs = std::min(inputs, inputs / emit.threads() + 2 * kMeetingCost);
  if (parts.units == 1) return shared_inputs + steps * step.recurrence(rows);
  const double share = 1 / static_cast<double>(parts.units);
  return shared_inputs + steps * (step.recurrence(rows, share) + step.relays(rows)) +
         kMeetingCost * static_cast<double>(directions.size());
}

// Each has whole panels, and must be worth more than the wait for it.
std::int64_t most_unit_parts(Emitter& emit, const Layer& layer) {
  if (recurrent_encoding(emit, layer).is_coded()) return 1;
  const double worth = StepCosts{emit, layer}.recurrence(estimate(layer.batch())) / kRelayCost;
  const double panels = estimate(ceil_div(layer.hidden(), emit.profile().panel_width));
  return static_cast<std::int64_t>(std::clamp<double>(std::min(worth, panels), 1, emit.threads()));
}

}  // namespace

Parts choose_parts(Emitter& emit, std::span<const Layer> directions) {
  const Layer& layer = directions.front();
  if (emit.threads() == 1 || !can_cut(emit, layer)) return {};
  const auto with_rows = [&](std::int64_t apart) {
    return Parts{apart,
                 std::clamp<std::int64_t>(layer.batch().typical(), 1, emit.threads() / apart)};
  };
  const Parts choices[] = {
      {}, with_rows(std::ssize(directions)), with_rows(1), {.units = most_unit_parts(emit, layer)}};
  return std::ranges::min(choices, {},
                          [&](const Parts& parts) { return cost_of(parts, emit, directions); });
}

std::optional<std::int64_t> choose_block(const Emitter& emit, const Layer& layer, const Dim& rows) {
  // Rows that run backwards from their own ends are each at another time.
  if (layer.reverse && layer.inputs[kLengths]) return std::nullopt;
  if (!can_cut(emit, layer) || !can_add_loop(emit)) return std::nullopt;
  // Weights that do not stay in the cache are fetched again for each block, so those are longer.
  constexpr double kShareOfCache = 0.125, kSumsForAWeight = 4;
  const double weights = estimate(layer.inputs[kW]->size() + layer.inputs[kR]->size());
  const double cached = static_cast<double>(emit.profile().cache) / sizeof(float);
  const double sums =
      stays_in_cache(emit, weights) ? kShareOfCache * cached : kSumsForAWeight * weights;
  const double sums_in_step = std::max(estimate(rows * layer.inputs[kW]->shape[0]), 1.0);
  // The product then has whole tiles of rows.
  const auto most = static_cast<std::int64_t>(std::ceil(sums / sums_in_step));
  const std::int64_t tile = emit.profile().tile_rows;
  const std::int64_t steps = most < tile ? most : most / tile * tile;
  if (likely_le(layer.steps(), 2 * steps)) return std::nullopt;
  return steps;
}

}  // namespace nnc::recurrent
