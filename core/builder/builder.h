// Builds a typed graph. Each node is inferred, simplified and folded as it is added, so these feed
// one another, and a rewrite is type-checked where it attaches. Specialization and every pass are a
// graph copied through a Builder.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/builder/expr.h"
#include "core/options.h"

namespace nnc {

// One node of a graph that is being copied, as a pass sees it.
struct Site {
  Builder& builder;
  const Node& node;     // in the old graph
  const Exprs& inputs;  // in the new one
  // The new counterpart of an old value that comes before this node. Null gives an omitted Expr.
  std::function<Expr(const Value*)> mapped;
};

// Gives a node's replacement, or nothing to keep it. It also sees the nodes of subgraphs.
using Rule = std::function<std::optional<Exprs>(const Site&)>;

// What specialization learned about the values of the imported graph, even if it failed.
struct Trace {
  std::unordered_map<const Value*, Type> types;
  const Node* failed_node = nullptr;
};

// Actual inputs, from which a value that decides a shape can be computed.
struct Samples {
  std::vector<Tensor> inputs;                // one for each input of the graph
  std::map<std::string, std::int64_t> dims;  // the symbols in their shapes
};

// What the builders of a graph and of its subgraphs share.
struct BuildContext {
  const Options& options;
  std::map<std::string, Range> dims{};  // the user's bounds, for symbols made on the way
  Rule rule{};
  Trace* trace = nullptr;
  bool keeps_quantized_weights = false;  // unfolded, for a later pass to take
  bool sampled = false;                  // whether the main graph has samples

  std::map<std::string, int> symbol_names{};
  std::int64_t nesting = 0;
  std::int64_t node_count = 0;
  std::int64_t folded_bytes = 0;
  std::int64_t random_streams = 0;
};

class Builder {
 public:
  explicit Builder(BuildContext& context);
  Builder(const Builder&) = delete;
  ~Builder();

  BuildContext& context() const { return context_; }
  const Options& options() const { return context_.options; }

  // ---- Values
  Expr input(std::string name, Type type);
  Expr constant(Tensor tensor);
  Expr scalar(DType dtype, double value) { return constant(Tensor::scalar(dtype, value)); }
  Expr full(DType dtype, Shape shape, double value);
  Expr dim_scalar(const Dim& value);     // int64 []
  Expr dim_vector(const Shape& values);  // int64 [n]
  Expr iota(const Dim& count);
  Expr sequence(DType dtype, const Exprs& elements);
  Expr appended(const Expr& sequence, const Expr& element);
  Expr none();

  // ---- Nodes
  Exprs emit_all(const Op& op, const Exprs& inputs);
  Expr emit(const Op& op, const Exprs& inputs) { return emit_all(op, inputs).at(0); }
  // Adds a graph's nodes, with `inputs` for its inputs, and gives its outputs.
  Exprs inline_graph(const Graph& graph, const Exprs& inputs);
  // The same, but gives any of its values.
  Exprs inline_graph(const Graph& graph, const Exprs& inputs, const std::vector<Value*>& results);
  // Builds a branch or a body whose inputs have these types.
  Subgraph subgraph(const std::vector<Type>& inputs,
                    const std::function<Exprs(Builder&, const Exprs&)>& body);
  // Credits the nodes that replace the current one to `node` as well.
  void absorb(const Node& node);

  // ---- Values that decide shapes
  // The elements of an integer tensor, if they are known as constants or expressions.
  std::optional<Shape> known_dims(const Expr& x) const;
  // x's value. Where only the samples tell, the graph is specialized for it and guards it. Without
  // samples that is an `undecided` error.
  Tensor decide(const Expr& x);
  Extents decide_integers(const Expr& x) { return decide(x).to_integers(); }
  // Known dimensions, decided ones, or else symbols measured at run time.
  Shape dims(const Expr& x);
  // A size that data decides, from one int64, and within `range`.
  Dim measure(const Expr& x, const std::string& name, Range range);
  // A symbol that no other has the name of. The user's bound for that name narrows `range`.
  Symbol new_symbol(const std::string& name, Range range);
  void set_samples(Samples samples);
  bool has_samples() const { return samples_.has_value(); }

  // ---- Conditions. Each is an error if false, and a run-time check if unknown.
  void require_equal(const Dim& found, const Dim& expected, std::string_view what);
  void require_at_least(const Dim& found, const Dim& least, std::string_view what);
  void require(const Expr& all_true, Fault fault, std::string problem);
  Shape broadcast(const Shape& a, const Shape& b);

  // Adds the node as it is, with inference and nothing else.
  Exprs append(const Op& op, const Exprs& inputs);
  Graph finish(const Exprs& outputs);

 private:
  Exprs emit_anew(const Op& op, const Exprs& inputs);
  Exprs add_node(const Op& op, const Exprs& inputs, const std::vector<Type>& types);
  Exprs copy_node(const Site& site);
  Tensor evaluate(const Expr& x);  // on the samples
  Dim measure_element(const Expr& vector, std::int64_t index, const std::string& name);
  Exprs emit_widened(const Op& op, const Exprs& inputs);
  void count_nodes(std::int64_t count);
  void assume(const std::vector<Assert>& assumptions);

  BuildContext& context_;
  Graph graph_;
  std::vector<Origin> origins_;
  std::optional<Samples> samples_;
  std::unordered_map<const Value*, Tensor> decided_;
  std::unordered_map<const Value*, Dim> measured_;
  std::unordered_map<std::string, Value*> small_constants_;
  std::unordered_map<std::string, Exprs> results_by_key_;  // so that equal nodes are shared
};

// Keeps new symbols from taking the names of those in `graph`.
void reserve_symbol_names(const Graph& graph, BuildContext& context);

// Copies a specialized graph through `rule`.
Graph rewrite(const Graph& graph, const Options& options, const Rule& rule);

}  // namespace nnc
