// Elementwise ops, reductions and pooling against plain loops, on seeded shapes and layouts.
#include <cmath>

#include "tests/arithmetic/trial.h"

namespace nnc::test {
namespace {

constexpr int kTrials = 300;

void for_each_trial(const std::function<void(Trial&)>& check) {
  for (int seed = 0; seed < kTrials && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Trial trial(seed);
    check(trial);
  }
}

DType any_number(Trial& trial) {
  return trial.chance(3) ? trial.pick<DType>({DType::float64, DType::int16, DType::int64})
                         : DType::float32;
}

Extents with_some_ones(Trial& trial, Extents extents) {
  for (std::int64_t& extent : extents) extent = trial.chance(3) ? 1 : extent;
  return extents;
}

double combined(Fn function, double a, double b) {
  return function == Fn::Max ? std::max(a, b) : function == Fn::Min ? std::min(a, b) : a + b;
}

TEST(Layouts, ElementwiseChains) {
  for_each_trial([](Trial& trial) {
    const DType dtype = any_number(trial);
    Extents extents = trial.extents();
    if (trial.chance(20)) extents[0] = 0;
    Array a = trial.integers(dtype, extents, -9, 9);
    Array b = trial.integers(dtype, with_some_ones(trial, extents), -9, 9);
    Array expected(DType::float32, extents);
    for_each_index(extents, [&](const Extents& i) {
      expected[i] = a[i] < b[i] ? b[i] : std::abs(b[i] - a[i]) * a[i];
    });
    const Expr x = trial.input(a);
    const Expr y = trial.input(b);
    EXPECT_TRUE(
        matches(trial.run(cast(select(x < y, y, unary(Fn::Abs, y - x) * x), DType::float32)),
                expected.tensor(), 0));
  });
}

TEST(Layouts, AResultNeverOverwritesWhatIsStillToBeRead) {
  const char* text = R"(g (float[2, 2] x) => (float[2, 2] y) {
    a = Neg(x)
    t = Transpose(a)
    b = Sub(a, t)
    y = Neg(b)
  })";
  EXPECT_TRUE(
      matches(run(text, {{"x", floats({2, 2}, {1, 2, 5, 7})}})[0], floats({2, 2}, {0, -3, 3, 0})));
}

TEST(Layouts, ShortRowsOfSmallElementsAreCopiedWhole) {
  for (int seed = 0; seed < 72; ++seed) {
    Trial trial(seed);
    const std::int64_t columns = 1 + seed % 18;
    Array x =
        trial.integers(seed / 18 == 0 ? DType::int16 : DType::int8, {columns + 1, 7}, -99, 99);
    Array expected(x.dtype, {7, columns});
    for_each_index(expected.extents, [&](const Extents& i) { expected[i] = x[{i[1], i[0]}]; });
    const Expr found = transpose(slice(trial.input(x), 0, 0, columns), {1, 0});
    ASSERT_TRUE(matches(trial.run(found), expected.tensor(), 0)) << "seed " << seed;
  }
}

TEST(Layouts, Reductions) {
  for_each_trial([](Trial& trial) {
    const Fn function = trial.pick<Fn>({Fn::Sum, Fn::Max, Fn::Min});
    Array x = trial.integers(any_number(trial), trial.extents(), -9, 9);
    Array expected(x.dtype, with_some_ones(trial, x.extents),
                   function == Fn::Sum   ? 0
                   : function == Fn::Max ? -99
                                         : 99);
    for_each_index(x.extents,
                   [&](const Extents& i) { expected[i] = combined(function, expected[i], x[i]); });
    Extents axes;
    for (int axis = 0; axis < std::ssize(x.extents); ++axis) {
      if (expected.extents[axis] == 1) axes.push_back(axis);
    }
    EXPECT_TRUE(matches(trial.run(trial.builder.emit(Reduce{function, axes}, {trial.input(x)})),
                        expected.tensor(), 0));
  });
}

TEST(Layouts, Softmax) {
  for_each_trial([](Trial& trial) {
    Array x =
        trial.integers(trial.chance(5) ? DType::float64 : DType::float32, trial.extents(), 95, 99);
    const Softmax op{static_cast<int>(trial.between(0, std::ssize(x.extents) - 1)),
                     trial.chance(2)};
    Extents rows = x.extents;
    rows[op.axis] = 1;
    Array sums(x.dtype, rows);
    Array expected = x;
    for_each_index(x.extents, [&](const Extents& i) { sums[i] += std::exp(x[i]); });
    for_each_index(x.extents, [&](const Extents& i) {
      expected[i] = op.log ? x[i] - std::log(sums[i]) : std::exp(x[i]) / sums[i];
    });
    EXPECT_TRUE(
        matches(trial.run(trial.builder.emit(op, {trial.input(x)})), expected.tensor(), 1e-6));
  });
}

