// Dimensions compiled for evaluation. Each symbol and each distinct subexpression has a slot, whose
// value is computed once for each change of its symbols, however many steps read it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "runtime/dim.h"

namespace nnc {

struct Atom;

class DimSlots {
 public:
  using Values = std::vector<std::int64_t>;  // one for each slot
  // The value of a slot that overflows: far past any size, and with room to add a constant.
  static constexpr std::int64_t kOverflow = std::int64_t{1} << 62;

  struct Formula {
    int slot = 0;  // the first always holds zero
    std::int64_t offset = 0;

    std::int64_t operator()(const Values& values) const {
      return static_cast<std::int64_t>(static_cast<std::uint64_t>(values[slot]) + offset);
    }
  };

  Formula compile(const Dim& dim);
  // The slot of a symbol that the caller will set.
  int declare(const Symbol& symbol);

  // With every symbol at zero. All that were compiled must have been declared by now.
  Values initial_values() const;
  void set(Values& values, int symbol, std::int64_t value) const {
    if (values[symbol] == value) return;
    values[symbol] = value;
    for (const int slot : slots_[symbol].dependents) values[slot] = compute(slots_[slot], values);
  }

 private:
  enum class Operation { symbol, sum, product, quotient, min, max, broadcast };

  // An operation on two earlier slots.
  struct Slot {
    Operation operation = Operation::symbol;
    Formula left{}, right{};
    std::vector<int> symbols{};     // that it depends on
    std::vector<int> dependents{};  // of a symbol, each after its operands
  };

  int slot_of(const Symbol& symbol);
  int slot_of(const Atom& atom);
  int slot_of(Operation operation, const Formula& left, const Formula& right);
  static std::int64_t compute(const Slot& slot, const Values& values);

  std::vector<Slot> slots_ = std::vector<Slot>(1);
  std::unordered_map<std::string, int> atoms_;  // by their keys
  std::map<std::tuple<Operation, int, std::int64_t, int, std::int64_t>, int> operations_;
  struct Named {
    int slot;
    bool is_declared;
  };
  std::unordered_map<std::string, Named> symbols_;
};

}  // namespace nnc
