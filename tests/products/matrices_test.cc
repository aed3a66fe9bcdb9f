// Matrix products against plain loops.
#include "tests/products/random_case.h"

namespace nnc::test {
namespace {

TEST(Products, MatMulBroadcastsItsLeadingAxes) {
  for_each_case(300, [](Case& c) {
    if (c.chance(4)) c.dtype = c.pick<DType>({DType::float64, DType::int32, DType::int64});
    Extents leading(c.between(0, 3)), a_leading, b_leading;
    for (std::int64_t& extent : leading) {
      a_leading.push_back(c.pick({1, 2}));
      b_leading.push_back(c.pick({1, 2}));
      extent = std::max(a_leading.back(), b_leading.back());
    }
    const std::int64_t m = c.between(0, 13), k = c.pick({0, 1, 7, 33});
    const std::int64_t n = c.pick({0, 1, 2, 9, 16, 48, 70});
    std::vector<std::string> a_symbols(leading.size()), b_symbols(leading.size());
    a_symbols.insert(a_symbols.end(), {"m", "k"});
    b_symbols.insert(b_symbols.end(), {"k", "n"});
    Array a = c.array(joined(a_leading, {m, k}), a_symbols);
    Array b = c.array(joined(b_leading, {k, n}), b_symbols);
    Array expected = zeros(joined(leading, {m, n}));
    for_each_index(leading, [&](const Extents& batch) {
      if (m * n * k == 0) return;
      const Extents corner = joined(batch, {0, 0});
      const double *left = &a.at(corner), *right = &b.at(corner);
      double* out = &expected.at(corner);
      for (std::int64_t i = 0; i < m * n; ++i) {
        for (std::int64_t j = 0; j < k; ++j) out[i] += left[i / n * k + j] * right[j * n + i % n];
      }
    });
    expect_close(c.run(MatMul{}, {a, b}, {0})[0], expected);
  });
}

TEST(Products, FullyConnectedAppliesItsEpilogue) {
  for_each_case(200, [](Case& c) {
    if (c.chance(8)) c.dtype = DType::float64;
    std::int64_t m = c.between(1, 14), k = c.pick({0, 3, 24, 61, 61, 2100});
    std::int64_t n = k > 100 ? c.pick({1, 3, 20, 70, 130}) : c.between(1, 150);
    // Tiles that repeat down many rows, in more than one block of columns.
    if (c.chance(20)) std::tie(m, k, n) = std::tuple(c.between(12, 30), 128, c.pick({512, 530}));
    // Tiles that look ahead, over several blocks of the sum and of the columns.
    if (c.chance(40)) std::tie(m, k, n) = std::tuple(c.between(6, 14), 1088, c.pick({107, 128}));
    // Few columns, whose sums are too short for dot products.
    if (c.chance(20)) std::tie(m, k, n) = std::tuple(c.between(64, 80), 20, c.between(1, 3));
    // A lone row through many weights, which end inside a vector and in any of its streams.
    if (c.chance(20)) std::tie(m, k, n) = std::tuple(1, c.between(256, 259), c.between(256, 275));
    const FullyConnected op{c.chance(2), c.activation()};
    Array x = c.array({m, k}, {"m"});
    Array weights = c.array(op.transposed_weights ? Extents{n, k} : Extents{k, n});
    Array bias = c.maybe({n}), residual = c.maybe({m, n}, {"m"}), expected = zeros({m, n});
    for_each_index({m, n}, [&](const Extents& i) {
      double sum = (bias ? bias.values[i[1]] : 0) + (residual ? residual.at(i) : 0);
      for (std::int64_t j = 0; j < k; ++j) {
        sum += x.values[i[0] * k + j] *
               weights.values[op.transposed_weights ? i[1] * k + j : j * n + i[1]];
      }
      expected.at(i) = activated(op.activation, sum);
    });
    expect_close(c.run(op, {x, weights, bias, residual}, {0})[0], expected);
  });
}

}  // namespace
}  // namespace nnc::test
