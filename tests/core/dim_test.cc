#include "runtime/dim.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <random>

namespace nnc {
namespace {

Dim symbol(const char* name, std::int64_t min, std::int64_t max) {
  return Dim(Symbol{name, {min, max}});
}

TEST(Dim, EqualExpressionsLookAlike) {
  const Dim t = symbol("T", 1, 100);
  const Dim b = symbol("batch", 1, 8);
  EXPECT_EQ((t + 1) * b - b, b * t);
  EXPECT_EQ((t * 4 + 6) / 2, t * 2 + 3);
  EXPECT_EQ((t / 2) / 2, t / 4);
  EXPECT_EQ((t + 2) * b * 6 / ((t + 2) * 3), b * 2);
  EXPECT_EQ(min(t, 8), min(8, t));
}

TEST(Dim, RangesDecideMinAndMax) {
  const Dim t = symbol("T", 1, 100);
  EXPECT_EQ(min(t, std::numeric_limits<std::int64_t>::max()), t);
  EXPECT_EQ(max(t, std::numeric_limits<std::int64_t>::min()), t);
  EXPECT_EQ(max(t - min(t, 8), 0), t - min(t, 8));
  EXPECT_TRUE(provably_le(t / 2, t));
  EXPECT_FALSE(provably_le(t, 99));
}

TEST(Dim, PrintsAsPeopleWriteIt) {
  const Dim t = symbol("T", 1, 100);
  EXPECT_EQ(to_string((t - 1) / 2 + 1), "(T + 1) / 2");
  EXPECT_EQ(to_string(Shape{2 * t - 3, min(t, 8), 4}), "[2 * T - 3, min(T, 8), 4]");
}

TEST(Dim, OverflowIsAnError) {
  EXPECT_THROW(product(Extents{std::int64_t{1} << 40, std::int64_t{1} << 40}), Error);
  EXPECT_THROW(Dim(std::numeric_limits<std::int64_t>::max()) + 1, Error);
}

// A random expression, and its value for one choice of the symbols.
struct Sample {
  Dim dim;
  std::int64_t value;
};

Sample random_expression(std::mt19937& random, const std::vector<Sample>& symbols, int depth) {
  const auto number = static_cast<std::int64_t>(random() % 13) - 4;
  if (depth == 0) return random() % 3 == 0 ? Sample{number, number} : symbols[random() % 2];
  Sample a = random_expression(random, symbols, depth - 1);
  const Sample b = random_expression(random, symbols, static_cast<int>(random() % depth));
  switch (random() % 6) {
    case 0: return {a.dim + b.dim, a.value + b.value};
    case 1: return {a.dim - b.dim, a.value - b.value};
    case 2: return {a.dim * b.dim, a.value * b.value};
    case 3: return {min(a.dim, b.dim), std::min(a.value, b.value)};
    case 4: return {max(a.dim, b.dim), std::max(a.value, b.value)};
    default:
      if (b.value == 0) return a;
      return {a.dim / b.dim, static_cast<std::int64_t>(std::floor(1.0 * a.value / b.value))};
  }
}

TEST(Dim, SimplifyingKeepsTheValueAndRangesHoldIt) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 5000; ++trial) {
    const std::int64_t a = random() % 21;
    const std::int64_t b = 1 + random() % 6;
    const Sample sample =
        random_expression(random, {{symbol("a", 0, 20), a}, {symbol("b", 1, 6), b}}, 4);
    const auto value_of = [&](const Symbol& symbol) { return symbol.name == "a" ? a : b; };
    ASSERT_EQ(sample.dim.evaluate(value_of), sample.value) << to_string(sample.dim);
    ASSERT_TRUE(sample.dim.range().contains(sample.value)) << to_string(sample.dim);
    ASSERT_EQ(sample.dim.substitute(value_of), sample.value) << to_string(sample.dim);
  }
}

}  // namespace
}  // namespace nnc
