// Einsum, as transposes, sums and matrix products, taking its operands from left to right.
#include <algorithm>
#include <map>

#include "core/ops/matrix.h"

namespace nnc::ops {
namespace {

// One for each axis: a letter, or for an axis of an ellipsis its negative position from the end.
using Labels = std::vector<int>;
using Sizes = std::map<int, Dim>;

constexpr std::string_view kEllipsis = "...";

bool has(const Labels& labels, int label) { return std::ranges::count(labels, label) > 0; }
int axis_of(const Labels& labels, int label) {
  return static_cast<int>(std::ranges::find(labels, label) - labels.begin());
}
Labels operator+(Labels a, const Labels& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}
Labels common(Labels a, const Labels& b) {
  std::erase_if(a, [&](int label) { return !has(b, label); });
  return a;
}
Labels without(Labels a, const Labels& b) {
  std::erase_if(a, [&](int label) { return has(b, label); });
  return a;
}

// The subscripts of one tensor.
struct Term {
  explicit Term(std::string text) {
    if (const std::size_t dots = text.find(kEllipsis); dots != std::string::npos) {
      ellipsis = dots;
      text.erase(dots, kEllipsis.size());
    }
    for (const char c : text) {
      if ((c < 'a' || c > 'z') && (c < 'A' || c > 'Z')) {
        invalid("the equation has {} where a letter is expected", quote({&c, 1}));
      }
      letters.push_back(c);
    }
  }

  Labels labels(int ellipsis_rank) const {
    Labels all = letters;
    for (int i = 1; ellipsis && i <= ellipsis_rank; ++i) all.insert(all.begin() + *ellipsis, -i);
    return all;
  }

  Labels letters;
  std::optional<std::size_t> ellipsis;  // how many letters come before it
};

struct Equation {
  std::vector<Term> inputs;
  Term output;
};

// The letters that occur once, in alphabetical order, after the ellipsis.
Term implicit_output(const std::string& inputs) {
  std::string once = inputs;
  std::erase_if(once, [&](char c) { return c == ',' || std::ranges::count(inputs, c) > 1; });
  std::ranges::sort(once);
  return Term(std::string(kEllipsis) + once);
}

Equation parse_equation(std::string text) {
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  const std::string left = text.substr(0, arrow);
  std::vector<Term> inputs;
  for (std::size_t start = 0; start <= left.size();) {
    const std::size_t end = std::min(left.find(',', start), left.size());
    inputs.emplace_back(left.substr(start, end - start));
    start = end + 1;
  }
  return {inputs,
          arrow == std::string::npos ? implicit_output(left) : Term(text.substr(arrow + 2))};
}

struct Operand {
  Expr x;
  Labels labels;

  Expr ordered(const Labels& order) const {
    Extents permutation;
    for (const int label : order) permutation.push_back(axis_of(labels, label));
    return transpose(x, permutation);
  }
};

Shape shape_of(const Labels& labels, const Sizes& sizes) {
  Shape shape;
  for (const int label : labels) shape.push_back(sizes.at(label));
  return shape;
}

// Leaves each label once.
Operand diagonals(const Operand& operand) {
  const auto& [x, labels] = operand;
  for (int second = 0; second < x.rank(); ++second) {
    const int first = axis_of(labels, labels[second]);
    if (first == second) continue;
    Builder& builder = x.builder();
    builder.require_equal(x.dim(second), x.dim(first), "the length of a repeated subscript");
    const Expr steps = builder.iota(x.dim(first));
    Labels rest = labels;
    rest.erase(rest.begin() + second);
    const Exprs inputs = {move_axis(x, second, first + 1), stack({steps, steps}, 1)};
    return diagonals({builder.emit(Gather{first, 2}, inputs), rest});
  }
  return operand;
}

// Drops the axes that are only broadcast.
Operand without_repeats(Operand operand, const Sizes& sizes) {
  for (int axis = operand.x.rank() - 1; axis >= 0; --axis) {
    if (operand.x.dim(axis) != 1 || sizes.at(operand.labels[axis]) == 1) continue;
    operand.x = squeeze(operand.x, {axis});
    operand.labels.erase(operand.labels.begin() + axis);
  }
  return {expand(operand.x, shape_of(operand.labels, sizes)), operand.labels};
}

Operand summed_to(const Operand& operand, const Labels& needed) {
  Extents axes;
  for (const int label : without(operand.labels, needed)) {
    axes.push_back(axis_of(operand.labels, label));
  }
  return {reduce(Fn::Sum, operand.x, axes, false), common(operand.labels, needed)};
}

Operand contract(Operand a, Operand b, const Labels& needed, const Sizes& sizes) {
  a = summed_to(a, needed + b.labels);
  b = summed_to(b, needed + a.labels);
  const Labels shared = common(a.labels, b.labels);
  const Labels batch = common(shared, needed);
  const Labels summed = without(shared, needed);
  const Labels rows = without(a.labels, shared);
  const Labels columns = without(b.labels, shared);
  const auto matrices = [&](const Operand& operand, const Labels& down, const Labels& across) {
    Shape shape = {product(shape_of(down, sizes)), product(shape_of(across, sizes))};
    if (!batch.empty()) shape.insert(shape.begin(), product(shape_of(batch, sizes)));
    return reshape(operand.ordered(batch + down + across), shape);
  };
  const Expr left = matrices(a, rows, summed);
  const Expr right = matrices(b, summed, columns);
  const Labels labels = batch + rows + columns;
  return {reshape(summed.empty() ? left * right : matmul(left, right), shape_of(labels, sizes)),
          labels};
}

Operand labelled(const Expr& x, const Term& term) {
  const Labels labels = term.labels(x.rank() - static_cast<int>(term.letters.size()));
  if (std::ssize(labels) != x.rank()) {
    invalid("the equation has {} subscripts for the shape {}", labels.size(), x.shape());
  }
  return diagonals({widened(x), labels});
}

}  // namespace

std::size_t einsum_operand_count(const std::string& equation) {
  return parse_equation(equation).inputs.size();
}

Expr einsum(const Exprs& in, const std::string& equation) {
  const auto [inputs, result_term] = parse_equation(equation);
  expect_count(in.size(), inputs.size(), "the list of operands");
  std::vector<Operand> operands;
  Sizes sizes;
  for (std::size_t i = 0; i < in.size(); ++i) {
    const auto& [x, labels] = operands.emplace_back(labelled(in[i], inputs[i]));
    for (int axis = 0; axis < x.rank(); ++axis) {
      Dim& size = sizes.emplace(labels[axis], 1).first->second;
      size = x.builder().broadcast({size}, {x.dim(axis)})[0];
    }
  }
  const Labels output = result_term.labels(sizes.empty() ? 0 : -sizes.begin()->first);
  for (const int label : output) {
    if (!sizes.contains(label) || std::ranges::count(output, label) > 1) {
      invalid("the output's subscript {:c} is repeated, or no input has it", label);
    }
  }

  for (Operand& operand : operands) operand = without_repeats(operand, sizes);
  Operand result = operands[0];
  for (std::size_t next = 1; next < operands.size(); ++next) {
    Labels needed = output;
    for (std::size_t i = next + 1; i < operands.size(); ++i) needed = needed + operands[i].labels;
    result = contract(result, operands[next], needed, sizes);
  }
  return cast(summed_to(result, output).ordered(output), in[0].dtype());
}

}  // namespace nnc::ops
