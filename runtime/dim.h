// A dimension: an integer, or an expression over symbols with ranges, such as `(T - 3) / 2 + 1`.
//
// Expressions are kept as polynomials in a normal form, so `==` proves equality and `!=` proves
// nothing. Arithmetic that overflows is an error.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/error.h"

namespace nnc {

struct Range {
  // The largest value of a symbol that nobody bounded.
  static constexpr std::int64_t kUnbounded = std::int64_t{1} << 40;

  std::int64_t min = 0;
  std::int64_t max = kUnbounded;
  bool contains(std::int64_t value) const { return min <= value && value <= max; }
};

// Symbols with the same name are the same symbol.
struct Symbol {
  std::string name;
  Range range{};
  bool is_streamed = false;  // the length of a stream, which no call knows
  // A value that it was seen to have, if its range only says how far it might go.
  std::optional<std::int64_t> typical{};
};

class Dim {
 public:
  Dim(std::int64_t value = 0) : constant_(value) {}
  explicit Dim(Symbol symbol);

  bool is_constant() const { return terms_ == nullptr; }
  std::int64_t value() const;    // an `undecided` error unless it is constant
  const Symbol* symbol() const;  // null unless it is exactly one symbol
  std::vector<Symbol> symbols() const;
  Range range() const;  // holds every value it can take, and may hold more
  // What to estimate costs by: its value where symbols are typical, and else the most it can be.
  std::int64_t typical() const;
  // No less than it, and without the symbols that are not `known`. Nothing if that takes a bound
  // over `most`.
  std::optional<Dim> bound(const std::function<bool(const Symbol&)>& known,
                           std::int64_t most) const;

  // Allocates nothing.
  std::int64_t evaluate(const std::function<std::int64_t(const Symbol&)>& value_of) const;
  Dim substitute(const std::function<Dim(const Symbol&)>& replacement) const;
  // Takes each broadcast to give its operand of `preferred` symbols only, if it has just one such.
  Dim without_broadcasts(const std::function<bool(const Symbol&)>& preferred) const;
  // As a C++ expression that calls `floor_div`, `min`, `max` and `broadcast`.
  std::string to_source(const std::function<std::string(const Symbol&)>& spell) const;

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim operator/(const Dim& a, const Dim& b);  // rounds down
  friend Dim min(const Dim& a, const Dim& b);
  friend Dim max(const Dim& a, const Dim& b);
  friend Dim broadcast_size(const Dim& a, const Dim& b);  // the one that is not 1
  friend bool operator==(const Dim& a, const Dim& b);
  friend std::string to_string(const Dim& dim);

  Dim operator-() const { return *this * -1; }
  friend Dim operator-(const Dim& a, const Dim& b) { return a + -b; }
  friend Dim operator%(const Dim& a, const Dim& b) { return a - a / b * b; }
  Dim& operator+=(const Dim& other) { return *this = *this + other; }
  Dim& operator-=(const Dim& other) { return *this = *this - other; }
  Dim& operator*=(const Dim& other) { return *this = *this * other; }

 private:
  friend struct Polynomial;
  struct Terms;

  std::int64_t constant_ = 0;
  std::shared_ptr<const Terms> terms_;
};

inline Dim ceil_div(const Dim& a, const Dim& b) { return (a + b - 1) / b; }
inline Dim differs(const Dim& a, const Dim& b) { return min(max(a - b, b - a), 1); }  // 1 or 0
// Whether a <= b for every value of the symbols.
inline bool provably_le(const Dim& a, const Dim& b) { return (b - a).range().min >= 0; }
inline bool provably_lt(const Dim& a, const Dim& b) { return provably_le(a + 1, b); }
// For choices that only speed depends on: by typical values where there are any, else by proof.
bool likely_le(const Dim& a, const Dim& b);
bool is_streamed(const Dim& dim);
bool is_open(const Dim& dim);  // it has a typical value, and its range says little
// Whether `from` may be 1 while `to` is not, so that a broadcast would repeat its one position.
// Steps of a stream never are repeated: a call cannot tell that there will be just one.
bool may_stretch(const Dim& from, const Dim& to);
// Sharper than its range, which does not show that x[i : i + 1] has at most one row.
bool is_at_most_one(const Dim& size);

using Shape = std::vector<Dim>;
using Extents = std::vector<std::int64_t>;  // a shape without symbols, or any list of integers

Dim product(std::span<const Dim> dims);
std::int64_t product(std::span<const std::int64_t> extents);
bool is_constant(const Shape& shape);
Shape to_shape(const Extents& extents);
Extents to_extents(const Shape& shape);
std::string to_string(const Shape& shape);  // "[batch, 576]"
std::string to_string(const Extents& extents);

}  // namespace nnc

template <>
struct fmt::formatter<nnc::Dim> : nnc::ToStringFormatter {};
template <>
struct fmt::formatter<nnc::Shape> : nnc::ToStringFormatter {};