TEST(Layouts, Normalize) {
  for_each_trial([](Trial& trial) {
    Array x = trial.integers(DType::float32, trial.extents(), -5, 9);
    const Normalize op{static_cast<int>(trial.between(0, std::ssize(x.extents) - 1)), 0.5,
                       trial.chance(2)};
    Array scale = trial.integers(x.dtype, {x.extents.begin() + op.axis, x.extents.end()}, -2, 2);
    Array bias = trial.integers(x.dtype, scale.extents, -2, 2);
    const auto count = static_cast<double>(scale.values.size());
    Extents rows = x.extents;
    std::fill(rows.begin() + op.axis, rows.end(), 1);
    Array mean(x.dtype, rows);
    Array variance(x.dtype, rows, op.epsilon);
    Array expected = x;
    for_each_index(x.extents, [&](const Extents& i) { mean[i] += op.center ? x[i] / count : 0; });
    for_each_index(x.extents,
                   [&](const Extents& i) { variance[i] += std::pow(x[i] - mean[i], 2) / count; });
    for_each_index(x.extents, [&](const Extents& i) {
      expected[i] = (x[i] - mean[i]) / std::sqrt(variance[i]) * scale[i] + bias[i];
    });
    EXPECT_TRUE(matches(
        trial.run(trial.builder.emit(op, {trial.input(x), trial.input(scale), trial.input(bias)})),
        expected.tensor()));
  });
}

TEST(Layouts, TopKIsAStableSortAndArgReduceItsFirst) {
  for_each_trial([](Trial& trial) {
    Array x = trial.integers(any_number(trial), {trial.between(1, 40), 3}, -5, 5);
    const std::int64_t k = trial.between(1, x.extents[0]);
    const bool largest = trial.chance(2);
    Array positions(DType::int64, {k, 3});
    Array best(DType::int64, {1, 3});
    for (std::int64_t column = 0; column < 3; ++column) {
      Extents order(x.extents[0]);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, {}, [&](std::int64_t row) {
        return x[{row, column}] * (largest ? -1 : 1);
      });
      for (std::int64_t row = 0; row < k; ++row)
        positions[{row, column}] = static_cast<double>(order[row]);
      best[{0, column}] = static_cast<double>(order[0]);
    }
    const Expr input = trial.input(x);
    const auto found =
        trial.run({trial.builder.emit_all(TopK{0, k, largest}, {input})[1],
                   trial.builder.emit(ArgReduce{largest ? Fn::Max : Fn::Min}, {input})});
    EXPECT_TRUE(matches(found[0], positions.tensor(), 0));
    EXPECT_TRUE(matches(found[1], best.tensor(), 0));
  });
}

TEST(Layouts, Pooling) {
  for_each_trial([](Trial& trial) {
    const std::int64_t kernel = trial.between(2, 3), stride = trial.between(1, 3),
                       length = trial.between(4, 20);
    const std::int64_t begin = trial.between(0, 1), end = trial.between(0, 1);
    const Pool op{trial.pick<Fn>({Fn::Max, Fn::Mean}),
                  {{kernel}, {stride}, {1}, {begin}, {end}},
                  trial.chance(2),
                  trial.chance(2)};
    Array x = trial.integers(DType::float32, {2, trial.pick({1, 3, 43}), length}, -9, 9);
    const Tensor found = trial.run(trial.builder.emit(op, {trial.input(x)}));
    Array expected(x.dtype, found.extents(), op.function == Fn::Max ? -99 : 0);
    for_each_index(expected.extents, [&](const Extents& i) {
      double count = 0;
      for (std::int64_t at = i[2] * stride - begin, tap = 0; tap < kernel && at < length + end;
           ++tap, ++at) {
        const bool inside = at >= 0 && at < length;
        if (inside) expected[i] = combined(op.function, expected[i], x[{i[0], i[1], at}]);
        count += inside || op.count_pads;
      }
      if (op.function == Fn::Mean) expected[i] /= count;
    });
    EXPECT_TRUE(matches(found, expected.tensor()));
  });
}

}  // namespace
}  // namespace nnc::test
