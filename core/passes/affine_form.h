// Reads columns of a tensor as what they are made of: matrices of constants times other tensors,
// plus a bias. This sees through every way of splitting and joining those products.
#pragma once

#include <vector>

#include "core/builder/rewrite.h"

namespace nnc {

// Some columns, that is, positions on the last axis, of a value.
struct Columns {
  const Value* value = nullptr;
  std::int64_t first = 0;
};

struct AffineForm {
  // `source` times the block of a FullyConnected's weights that starts at this row and column.
  struct Term {
    const Value* source;
    const Node* product;
    std::int64_t row;
    std::int64_t column;
  };

  // Reads all of a value's columns.
  explicit AffineForm(const Value* value);
  AffineForm(const Columns& columns, std::int64_t count);

  bool reads(const Value* source) const;
  bool has_moderate_biases() const;  // which may be added in any order
  // The sums of what multiplies `source`, as [width, its columns], and of the biases, as [width].
  Expr weights(const Site& site, const Value* source) const;
  Expr bias(const Site& site) const;

  std::int64_t width = 0;
  std::vector<Term> terms;
  std::vector<Columns> biases;  // constants of one row or one element
  std::vector<Columns> others;  // addends that are neither

 private:
  void add(const Value* value, std::int64_t first);
  void add_terms(const Value* source, const Node& product, std::int64_t row, std::int64_t column);

  int budget_;
};

// The value before any reshapes that keep its rows and columns.
const Value* unreshaped(const Value* value);

// Where a value's columns lie before any such reshapes, and slices of columns.
Columns unsliced(const Value* value);

// Whether two values have the same rows and columns.
bool same_layout(const Value* a, const Value* b);

// The extent of a value's last axis, or zero if it has none or that is not a constant.
std::int64_t column_count(const Value* value);

}  // namespace nnc
