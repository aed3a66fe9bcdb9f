// Arithmetic on dimensions.
#include "runtime/dim.h"

#include <algorithm>
#include <numeric>

#include "runtime/polynomial.h"

namespace nnc {
namespace {

// Nested slices can double an expression at every node.
constexpr std::size_t kMaxKeyLength = 1 << 14;
constexpr std::size_t kMaxTerms = 256;

std::int64_t checked_sum(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) invalid("a size overflows: {} + {}", a, b);
  return sum;
}

std::int64_t checked_product(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) invalid("a size overflows: {} * {}", a, b);
  return product;
}

[[noreturn]] void too_complex() {
  unsupported("a dimension is too complex an expression; pin its symbols with --dim");
}

bool key_less(const std::shared_ptr<const Atom>& a, const std::shared_ptr<const Atom>& b) {
  return a->key < b->key;
}

bool comes_first(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) return a.factors.size() > b.factors.size();
  return std::lexicographical_compare(a.factors.begin(), a.factors.end(), b.factors.begin(),
                                      b.factors.end(), key_less);
}

bool same_factors(const Term& a, const Term& b) { return !comes_first(a, b) && !comes_first(b, a); }

std::string key_of(const Dim& dim) {
  std::string key;
  for (const Term& term : Polynomial::all_terms(dim)) {
    key += fmt::format("{:+}", term.coefficient);
    for (const auto& factor : term.factors) key += "*" + factor->key;
  }
  return key;
}

Dim function_atom(Atom::Kind kind, const Dim& left, const Dim& right) {
  const Range range = range_of(kind, left, right);
  if (range.min == range.max) return range.min;
  std::string key = fmt::format("f{}({},{})", static_cast<int>(kind), key_of(left), key_of(right));
  if (key.size() > kMaxKeyLength) too_complex();
  return Polynomial::of({kind, {}, left, right, range, std::move(key)});
}

Dim symmetric_atom(Atom::Kind kind, const Dim& a, const Dim& b) {
  const bool in_order = b.is_constant() || (!a.is_constant() && key_of(a) < key_of(b));
  return in_order ? function_atom(kind, a, b) : function_atom(kind, b, a);
}

// Long division, if it leaves no remainder.
std::optional<Dim> divide_exactly(Dim dividend, const Dim& divisor) {
  const Term lead = Polynomial::all_terms(divisor).front();
  Dim quotient = 0;
  while (dividend != 0) {
    const Term top = Polynomial::all_terms(dividend).front();
    if (top.coefficient % lead.coefficient != 0 ||
        !std::includes(top.factors.begin(), top.factors.end(), lead.factors.begin(),
                       lead.factors.end(), key_less)) {
      return std::nullopt;
    }
    Term step{top.coefficient / lead.coefficient};
    std::set_difference(top.factors.begin(), top.factors.end(), lead.factors.begin(),
                        lead.factors.end(), std::back_inserter(step.factors), key_less);
    const Dim part = Polynomial::sum({step});
    quotient += part;
    dividend -= part * divisor;
  }
  return quotient;
}

// Moves what a positive divisor divides out of the quotient, so equal quotients look alike.
Dim divide_by_constant(const Dim& dividend, std::int64_t divisor) {
  Dim whole = floor_div(Polynomial::constant(dividend), divisor);
  const std::int64_t remainder = Polynomial::constant(dividend) - whole.value() * divisor;
  std::vector<Term> rest;
  std::int64_t common = divisor;
  for (const Term& term : Polynomial::variable_terms(dividend)) {
    if (term.coefficient % divisor == 0) {
      whole += Polynomial::sum({{term.coefficient / divisor, term.factors}});
    } else {
      rest.push_back(term);
      common = std::gcd(common, term.coefficient);
    }
  }
  if (rest.empty()) return whole;

  for (Term& term : rest) term.coefficient /= common;
  const Dim offset = remainder / common;
  const Dim reduced = divisor / common;
  const Atom* inner = Polynomial::lone_atom(rest[0]);
  if (rest.size() == 1 && rest[0].coefficient == 1 && inner &&
      inner->kind == Atom::Kind::quotient && inner->right.is_constant()) {
    return whole + (inner->left + offset * inner->right) / (inner->right * reduced);
  }
  return whole + function_atom(Atom::Kind::quotient, Polynomial::sum(rest) + offset, reduced);
}

}  // namespace

