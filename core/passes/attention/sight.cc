#include "core/passes/attention/sight.h"

#include <algorithm>

#include "core/builder/match.h"
#include "core/ops/basics.h"

namespace nnc::attending {
namespace {

bool varies_with_key(const Expr& x) { return x.rank() > 0 && x.dim(-1) != 1; }
bool is_vector(const Expr& x) { return std::ranges::count(x.shape(), Dim(1)) + 1 >= x.rank(); }

// The first element of a vector, if the first `count` rise from there in steps of 1.
std::optional<Dim> start_of_run(const Expr& x, const Dim& count) {
  if (!is_vector(x)) return std::nullopt;
  if (made_by<Reshape>(x) || made_by<Expand>(x) || made_by<Transpose>(x)) {
    return start_of_run(operand(x), count);
  }
  if (const auto* cut = made_by<Slice>(x); cut && cut->step == 1 && cut->extent != 1) {
    const std::optional<Dim> start = start_of_run(operand(x), cut->start + count);
    if (start) return *start + cut->start;
  }
  if (!provably_le(count, x.size())) return std::nullopt;
  if (made_by<Iota>(x)) return 0;
  if (!x.constant() || x.size() == 0) return std::nullopt;
  const Extents values = x.constant()->to_integers();
  const auto is_break = [](std::int64_t a, std::int64_t b) { return b <= a || b - 1 != a; };
  if (std::ranges::adjacent_find(values, is_break) != values.end()) return std::nullopt;
  return values.front();
}

// A sum of integers, as a multiple of the key's position and terms that are the same for all keys.
class LinearForm {
 public:
  explicit LinearForm(Dim keys) : keys_(std::move(keys)) {}

  // False if x has no such form. `sign` is 1 or -1.
  bool add(const Expr& x, int sign) {
    if (--budget_ < 0 || (x.dtype() != DType::int64 && x.dtype() != DType::int32)) return false;
    if (!varies_with_key(x)) return add_term(cast(x, DType::int64), sign);
    if (const auto [a, b] = arguments_of(Fn::Sum, x); a) return add(a, sign) && add(b, sign);
    if (const auto [a, b] = arguments_of(Fn::Sub, x); a) return add(a, sign) && add(b, -sign);
    if (const auto [a, b] = arguments_of(Fn::Prod, x); scalar_value(b) == 1) return add(a, sign);
    if (made_by<Cast>(x)) return add(operand(x), sign);
    const std::optional<Dim> start = start_of_run(x, keys_);
    slope += sign;
    return start && add_term(x.builder().dim_scalar(*start), sign);
  }

  int slope = 0;
  Expr rest;

 private:
  bool add_term(Expr x, int sign) {
    if (scalar_value(x) == 0 && rest) return true;
    constexpr double kLargest = 0x1p58;  // so that sentinels such as "no limit" do not overflow
    x = binary(Fn::Max, binary(Fn::Min, x, scalar_like(x, kLargest)), scalar_like(x, -kLargest));
    if (sign < 0) x = -x;
    rest = rest ? rest + x : x;
    return true;
  }

  Dim keys_;
  int budget_ = 16;
};

void tighten(Expr& bound, Fn function, const Expr& other) {
  bound = bound ? binary(function, bound, other) : other;
}

// Of high - sign * low >= least. False if that is no bound.
bool narrow_by_margin(Sight& sight, const Expr& high, int sign, const Expr& low, double least,
                      const Dim& keys) {
  LinearForm margin(keys);
  if (!margin.add(high, 1) || !margin.add(low, -sign)) return false;
  if (margin.slope == 1) tighten(sight.begin, Fn::Max, least - margin.rest);
  if (margin.slope == -1) tighten(sight.end, Fn::Min, margin.rest + (1 - least));
  return std::abs(margin.slope) == 1;
}

// False if the bounds do not say all that the literal does.
bool narrow_bounds(Sight& sight, const Literal& literal, const Dim& keys) {
  const bool is_strict = bool(arguments_of(Fn::Less, literal.truth).first);
  auto [low, high] = arguments_of(is_strict ? Fn::Less : Fn::LessOrEqual, literal.truth);
  if (!low) return false;
  if (!literal.holds) std::swap(low, high);
  const double least = is_strict == literal.holds ? 1 : 0;
  const Expr distance = argument_of(Fn::Abs, low);  // a window to both sides
  if (!distance) return narrow_by_margin(sight, high, 1, low, least, keys);
  return narrow_by_margin(sight, high, 1, distance, least, keys) &&
         narrow_by_margin(sight, high, -1, distance, least, keys);
}

}  // namespace

void Sight::narrow(const std::vector<Literal>& literals, const Dim& keys) {
  for (const Literal& literal : literals) {
    if (narrow_bounds(*this, literal, keys)) continue;
    Builder& builder = literal.truth.builder();
    const Expr truth = literal.holds ? literal.truth : unary(Fn::Not, literal.truth);
    if (varies_with_key(truth)) {
      tighten(mask, Fn::Min, truth);
    } else {
      tighten(end, Fn::Min, select(truth, builder.dim_scalar(keys), builder.dim_scalar(0)));
    }
  }
}

}  // namespace nnc::attending
