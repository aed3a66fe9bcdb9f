// Convolutions against plain loops.
#include "tests/products/random_case.h"

namespace nnc::test {
namespace {

// Adds a window's axis, and gives its input and output extents.
std::pair<std::int64_t, std::int64_t> add_window_axis(Case& c, Conv& op, std::int64_t longest) {
  while (true) {
    const std::int64_t kernel = c.between(1, 4), stride = c.pick({1, 1, 2, 3, 4});
    const std::int64_t dilation = c.pick({1, 1, 2, 3}), span = (kernel - 1) * dilation + 1;
    const std::int64_t begin = c.pick({0, 0, 1, 3}),
                       end = c.pick({op.transposed ? -1 : 0, 0, 1, 2});
    const std::int64_t in = c.between(1, longest), room = in + begin + end - span;
    const std::int64_t out =
        op.transposed ? (in - 1) * stride + span - begin - end : room / stride + 1;
    if (op.transposed ? out < 1 : room < 0) continue;
    op.window.kernel.push_back(kernel);
    op.window.strides.push_back(stride);
    op.window.dilations.push_back(dilation);
    op.window.pads_begin.push_back(begin);
    op.window.pads_end.push_back(end);
    return {in, out};
  }
}

// Adds the convolution's sums to `y`. A transposed one swaps the roles of input and output.
void convolve(const Conv& op, Array& x, Array& weights, Array& y) {
  const Array& coarse = op.transposed ? x : y;
  const Array& fine = op.transposed ? y : x;
  Extents at_fine(fine.extents.size());
  for_each_index(coarse.extents, [&](const Extents& at_coarse) {
    const std::int64_t group = at_coarse[1] / (coarse.extents[1] / op.groups);
    Extents taps = weights.extents, at_weights;
    taps[0] = 1;
    for_each_index(taps, [&](const Extents& tap) {
      at_fine[0] = at_coarse[0];
      at_fine[1] = group * taps[1] + tap[1];
      for (std::size_t axis = 2; axis < tap.size(); ++axis) {
        const Window& w = op.window;
        at_fine[axis] = at_coarse[axis] * w.strides[axis - 2] + tap[axis] * w.dilations[axis - 2] -
                        w.pads_begin[axis - 2].value();
        if (at_fine[axis] < 0 || at_fine[axis] >= fine.extents[axis]) return;
      }
      at_weights = tap;
      at_weights[0] = at_coarse[1];
      y.at(op.transposed ? at_fine : at_coarse) +=
          x.at(op.transposed ? at_coarse : at_fine) * weights.at(at_weights);
    });
  });
}

TEST(Products, ConvolutionsOfEveryKind) {
  for_each_case(400, [](Case& c) {
    if (c.chance(10)) c.dtype = DType::float64;
    Conv op{.transposed = c.chance(3), .activation = c.activation()};
    const bool depthwise = c.chance(4);
    const std::int64_t rank = c.pick({1, 1, 2, 2, 3}), wide = rank == 1 ? 70 : 19;
    op.groups = depthwise ? c.pick({3, 16, wide}) : c.pick({1, 1, 2});
    const std::int64_t in = depthwise ? 1 : c.pick({1, 3, 9});
    const std::int64_t out = depthwise ? 1 : c.pick({1, 2, 8, wide});
    Extents x_extents{c.between(1, 2), in * op.groups}, y_extents{x_extents[0], out * op.groups};
    for (int axis = 0; axis < rank; ++axis) {
      const auto [inputs, outputs] = add_window_axis(c, op, 12 / rank - rank / 3);
      x_extents.push_back(inputs);
      y_extents.push_back(outputs);
    }
    Array x = c.array(x_extents), bias = c.maybe({y_extents[1]}), residual = c.maybe(y_extents);
    if (!residual) x.symbols = {"batch", "", "length"};
    Array weights = c.array(joined(
        op.transposed ? Extents{x_extents[1], out} : Extents{y_extents[1], in}, op.window.kernel));
    Array y = residual ? residual : zeros(y_extents);
    convolve(op, x, weights, y);
    for_each_index(y_extents, [&](const Extents& i) {
      y.at(i) = activated(op.activation, y.at(i) + (bias ? bias.values[i[1]] : 0));
    });
    expect_close(c.run(op, {x, weights, bias, residual}, {0})[0], y);
  });
}

TEST(Products, ConvolutionsOfLargeImages) {
  for_each_case(20, [](Case& c) {
    const std::int64_t channels = c.pick({1, 1, 2}), side = 100 / channels + 1,
                       pad = c.between(1, 2);
    const std::int64_t stride = c.between(1, 2), out = (side + 2 * pad - 3) / stride + 1;
    const Conv op{{{3, 3}, {stride, stride}, {1, 1}, {pad, pad}, {pad, pad}}, channels};
    Array x = c.array({channels, channels, side, side}), weights = c.array({channels, 1, 3, 3});
    Array y = zeros({channels, channels, out, out});
    convolve(op, x, weights, y);
    expect_close(c.run(op, {x, weights}, {0})[0], y);
  });
}

TEST(Products, APictureIsReadInItsPlanes) {
  for_each_case(6, [](Case& c) {
    const std::int64_t side = 62, columns = c.pick({8, 16}), out = side / 2;
    const Conv op{{{3, 3}, {2, 2}, {1, 1}, {1, 1}, {1, 1}}};
    Array x = c.array({1, 3, side, side}), weights = c.array({columns, 3, 3, 3});
    Array y = zeros({1, columns, out, out});
    convolve(op, x, weights, y);
    expect_close(c.run(op, {x, weights}, {0})[0], y);
  });
}

}  // namespace
}  // namespace nnc::test
