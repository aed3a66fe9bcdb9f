// Branches, checks, and dimensions as data.
#include <algorithm>

#include "core/lowering/arithmetic.h"
#include "core/lowering/in_place.h"
#include "core/lowering/kernel_names.h"
#include "core/lowering/lowering.h"

namespace nnc {

void Lowering::visit(const Iota& op) {
  const View out = allocate_result();
  emit_.call("iota", {{"out", out}, {"first", 0}, {"count", op.count}});
  result(out);
}

void Lowering::visit(const DimValues& op) {
  const View values = emit_.allocate(DType::int64, {std::ssize(op.values)});
  for (int i = 0; i < std::ssize(op.values); ++i) {
    emit_.call("iota", {{"out", values.at(0, i)}, {"first", op.values[i]}, {"count", 1}});
  }
  result(emit_.reshape(cast_of(emit_, values, op.dtype), result_type().shape));
}

void Lowering::visit(const Measure& op) { emit_.assign(op.symbol, input(0)); }

void Lowering::visit(const Assert& op) {
  emit_.check(op.margin, op.message, op.fault);
  if (!optional_input(0)) return;
  emit_.call("same_bytes",
             {{"found", emit_.dense(input(0))},
              {"expected", emit_.dense(input(1))},
              {"size", input(0).size() * element_size(input(0).dtype)}},
             op.message, op.fault);
}

void Lowering::visit(const AssertFinite& op) {
  const View x = emit_.dense(input(0).transposed(input(0).axis_order()));
  emit_.call(by_type("all_finite", x.dtype), {{"x", x}, {"count", x.size()}},
             op.what + " holds a NaN or an infinity", Fault::nonfinite);
}

void Lowering::visit(const If& op) {
  // A result that updates a carried value stays where that is.
  std::vector<View> outs;
  std::vector<bool> is_taken;
  std::vector<std::size_t> owned;  // among the branches' inputs
  for (std::size_t i = 0; i < op.results.size(); ++i) {
    std::optional<View> taken;
    if (!emit_.iterations().empty()) {
      const auto source = updated_input(op, i);
      if (source && std::ranges::count(owned, *source) == 0) taken = take_input(1 + *source);
      if (taken) owned.push_back(*source);
    }
    outs.push_back(taken ? *taken : allocate_result(i));
    is_taken.push_back(taken.has_value());
  }

  const auto lower_branch = [&](const Graph& branch) {
    // A branch that only fails has no outputs.
    const std::vector<View> values = lower_subgraph(branch, inputs_from(1), owned);
    std::vector<View> updates;
    std::vector<View> variables;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const View& value = values[i];
      for (int axis = 0; axis < value.rank(); ++axis) {
        const Dim& dim = outs[i].shape[axis];
        if (dim != value.shape[axis]) emit_.assign(*dim.symbol(), value.shape[axis]);
      }
      if (is_taken[i]) {
        updates.push_back(value);
        variables.push_back(outs[i]);
      } else if (is_used(i)) {
        emit_.place(value, View::dense(value.dtype, outs[i].address, value.shape));
      }
    }
    emit_.copy_together(updates, variables);
  };
  emit_.branch(
      input(0), [&] { lower_branch(*op.then_branch); }, [&] { lower_branch(*op.else_branch); });
  for (const View& out : outs) result(out);
}

void Lowering::visit(const Gradient&) { internal_error("a graph was not differentiated"); }

void Lowering::visit(const Composite& op) {
  internal_error("{} was not expanded", printable(op.name));
}

}  // namespace nnc
