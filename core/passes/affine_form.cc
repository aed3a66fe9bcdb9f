#include "core/passes/affine_form.h"

#include <algorithm>

#include "core/passes/rounding.h"

namespace nnc {
namespace {

// How many values one form looks at. Sums that share operands could take exponential time.
constexpr int kBudget = 64;

int last_axis(const Value* value) { return static_cast<int>(value->type.shape.size()) - 1; }

bool is_bias(const Value* value) {
  return value->constant &&
         (value->constant->size() == 1 || value->constant->size() == column_count(value));
}

// Whether its operands from `first` on broadcast nothing but biases.
bool has_plain_addends(const Value* value, std::size_t first) {
  const std::vector<Value*>& operands = value->producer->inputs;
  return std::all_of(operands.begin() + first, operands.end(), [&](const Value* addend) {
    return !addend || is_bias(addend) || same_layout(addend, value);
  });
}

bool is_plain_sum(const Value* value) {
  const auto* op = made_by<Elementwise>(value);
  return op && op->function == Fn::Sum && has_plain_addends(value, 0);
}

bool is_plain_product(const Value* value) {
  const auto* op = made_by<FullyConnected>(value);
  return op && op->activation.fn == Fn::Identity && value->producer->inputs[1]->constant &&
         column_count(value->producer->inputs[0]) > 0 && has_plain_addends(value, 2);
}

}  // namespace

std::int64_t column_count(const Value* value) {
  const Shape& shape = value->type.shape;
  return !shape.empty() && shape.back().is_constant() ? shape.back().value() : 0;
}

const Value* unreshaped(const Value* value) {
  while (made_by<Reshape>(value) &&
         column_count(value->producer->inputs[0]) == column_count(value)) {
    value = value->producer->inputs[0];
  }
  return value;
}

Columns unsliced(const Value* value) {
  for (std::int64_t first = 0;; value = value->producer->inputs[0]) {
    value = unreshaped(value);
    const auto* slice = made_by<Slice>(value);
    if (!slice || slice->axis != last_axis(value) || slice->step != 1 ||
        !slice->start.is_constant()) {
      return {value, first};
    }
    first += slice->start.value();
  }
}

bool same_layout(const Value* a, const Value* b) {
  return column_count(a) == column_count(b) && product(a->type.shape) == product(b->type.shape);
}

AffineForm::AffineForm(const Value* value) : AffineForm({value, 0}, column_count(value)) {}

AffineForm::AffineForm(const Columns& columns, std::int64_t count)
    : width(count), budget_(kBudget) {
  add(columns.value, columns.first);
}

void AffineForm::add(const Value* value, std::int64_t first) {
  const Columns source = unsliced(value);
  value = source.value;
  first += source.first;
  const Node* node = value->producer;
  if (is_bias(value)) return biases.push_back({value, first});
  if (--budget_ < 0) return others.push_back({value, first});

  if (is_plain_sum(value)) {
    for (const Value* operand : node->inputs) add(operand, first);
  } else if (is_plain_product(value)) {
    add_terms(node->inputs[0], *node, 0, first);
    for (std::size_t addend = 2; addend < node->inputs.size(); ++addend) {
      if (node->inputs[addend]) add(node->inputs[addend], first);
    }
  } else {
    others.push_back({value, first});
  }
}

void AffineForm::add_terms(const Value* source, const Node& product, std::int64_t row,
                           std::int64_t column) {
  source = unreshaped(source);
  const auto* joined = made_by<Concat>(source);
  if (!joined || joined->axis != last_axis(source) ||
      !std::ranges::all_of(source->producer->inputs, column_count)) {
    return terms.push_back({source, &product, row, column});
  }
  for (const Value* part : source->producer->inputs) {
    terms.push_back({unreshaped(part), &product, row, column});
    row += column_count(part);
  }
}

bool AffineForm::reads(const Value* source) const {
  return std::ranges::count(terms, source, &Term::source) > 0;
}

// A gate's sum matters while it is near 1.
bool AffineForm::has_moderate_biases() const {
  return std::ranges::all_of(biases, [](const Columns& bias) {
    return largest_magnitude(*bias.value->constant) <= kLargestMovedAddend;
  });
}

Expr AffineForm::weights(const Site& site, const Value* source) const {
  Expr sum;
  for (const Term& term : terms) {
    if (term.source != source) continue;
    Expr all = site.mapped(term.product->inputs[1]);
    if (!term.product->op.as<FullyConnected>()->transposed_weights) all = transpose(all, {1, 0});
    const Expr block = slice(slice(all, 0, term.column, width), 1, term.row, column_count(source));
    sum = sum ? sum + block : block;
  }
  return sum;
}

Expr AffineForm::bias(const Site& site) const {
  Expr sum = site.builder.full(DType::float32, {width}, 0);
  for (const auto& [value, first] : biases) {
    const Expr row = reshape(site.mapped(value), {value->constant->size()});
    sum = sum + (row.size() == 1 ? row : slice(row, 0, first, width));
  }
  return sum;
}

}  // namespace nnc
