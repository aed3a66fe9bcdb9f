#include "interpreter/size_history.h"

#include <algorithm>

#include "core/ir/symbol_names.h"

namespace nnc {
namespace {

// Two calls show what varies, and a caller with two shapes loses nothing by a program for each.
constexpr int kSpecializedCalls = 2;
constexpr int kMostGeneralTurns = 8;

// State has rules of its own, and only a runner feeds it.
bool is_carried(const std::string& name, const Options& options) {
  const auto has_name = [&](const auto& pair) { return pair.first == name; };
  return name == Signature::kGeneratorState || std::ranges::any_of(options.states, has_name);
}

bool may_vary(const std::string& name, const Data& data, const Options& options) {
  return data.structure == Structure::tensor && !options.contexts.contains(name) &&
         !is_carried(name, options);
}

bool varied(const Range& range) { return range.min != range.max; }

}  // namespace

std::string kind_of_call(const Feeds& feeds, const Options& options) {
  std::string kind;
  for (const auto& [name, data] : feeds) {
    if (is_carried(name, options)) continue;
    kind += fmt::format("{}:{}{}", name.size(), name, static_cast<int>(data.structure));
    const bool is_open = may_vary(name, data, options);
    for (const Tensor& tensor : data.tensors) {
      kind += '[';
      for (const std::int64_t extent : tensor.extents()) {
        const bool is_general = SeenSizes::kLeast <= extent && extent <= SeenSizes::kLargest;
        kind += is_open && is_general ? "n," : fmt::format("{},", extent);
      }
      kind += ']';
    }
  }
  return kind;
}

void SizeHistory::add(const Feeds& feeds, const Model& model, const Options& options) {
  Extents extents;
  for (const auto& [name, data] : feeds) {
    if (!may_vary(name, data, options)) continue;
    std::ranges::copy(data.tensor().extents(), std::back_inserter(extents));
  }
  regroup(extents);
  calls_ = std::min(calls_, kSpecializedCalls) + 1;

  const Shape sizes = general_sizes(model, options);
  auto next = sizes.begin();
  for (const auto& [name, data] : feeds) {
    if (!may_vary(name, data, options)) continue;
    const auto first = std::exchange(next, next + std::ssize(data.tensor().extents()));
    seen_.inputs[name] = Shape(first, next);
  }
}

void SizeHistory::regroup(const Extents& extents) {
  if (calls_ == 0) {
    for (const std::int64_t extent : extents) axes_.push_back({extent, extent});
  }
  std::map<std::pair<int, std::int64_t>, int> groups{{{0, 0}, 0}};  // by the old one and the change
  for (std::size_t i = 0; i < axes_.size(); ++i) {
    Axis& axis = axes_[i];
    const std::pair key(axis.group, extents[i] - axis.first);
    axis.group = groups.emplace(key, groups.size()).first->second;
    axis.largest = std::max(axis.largest, extents[i]);
  }
}

// A group's symbol is its shortest axis, so a mask over the past and one new token is `past + 1`.
Shape SizeHistory::general_sizes(const Model& model, const Options& options) const {
  SymbolNames names;
  for (const Declaration& input : model.inputs) names.enter(input.shape.value_or(Shape()));
  for (const auto& [input, shape] : options.shapes) names.enter(shape);
  std::map<int, std::int64_t> shortest;
  for (const Axis& axis : axes_) {
    std::int64_t& size = shortest.emplace(axis.group, axis.largest).first->second;
    size = std::min(size, axis.largest);
  }
  std::map<int, Dim> symbols;
  for (const auto& [group, size] : shortest) {
    const Symbol symbol{.name = names.take(fmt::format("size#{}", group)),
                        .range = {SeenSizes::kLeast, SeenSizes::kLargest},
                        .typical = size};
    symbols[group] = group == 0 ? Dim(size) : Dim(symbol);
  }
  Shape sizes;
  sizes.reserve(axes_.size());
  for (const Axis& axis : axes_) {
    sizes.push_back(symbols[axis.group] + (axis.largest - shortest[axis.group]));
  }
  return sizes;
}

bool SizeHistory::has_varying_data() const {
  return std::ranges::any_of(
      seen_.computed, [](const auto& entry) { return std::ranges::any_of(entry.second, varied); });
}

// All that a general program takes for granted, as numbers to compare.
Extents SizeHistory::assumptions() const {
  Extents numbers;
  numbers.reserve(axes_.size());
  for (const Axis& axis : axes_) numbers.push_back(axis.group);
  for (const auto& [place, ranges] : seen_.computed) {
    for (const Range& range : ranges) {
      numbers.push_back(varied(range) ? std::clamp<std::int64_t>(range.min, 0, SeenSizes::kLeast)
                                      : -1);
    }
  }
  return numbers;
}

bool SizeHistory::takes_general_turn() {
  if (calls_ <= kSpecializedCalls || general_turns_ == kMostGeneralTurns) return false;
  if (std::ranges::none_of(axes_, &Axis::group) && !has_varying_data()) return false;
  Extents now = assumptions();
  if (now == last_assumptions_) return false;
  last_assumptions_ = std::move(now);
  ++general_turns_;
  return true;
}

}  // namespace nnc
