// Turns the variables that a file reads and assigns into values. A graph takes those that it
// touches after its own inputs, and gives their next values after its own outputs.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/ir/graph.h"
#include "core/options.h"

namespace nnc::importer {

// A model's variables, by a key that tells them apart.
using Variables = std::map<std::string, Variable>;
using VariableKeys = std::set<std::string>;

// A graph that is being imported, with the variables' values at its end so far.
class GraphWithVariables {
 public:
  Graph graph;

  Value*& current(const std::string& key);
  VariableKeys touched() const;
  bool touches(const std::string& key) const { return values_.contains(key); }

  // Adds a node that gives the next values of the variables of `keys` last. Gives its other
  // outputs.
  std::vector<Value*> add_node(const Op& op, std::vector<Value*> inputs, std::size_t outputs,
                               const Origin& origin, const std::vector<std::string>& keys = {});

  // Each of these three ends it. `keys` must hold those that it touched.
  Subgraph finish(const VariableKeys& keys);
  void finish_as_main(const Variables& variables, Model& model);
  // Runs it now, without inputs. What it assigns is where those variables start.
  void finish_as_initializer(Variables& variables, const Limits& limits);

 private:
  void add_ports(const VariableKeys& keys);

  std::map<std::string, std::pair<Value*, Value*>> values_;  // on entry, and now
};

}  // namespace nnc::importer
