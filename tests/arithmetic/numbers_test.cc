// The accuracy of the vector functions, the conversions, and values at the edges of each type.
#include <bit>
#include <cmath>
#include <limits>

#include "tests/arithmetic/trial.h"

namespace nnc::test {
namespace {

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
using Doubles = std::vector<double>;

Tensor vector_of(DType dtype, const Doubles& values) {
  return Tensor::from_doubles(dtype, {std::ssize(values)}, values);
}

Tensor evaluate(const Op& op, const std::vector<Tensor>& feeds,
                const std::string& isa = "baseline") {
  const Options options;
  BuildContext context{options};
  Builder builder(context);
  Exprs inputs;
  for (const Tensor& feed : feeds) inputs.push_back(builder.input("x", type_of(feed)));
  return execute(lower(builder.finish({builder.emit(op, inputs)}), {kernels_for(isa), options}),
                 feeds)[0];
}

// Tells NaN and the sign of zero apart.
std::string spelled(const Doubles& values) {
  std::string text;
  for (double value : values) text += std::isnan(value) ? "nan " : fmt::format("{} ", value);
  return text;
}

void expect_values(const Tensor& found, const Doubles& expected) {
  EXPECT_EQ(spelled(found.to_doubles()), spelled(expected));
}

// Normal floats of every exponent, and the special values. A host may flush subnormals to zero.
Tensor float_sweep() {
  Doubles values{0, -0.0, kInf, -kInf, kNan, 1, -1};
  for (std::uint32_t bits = 0x00800000; bits < 0x7f800000; bits += 20011) {
    values.insert(values.end(), {std::bit_cast<float>(bits), -std::bit_cast<float>(bits)});
  }
  return vector_of(DType::float32, values);
}

double error_in_ulp(double found, double exact) {
  constexpr double kLeastNormal = std::numeric_limits<float>::min();
  if (std::isnan(exact) || std::isnan(found))
    return std::isnan(exact) == std::isnan(found) ? 0 : kInf;
  if (found == static_cast<float>(exact) ||
      (std::abs(exact) < kLeastNormal && std::abs(found) <= kLeastNormal))
    return 0;
  return std::abs(found - exact) / std::ldexp(1, std::ilogb(static_cast<float>(exact)) - 23);
}

TEST(VectorMath, StaysWithinItsStatedError) {
  const struct {
    Fn function;
    double (*exact)(double);
    double ulp;
  } bounds[] = {
      {Fn::Exp, std::exp, 2},
      {Fn::Log, std::log, 2},
      {Fn::Erf, std::erf, 2},
      {Fn::Tanh, std::tanh, 3},
      {Fn::Sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, 3},
      {Fn::Softplus, [](double x) { return x > 50 ? x : std::log1p(std::exp(x)); }, 4},
      {Fn::Elu, [](double x) { return x > 0 ? x : std::expm1(x); }, 2},
      {Fn::Sqrt, std::sqrt, 0},
      {Fn::Floor, std::floor, 0},
      {Fn::Ceil, std::ceil, 0},
      {Fn::Round, std::nearbyint, 0},
  };
  const Tensor x = float_sweep();
  for (const std::string& isa : available_isas()) {
    for (const auto& [function, exact, ulp] : bounds) {
      const Tensor y = evaluate(Unary{{function, 1}}, {x}, isa);
      for (std::int64_t i = 0; i < x.size(); ++i) {
        const float at = x.as<float>()[i];
        ASSERT_LE(error_in_ulp(y.as<float>()[i], exact(at)), ulp)
            << to_string(function) << " of " << at << " on " << isa;
      }
    }
  }
}

TEST(VectorMath, EveryFunctionAgreesWithItsFloat64Form) {
  Doubles values{kNan};
  for (int step = -640; step <= 640; ++step) values.push_back(step / 64.0);
  for (Fn function = Fn::Identity; function < Fn::Sum;
       function = Fn{static_cast<int>(function) + 1}) {
    if (!accepts(function, DType::float32)) continue;
    const Unary op{{function, 0.25, 1.5}};
    const Doubles exact = evaluate(op, {vector_of(DType::float64, values)}).to_doubles();
    for (const std::string& isa : available_isas()) {
      EXPECT_TRUE(matches(evaluate(op, {vector_of(DType::float32, values)}, isa),
                          vector_of(DType::float32, exact), 3e-7))
          << to_string(function);
    }
  }
}

TEST(Conversion, EveryNarrowFloatSurvivesARoundTrip) {
  using enum DType;
  for (DType dtype : {float16, bfloat16, float8e4m3fn, float8e4m3fnuz, float8e5m2, float8e5m2fnuz,
                      float8e8m0, float4e2m1}) {
    Extents codes(1 << bit_width(dtype));
    std::iota(codes.begin(), codes.end(), 0);
    const Tensor bits = Tensor::from_integers(element_size(dtype) == 2 ? uint16 : uint8,
                                              {std::ssize(codes)}, codes);
    Doubles values = Tensor::borrow(dtype, bits.extents(), bits.data()).to_doubles();
    std::erase_if(values, [](double value) { return std::isinf(value); });
    expect_values(vector_of(dtype, values), values);
  }
}

// Doubles are converted one at a time, by other code.
TEST(Conversion, VectorsOfHalvesAgreeWithDoubles) {
  Extents codes(1 << 16);
  std::iota(codes.begin(), codes.end(), 0);
  const Tensor bits = Tensor::from_integers(DType::uint16, {std::ssize(codes)}, codes);
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    const Tensor halves = Tensor::borrow(dtype, bits.extents(), bits.data());
    const Doubles exact = halves.to_doubles();
    Doubles values = {kNan, kInf, -kInf, 65520, 3.4e38, 1e-30};
    for (std::size_t i = 1; i < exact.size(); i += 7) {  // each tie, and the floats beside it
      const auto tie = static_cast<float>((exact[i - 1] + exact[i]) / 2);
      values.insert(values.end(), {tie, std::nextafter(tie, 0.0F), std::nextafter(tie, 2 * tie)});
    }
    const Tensor rounded = vector_of(dtype, values);
    for (const std::string& isa : available_isas()) {
      EXPECT_TRUE(matches(evaluate(Cast{DType::float32}, {halves}, isa),
                          vector_of(DType::float32, exact), 0));
      EXPECT_TRUE(
          matches(evaluate(Cast{dtype}, {vector_of(DType::float32, values)}, isa), rounded, 0));
    }
  }
}

TEST(Conversion, RoundsAndSaturatesAsCastSays) {
  using enum DType;
  const Tensor x = vector_of(float64, {17, 19, -0.0, 464, 465, 1e6, -kInf, kNan});
  expect_values(evaluate(Cast{float8e4m3fn}, {x}), {16, 20, -0.0, 448, 448, 448, -448, kNan});
  expect_values(evaluate(Cast{float8e4m3fn, false}, {x}),
                {16, 20, -0.0, 448, kNan, kNan, kNan, kNan});
  expect_values(evaluate(Cast{float8e4m3fnuz}, {x}), {16, 20, 0, 240, 240, 240, -240, kNan});
  expect_values(evaluate(Cast{float8e5m2, false}, {x}),
                {16, 20, -0.0, 448, 448, kInf, -kInf, kNan});
  expect_values(vector_of(float16, {2049, 2051, 65519, 65520, 0x1p-25, 0x1.1p-25}),
                {2048, 2052, 65504, kInf, 0, 0x1p-24});
  expect_values(
      evaluate(Cast{float8e8m0, true, Cast::Rounding::up}, {vector_of(float32, {1, 1.1, 3})}),
      {1, 2, 4});
  expect_values(evaluate(Cast{int4}, {vector_of(float32, {-9, -1.9, 7, 8})}), {7, -1, 7, -8});
  expect_values(evaluate(Cast{int32}, {x}), {17, 19, 0, 464, 465, 1e6, -0x1p31, 0});
}

TEST(Integers, WrapAndNeverTrap) {
  const Tensor a = vector_of(DType::int32, {-0x1p31, -7, 7, 0x1p31 - 1});
  const Tensor b = vector_of(DType::int32, {-1, 2, -2, 33});
  expect_values(evaluate(Elementwise{Fn::Sum}, {a, b}), {0x1p31 - 1, -5, 5, -0x1p31 + 32});
  expect_values(evaluate(Elementwise{Fn::Div}, {a, b}), {-0x1p31, -3, -3, 65075262});
  expect_values(evaluate(Elementwise{Fn::Mod}, {a, b}), {0, 1, -1, 1});
  expect_values(evaluate(Elementwise{Fn::Fmod}, {a, b}), {0, -1, 1, 1});
  expect_values(evaluate(Elementwise{Fn::Pow}, {a, b}), {0, 49, 0, 0x1p31 - 1});
  expect_values(evaluate(Elementwise{Fn::ShiftRight}, {a, b}), {-1, -2, 0, 0});
  const std::string error = error_of([&] {
    evaluate(Elementwise{Fn::Div}, {a, vector_of(DType::int32, {0})});
  });
  EXPECT_NE(error.find("divided by zero"), std::string::npos) << error;
}

TEST(Nan, PassesThroughMaxAndMin) {
  const Tensor a = vector_of(DType::float32, {1, kNan, 3});
  const Tensor b = vector_of(DType::float32, {kNan, 2, 4});
  for (const std::string& isa : available_isas()) {
    expect_values(evaluate(Elementwise{Fn::Max}, {a, b}, isa), {kNan, kNan, 4});
    expect_values(evaluate(Reduce{Fn::Min, {0}}, {a}, isa), {kNan});
    expect_values(evaluate(Softmax{0}, {a}, isa), {kNan, kNan, kNan});
  }
  expect_values(evaluate(TopK{0, 3}, {a}), {kNan, 3, 1});
}

TEST(Reduce, LongSumsStayAccurate) {
  for (const Extents& extents : {Extents{1 << 20, 1}, Extents{1 << 18, 9}}) {
    const Tensor tenths = Array(DType::float32, extents, 0.1).tensor();
    EXPECT_TRUE(matches(evaluate(Reduce{Fn::Mean, {0}}, {tenths}),
                        Array(DType::float32, {1, extents[1]}, 0.1).tensor(), 1e-7));
  }
}

}  // namespace
}  // namespace nnc::test
