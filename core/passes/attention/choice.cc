#include "core/passes/attention/choice.h"

#include <algorithm>

#include "core/builder/builder.h"
#include "core/builder/match.h"
#include "core/ir/traits.h"

namespace nnc::attending {
namespace {

// A node's results, for each way in which its varying operands can be inside or outside. Bit i of
// an index is set if the i-th of those is outside.
Exprs truth_table(const Op& op, const std::vector<Choice>& operands) {
  const auto varies = [](const Choice& x) { return !x.literals.empty(); };
  Exprs table(std::size_t{1} << std::ranges::count_if(operands, varies));
  for (std::size_t row = 0; row < table.size(); ++row) {
    Exprs values;
    values.reserve(operands.size());
    int bit = 0;
    for (const Choice& x : operands) {
      values.push_back(varies(x) && (row >> bit++ & 1) != 0 ? x.outside : x.inside);
    }
    table[row] = values[0].builder().emit(op, values);
  }
  return table;
}

// The choice in which one row of the table is inside, if all others agree.
std::optional<Choice> singling_out(std::size_t row, const Exprs& table,
                                   const std::vector<Choice>& operands) {
  Choice choice{{}, table[row], table[row == 0 ? 1 : 0]};
  for (std::size_t other = 0; other < table.size(); ++other) {
    if (other != row && scalar_value(table[other]) != scalar_value(choice.outside)) {
      return std::nullopt;
    }
  }
  int bit = 0;
  for (const Choice& x : operands) {
    if (x.literals.empty()) continue;
    const bool is_outside = (row >> bit++ & 1) != 0;
    if (is_outside && x.literals.size() > 1) return std::nullopt;
    for (const auto& [truth, holds] : x.literals) {
      choice.literals.push_back({truth, holds != is_outside});
    }
  }
  return choice;
}

class ChoiceReader {
 public:
  std::optional<Choice> read(const Expr& x) {
    if (scalar_value(x)) return Choice{{}, x, x};
    if (auto choice = read_node(x)) return choice;
    if (x.dtype() != DType::boolean) return std::nullopt;
    return Choice{{{x}}, scalar_like(x, 1), scalar_like(x, 0)};
  }

 private:
  std::optional<Choice> read_node(const Expr& x) {
    constexpr std::size_t kMostOperands = 3;
    const Node* node = x.value()->producer;
    if (!node || --budget_ < 0 || node->inputs.size() > kMostOperands) return std::nullopt;
    if (!is_elementwise(node->op) || divides_integers(*node)) return std::nullopt;
    std::vector<Choice> operands;
    for (std::size_t i = 0; i < node->inputs.size(); ++i) {
      const std::optional<Choice> choice =
          operand(x, i) ? read(operand(x, i)) : std::optional<Choice>();
      if (!choice) return std::nullopt;
      operands.push_back(*choice);
    }
    const Exprs table = truth_table(node->op, operands);
    if (!std::ranges::all_of(table, [](const Expr& y) { return scalar_value(y).has_value(); })) {
      return std::nullopt;
    }
    const auto is_like_first = [&](const Expr& y) { return is_same(y, table[0]); };
    if (std::ranges::all_of(table, is_like_first)) return Choice{{}, table[0], table[0]};
    for (std::size_t row = 0; row < table.size(); ++row) {
      if (auto choice = singling_out(row, table, operands)) return choice;
    }
    return std::nullopt;
  }

  int budget_ = 100;  // of nodes, since a formula may name one many times
};

}  // namespace

std::optional<Choice> Choice::with_inside(double value) const {
  if (scalar_value(inside) == value) return *this;
  if (scalar_value(outside) != value || literals.size() != 1) return std::nullopt;
  return Choice{{{literals[0].truth, !literals[0].holds}}, outside, inside};
}

std::optional<Choice> choice_of(const Expr& x) { return ChoiceReader().read(x); }

}  // namespace nnc::attending
