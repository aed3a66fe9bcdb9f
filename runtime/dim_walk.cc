// Walks over a dimension's expression: evaluating, substituting and printing it.
#include <algorithm>
#include <cmath>

#include "runtime/polynomial.h"

namespace nnc {
namespace {

Dim floor_div(const Dim& a, const Dim& b) { return b == 0 ? b : a / b; }
double floor_div(double a, double b) { return b == 0 ? 0 : std::floor(a / b); }
using nnc::floor_div;

// Computes a dimension in integers or in other dimensions.
template <class Number, class Lookup, class Broadcast>
Number compute(const Dim& dim, const Lookup& value_of, const Broadcast& broadcast) {
  const auto atom_value = [&](const Atom& atom) -> Number {
    using std::max, std::min;
    if (atom.kind == Atom::Kind::symbol) return value_of(atom.symbol);
    const auto left = compute<Number>(atom.left, value_of, broadcast);
    const auto right = compute<Number>(atom.right, value_of, broadcast);
    if (atom.kind == Atom::Kind::quotient) return floor_div(left, right);
    if (atom.kind == Atom::Kind::broadcast) return broadcast(left, right);
    return atom.kind == Atom::Kind::min ? min(left, right) : max(left, right);
  };
  auto sum = static_cast<Number>(Polynomial::constant(dim));
  for (const Term& term : Polynomial::variable_terms(dim)) {
    auto product = static_cast<Number>(term.coefficient);
    for (const auto& factor : term.factors) product *= atom_value(*factor);
    sum += product;
  }
  return sum;
}

// Nothing if no symbol has a typical value. Reals do not overflow where others have far bounds.
std::optional<double> typical_value(const Dim& dim) {
  bool has_typical = false;
  const auto value_of = [&](const Symbol& symbol) {
    has_typical |= symbol.typical.has_value();
    return static_cast<double>(symbol.typical.value_or(symbol.range.max));
  };
  const auto value = compute<double>(dim, value_of, [](auto a, auto b) { return a == 1 ? b : a; });
  if (!has_typical) return std::nullopt;
  return value;
}

struct Printer {
  std::function<std::string(const Symbol&)> spell;
  bool as_source;

  std::string operand(const Dim& dim) const {
    return dim.is_constant() || dim.symbol() ? sum(dim) : "(" + sum(dim) + ")";
  }

  std::string atom(const Atom& atom, bool alone) const {
    switch (atom.kind) {
      case Atom::Kind::symbol: return spell(atom.symbol);
      case Atom::Kind::min: return fmt::format("min({}, {})", sum(atom.left), sum(atom.right));
      case Atom::Kind::max: return fmt::format("max({}, {})", sum(atom.left), sum(atom.right));
      case Atom::Kind::broadcast:
        return fmt::format("broadcast({}, {})", sum(atom.left), sum(atom.right));
      case Atom::Kind::quotient: break;
    }
    if (as_source) return fmt::format("floor_div({}, {})", sum(atom.left), sum(atom.right));
    const std::string text = operand(atom.left) + " / " + operand(atom.right);
    return alone ? text : "(" + text + ")";
  }

  std::string sum(const Dim& dim) const {
    if (dim.is_constant()) return std::to_string(dim.value());
    std::string text;
    for (const Term& term : Polynomial::all_terms(dim)) {
      const bool negative = term.coefficient < 0;
      const bool leads = text.empty();
      text += leads ? (negative ? "-" : "") : (negative ? " - " : " + ");
      std::string product = std::to_string(term.coefficient).substr(negative ? 1 : 0);
      if (product == "1" && !term.factors.empty()) product.clear();
      const bool alone = product.empty() && term.factors.size() == 1 && !(leads && negative);
      for (const auto& factor : term.factors) {
        product += (product.empty() ? "" : " * ") + atom(*factor, alone);
      }
      text += product;
    }
    return text;
  }
};

}  // namespace

std::int64_t Dim::value() const {
  if (!is_constant()) {
    undecided("the size {} must be a constant here; pin it with --dim {}=N", *this,
              printable(symbols().front().name));
  }
  return constant_;
}

const Symbol* Dim::symbol() const {
  if (!terms_ || terms_->size() != 1 || constant_ != 0) return nullptr;
  const Term& term = terms_->front();
  const Atom* atom = Polynomial::lone_atom(term);
  const bool is_symbol = term.coefficient == 1 && atom && atom->kind == Atom::Kind::symbol;
  return is_symbol ? &atom->symbol : nullptr;
}

std::vector<Symbol> Dim::symbols() const {
  std::vector<Symbol> found;
  evaluate([&](const Symbol& symbol) {
    if (std::ranges::find(found, symbol.name, &Symbol::name) == found.end()) {
      found.push_back(symbol);
    }
    return 0;
  });
  return found;
}

std::int64_t Dim::evaluate(const std::function<std::int64_t(const Symbol&)>& value_of) const {
  return compute<std::int64_t>(*this, value_of, [](auto a, auto b) { return a == 1 ? b : a; });
}

std::int64_t Dim::typical() const {
  constexpr double kLargest = 0x1p62;
  const std::optional<double> value = typical_value(*this);
  return value ? static_cast<std::int64_t>(std::clamp(*value, -kLargest, kLargest)) : range().max;
}

bool is_open(const Dim& dim) { return typical_value(dim).has_value(); }

bool likely_le(const Dim& a, const Dim& b) {
  const std::optional<double> margin = typical_value(b - a);
  return margin ? *margin >= 0 : provably_le(a, b);
}

Dim Dim::substitute(const std::function<Dim(const Symbol&)>& replacement) const {
  return compute<Dim>(*this, replacement, [](auto& a, auto& b) { return broadcast_size(a, b); });
}

Dim Dim::without_broadcasts(const std::function<bool(const Symbol&)>& preferred) const {
  const auto choose = [&](const Dim& a, const Dim& b) {
    const bool prefers_a = std::ranges::all_of(a.symbols(), preferred);
    if (prefers_a == std::ranges::all_of(b.symbols(), preferred)) return broadcast_size(a, b);
    return prefers_a ? a : b;
  };
  return compute<Dim>(
      *this, [](const Symbol& symbol) { return Dim(symbol); }, choose);
}

std::string Dim::to_source(const std::function<std::string(const Symbol&)>& spell) const {
  return Printer{spell, true}.sum(*this);
}

std::string to_string(const Dim& dim) {
  return Printer{[](const Symbol& symbol) { return printable(symbol.name); }, false}.sum(dim);
}

std::string to_string(const Shape& shape) {
  return "[" + join(shape, ", ", [](const Dim& dim) { return to_string(dim); }) + "]";
}

std::string to_string(const Extents& extents) { return to_string(to_shape(extents)); }

}  // namespace nnc
