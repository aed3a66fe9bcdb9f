// Bounds on the values of a dimension.
#include <algorithm>
#include <cstdlib>
#include <limits>

#include "runtime/polynomial.h"

namespace nnc {
namespace {

// Bounds saturate at these, which then stand for infinity.
constexpr std::int64_t kHighest = std::numeric_limits<std::int64_t>::max();
constexpr std::int64_t kLowest = -kHighest;

// How many atoms are opened to let terms cancel. Each doubles the work.
constexpr int kRefinements = 4;
// Opening an atom multiplies coefficients, which must not overflow.
constexpr std::int64_t kMaxRefinedCoefficient = std::int64_t{1} << 24;
// How many parts of the symbols' ranges are searched for a stretch, before one is assumed.
constexpr int kStretchBudget = 200;

__extension__ using Wide = __int128;

std::int64_t saturate(Wide value) {
  return static_cast<std::int64_t>(std::clamp<Wide>(value, kLowest, kHighest));
}

Range add(const Range& a, const Range& b) {
  return {std::min(a.min, b.min) <= kLowest ? kLowest : saturate(Wide{a.min} + b.min),
          std::max(a.max, b.max) == kHighest ? kHighest : saturate(Wide{a.max} + b.max)};
}

Range multiply(const Range& a, const Range& b) {
  const auto [low, high] = std::minmax(
      {Wide{a.min} * b.min, Wide{a.min} * b.max, Wide{a.max} * b.min, Wide{a.max} * b.max});
  return {saturate(low), saturate(high)};
}

Range divide(const Range& a, const Range& b) {
  if (b.min < 0 || b.max == 0) {
    const std::int64_t size = saturate(std::max(-Wide{a.min}, Wide{a.max}));
    return {-size, size};
  }
  const std::int64_t least = std::max<std::int64_t>(b.min, 1);
  Range range{a.min <= kLowest ? kLowest : floor_div(a.min, a.min < 0 ? least : b.max),
              a.max == kHighest ? kHighest : floor_div(a.max, a.max < 0 ? b.max : least)};
  if (b.min > 0) return range;
  return {std::min<std::int64_t>(range.min, 0), std::max<std::int64_t>(range.max, 0)};
}

Range extreme(Atom::Kind kind, const Range& a, const Range& b) {
  if (kind == Atom::Kind::min) return {std::min(a.min, b.min), std::min(a.max, b.max)};
  if (kind == Atom::Kind::max) return {std::max(a.min, b.min), std::max(a.max, b.max)};
  return {std::min(a.min, b.min), std::max(a.max, b.max)};
}

Range term_by_term(const Dim& dim) {
  Range total{Polynomial::constant(dim), Polynomial::constant(dim)};
  for (const Term& term : Polynomial::variable_terms(dim)) {
    Range range{term.coefficient, term.coefficient};
    for (const auto& factor : term.factors) range = multiply(range, factor->range);
    total = add(total, range);
  }
  return total;
}

bool is_small(const Dim& dim) {
  return std::ranges::all_of(Polynomial::all_terms(dim), [](const Term& term) {
    return -kMaxRefinedCoefficient < term.coefficient && term.coefficient < kMaxRefinedCoefficient;
  });
}

// Term by term, T - min(T, 8) could be negative. With the atom opened, the T's cancel.
Range refined(const Dim& dim, int budget) {
  const Range rough = term_by_term(dim);
  const auto terms = Polynomial::variable_terms(dim);
  if (budget == 0 || terms.size() < 2 || !is_small(dim)) return rough;

  for (const Term& term : terms) {
    const Atom* atom = Polynomial::lone_atom(term);
    if (!atom || atom->kind == Atom::Kind::symbol || atom->kind == Atom::Kind::broadcast) continue;
    if (!is_small(atom->left) || !is_small(atom->right)) continue;
    const Dim rest = dim - Polynomial::sum({term});
    const std::int64_t scale = term.coefficient;
    Range opened;
    if (atom->kind != Atom::Kind::quotient) {
      const bool takes_min = (atom->kind == Atom::Kind::min) == (scale > 0);
      opened = extreme(takes_min ? Atom::Kind::min : Atom::Kind::max,
                       refined(rest + atom->left * scale, budget - 1),
                       refined(rest + atom->right * scale, budget - 1));
    } else if (atom->right.is_constant()) {
      // divisor * dim = divisor * rest + scale * (dividend - remainder)
      const std::int64_t divisor = atom->right.value();
      const Range scaled = add(refined(rest * divisor + atom->left * scale, budget - 1),
                               multiply({-scale, -scale}, {0, divisor - 1}));
      opened = divide(add(scaled, {divisor - 1, 0}), {divisor, divisor});
    } else {
      continue;
    }
    return {std::max(rough.min, opened.min), std::min(rough.max, opened.max)};
  }
  return rough;
}

// Ranges alone do not see that min(N, 1) is 1 whenever N is. So this cuts a symbol's range in two
// until they do, near its low end, since sizes are 1 where symbols are small.
bool finds_stretch(const Dim& from, const Dim& to, int& budget) {
  if (!from.range().contains(1) || to == from || to == 1 || to.range().max < 0) return false;
  const std::vector<Symbol> symbols = (from.is_constant() ? to : from).symbols();
  if (symbols.empty() || --budget < 0) return true;
  const Symbol cut = std::ranges::min(symbols, {}, [](const Symbol& s) { return s.range.min; });
  const auto [least, most] = cut.range;
  const std::int64_t middle = least + std::min(most - least, std::abs(least)) / 2;
  const auto finds_within = [&](const Range& part) {
    const Dim narrowed = part.min >= part.max ? Dim(part.min) : Dim(Symbol{cut.name, part});
    const auto narrow = [&](const Symbol& s) { return s.name == cut.name ? narrowed : Dim(s); };
    return finds_stretch(from.substitute(narrow), to.substitute(narrow), budget);
  };
  return finds_within({least, middle}) || (middle < most && finds_within({middle + 1, most}));
}

}  // namespace

bool is_streamed(const Dim& dim) {
  return std::ranges::any_of(dim.symbols(), &Symbol::is_streamed);
}

bool may_stretch(const Dim& from, const Dim& to) {
  int budget = kStretchBudget;
  return !is_streamed(from) && finds_stretch(from, to, budget);
}

bool is_at_most_one(const Dim& size) {
  int budget = kStretchBudget;
  return !finds_stretch(min(size - 1, 1), 0, budget);
}

Range Dim::range() const {
  return is_constant() ? Range{constant_, constant_} : refined(*this, kRefinements);
}

std::optional<Dim> Dim::bound(const std::function<bool(const Symbol&)>& known,
                              std::int64_t most) const {
  Dim total = constant_;
  for (const Term& term : Polynomial::variable_terms(*this)) {
    Term kept{1};
    Range scale{term.coefficient, term.coefficient};
    for (const auto& factor : term.factors) {
      if (std::ranges::all_of(Polynomial::of(*factor).symbols(), known)) {
        kept.factors.push_back(factor);
      } else {
        scale = multiply(scale, factor->range);
      }
    }
    const Dim part = Polynomial::sum({kept});
    const bool is_exact = kept.factors.size() == term.factors.size();
    if (!is_exact && (scale.max > most || scale.max <= kLowest || part.range().min < 0)) {
      return std::nullopt;
    }
    total += part * scale.max;
  }
  return total;
}

Range range_of(Atom::Kind kind, const Dim& left, const Dim& right) {
  if (kind == Atom::Kind::quotient) return divide(left.range(), right.range());
  return extreme(kind, left.range(), right.range());
}

}  // namespace nnc
