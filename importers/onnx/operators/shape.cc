// Operators that read or change a shape and leave the elements in their order.
#include <algorithm>

#include "importers/onnx/operators/common.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

Translation import_identity(NodeReader&) {
  return [](const Exprs& in) { return in[0]; };
}

Translation import_shape(NodeReader& node) {
  const std::int64_t start = node.integer("start", 0);
  const std::optional<std::int64_t> end = node.find<std::int64_t>("end");
  return [=](Builder& builder, const Exprs& in) {
    const std::int64_t rank = in[0].rank();
    const auto clamped = [&](std::int64_t axis) {
      return std::clamp<std::int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
    };
    const std::int64_t last = clamped(end.value_or(rank));
    return builder.dim_vector(subshape(in[0].shape(), std::min(clamped(start), last), last));
  };
}

Translation import_size(NodeReader&) {
  return [](Builder& builder, const Exprs& in) { return builder.dim_scalar(in[0].size()); };
}

// product(dividend) / product(divisor). Equal factors cancel first, so the quotient stays simple.
Dim quotient(Shape dividend, const Shape& divisor) {
  Dim rest = 1;
  for (const Dim& factor : divisor) {
    if (factor == 0) invalid("a dimension of -1 is ambiguous beside one of 0");
    const auto equal = std::find(dividend.begin(), dividend.end(), factor);
    if (equal != dividend.end()) {
      dividend.erase(equal);
    } else {
      rest *= factor;
    }
  }
  return product(dividend) / rest;
}

// Spells out the shorthands: 0 copies a dimension of x, and -1 is whatever is left.
Shape resolve_shape(const Expr& x, const Shape& given, bool allow_zero) {
  Shape shape;
  std::optional<std::ptrdiff_t> open;
  for (int i = 0; i < std::ssize(given); ++i) {
    if (given[i] == -1 && !open) {
      open = i;
    } else if (given[i].range().max < 0) {
      invalid("shape {} may have one -1, and no other negative dimension", given);
    } else if (given[i] == 0 && !allow_zero) {
      if (i >= x.rank()) invalid("shape {} copies a dimension that {} lacks", given, x.type());
      shape.push_back(x.dim(i));
    } else {
      shape.push_back(given[i]);
    }
  }
  if (open) shape.insert(shape.begin() + *open, quotient(x.shape(), shape));
  if (is_constant(shape) && is_constant(x.shape()) && product(shape) != x.size()) {
    invalid("{} has {} elements, which do not fit shape {}", x.type(), x.size(), given);
  }
  return shape;
}

Translation import_reshape(NodeReader& node) {
  const bool allow_zero = node.flag("allowzero");
  return [=](const Exprs& in) {
    return reshape(in[0], resolve_shape(in[0], dim_list(in[1], "the shape"), allow_zero));
  };
}

Translation import_flatten(NodeReader& node) {
  const std::int64_t axis = node.integer("axis", 1);
  return [=](const Exprs& in) {
    const Expr& x = in[0];
    const int split = axis == x.rank() ? x.rank() : x.axis(axis);
    return reshape(
        x, {product(subshape(x.shape(), 0, split)), product(subshape(x.shape(), split, x.rank()))});
  };
}

// A rank cannot depend on a symbol, so a symbolic dimension must not turn out to be 1.
Extents unit_axes(const Expr& x) {
  Extents axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.dim(axis) == 1) {
      axes.push_back(axis);
    } else if (x.dim(axis).range().contains(1)) {
      x.builder().require_at_least(x.dim(axis), 2, "without `axes`, a symbolic dimension");
    }
  }
  return axes;
}

Translation import_squeeze(NodeReader& node) {
  const std::optional<Extents> attribute = node.find<Extents>("axes");
  return [=](const Exprs& in) {
    const std::optional<Extents> axes = attribute_or_input(attribute, in[1]);
    return squeeze(in[0], axes && !axes->empty() ? *axes : unit_axes(in[0]));
  };
}

Translation import_unsqueeze(NodeReader& node) {
  const std::optional<Extents> attribute = node.find<Extents>("axes");
  if (!attribute && !node.has_input(1)) invalid("`axes` is missing");
  return [=](const Exprs& in) {
    return unsqueeze(in[0], attribute_or_input(attribute, in[1]).value());
  };
}

constexpr Operator kShapeOperators[] = {
    {"Flatten", 1, {1, 1}, 1, import_flatten},     {"Identity", 1, {1, 1}, 1, import_identity},
    {"Reshape", 5, {2, 2}, 1, import_reshape},     {"Shape", 1, {1, 1}, 1, import_shape},
    {"Size", 1, {1, 1}, 1, import_size},           {"Squeeze", 1, {1, 2}, 1, import_squeeze},
    {"Unsqueeze", 1, {1, 2}, 1, import_unsqueeze},
};

}  // namespace

OperatorTable shape_operators() { return kShapeOperators; }

}  // namespace nnc::importer
