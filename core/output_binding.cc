#include "core/output_binding.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "core/gradient_model.h"

namespace nnc {

std::vector<std::string> output_names(const Model& model, const Options& options) {
  std::vector<std::string> names = options.outputs;
  if (names.empty()) {
    for (const Declaration& output : model.outputs) names.push_back(output.name);
    return names;
  }
  for (const std::string& variable : options.gradients.wrt) {
    const std::string name = gradient_name(variable);
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
  }
  return names;
}

std::vector<std::string> all_tensors(const Model& model) {
  std::vector<std::string> names;
  std::set<std::string> seen = {""};
  for (const auto& node : model.graph.nodes()) {
    for (const Value* value : node->outputs) {
      if (value != nullptr && seen.insert(value->name).second) names.push_back(value->name);
    }
  }
  for (const Declaration& output : model.outputs) {
    if (seen.insert(output.name).second) names.push_back(output.name);
  }
  return names;
}

std::vector<Value*> find_tensors(const Model& model, const std::vector<std::string>& names) {
  std::unordered_map<std::string_view, Value*> known;
  for (std::size_t i = 0; i < model.outputs.size(); ++i) {
    known.emplace(model.outputs[i].name, model.graph.outputs[i]);
  }
  const auto add = [&](Value* value) {
    if (value && !value->name.empty()) known.emplace(value->name, value);
  };
  if (!std::ranges::all_of(names, [&](const std::string& name) { return known.contains(name); })) {
    std::ranges::for_each(model.graph.inputs, add);
    for (const auto& node : model.graph.nodes()) {
      std::ranges::for_each(node->inputs, add);
      std::ranges::for_each(node->outputs, add);
    }
  }

  std::vector<Value*> values;
  for (const std::string& name : names) {
    if (!known.contains(name)) {
      std::string outputs;
      for (const Declaration& output : model.outputs) outputs += " " + quote(output.name);
      invalid("there is no tensor {}; the model's outputs are{}", quote(name), outputs);
    }
    values.push_back(known.at(name));
  }
  return values;
}

}  // namespace nnc