std::int64_t floor_div(std::int64_t a, std::int64_t b) {
  if (b == 0) return 0;
  if (b == -1) return checked_product(a, -1);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

std::span<const Term> Polynomial::variable_terms(const Dim& dim) {
  return dim.terms_ ? std::span<const Term>(*dim.terms_) : std::span<const Term>();
}

std::vector<Term> Polynomial::all_terms(const Dim& dim) {
  const auto variable = variable_terms(dim);
  std::vector<Term> terms(variable.begin(), variable.end());
  if (dim.constant_ != 0) terms.push_back({dim.constant_});
  return terms;
}

Dim Polynomial::sum(std::vector<Term> terms) {
  std::sort(terms.begin(), terms.end(), comes_first);
  Dim result;
  Dim::Terms merged;
  for (Term& term : terms) {
    if (term.factors.empty()) {
      result.constant_ = checked_sum(result.constant_, term.coefficient);
    } else if (!merged.empty() && same_factors(merged.back(), term)) {
      merged.back().coefficient = checked_sum(merged.back().coefficient, term.coefficient);
    } else {
      merged.push_back(std::move(term));
    }
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  if (merged.empty()) return result;
  if (merged.size() > kMaxTerms || merged[0].factors.size() > kMaxTerms) too_complex();
  result.terms_ = std::make_shared<const Dim::Terms>(std::move(merged));
  return result;
}

Dim Polynomial::of(Atom atom) {
  return sum({{1, {std::make_shared<const Atom>(std::move(atom))}}});
}

Dim::Dim(Symbol symbol) {
  Atom atom{.range = symbol.range, .key = fmt::format("{}:{}", symbol.name.size(), symbol.name)};
  atom.symbol = std::move(symbol);
  *this = Polynomial::of(std::move(atom));
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_constant() || b.is_constant()) {
    Dim sum = a.is_constant() ? b : a;
    sum.constant_ = checked_sum(a.constant_, b.constant_);
    return sum;
  }
  std::vector<Term> terms = Polynomial::all_terms(a);
  for (Term& term : Polynomial::all_terms(b)) terms.push_back(std::move(term));
  return Polynomial::sum(std::move(terms));
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return checked_product(a.constant_, b.constant_);
  std::vector<Term> terms;
  const std::vector<Term> right_terms = Polynomial::all_terms(b);
  for (const Term& left : Polynomial::all_terms(a)) {
    for (const Term& right : right_terms) {
      Term& term = terms.emplace_back(Term{checked_product(left.coefficient, right.coefficient)});
      std::merge(left.factors.begin(), left.factors.end(), right.factors.begin(),
                 right.factors.end(), std::back_inserter(term.factors), key_less);
    }
  }
  return Polynomial::sum(std::move(terms));
}

Dim operator/(const Dim& a, const Dim& b) {
  if (b == 0) invalid("a size is divided by zero");
  if (a.is_constant() && b.is_constant()) return floor_div(a.constant_, b.constant_);
  if (b.is_constant()) return b.constant_ < 0 ? -a / -b : divide_by_constant(a, b.constant_);
  if (const auto quotient = divide_exactly(a, b)) return *quotient;
  return function_atom(Atom::Kind::quotient, a, b);
}

// Ranges come first, since the difference from an extreme constant would overflow.
Dim min(const Dim& a, const Dim& b) {
  if (a.range().max <= b.range().min) return a;
  if (b.range().max <= a.range().min || provably_le(b, a)) return b;
  return provably_le(a, b) ? a : symmetric_atom(Atom::Kind::min, a, b);
}

Dim max(const Dim& a, const Dim& b) {
  if (a.range().max <= b.range().min) return b;
  if (b.range().max <= a.range().min || provably_le(b, a)) return a;
  return provably_le(a, b) ? b : symmetric_atom(Atom::Kind::max, a, b);
}

Dim broadcast_size(const Dim& a, const Dim& b) {
  if (a == b || b == 1 || !a.range().contains(1)) return a;
  if (a == 1 || !b.range().contains(1)) return b;
  return symmetric_atom(Atom::Kind::broadcast, a, b);
}

bool operator==(const Dim& a, const Dim& b) {
  if (a.constant_ != b.constant_) return false;
  if (a.terms_ == b.terms_) return true;
  return std::ranges::equal(Polynomial::variable_terms(a), Polynomial::variable_terms(b),
                            [](const Term& x, const Term& y) {
                              return x.coefficient == y.coefficient && same_factors(x, y);
                            });
}

Dim product(std::span<const Dim> dims) {
  Dim result = 1;
  for (const Dim& dim : dims) result *= dim;
  return result;
}

std::int64_t product(std::span<const std::int64_t> extents) {
  return std::accumulate(extents.begin(), extents.end(), std::int64_t{1}, checked_product);
}

bool is_constant(const Shape& shape) { return std::ranges::all_of(shape, &Dim::is_constant); }

Shape to_shape(const Extents& extents) { return {extents.begin(), extents.end()}; }

Extents to_extents(const Shape& shape) {
  Extents extents;
  extents.reserve(shape.size());
  for (const Dim& dim : shape) extents.push_back(dim.value());
  return extents;
}

}  // namespace nnc
