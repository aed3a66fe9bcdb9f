#include "importers/variables.h"

#include "core/ops/variables.h"

namespace nnc::importer {

Value*& GraphWithVariables::current(const std::string& key) {
  auto& [on_entry, now] = values_[key];
  if (!on_entry) now = on_entry = graph.add_value();
  return now;
}

VariableKeys GraphWithVariables::touched() const {
  VariableKeys keys;
  for (const auto& [key, values] : values_) keys.insert(key);
  return keys;
}

std::vector<Value*> GraphWithVariables::add_node(const Op& op, std::vector<Value*> inputs,
                                                 std::size_t outputs, const Origin& origin,
                                                 const std::vector<std::string>& keys) {
  std::vector<Value*> made =
      graph.add_node(op, std::move(inputs), outputs + keys.size(), {origin})->outputs;
  for (std::size_t i = 0; i < keys.size(); ++i) current(keys[i]) = made[outputs + i];
  made.resize(outputs);
  return made;
}

void GraphWithVariables::add_ports(const VariableKeys& keys) {
  for (const std::string& key : keys) {
    graph.outputs.push_back(current(key));
    graph.inputs.push_back(values_[key].first);
  }
}

Subgraph GraphWithVariables::finish(const VariableKeys& keys) {
  add_ports(keys);
  return std::make_shared<const Graph>(std::move(graph));
}

void GraphWithVariables::finish_as_main(const Variables& variables, Model& model) {
  for (const std::string& key : touched()) model.variables.push_back(variables.at(key));
  add_ports(touched());
  model.graph = std::move(graph);
}

void GraphWithVariables::finish_as_initializer(Variables& variables, const Limits& limits) {
  const Options options{.limits = limits};
  BuildContext context{.options = options, .samples = Samples{}};
  Builder builder(context);
  const VariableKeys keys = touched();
  Exprs before;
  for (const std::string& key : keys)
    before.push_back(ops::initial_value(builder, variables.at(key)));
  graph.outputs.clear();
  const Exprs after = builder.inline_graph(*finish(keys), before);
  for (std::size_t i = 0; const std::string& key : keys) {
    Variable& variable = variables.at(key);
    variable.initial = builder.decide(after[i++]);
    variable.type = type_of(*variable.initial);
  }
}

}  // namespace nnc::importer
