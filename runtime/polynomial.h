// The normal form behind Dim: a sum of products of atoms. Only the dim*.cc files use it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/dim.h"

namespace nnc {

// What arithmetic cannot take apart: a symbol, or a function of two dimensions.
struct Atom {
  enum class Kind { symbol, quotient, min, max, broadcast };

  Kind kind = Kind::symbol;
  Symbol symbol{};
  Dim left{};
  Dim right{};
  Range range{};
  std::string key{};  // orders atoms, and is equal for equal ones
};

using Factors = std::vector<std::shared_ptr<const Atom>>;  // sorted by key

struct Term {
  std::int64_t coefficient = 0;
  Factors factors{};  // none in the constant term
};

struct Dim::Terms : std::vector<Term> {};

struct Polynomial {
  // Highest degree first, and without the constant.
  static std::span<const Term> variable_terms(const Dim& dim);
  static std::int64_t constant(const Dim& dim) { return dim.constant_; }
  static std::vector<Term> all_terms(const Dim& dim);
  static Dim sum(std::vector<Term> terms);
  static Dim of(Atom atom);
  // The atom that a term is a multiple of, or null.
  static const Atom* lone_atom(const Term& term) {
    return term.factors.size() == 1 ? term.factors[0].get() : nullptr;
  }
};

// Rounds down. Zero where the divisor is, since only an empty tensor's shape gets there.
std::int64_t floor_div(std::int64_t a, std::int64_t b);

// The range of an atom that is not a symbol, from those of its operands.
Range range_of(Atom::Kind kind, const Dim& left, const Dim& right);

}  // namespace nnc
