// Turns subgraphs into graphs of Composites. Variables become values: a graph takes those that it
// touches after its own inputs, and gives their next values after its own outputs.
#pragma once

#include <set>

#include "importers/tflite/operator.h"

namespace nnc::tflite {

// The operators that are about subgraphs and variables, and so have no row in the tables.
std::vector<schema::BuiltinOperator> structural_operators();

class GraphImporter {
 public:
  GraphImporter(std::shared_ptr<File> file, const Limits& limits)
      : file_(std::move(file)), limits_(limits) {}

  // Fills in the model's graph, its variables and what is unsupported.
  void import_main(Model& model);

 private:
  using Values = std::vector<Value*>;

  // A subgraph while it is imported.
  struct Scope {
    const schema::SubGraph& source;
    std::int64_t number;
    Graph graph{};
    std::map<std::int64_t, Value*> tensors{};
    std::map<std::int64_t, int> handles{};  // the variable that a resource tensor names
    std::map<int, std::pair<Value*, Value*>> variables{};  // on entry, and now

    const schema::Tensor& tensor(std::int64_t index) const {
      return entry(source.tensors(), index, "tensor");
    }
  };

  Scope import_subgraph(std::int64_t number, const Scope* caller = nullptr,
                        const Extents& arguments = {});
  Subgraph finish(Scope& scope, const std::set<int>& variables);
  void import_operator(Scope& scope, const schema::Operator& op, schema::BuiltinOperator code);
  void import_row(Scope& scope, const schema::Operator& op, const Operator& row);
  void import_call(Scope& scope, const schema::Operator& op, const Extents& subgraphs,
                   std::size_t first_argument,
                   const std::function<Op(const std::vector<Subgraph>&)>& make);
  void initialize(const Scope& caller, std::int64_t subgraph);
  Values add_node(Scope& scope, const schema::Operator& op, const Op& what, Values inputs,
                  std::size_t extra_outputs);
  void refuse(Scope& scope, const schema::Operator& op, const std::string& message);

  Value* value(Scope& scope, std::int64_t tensor);
  std::string name(const schema::Tensor& tensor);
  int variable(const std::string& key, const std::string& name);
  int variable_tensor(const Scope& scope, std::int64_t tensor);
  Value*& current(Scope& scope, int variable);
  Value*& resource(Scope& scope, std::int64_t handle, std::int64_t contents);

  std::shared_ptr<File> file_;
  Limits limits_;
  std::int64_t depth_ = 0, nodes_ = 0;
  std::string operator_name_;  // of the one that is being imported
  std::map<std::string, int> variable_numbers_;
  std::vector<Variable> variables_;
  std::set<int> typed_;  // the variables whose type is known
  std::set<std::int64_t> initializers_;
  std::set<std::string> refusals_;
};

}  // namespace nnc::tflite
