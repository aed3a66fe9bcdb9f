// What the op traits say of whole models.
#include "core/ir/traits.h"

#include "tests/support/models.h"

namespace nnc::test {
namespace {

// The count, which optimization must not change for these models.
std::string multiply_adds(const std::string& text) {
  Graph graph = specialize(*parse_model(text), {});
  const Dim count = count_multiply_adds(graph);
  EXPECT_EQ(count_multiply_adds(optimize(std::move(graph), {})), count) << text;
  return to_string(count);
}

TEST(MultiplyAdds, OfMatrixProducts) {
  EXPECT_EQ(multiply_adds("g (float[7,2,3] a, float[7,3,5] b) => (y) { y = MatMul(a, b) }"), "210");
  EXPECT_EQ(multiply_adds("g (float[2,3] a, float[5,3] b) => (y) { y = Gemm<transB = 1>(a, b) }"),
            "30");
  EXPECT_EQ(multiply_adds(R"(g (float[2,3] a, float[5,3] b) => (y) {
    y = Einsum<equation = "ik,jk->ij">(a, b)
  })"),
            "30");
}

TEST(MultiplyAdds, OfIntegerProducts) {
  EXPECT_EQ(multiply_adds("g (int32[2,3] a, int32[3,5] b) => (y) { y = MatMul(a, b) }"), "30");
  EXPECT_EQ(multiply_adds("g (uint8[2,3] a, int8[3,5] b) => (y) { y = MatMulInteger(a, b) }"),
            "30");
  EXPECT_EQ(multiply_adds(R"(g (uint8[2,3] a, uint8[3,5] b, float s, uint8 z) => (y) {
    y = QLinearMatMul(a, s, z, b, s, z, s, z)
  })"),
            "30");
  EXPECT_EQ(multiply_adds(R"(g (int8[2,3] a, int8[3,5] b, float s) => (y) {
    left = DequantizeLinear(a, s)
    right = DequantizeLinear(b, s)
    y = MatMul(left, right)
  })"),
            "30");
}

TEST(MultiplyAdds, OfConvolutions) {
  // 4 filters of 2 x 3 taps, at 5 positions.
  EXPECT_EQ(multiply_adds("g (float[1,2,7] x, float[4,2,3] w) => (y) { y = Conv(x, w) }"), "120");
  EXPECT_EQ(multiply_adds("g (uint8[1,2,7] x, uint8[4,2,3] w) => (y) { y = ConvInteger(x, w) }"),
            "120");
  EXPECT_EQ(multiply_adds("g (float[1,2,5] x, float[2,4,3] w) => (y) { y = ConvTranspose(x, w) }"),
            "120");
}

TEST(MultiplyAdds, OfEveryStepOfARecurrentLayer) {
  EXPECT_EQ(multiply_adds(R"(g (float[10,1,3] x, float[1,6,3] w, float[1,6,2] r) => (y) {
    y = GRU<hidden_size = 2>(x, w, r)
  })"),
            "300");
}

}  // namespace
}  // namespace nnc::test
