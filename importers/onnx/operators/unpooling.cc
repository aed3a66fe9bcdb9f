// Operators that put the contents of windows back into an image.
#include "importers/onnx/operators/common.h"
#include "importers/onnx/operators/families.h"
#include "importers/onnx/operators/window.h"

namespace nnc::importer {
namespace {

// The flat position in an image of each tap of each window, as [windows..., taps...].
Expr window_positions(Builder& builder, const Shape& image, const Window& window) {
  Expr positions = reshape(builder.iota(product(image)), image);
  for (int axis = 0; axis < std::ssize(image); ++axis) {
    positions = builder.emit(
        Windows{axis, window.kernel[axis], window.strides[axis], window.dilations[axis]},
        {positions});
  }
  return positions;
}

Translation import_col2im(NodeReader& node) {
  const WindowAttributes attributes(node);
  return [=](Builder& builder, const Exprs& in) {
    const Expr& columns = in[0];
    expect_rank(columns, 3, "the input");
    const Shape image = builder.dims(in[1]);
    const Extents block = builder.decide_integers(in[2]);
    if (image.empty() || block.size() != image.size()) {
      invalid("block_shape {} does not fit image_shape {}", to_string(block), image);
    }
    const Window window = attributes.over(image, block);
    Shape padded = image;
    for (std::size_t axis = 0; axis < image.size(); ++axis) {
      padded[axis] += window.pads_begin[axis] + window.pads_end[axis];
    }
    const Expr positions = window_positions(builder, padded, window);
    const Dim count = product(subshape(positions.shape(), 0, image.size()));
    const Dim taps = product(block);
    const Shape leading = {columns.dim(0), columns.dim(1) / taps};
    expect_shape(columns, {leading[0], leading[1] * taps, count}, "the input");

    const Dim planes = product(leading);
    const Expr updates = transpose(reshape(columns, {planes, taps, count}), {2, 1, 0});
    const Fn add = columns.dtype() == DType::boolean ? Fn::Max : Fn::Sum;
    Expr sums =
        builder.emit(Scatter{add}, {builder.full(columns.dtype(), {product(padded), planes}, 0),
                                    reshape(positions, {count, taps, 1}), updates});
    sums = reshape(transpose(sums, {1, 0}), joined(leading, padded));
    for (int axis = 0; axis < std::ssize(image); ++axis) {
      sums = slice(sums, 2 + axis, window.pads_begin[axis], image[axis]);
    }
    return sums;
  };
}

Translation import_max_unpool(NodeReader& node) {
  const WindowAttributes attributes(node);
  return [=](Builder& builder, const Exprs& in) {
    const Expr& x = in[0];
    const Window window = attributes.over(spatial_dims(x));
    expect_shape(in[1], x.shape(), "the indices");
    Shape indexed = x.shape();
    for (int axis = 0; axis < x.rank() - 2; ++axis) {
      indexed[2 + axis] = (x.dim(2 + axis) - 1) * window.strides[axis] + window.span(axis) -
                          window.pads_begin[axis] - window.pads_end[axis];
    }
    const Shape wanted = in[2] ? builder.dims(in[2]) : indexed;
    expect_count(wanted.size(), indexed.size(), "output_shape");
    Shape margins;
    for (int axis = 0; axis < x.rank(); ++axis) {
      indexed[axis] = min(indexed[axis], wanted[axis]);
      margins.push_back(wanted[axis] - indexed[axis]);
    }
    const Expr flat =
        builder.emit(Scatter{}, {builder.full(x.dtype(), {product(indexed)}, 0),
                                 reshape(in[1], {x.size(), 1}), reshape(x, {x.size()})});
    return pad(reshape(flat, indexed), Shape(x.rank(), 0), margins);
  };
}

constexpr Operator kUnpoolingOperators[] = {
    {"Col2Im", 18, {3, 3}, 1, import_col2im},
    {"MaxUnpool",
     9,
     {2, 3},
     1,
     import_max_unpool,
     "a larger `output_shape` pads the result and does not change what the indices mean"},
};

}  // namespace

OperatorTable unpooling_operators() { return kUnpoolingOperators; }

}  // namespace nnc::importer
