#include "runtime/huge_page_pool.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "runtime/poison.h"

namespace nnc::test {
namespace {

TEST(HugePagePool, StartsOnceThereAreManyWeightsAndFreesEachAlone) {
  if (kPoisonsMemory) GTEST_SKIP() << "each tensor has red zones of its own";
  HugePagePool pool;
  EXPECT_FALSE(pool.take(DType::float32, {2 << 20}));
  EXPECT_FALSE(pool.take(DType::float32, {16}));
  std::vector<Tensor> tensors;
  for (int i = 0; i < 3; ++i) {
    tensors.push_back(pool.take(DType::int32, {20'001}).value());
    std::ranges::fill(tensors.back().as<std::int32_t>(), i + 1);
  }
  EXPECT_LT(tensors[2].data() - tensors[0].data(), 1 << 20);
  tensors[1] = {};
  EXPECT_EQ(tensors[0].to_integers(), Extents(20'001, 1));
  EXPECT_EQ(tensors[2].to_integers(), Extents(20'001, 3));
}

}  // namespace
}  // namespace nnc::test
