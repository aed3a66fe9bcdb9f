// A model whose results are wrong wherever a compiler reorders float arithmetic, approximates a
// quotient or assumes that nothing is infinite. Its inputs are finite.
#pragma once

#include <cmath>

#include "driver/checking/comparison.h"
#include "tests/support/models.h"

namespace nnc::test {

// A few ULP, since the interpreter may have fused multiply-adds that a build lacks.
inline constexpr Tolerance kDelicateTolerance{.relative = 2e-6, .absolute = 2e-7};

inline std::string delicate_model() {
  std::string outputs, nodes;
  for (const char* function :
       {"Exp",   "Log",   "Tanh",      "Sigmoid",     "Softplus", "Softsign", "Elu",
        "Erf",   "Gelu",  "HardSwish", "HardSigmoid", "Mish",     "Sqrt",     "Reciprocal",
        "Round", "Floor", "Ceil",      "Sign",        "Sin",      "Atan"}) {
    outputs += fmt::format("float[] {0}_of_float, double[] {0}_of_double, ", function);
    nodes += fmt::format("{0}_of_float = {0}(x) {0}_of_double = {0}(wide)\n", function);
  }
  return "delicate (float[16, 19] x, float[16, 19] whole) => (" + outputs + R"(
        float[] quotients, uint8[] bytes, float16[] halves, int32[] integers, float[] decibels,
        bool[] undefined, bool[] infinite, float[] attention, float[] pooled, float[] least,
        float[] normalized, float[] subnormal)
      <float scale = {0.3}, float floor = {-80}, float zero = {0}, float lift = {1e30},
       int64[4] image = {1, 1, 16, 19}, int64[1] across = {1}> {
    wide = Cast<to = 11>(x))" +
         nodes + R"(
    squares = Mul(whole, whole)
    roots = Div(squares, whole)
    quotients = Floor(roots)
    bytes = QuantizeLinear(x, scale)
    halves = Cast<to = 10>(x)
    integers = Cast<to = 6>(x)
    magnitude = Abs(x)
    logarithm = Log(magnitude)
    decibels = Max(logarithm, floor)
    undefined = IsNaN(Log_of_float)
    infinite = IsInf(Exp_of_float)
    hidden = Less(x, zero)
    mask = Log(zero)
    scores = Where(hidden, mask, x)
    attention = Softmax(scores)
    picture = Reshape(x, image)
    pooled = MaxPool<kernel_shape = [2, 2], pads = [1, 1, 1, 1]>(picture)
    least = ReduceMin(x, across)
    normalized = LayerNormalization(whole, Sign_of_float)
    subnormal = Mul(x, lift)
  })";
}

inline Feeds delicate_feeds() {
  std::vector<double> x = {0, 1e-40, 1e-30, 1e-7, 1e-3, 87, 89, 104, 8388607.5, 1e30}, whole;
  for (int i = 0; x.size() < 8 * 19; ++i) x.push_back(i % 2 == 0 ? i / 4.0 : std::sqrt(i / 9.0));
  for (int i = 0; i < 8 * 19; ++i) x.insert(x.begin() + 2 * i + 1, -x[2 * i]);
  for (int i = 0; i < 16 * 19; ++i) whole.push_back(1000 + i);
  return {{"x", floats({16, 19}, x)}, {"whole", floats({16, 19}, whole)}};
}

}  // namespace nnc::test
