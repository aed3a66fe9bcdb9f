// The gradient that gathers at one value, as a sum of what its readers give back.
//
// A reader of a few rows must not pay for the whole tensor, or a loop that reads one row in each
// step would take quadratic time. So parts are kept as they come, and joined once.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/builder/builder.h"

namespace nnc::gradients {

// Gradients of narrow floats are summed in float32.
DType gradient_dtype(DType dtype);
Expr zero_gradient(Builder& builder, const Type& type);

// Many small summands, counted by the first axis of both tensors.
struct Summands {
  // With an axis: coordinates [n, depth] for the axes from there on, and what is added at each,
  // [n, the other axes...]. Without: the factors [n, rows] and [n, columns] of n outer products.
  std::optional<int> axis{};
  Expr first{};
  Expr second{};
};

class Adjoint {
 public:
  Adjoint(Builder& builder, Type type) : builder_(&builder), type_(std::move(type)) {}
  explicit Adjoint(const Expr& value) : Adjoint(value.builder(), value.type()) {}

  bool is_zero() const { return !whole_ && slices_.empty() && summands_.empty(); }
  Expr total() const;

  // `gradient` has the value's shape, or one that the value was broadcast to.
  void add(const Expr& gradient);
  void add_slice(int axis, const Dim& start, const Expr& gradient);
  void add(Summands summands);

  // Takes out what a loop can stack for later: that whose size does not depend on its `locals`.
  std::vector<Summands> take_summands(const std::set<std::string>& locals);

 private:
  struct Piece {
    Dim start;
    Expr gradient;
  };

  Exprs joined_slices(int axis, std::vector<Piece> pieces) const;
  std::vector<Summands> joined_summands() const;

  Builder* builder_;
  Type type_;
  Expr whole_;
  std::map<int, std::vector<Piece>> slices_;  // by axis
  std::vector<Summands> summands_;
};

// The gradient of a Gather, for its data.
Summands gathered(const Expr& gradient, const Expr& indices, const Gather& op);

// Zeros before and after x, along one axis. Negative amounts crop.
Expr pad_axis(const Expr& x, int axis, const Dim& before, const Dim& after);

}  // namespace nnc::gradients
