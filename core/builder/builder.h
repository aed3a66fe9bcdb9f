// Builds a typed graph. Each node is inferred, simplified and folded as it is added, so these feed
// one another, and a rewrite is type-checked where it attaches. Specialization and every pass are a
// graph copied through a Builder.
//
// Most nodes are added through the functions of expr.h. Only what needs the graph itself is here.
#pragma once

#include "core/builder/context.h"

namespace nnc {

class Builder {
 public:
  explicit Builder(BuildContext& context) : context_(context) {}
  Builder(const Builder&) = delete;

  BuildContext& context() const { return context_; }
  const Options& options() const { return context_.options; }

  // ---- Values
  Expr input(std::string name, Type type);
  Expr constant(Tensor tensor);
  Expr scalar(DType dtype, double value) { return constant(Tensor::scalar(dtype, value)); }
  Expr full(DType dtype, Shape shape, double value);
  Expr dim_scalar(const Dim& value) { return emit(DimValues{DType::int64, {}, {value}}, {}); }
  Expr dim_vector(const Shape& values);  // int64 [n]
  Expr iota(const Dim& count) { return emit(Iota{count}, {}); }
  Expr sequence(DType dtype, const Exprs& elements);
  Expr none();

  // ---- Nodes
  Expr emit(const Op& op, const Exprs& inputs) { return emit_all(op, inputs).at(0); }
  Exprs emit_all(const Op& op, const Exprs& inputs);
  Exprs append(const Op& op, const Exprs& inputs);  // as it is, with inference and nothing else
  void absorb(const Node& node);  // credits the nodes that replace the current one to it as well

  // ---- Graphs (copy_graph.cc)
  // Adds a graph's nodes, with `inputs` for its inputs. Gives its outputs, or else `results`.
  // `own_rule` stands in for the context's, and sees only this graph's own nodes.
  Exprs inline_graph(const Graph& graph, const Exprs& inputs,
                     const std::vector<Value*>& results = {}, const Rule& own_rule = {});
  // Credits the nodes that `action` adds to these origins, and puts them in front of its errors.
  void on_behalf_of(const std::vector<Origin>& origins, const std::function<void()>& action);
  // Builds a branch or a body whose inputs have these types.
  Subgraph subgraph(const std::vector<Type>& inputs,
                    const std::function<Exprs(Builder&, const Exprs&)>& body);
  // Drops what the outputs do not need. Nothing edits the graph after this.
  Graph finish(const Exprs& outputs, Signature signature = {});

  // ---- Values that decide shapes (decide.cc)
  // The elements of an integer tensor, if they are known as constants or expressions.
  std::optional<Shape> known_dims(const Expr& x) const;
  // Known dimensions, decided ones, or else symbols measured at run time.
  Shape dims(const Expr& x);
  // x's value. Where only the samples tell, the graph is specialized for it and guards it. Without
  // samples that is an `undecided` error.
  Tensor decide(const Expr& x);
  Extents decide_integers(const Expr& x) { return decide(x).to_integers(); }
  // The same for a size. In a model without samples, one that is 0 or 1 is required to be 1.
  std::int64_t decide_size(const Dim& size);
  bool has_samples() const { return context_.samples && !is_inner_; }
  // A size that data decides, from one int64, and within `range`.
  Dim measure(const Expr& x, const std::string& name, Range range,
              std::optional<std::int64_t> typical = {});

  bool is_input_size(const Dim& size) const;  // that of an axis of an input
  // Lets x keep axes that would be gone in some runs, so long as only its elements matter: it may
  // go through functions of single elements to the outputs. Anything else is refused with `why`.
  // Gives false where that cannot be followed, or samples can tell the rank.
  bool loosen_rank(const Expr& x, const Error& why);

  // ---- Conditions. Each is an error if false, and a run-time check if unknown.
  void require_equal(const Dim& found, const Dim& expected, std::string_view what);
  void require_at_least(const Dim& found, const Dim& least, std::string_view what);
  void require(const Expr& all_true, Fault fault, std::string problem);
  Shape broadcast(const Shape& a, const Shape& b);

 private:
  Exprs emit_anew(const Op& op, Exprs inputs);
  Exprs add_node(const Op& op, const Exprs& inputs, const std::vector<Type>& types);
  Exprs copy_node(const Site& site, const Rule& rule);
  void follow_loose_ranks(const Exprs& inputs, std::size_t first_node, const Exprs& outputs);
  void assume(const std::vector<Assert>& assumptions);

  BuildContext& context_;
  Graph graph_;
  bool is_inner_ = false;  // a branch or a body, whose inputs have no samples
  std::vector<Origin> origins_;
  std::unordered_map<const Value*, Tensor> decided_;
  std::unordered_map<const Value*, Dim> measured_;
  std::unordered_map<const Value*, Error> loose_ranks_;
  std::unordered_map<std::string, Value*> shared_constants_;
  std::unordered_map<std::string, Exprs> results_by_key_;  // so that equal nodes are shared
};

}  // namespace nnc
