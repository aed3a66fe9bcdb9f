#include "runtime/dim_slots.h"

#include <algorithm>
#include <iterator>

#include "runtime/polynomial.h"

namespace nnc {

DimSlots::Formula DimSlots::compile(const Dim& dim) {
  int sum = 0;
  for (const Term& term : Polynomial::variable_terms(dim)) {
    int product = 0;
    for (const auto& atom : term.factors) {
      const int factor = slot_of(*atom);
      product = product == 0 ? factor : slot_of(Operation::product, {product}, {factor});
    }
    if (term.coefficient != 1) {
      product = slot_of(Operation::product, {product}, {.offset = term.coefficient});
    }
    sum = sum == 0 ? product : slot_of(Operation::sum, {sum}, {product});
  }
  return {sum, Polynomial::constant(dim)};
}

int DimSlots::declare(const Symbol& symbol) {
  const int slot = slot_of(symbol);
  symbols_.at(symbol.name).is_declared = true;
  return slot;
}

DimSlots::Values DimSlots::initial_values() const {
  for (const auto& [name, symbol] : symbols_) {
    if (!symbol.is_declared) internal_error("the symbol {} has no value", quote(name));
  }
  Values values(slots_.size());
  for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
    values[slot] = compute(slots_[slot], values);
  }
  return values;
}

int DimSlots::slot_of(const Symbol& symbol) {
  const int next = static_cast<int>(slots_.size());
  const auto [entry, is_new] = symbols_.emplace(symbol.name, Named{next, false});
  if (is_new) slots_.push_back({.symbols = {next}});
  return entry->second.slot;
}

int DimSlots::slot_of(const Atom& atom) {
  if (const auto known = atoms_.find(atom.key); known != atoms_.end()) return known->second;
  Operation operation = Operation::symbol;
  switch (atom.kind) {
    case Atom::Kind::symbol: return slot_of(atom.symbol);
    case Atom::Kind::quotient: operation = Operation::quotient; break;
    case Atom::Kind::min: operation = Operation::min; break;
    case Atom::Kind::max: operation = Operation::max; break;
    case Atom::Kind::broadcast: operation = Operation::broadcast; break;
  }
  const int slot = slot_of(operation, compile(atom.left), compile(atom.right));
  return atoms_[atom.key] = slot;
}

int DimSlots::slot_of(Operation operation, const Formula& left, const Formula& right) {
  const int next = static_cast<int>(slots_.size());
  const auto [entry, is_new] = operations_.emplace(
      std::tuple(operation, left.slot, left.offset, right.slot, right.offset), next);
  if (!is_new) return entry->second;

  Slot slot{operation, left, right};
  std::ranges::set_union(slots_[left.slot].symbols, slots_[right.slot].symbols,
                         std::back_inserter(slot.symbols));
  for (const int symbol : slot.symbols) slots_[symbol].dependents.push_back(next);
  slots_.push_back(std::move(slot));
  return next;
}

// A slot is also computed for values that no step will use, so nothing here may trap.
std::int64_t DimSlots::compute(const Slot& slot, const Values& values) {
  const std::int64_t left = slot.left(values), right = slot.right(values);
  std::int64_t result = 0;
  switch (slot.operation) {
    case Operation::symbol: return 0;
    case Operation::sum: return __builtin_add_overflow(left, right, &result) ? kOverflow : result;
    case Operation::product:
      return __builtin_mul_overflow(left, right, &result) ? kOverflow : result;
    case Operation::quotient:
      if (right != -1) return floor_div(left, right);
      return __builtin_sub_overflow(0, left, &result) ? kOverflow : result;
    case Operation::min: return std::min(left, right);
    case Operation::max: return std::max(left, right);
    case Operation::broadcast: return left == 1 ? right : left;
  }
  return result;
}

}  // namespace nnc
