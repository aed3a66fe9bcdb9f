// A model with each kind of integer layer, and seeded inputs. Every target must give its results
// bit for bit.
#pragma once

#include <algorithm>
#include <random>

#include "tests/support/models.h"

namespace nnc::test {

inline const char* integer_model() {
  return R"(integers (uint8[1, 19, 5, 11] x, uint8 xz, int8[21, 19, 3, 3] w, int8[21] wz,
                      int8[21, 1, 3, 3] dw, uint8[11, 70] m, uint8[70] mz, float[21] noise,
                      float[70] bias)
      => (uint8[] dense, uint8[] depthwise, uint8[] pooled, uint8[] bent, uint8[] added,
          int32[] sums, float[] scaled)
      <float one = {1}, float wide = {256}, float step = {0.0009765625}, float half = {0.5},
       float small = {0.02}, uint8 z = {117}, int8 none = {0}> {
    size = Abs(noise)
    scales = Mul(size, step)
    dense = QLinearConv<pads = [1, 1, 1, 1]>(x, one, xz, w, scales, wz, one, z)
    depthwise = QLinearConv<group = 21, pads = [1, 1, 1, 1]>(dense, one, z, dw, size, none, wide, z)
    pooled = MaxPool<kernel_shape = [2, 2]>(depthwise)
    bent = com.microsoft.QLinearSigmoid(dense, small, z, small, z)
    added = com.microsoft.QLinearAdd(dense, one, z, depthwise, half, z, one, z)
    sums = MatMulInteger(x, m, xz, mz)
    scaled = com.microsoft.MatMulIntegerToFloat(dense, m, one, bias, z, mz, bias)
  })";
}

inline Feeds integer_feeds() {
  std::mt19937 random(1);
  const auto bytes = [&](DType dtype, const Extents& extents) {
    Tensor tensor(dtype, extents);
    std::generate_n(tensor.data(), tensor.byte_size(),
                    [&] { return static_cast<std::byte>(random()); });
    return tensor;
  };
  return {{"x", bytes(DType::uint8, {1, 19, 5, 11})},
          {"xz", bytes(DType::uint8, {})},
          {"w", bytes(DType::int8, {21, 19, 3, 3})},
          {"wz", bytes(DType::int8, {21})},
          {"dw", bytes(DType::int8, {21, 1, 3, 3})},
          {"m", bytes(DType::uint8, {11, 70})},
          {"mz", bytes(DType::uint8, {70})},
          {"noise", random_floats({21})},
          {"bias", random_floats({70}, 1)}};
}

}  // namespace nnc::test
