#include <algorithm>

#include "core/builder/match.h"
#include "core/builder/weights.h"
#include "core/passes/passes.h"

namespace nnc {
namespace {

// Whether x is the constant 0, 1, ..., count - 1 along its last axis.
bool counts_up(const Expr& x, const Dim& count) {
  if (!x.constant() || x.rank() == 0 || x.size() != count || x.dim(-1) != count) return false;
  std::int64_t expected = 0;
  return std::ranges::all_of(x.constant()->to_integers(),
                             [&](std::int64_t value) { return value == expected++; });
}

// The classes, with a last axis of 1, if x is float(classes == [0, 1, ...]).
Expr classes_of(const Expr& x) {
  if (!made_by<Cast>(x) || made_by<Cast>(x)->bitwise) return {};
  auto [classes, range] = arguments_of(Fn::Equal, operand(x));
  if (classes && classes.constant()) std::swap(classes, range);
  const bool matches = classes && is_integer(classes.dtype()) && classes.rank() == x.rank() &&
                       classes.dim(-1) == 1 && counts_up(range, x.dim(-1));
  return matches ? classes : Expr();
}

}  // namespace

Graph look_up_one_hots(const Graph& graph, const Options& options) {
  return rewrite(graph, options, [&](const Site& site) -> std::optional<Exprs> {
    const auto* layer = site.node.op.as<FullyConnected>();
    const Expr classes = layer ? classes_of(site.inputs[0]) : Expr();
    if (!classes || site.inputs.size() > 2 || layer->activation.fn != Fn::Identity) {
      return std::nullopt;
    }
    // Zero times infinity would reach every row of the product.
    const Expr& weights = site.inputs[1];
    if (!weights.constant() || weights.dtype() != DType::float32 ||
        !can_rely_on(options, is_finite_constant(weights), "one of them is not finite")) {
      return std::nullopt;
    }

    // A class out of range matches nothing, so it finds a row of zeros at either end.
    const Expr rows = layer->transposed_weights ? transpose(weights, {1, 0}) : weights;
    const Expr table = pad(rows, {1, 0}, {1, 0});
    const Expr index = cast(squeeze(classes, {-1}), DType::int64);
    const Expr below = binary(Fn::Min, index, site.builder.dim_scalar(rows.dim(0)));
    const Expr inside = binary(Fn::Max, below, site.builder.dim_scalar(-1));
    return Exprs{gather(table, inside + 1.0, 0)};
  });
}

}  // namespace nnc
