// Specializing If and Loop, and what typing a branch and typing a body have in common.
#pragma once

#include "core/builder/builder.h"

namespace nnc {

Exprs emit_if(Builder& builder, const If& op, const Exprs& inputs);
Exprs emit_loop(Builder& builder, const Loop& op, const Exprs& inputs);

// A condition or a count, which is one element of any rank. An omitted one stays so.
Expr control_scalar(const Expr& x, DType dtype, std::string_view what);

inline Exprs operator+(Exprs front, const Exprs& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}
inline Exprs rest(const Exprs& all, std::size_t first) { return {all.begin() + first, all.end()}; }
inline Exprs part(const Exprs& all, std::size_t first, std::size_t count) {
  return {all.begin() + first, all.begin() + first + count};
}

// Constants and known dimensions are copied into a subgraph, where they fold further. Only the
// other tensors become inputs of its node.
class Captures {
 public:
  // An omitted value is one that the subgraph does not use.
  explicit Captures(Exprs values);

  const Exprs& inputs() const { return inputs_; }
  std::vector<Type> input_types() const;
  // The captured values inside the subgraph, given its parameters for inputs().
  Exprs inside(Builder& inner, const Exprs& parameters) const;

 private:
  void collect(const Expr& value);
  Expr translate(Builder& inner, const Expr& value, const Exprs& parameters) const;

  Exprs values_;
  Exprs inputs_;
  std::unordered_map<const Value*, std::size_t> positions_;
};

// `values` are the last inputs of these specialized subgraphs. Omits those that none of them uses.
Exprs used(Exprs values, const std::vector<const Graph*>& subgraphs);

struct TypedSubgraph {
  Subgraph graph{};
  std::optional<Error> misfit{};  // instead: it is invalid for these types, or needs a value
};
TypedSubgraph try_subgraph(Builder& builder, const std::vector<Type>& inputs,
                           const std::function<Exprs(Builder&, const Exprs&)>& body);
// The model has not failed at a misfit after all.
void forget_failure(Builder& builder);

}  // namespace nnc
