#include "core/passes/attention/compact.h"

#include <algorithm>
#include <functional>

#include "core/builder/match.h"
#include "core/builder/weights.h"
#include "core/ops/basics.h"
#include "core/passes/attention/bands.h"

namespace nnc::attending {
namespace {

// Takes what broadcasts to some tensor of the formula to what broadcasts to its result.
using Placement = std::function<Expr(const Expr&)>;

Shape without_ones(Shape shape) {
  std::erase(shape, Dim(1));
  return shape;
}

// With as many axes as `shape`, and each of them 1 or as long.
Expr aligned(const Expr& x, const Shape& shape) {
  const Expr stretched = ops::expect_broadcast_to(x, shape, "a mask");
  return reshape(stretched, ops::joined(Shape(shape.size() - x.rank(), 1), stretched.shape()));
}

// Of a Reshape that only adds or drops axes of 1.
Expr with_ones_as(const Expr& x, const Shape& from, const Shape& to) {
  Shape shape = to;
  int source = 0;
  for (Dim& size : shape) {
    if (size == 1) continue;
    while (from[source] == 1) ++source;
    size = x.dim(source++);
  }
  return reshape(x, shape);
}

// What x's node does to a part of its operand that is aligned with it. Empty if there is no
// telling.
Placement movement_of(const Expr& x) {
  const Op& op = x.value()->producer->op;
  if (op.as<Transpose>())
    return [&op](const Expr& part) { return part.builder().emit(op, {part}); };
  if (const auto* cut = op.as<Slice>()) {
    return [&op, cut](const Expr& part) {
      return part.dim(cut->axis) == 1 ? part : part.builder().emit(op, {part});
    };
  }
  if (!op.as<Reshape>()) return {};
  const Shape &from = operand(x).shape(), &to = x.shape();
  if (without_ones(from) == without_ones(to)) {
    return [&](const Expr& part) { return with_ones_as(part, from, to); };
  }
  if (!keeps_matrices(from, to)) return {};
  return [&](const Expr& part) { return regrouped(part, heads_of(from), heads_of(to)); };
}

class Compactor {
 public:
  Expr placed(const Expr& x, const Placement& place) {
    if (x.size() == 1) return reshape(x, {});
    if (const Tensor* values = inspected(x)) return placed_constant(x, *values, place);
    if (!x.value()->producer || --budget_ < 0) return place(x);
    if (made_by<Expand>(x)) return placed(operand(x), place);
    if (made_by<Unary>(x) || made_by<Elementwise>(x) || made_by<Select>(x) || made_by<Cast>(x)) {
      Exprs operands;
      for (std::size_t i = 0; operand(x, i); ++i) operands.push_back(placed(operand(x, i), place));
      return x.builder().emit(x.value()->producer->op, operands);
    }
    const Placement move = movement_of(x);
    if (!move) return place(x);
    return placed(operand(x),
                  [&](const Expr& part) { return place(move(aligned(part, operand(x).shape()))); });
  }

 private:
  // Its nodes are appended, since folding would undo them.
  static Expr placed_constant(const Expr& x, const Tensor& values, const Placement& place) {
    Builder& builder = x.builder();
    const std::optional<Band> band = band_of(values.loaded());
    if (!band) return place(x);
    const Expr inside = builder.constant(band->inside);
    if (!band->outside) return inside;
    const Expr positions = place(builder.iota(x.dim(-1)));
    const auto compare = [&](Fn function, const Expr& a, const Expr& b) {
      return builder.append(Elementwise{function}, {a, b})[0];
    };
    Expr is_inside = compare(Fn::Less, positions, place(builder.constant(band->end)));
    if (band->begin) {
      const Expr begin = place(builder.constant(*band->begin));
      is_inside = ops::both(is_inside, compare(Fn::LessOrEqual, begin, positions));
    }
    return select(is_inside, inside, builder.constant(*band->outside));
  }

  int budget_ = 100;  // of nodes, since a formula may name one many times
};

}  // namespace

Expr compact(const Expr& x, const Shape& shape) {
  return Compactor().placed(x, [&](const Expr& part) { return aligned(part, shape); });
}

Shape heads_of(const Shape& shape) { return ops::subshape(shape, 0, shape.size() - 2); }

bool keeps_matrices(const Shape& from, const Shape& to) {
  return from.size() >= 2 && to.size() >= 2 && std::equal(from.end() - 2, from.end(), to.end() - 2);
}

Expr regrouped(const Expr& x, const Shape& from, const Shape& to) {
  if (!x || x.rank() <= 2 || from == to) return x;
  const Shape matrix{x.dim(-2), x.dim(-1)};
  if (product(heads_of(x.shape())) == 1) return reshape(x, matrix);
  return reshape(expand(x, ops::joined(from, matrix)), ops::joined(to, matrix));
}

}  // namespace nnc::attending
