#include "core/ops/integer_functions.h"

#include <algorithm>
#include <cmath>

namespace nnc::ops {
namespace {

using kernels::kTablePieces;
using Math16 = kernels::FixedMath<16, std::int32_t>;

constexpr int kByteValues = 256;

Expr table_of(Builder& builder, DType dtype, const Extents& entries) {
  return builder.constant(Tensor::from_integers(dtype, {std::ssize(entries)}, entries));
}

Expr look_up(const Expr& x, const Expr& table) { return x.builder().emit(LookUp{}, {x, table}); }

// The pieces of a formula from `low` to `high`, with results in steps of 1 / `steps`. Each end is
// moved by half of what its piece misses in the middle.
Expr pieces_of(Builder& builder, float low, float high, float steps, const Formula& formula) {
  const float step = (high - low) / kTablePieces;
  std::vector<double> places;
  for (int i = 0; i <= 2 * kTablePieces; ++i) {
    const int piece = i / 2;
    places.push_back(low + static_cast<float>(piece) * step + (i % 2 == 1 ? step / 2 : 0));
  }
  const Expr inputs =
      builder.constant(Tensor::from_doubles(DType::float32, {std::ssize(places)}, places));
  const Tensor results = builder.decide(formula(inputs) * steps);
  const std::span<const float> y = results.as<float>();
  Extents entries;
  for (std::size_t i = 0; i < y.size(); i += 2) {
    float entry = std::round(y[i]);
    if (i + 1 < y.size()) {
      const float miss = std::round((y[i + 2] + entry) / 2) - std::round(y[i + 1]);
      if (std::isfinite(miss)) entry -= std::round(miss / 2);
    }
    entries.push_back(entry > INT16_MIN ? static_cast<int>(std::min<float>(entry, INT16_MAX))
                                        : INT16_MIN);
  }
  return table_of(builder, DType::int16, entries);
}

std::int32_t shifted_short(std::int32_t x, int shift) {
  constexpr int kMostShift = 24;  // which leaves nothing of 16 bits
  if (shift < 0) return Math16::halved(x, std::min(-shift, kMostShift));
  return static_cast<std::int32_t>(
      std::clamp<std::int64_t>(x * (std::int64_t{1} << shift), INT16_MIN, INT16_MAX));
}

// e^(-step * i) for each byte i, in steps of 2^-31.
Expr byte_exponentials(Builder& builder, double step) {
  constexpr int kIntegerBits = 5;
  constexpr int kFractionBits = kernels::kMantissaBits - kIntegerBits;
  constexpr std::int64_t kFurthest = ((1 << kIntegerBits) - 1) << kFractionBits;
  const auto [mantissa, exponent] = to_multiplier(std::min(step, 1.0 * (1 << kIntegerBits)));
  const int shift = exponent + kFractionBits;
  if (shift < 0) unsupported("beta times the input's scale is {}, which is too small", step);
  Extents entries(kByteValues);
  for (std::int64_t i = 0; i < kByteValues && i << shift <= kFurthest; ++i) {
    const std::int64_t x = kernels::FixedMath32::times(-(i << shift), mantissa);
    entries[i] = kernels::FixedMath32::exp(x, kIntegerBits);
  }
  return table_of(builder, DType::int32, entries);
}

}  // namespace

Expr every_byte(const Expr& x) { return cast(x.builder().iota(kByteValues), x.dtype()); }

Expr tabulate(const Coded& x, const Coding& to, const Formula& formula) {
  const auto& [values, from] = x;
  if (is_byte(from.dtype))
    return look_up(values, encode(formula(decode({every_byte(values), from})), to));
  if (to.dtype != DType::int16 || to.zero != 0) {
    unsupported("a function of int16 must give int16 with a zero point of 0");
  }
  const auto real = [](const Coding& coding, std::int64_t value) {
    return coding.scale * static_cast<float>(value - coding.zero);
  };
  const float steps = (1 << 16) / (real(to, INT16_MAX) - real(to, INT16_MIN));
  return look_up(values, pieces_of(values.builder(), real(from, INT16_MIN), real(from, INT16_MAX),
                                   steps, formula));
}

// Both interpolate one table of the sigmoid, since tanh(x) = 2 * sigmoid(2 * x) - 1.
Expr int16_squash(Fn function, const Coded& x) {
  constexpr int kEntries = 256, kEntriesPerUnit = 24, kOne = 1 << 16;
  const int along_bits = function == Fn::Tanh ? 8 : 9;  // of the place between two entries
  Extents entries;
  for (int i = 0; i <= kEntries; ++i) {
    const auto sigmoid = [&](double place) {
      return kOne / (1 + std::exp(-place / kEntriesPerUnit));
    };
    const double miss = sigmoid(i) - (sigmoid(i - 0.5) + sigmoid(i + 0.5)) / 2;
    entries.push_back(std::llround(sigmoid(i) + miss / 2));
  }
  entries[kEntries - 1] = entries[kEntries] = kOne - (function == Fn::Tanh ? 1 : 2);

  // The multiplier keeps 15 bits.
  Multiplier multiplier = to_multiplier(x.coding.scale * (kEntriesPerUnit << 9) * 1.0);
  multiplier.mantissa &= ~0xffff;
  const std::int64_t last = (kEntries - 1) << along_bits;
  const Expr place = requantize(
      {.a = {x.coding.zero}, .multiplier = multiplier, .narrowing = {.low = -last, .high = last}},
      x.values);
  const Expr size = unary(Fn::Abs, place);
  const Expr entry = binary(Fn::ShiftRight, size, scalar_like(size, along_bits));
  const Expr along = size - entry * (1 << along_bits);
  const Expr table = table_of(size.builder(), DType::int32, entries);
  const Expr before = gather(table, entry, 0);
  const Expr above_half =
      (before - kOne / 2.0) * (1 << along_bits) + (gather(table, entry + 1, 0) - before) * along;
  const bool is_tanh = function == Fn::Tanh;
  return requantize(
      {Fn::Prod,
       {},
       {},
       to_multiplier(std::ldexp(1, -along_bits - (is_tanh ? 0 : 1))),
       {DType::int16, Rounding::half_away, is_tanh ? 0 : kOne / 4, INT16_MIN, INT16_MAX}},
      above_half, unary(Fn::Sign, place));
}

// x * clip(x / 6 + 1 / 2, 0, 1), with both factors in 16 bits.
Expr integer_hard_swish(const Coded& x, const Coding& to) {
  constexpr int kHeadroom = 7;
  Builder& builder = x.values.builder();
  const float fine_scale = x.coding.scale / (1 << kHeadroom);
  const Multiplier to_result = to_16_bits(to_multiplier(fine_scale / to.scale));
  const Multiplier to_thirds = to_16_bits(to_multiplier(fine_scale / (3.0F / -INT16_MIN)));
  Extents entries;
  for (const std::int64_t value : builder.decide_integers(every_byte(x.values))) {
    const auto fine = static_cast<std::int32_t>((value - x.coding.zero) * (1 << kHeadroom));
    const int early = std::max(to_thirds.shift - 1, 0);
    const std::int32_t third =
        shifted_short(Math16::times(shifted_short(fine, early), to_thirds.mantissa >> 16),
                      to_thirds.shift - early);
    const std::int32_t gate = (third - INT16_MIN) >> 1;
    const std::int32_t gated = gate * Math16::times(fine, to_result.mantissa >> 16) / -INT16_MIN;
    entries.push_back(
        std::clamp(shifted_short(gated, to_result.shift) + to.zero, to.range.min, to.range.max));
  }
  return look_up(x.values, table_of(builder, to.dtype, entries));
}

Expr integer_leaky_relu(const Coded& x, float slope, const Coding& to) {
  const Coded in = is_byte(x.coding.dtype) ? Coded{every_byte(x.values), x.coding} : x;
  const Expr y = select(in.values < static_cast<double>(in.coding.zero), recode(in, to, slope),
                        recode(in, to));
  return is_byte(x.coding.dtype) ? look_up(x.values, y) : y;
}

Expr integer_softmax(const Coded& x, float beta, const Coding& to) {
  const auto& [values, from] = x;
  Builder& builder = values.builder();
  const bool is_short = from.dtype == DType::int16;
  const int bits = is_short ? 15 : bit_width(to.dtype);
  const std::int64_t zero = is_short ? 0 : range_of(to.dtype).min;
  constexpr double kTolerance = 0.001;
  if (std::abs(std::ldexp(to.scale, bits) - 1) > kTolerance || to.zero != zero || !(beta > 0)) {
    unsupported(
        "a softmax in integers needs a positive beta, and results in steps of 2^-{} from {}", bits,
        zero);
  }
  const DivideBySum divide{to.dtype, bits, zero};
  const Expr largest = reduce(Fn::Max, values, {-1});
  if (!is_short) {
    const Expr distances = requantize(
        {.function = Fn::Sub, .narrowing = Coding{DType::uint8}.narrowing()}, largest, values);
    const Expr table = byte_exponentials(builder, static_cast<double>(beta) * from.scale);
    return builder.emit(divide, {look_up(distances, table)});
  }

  constexpr float kFurthest = 10, kSteps = -INT16_MIN;
  const Multiplier multiplier = to_multiplier(from.scale * beta / (kFurthest / double{UINT16_MAX}));
  const Narrowing from_top{DType::int16, Rounding::twice, INT16_MAX, INT16_MIN, INT16_MAX};
  const Expr places = requantize({Fn::Sub, {}, {}, multiplier, from_top}, values, largest);
  const Expr exponentials =
      pieces_of(builder, -kFurthest, 0, kSteps, [](const Expr& t) { return unary(Fn::Exp, t); });
  const Expr reciprocals = pieces_of(builder, 1, 2, kSteps, [](const Expr& t) { return 1 / t; });
  return builder.emit(divide, {look_up(places, exponentials), reciprocals});
}

}  // namespace nnc::ops
