#include "core/lowering/memory/growing_plan.h"

#include <algorithm>
#include <numeric>

namespace nnc::memory {
namespace {

// Each change of sizes visits every pair of pieces that live at once.
constexpr std::size_t kMostRivalries = 1 << 20;

// A stage is the steps from one FindRoom to the next. It begins where a symbol of a size gets its
// value, and is named by that position in the order of steps.
class GrowingPlanner {
 public:
  GrowingPlanner(GrowingPlan& plan, const Demand& demand, const Program& program,
                 SymbolNames& names)
      : plan_(plan), demand_(demand), program_(program), names_(names) {}

  void make(const Moments& moments, const Timeline& timeline) {
    for (const Symbol& symbol : program_.symbols) known_from_[symbol.name] = 0;
    for (const int unit : timeline.order) enter(moments.units()[unit]);
    plan_.places[0] = {};
    for (const Dim& size : demand_.sizes) begin_stages_for(size);
    for (const Type& type : program_.outputs) begin_stages_for(byte_size(type));
    plan_.last_failure = times_[plan_.places.rbegin()->first] - 1;

    plan_.starts.resize(demand_.sizes.size());
    for (const int lease : leases_by_stage()) add_piece(lease);
    for (int output = 0; output < std::ssize(program_.outputs); ++output) {
      const std::size_t stage = stage_at(demand_.outputs[output].first_write);
      plan_.places[stage].outputs.push_back(
          {output, size_in(stage, byte_size(program_.outputs[output]))});
    }
    for (auto& [stage, place] : plan_.places) find_survivors(stage, place);
  }

 private:
  void enter(std::span<const Moment> unit) {
    const std::size_t next = times_.size();
    for_each_step({unit.front().step, 1}, [&](const Step& step) {
      if (const auto* assign = std::get_if<Assign>(&step.action)) {
        known_from_[assign->symbol.name] = next;
      }
    });
    times_.push_back(times_.back() + static_cast<int>(unit.size()));
  }

  void begin_stages_for(const Dim& size) {
    for (const Symbol& symbol : size.symbols()) {
      const auto known = known_from_.find(symbol.name);
      if (known != known_from_.end()) plan_.places.try_emplace(known->second);
    }
  }

  std::size_t stage_at(int time) const {
    const std::size_t position = std::ranges::upper_bound(times_, time) - times_.begin() - 1;
    return std::prev(plan_.places.upper_bound(position))->first;
  }

  Dim size_in(std::size_t stage, const Dim& size) const {
    const auto is_known = [&](const Symbol& symbol) {
      const auto known = known_from_.find(symbol.name);
      return known != known_from_.end() && known->second <= stage;
    };
    return near_bound(size, is_known);
  }

  // Within a stage, the largest choose first.
  std::vector<int> leases_by_stage() const {
    std::vector<int> order(demand_.sizes.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int number) {
      const Lease& lease = demand_.leases[number];
      return std::pair(stage_at(lease.first), -lease.size);
    });
    return order;
  }

  void add_piece(int number) {
    const Lease& lease = demand_.leases[number];
    const std::size_t stage = stage_at(lease.first);
    ArenaPiece piece{{start_name()}, size_in(stage, demand_.sizes[number])};
    for (int other = 0; other < std::ssize(leases_); ++other) {
      if (leases_[other].first <= lease.last && lease.first <= leases_[other].last) {
        piece.rivals.push_back(other);
      }
    }
    rivalries_ += piece.rivals.size();
    if (rivalries_ > kMostRivalries) undecided("too many tensors live at once to place them");

    FindRoom& place = plan_.places[stage];
    if (place.count++ == 0) place.first = static_cast<int>(leases_.size());
    plan_.starts[number] = Dim(piece.start);
    plan_.pieces.push_back(std::move(piece));
    leases_.push_back(lease);
  }

  std::string start_name() { return names_.take(fmt::format("piece#{}", leases_.size())); }

  void find_survivors(std::size_t stage, FindRoom& place) const {
    for (int piece = 0; piece < std::ssize(leases_); ++piece) {
      if (leases_[piece].first < times_[stage] && times_[stage] <= leases_[piece].last) {
        place.survivors.push_back(piece);
      }
    }
  }

  GrowingPlan& plan_;
  const Demand& demand_;
  const Program& program_;
  SymbolNames& names_;
  std::vector<int> times_{0};                      // at which each position begins, and the end
  std::map<std::string, std::size_t> known_from_;  // the position after a symbol's last assignment
  std::vector<Lease> leases_;                      // of each piece
  std::size_t rivalries_ = 0;
};

}  // namespace

GrowingPlan::GrowingPlan(const Moments& moments, const Timeline& timeline, const Demand& demand,
                         const Program& program, SymbolNames& names) {
  GrowingPlanner(*this, demand, program, names).make(moments, timeline);
}

}  // namespace nnc::memory
