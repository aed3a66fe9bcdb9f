// A graph of nodes and values, in execution order.
//
// An imported graph has no types yet, and every later one is fully typed. Only its maker writes to
// a graph. Once it is handed on, nothing edits it: a pass builds a new one.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/ir/op.h"
#include "runtime/signature.h"

namespace nnc {

struct Node;

struct Value {
  std::string name{};
  Type type{};
  std::optional<Tensor> constant{};
  const Node* producer = nullptr;  // null for inputs and constants
  int id = 0;                      // below Graph::value_count()
  int uses = 0;                    // by nodes and as an output, once the graph is finished

  // Sequences and empty optionals exist only while specializing. No node produces or takes one.
  Structure structure = Structure::tensor;
  // A sequence is the first `length` of a list, which those made by appending to it share.
  std::shared_ptr<std::vector<Value*>> elements{};
  std::int64_t length = 0;
};

// A node of the source model.
struct Origin {
  std::string op_type;
  std::string name;
  bool operator==(const Origin&) const = default;
};

std::string to_string(const std::vector<Origin>& origins);  // "Conv 'a' + Relu 'b'"

struct Node {
  Op op;
  std::vector<Value*> inputs;  // null where an optional one is omitted
  std::vector<Value*> outputs;
  std::vector<Origin> origins;

  const Value* input(std::size_t index) const {
    return index < inputs.size() ? inputs[index] : nullptr;
  }
};

// The op that makes a value, if it is a T.
template <class T>
const T* made_by(const Value* value) {
  return value && value->producer ? value->producer->op.as<T>() : nullptr;
}

class Graph {
 public:
  Graph() = default;
  explicit Graph(const Graph& other);  // shares only tensors and subgraphs with it
  Graph(Graph&&) = default;
  Graph& operator=(Graph&&) = default;

  Value* add_value(std::string name = {});
  Value* add_constant(Tensor tensor, std::string name = {});
  // Its outputs are new values without names or types.
  Node* add_node(Op op, std::vector<Value*> inputs, std::size_t output_count,
                 std::vector<Origin> origins);
  void move_to_front(const Node* node);

  const std::vector<std::unique_ptr<Node>>& nodes() const { return nodes_; }
  const std::vector<std::unique_ptr<Value>>& values() const { return values_; }
  std::size_t value_count() const { return values_.size(); }

  // Whether `holds` for one of its nodes, or of its subgraphs' nodes.
  bool any_node(const std::function<bool(const Node&)>& holds) const;
  // The nodes that `results` or an effect depends on, in order.
  std::vector<const Node*> nodes_needed_for(const std::vector<Value*>& results) const;
  void count_uses();
  // Drops the nodes and constants that nothing needs, and counts uses.
  void remove_dead_code();

  std::vector<Value*> inputs;
  std::vector<Value*> outputs;
  Signature signature;  // of a specialized main graph

 private:
  std::vector<std::unique_ptr<Node>> nodes_;
  std::vector<std::unique_ptr<Value>> values_;
};

// An input or output as its file declares it. For an output that is only a hint.
struct Declaration {
  std::string name{};
  Structure structure = Structure::tensor;
  bool optional = false;
  std::optional<DType> dtype{};  // inputs always have one
  // Absent if the rank is unknown. A dimension without a name is a symbol such as `x_dim0`.
  std::optional<Shape> shape{};
  std::optional<Tensor> default_value{};  // an initializer that the caller may override
  bool is_variable = false;               // stays an input when it is left at its default
  // Of an output that its file gives as one map for each row: the key of each column.
  std::optional<Tensor> keys{};
  std::string alias{};  // another name by which an input may be given

  std::vector<std::string> key_texts() const;  // integers in decimal
};

std::string to_string(const Declaration& declaration);  // "float32[batch, 576]"

// The version of a model's format, in that format's words: {"opset", 17}.
struct FormatVersion {
  std::string name{};
  std::int64_t number = 0;
};

// State that a model keeps inside itself, from one run to the next.
struct Variable {
  std::string name{};
  Type type{};                      // of a constant shape
  std::optional<Tensor> initial{};  // which broadcasts to it; without one it starts at zero
};

// What an importer gives.
struct Model {
  Graph graph;
  std::vector<Declaration> inputs;  // one for each of the graph's; those with a default come last
  std::vector<Declaration> outputs;
  // The graph takes them after its declared inputs, and gives their next values after its outputs.
  std::vector<Variable> variables;
  std::vector<Subgraph> functions;  // the bodies that its nodes call
  std::map<std::string, std::string> metadata;
  std::string producer;
  FormatVersion version;
  // One message for each operator that nnc refuses. Their nodes are an error when expanded.
  std::vector<std::string> unsupported;
  std::vector<std::string> notes;  // what the user should know of how the file was read
};

}  // namespace nnc
