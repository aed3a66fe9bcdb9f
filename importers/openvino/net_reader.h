// Turns a <net>, and the bodies inside it, into graphs of Composites.
#pragma once

#include "importers/openvino/operator.h"
#include "importers/openvino/weights.h"
#include "importers/openvino/wiring.h"

namespace nnc::openvino {

class NetReader {
 public:
  NetReader(WeightFile weights, const Limits& limits)
      : weights_(std::move(weights)), limits_(limits) {}

  // Fills in the model's graph, ports and variables, and what is unsupported.
  void read_main(pugi::xml_node net, Model& model);
  // Adds one layer that is in no net.
  Exprs build_alone(pugi::xml_node element, Builder& builder, const Exprs& inputs);

 private:
  using Values = std::vector<Value*>;

  struct Carried {
    Variable variable;
    Value* stored;
    Value* next;
  };

  Body read_graph(Wiring& wiring);
  Values read_layer(WiredLayer& wired, const Values& inputs, Body& body);
  Op translate(Layer& layer);
  Tensor constant(Layer& layer);
  Value* read_value(WiredLayer& wired, const Values& inputs, Graph& graph);

  WeightFile weights_;
  Limits limits_;
  std::int64_t depth_ = 0, layers_ = 0;
  std::set<std::string> refusals_;
  std::map<std::string, Carried> variables_;  // by id
  std::map<std::string, Value*> assigned_;
  Value* has_started_ = nullptr;  // state too, if an initial value is computed
};

}  // namespace nnc::openvino
