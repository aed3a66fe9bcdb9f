#include "core/followers.h"

#include <algorithm>
#include <set>

#include "core/ir/ops.h"

namespace nnc {
namespace {

struct SampledAxis {
  std::size_t input;
  int axis;
  std::string name;  // none for a constant
  Dim dim;
  std::int64_t sample;
};

// Those of the inputs that are no state, but for the dimensions that state has too.
std::vector<SampledAxis> free_axes(const BoundInputs& bound, const Options& options) {
  std::set<std::string> of_state;
  std::vector<SampledAxis> axes;
  for (std::size_t i = 0; i < bound.inputs.size(); ++i) {
    const BoundInput& input = bound.inputs[i];
    const std::vector<std::string> names = names_of_axes(input, options);
    if (is_state(*input.declaration, options)) {
      of_state.insert(names.begin(), names.end());
      continue;
    }
    for (int axis = 0; axis < std::ssize(names); ++axis) {
      axes.push_back(
          {i, axis, names[axis], input.types[0].shape[axis], input.samples[0].extents()[axis]});
    }
  }
  of_state.erase("");
  std::erase_if(axes, [&](const SampledAxis& axis) { return of_state.contains(axis.name); });
  return axes;
}

bool mentions(const Dim& dim, const std::string& name) {
  return std::ranges::count(dim.symbols(), name, &Symbol::name) > 0;
}

bool are_compared(const Graph& graph, const std::string& a, const std::string& b) {
  const auto has_both = [&](const Dim& dim) { return mentions(dim, a) && mentions(dim, b); };
  return graph.any_node([&](const Node& node) {
    if (const auto* check = node.op.as<Assert>()) return has_both(check->margin);
    return std::ranges::any_of(node.outputs, [&](const Value* output) {
      return std::ranges::any_of(output->type.shape, has_both);
    });
  });
}

// Exporters write such names as "past_sequence_length + 1", whatever the number of new positions.
bool is_named_after(const std::string& name, const std::string& length) {
  return name.starts_with(length + " +") || name.starts_with(length + "+");
}

}  // namespace

Followers guess_followers(const BoundInputs& bound, const Symbol& length, std::int64_t sample,
                          const Options& options) {
  const std::vector<SampledAxis> axes = free_axes(bound, options);
  std::set<std::string> seen = {""}, following;
  Followers followers;
  for (const SampledAxis& first : axes) {
    if (!seen.insert(first.name).second) continue;
    // Beside an empty state the two are equally long, and tokens come before their mask.
    const SampledAxis* step = nullptr;
    for (const SampledAxis& other : axes) {
      const bool may_lead = sample > 0 ? other.input != first.input : other.input < first.input;
      if (!may_lead || sample + other.sample != first.sample || following.contains(other.name)) {
        continue;
      }
      if (!step || (step->name.empty() && !other.name.empty())) step = &other;
    }
    if (!step) continue;
    seen.insert(step->name);
    following.insert(first.name);
    for (const SampledAxis& same : axes) {
      if (same.name != first.name || same.sample != first.sample) continue;
      followers.push_back({same.input, same.axis, Dim(length) + step->dim});
    }
  }
  return followers;
}

Followers find_followers(const Graph& graph, const Model& model) {
  const Signature& signature = graph.signature;
  if (signature.growths.empty()) return {};
  const Growth& growth = signature.growths.front();
  const Dim total =
      graph.outputs[signature.outputs[growth.tensor.output].first]->type.shape[growth.axis];
  const std::string& length = growth.symbol.name;
  const auto is_given = [&](const Symbol& symbol) {
    return symbol.name == length || std::ranges::any_of(graph.inputs, [&](const Value* input) {
             return std::ranges::count(input->type.shape, Dim(symbol)) > 0;
           });
  };
  if (!std::ranges::all_of(total.symbols(), is_given)) return {};

  Followers followers;
  for (std::size_t i = 0; i < model.inputs.size(); ++i) {
    const auto port = std::ranges::find(signature.inputs, model.inputs[i].name, &Port::name);
    if (port == signature.inputs.end() || port->structure != Structure::tensor) continue;
    const Shape& shape = graph.inputs[port->first]->type.shape;
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      const Symbol* symbol = shape[axis].symbol();
      if (!symbol || symbol->range.max < Range::kUnbounded || mentions(total, symbol->name)) {
        continue;
      }
      if (is_named_after(symbol->name, length) || are_compared(graph, symbol->name, length)) {
        followers.push_back({i, axis, total});
      }
    }
  }
  return followers;
}

}  // namespace nnc
