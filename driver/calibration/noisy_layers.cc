// Noise adds up, so the search halves the noisiest group of layers again and again, and never tries
// most layers alone.
#include "driver/calibration/noisy_layers.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <span>

#include "core/ir/ops.h"
#include "core/ir/traits.h"
#include "driver/calibration/loss.h"
#include "interpreter/runner.h"

namespace nnc {
namespace {

using Layers = std::span<const std::string>;

// It multiplies, or looks rows up in a table.
bool is_layer(const Node& node) {
  if (node.origins.empty() || !node.op.subgraphs().empty()) return false;
  const bool looks_up = node.op.as<Gather>() && node.inputs[0]->constant;
  return looks_up || traits_of(node.op).work(node).multiply_adds != 0;
}

// A fused layer goes by its first source node.
std::vector<std::string> layers_of(const Model& model, const Options& options, const Feeds& feeds) {
  std::vector<std::string> names;
  std::set<std::string> seen;
  optimize(specialize(model, options, &feeds), options).any_node([&](const Node& node) {
    if (is_layer(node) && seen.insert(node.origins[0].name).second) {
      names.push_back(node.origins[0].name);
    }
    return false;
  });
  return names;
}

// State matters only through the outputs, if there are any.
double worst_decibels(const std::vector<Loss>& losses, const Signature& signature) {
  const bool has_only_state = signature.gives_only_state();
  double worst = INFINITY;
  for (int port = 0; port < std::ssize(losses); ++port) {
    if (signature.is_state_output(port) && !has_only_state) continue;
    worst = std::min(worst, losses[port].decibels());
  }
  return worst;
}

// Runs the model with some of its layers narrow, beside the model with none.
class LayerTrials {
 public:
  LayerTrials(const Session& narrow, const std::vector<Feeds>& frames, Layers all)
      : narrow_(narrow), frames_(frames), all_(all), wide_(session_with({})) {}

  double decibels(Layers group) const {
    Runner tried(session_with(group)), wide(wide_);
    std::vector<Loss> losses;
    for (const Feeds& frame : frames_) add_losses(losses, tried.run(frame), wide.run(frame));
    return worst_decibels(losses, wide.program().signature);
  }

 private:
  std::shared_ptr<const Session> session_with(Layers group) const {
    Options options = narrow_.options();
    options.after_pass = {};
    const std::set<std::string_view> narrowed(group.begin(), group.end());
    std::ranges::copy_if(all_, std::back_inserter(options.keep_float),
                         [&](const std::string& name) { return !narrowed.contains(name); });
    return narrow_.with_options(options);
  }

  const Session& narrow_;
  const std::vector<Feeds>& frames_;
  Layers all_;
  std::shared_ptr<const Session> wide_;
};

}  // namespace

Options in_float32(Options options) {
  options.weights = DType::float32;
  options.ranges = {};
  options.after_pass = {};
  return options;
}

std::vector<NoisyLayer> noisiest_layers(const Session& narrow, const std::vector<Feeds>& frames,
                                        std::size_t count) {
  const std::vector<std::string> layers =
      layers_of(narrow.model(), in_float32(narrow.options()), frames.front());
  if (layers.empty()) return {};
  const LayerTrials trials(narrow, frames, layers);
  std::multimap<double, Layers> groups;  // the noisiest first
  const auto try_group = [&](Layers group) {
    const double decibels = trials.decibels(group);
    if (decibels < INFINITY) groups.emplace(decibels, group);
  };

  std::vector<NoisyLayer> noisiest;
  try_group(layers);
  while (!groups.empty() && noisiest.size() < count) {
    const auto [decibels, group] = *groups.begin();
    groups.erase(groups.begin());
    if (group.size() == 1) {
      noisiest.push_back({group.front(), decibels});
    } else {
      try_group(group.first(group.size() / 2));
      try_group(group.subspan(group.size() / 2));
    }
  }
  // Errors may cancel a little, so a layer can be noisier than its group.
  std::ranges::stable_sort(noisiest, {}, &NoisyLayer::decibels);
  return noisiest;
}

}  // namespace nnc
