// If, Loop and Scan. A Scan is a Loop whose body picks its elements from captured sequences.
#include <algorithm>

#include "core/ops/loops.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

Subgraph read_branch(NodeReader& node, std::string_view name) {
  Subgraph branch = node.get<Subgraph>(name);
  if (branch->inputs.size() != node.capture_count()) invalid("{} must have no inputs", name);
  if (branch->outputs.size() != node.output_count()) {
    invalid("{} has {} outputs, but the node has {}", name, branch->outputs.size(),
            node.output_count());
  }
  return branch;
}

Translation import_if(NodeReader& node) {
  return Translation(Op(If{read_branch(node, "then_branch"), read_branch(node, "else_branch")}));
}

Translation import_loop(NodeReader& node) {
  if (node.input_count() < 2) invalid("it needs at least 2 inputs, but has {}", node.input_count());
  const Subgraph body = node.get<Subgraph>("body");
  if (body->outputs.size() != node.output_count() + 1) {
    invalid("it has {} outputs, so its body must give {} values, but gives {}", node.output_count(),
            node.output_count() + 1, body->outputs.size());
  }
  return Translation(Op(Loop{body, static_cast<int>(node.input_count() - 2)}));
}

// A general_loop that only its count ends, so `body` gives no condition.
Exprs repeat(Builder& builder, const Dim& trips, const Exprs& operands, std::size_t carried,
             std::size_t results, const LoopBody& body) {
  const auto step = [&](const Expr& iteration, const Exprs& in) {
    Exprs out = body(iteration, in);
    out.insert(out.begin(), iteration.builder().scalar(DType::boolean, 1));
    return out;
  };
  return general_loop(builder, builder.dim_scalar(trips), {}, operands, carried, results, step);
}

// Its operands are states..., sequences..., captures...
struct Scan {
  Scan(NodeReader& node, std::size_t inputs) : body(node.get<Subgraph>("body")) {
    const std::int64_t count = node.integer("num_scan_inputs");
    if (count < 1 || count > static_cast<std::int64_t>(inputs)) {
      invalid("num_scan_inputs is {}, but must be in 1..{}", count, inputs);
    }
    sequences = count;
    states = inputs - sequences;
    if (body->outputs.size() != node.output_count() || node.output_count() < states) {
      invalid("it has {} states and {} outputs, but its body gives {} values", states,
              node.output_count(), body->outputs.size());
    }
  }

  std::size_t results() const { return body->outputs.size(); }

  // The extent that operands [first, states + sequences) share on their first axis.
  Dim common_extent(const Exprs& in, std::size_t first, std::string_view what) const {
    for (std::size_t i = first; i < states + sequences; ++i) {
      in[i].builder().require_equal(in[i].dim(0), in[first].dim(0), what);
    }
    return in[first].dim(0);
  }

  Subgraph body;
  std::size_t states = 0;
  std::size_t sequences = 0;
};

Extents list_of(NodeReader& node, std::string_view name, std::size_t count) {
  Extents list = node.integers(name, Extents(count, 0));
  expect_count(list.size(), count, name);
  return list;
}

Extents directions_of(NodeReader& node, std::string_view name, std::size_t count) {
  Extents list = list_of(node, name, count);
  for (const std::int64_t entry : list) {
    if (entry != 0 && entry != 1)
      invalid("{} holds {}, but only 0 and 1 are directions", name, entry);
  }
  return list;
}

// One row of a batch, as opset 8 defines it. The last operand is the row's length, if it has one.
Exprs scan_row(const Scan& scan, const Extents& reversed, const Exprs& row) {
  const Dim steps = scan.common_extent(row, scan.states, "the length of a scanned input");
  const auto step = [&](const Expr& iteration, Exprs in) {
    Builder& inner = iteration.builder();
    const Expr length = in.back();
    in.pop_back();
    const Expr last =
        length ? binary(Fn::Max, length - 1, scalar_like(length, 0)) : inner.dim_scalar(steps - 1);
    const Expr position = length ? binary(Fn::Min, iteration, last) : iteration;
    for (std::size_t i = 0; i < scan.sequences; ++i) {
      in[scan.states + i] =
          element_at(in[scan.states + i], reversed[i] ? last - position : position);
    }
    Exprs out = inner.inline_graph(*scan.body, in);
    for (std::size_t i = 0; length && i < out.size(); ++i) {
      out[i] = select(iteration < length, out[i], i < scan.states ? in[i] : scalar_like(out[i], 0));
    }
    return out;
  };
  Builder& builder = row[0].builder();
  if (const Expr& length = row.back()) {
    builder.require(both(0 <= length, length <= builder.dim_scalar(steps)), Fault::bad_index,
                    "a sequence length is negative or more than the number of steps");
  }
  return repeat(builder, steps, row, scan.states, scan.results(), step);
}

Translation import_batched_scan(NodeReader& node) {
  const Scan scan(node, node.input_count() - 1);
  const Extents reversed = directions_of(node, "directions", scan.sequences);
  return [=](Builder& builder, const Exprs& inputs) {
    Exprs in = inputs;
    std::rotate(in.begin(), in.begin() + 1, in.end());  // puts the lengths last
    const Dim batch = scan.common_extent(in, 0, "the batch size of an input");
    if (Expr& lengths = in.back()) {
      expect_integer(lengths, "sequence_lens");
      lengths = reshape(cast(lengths, DType::int64), {batch});
    }
    return repeat(builder, batch, in, 0, scan.results(), [&](const Expr& index, Exprs row) {
      for (std::size_t i = 0; i < scan.states + scan.sequences; ++i) {
        row[i] = element_at(row[i], index);
      }
      if (row.back()) row.back() = element_at(row.back(), index);
      return scan_row(scan, reversed, row);
    });
  };
}

Translation import_scan(NodeReader& node) {
  if (node.input_count() == 0) invalid("it has no inputs");
  if (node.opset() < 9) return import_batched_scan(node);
  const Scan scan(node, node.input_count());
  const std::size_t stacked = scan.results() - scan.states;
  const Extents input_axes = list_of(node, "scan_input_axes", scan.sequences);
  const Extents output_axes = list_of(node, "scan_output_axes", stacked);
  const Extents input_reversed = directions_of(node, "scan_input_directions", scan.sequences);
  const Extents output_reversed = directions_of(node, "scan_output_directions", stacked);

  return [=](Builder& builder, const Exprs& inputs) {
    Exprs in = inputs;
    for (std::size_t i = 0; i < scan.sequences; ++i) {
      Expr& x = in[scan.states + i];
      x = move_axis(x, input_axes[i], 0);
      if (input_reversed[i]) x = reverse(x, 0);
    }
    const auto step = [&](const Expr& iteration, Exprs operands) {
      for (std::size_t i = scan.states; i < scan.states + scan.sequences; ++i) {
        operands[i] = element_at(operands[i], iteration);
      }
      return iteration.builder().inline_graph(*scan.body, operands);
    };
    const Dim steps = scan.common_extent(in, scan.states, "the length of a scanned input");
    Exprs out = repeat(builder, steps, in, scan.states, scan.results(), step);
    for (std::size_t i = 0; i < stacked; ++i) {
      Expr& y = out[scan.states + i];
      y = move_axis(output_reversed[i] ? reverse(y, 0) : y, 0, output_axes[i]);
    }
    return out;
  };
}

constexpr auto kLoopNote = "unrolled where carried shapes vary or sequences are carried";

constexpr Operator kControlOperators[] = {
    {"If", 1, {1, 1}, kVariadic, import_if},
    {"Loop", 1, {0, kVariadic}, kVariadic, import_loop, kLoopNote},
    {"Scan", 8, {0, kVariadic}, kVariadic, import_scan},
};

}  // namespace

OperatorTable control_operators() { return kControlOperators; }

}  // namespace nnc::importer
