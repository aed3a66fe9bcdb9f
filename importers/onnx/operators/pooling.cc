// Pools over windows and over whole images.
#include "importers/onnx/operators/common.h"
#include "importers/onnx/operators/families.h"
#include "importers/onnx/operators/window.h"

namespace nnc::importer {
namespace {

struct PoolAttributes {
  explicit PoolAttributes(NodeReader& node)
      : window(node),
        // With automatic padding, both of ONNX's formulas give the same size.
        ceil(node.flag("ceil_mode") && window.auto_pad == WindowAttributes::AutoPad::none) {
    if (window.kernel.empty()) invalid("attribute 'kernel_shape' is missing");
  }

  Pool over(const Expr& x, Fn function, bool count_pads = false) const {
    return {function, window.over(spatial_dims(x)), ceil, count_pads};
  }

  WindowAttributes window;
  bool ceil;
};

// The windows of x that `pooled` was made from: [N, C, pooled spatial..., kernel...].
Expr windows_of(Expr x, const Window& window, const Expr& pooled, const Expr& padding) {
  Shape begin(x.rank());
  Shape end(x.rank());
  for (int axis = 2; axis < x.rank(); ++axis) {
    const std::size_t i = axis - 2;
    begin[axis] = window.pads_begin[i];
    const Dim reach = (pooled.dim(axis) - 1) * window.strides[i] + window.span(i);
    end[axis] = reach - begin[axis] - x.dim(axis);
  }
  x = pad(x, begin, end, padding);
  for (int axis = 2; axis < pooled.rank(); ++axis) {
    const std::size_t i = axis - 2;
    x = x.builder().emit(Windows{axis, window.kernel[i], window.strides[i], window.dilations[i]},
                         {x});
  }
  return x;
}

// The position in the flattened x of each window's first maximum.
Expr max_positions(const Expr& x, const Window& window, const Expr& maxima, bool column_major) {
  Builder& builder = x.builder();
  const Expr nowhere = builder.dim_scalar(x.size());
  const Expr positions = reshape(builder.iota(x.size()), x.shape());
  const Extents taps = axis_range(x.rank(), 2 * x.rank() - 2);
  const Expr beaten = windows_of(x, window, maxima, {}) < unsqueeze(maxima, taps);
  const Expr candidates = select(beaten, nowhere, windows_of(positions, window, maxima, nowhere));
  const Expr first = reduce(Fn::Min, candidates, taps, false);
  if (!column_major) return first;

  Extents reversal = {0, 1};
  for (int axis = x.rank() - 1; axis >= 2; --axis) reversal.push_back(axis);
  const Expr stored = reshape(positions, transpose(x, reversal).shape());
  return gather(reshape(transpose(stored, reversal), {x.size()}), first, 0);
}

Translation import_max_pool(NodeReader& node) {
  const PoolAttributes attributes(node);
  const bool column_major = node.flag("storage_order");
  const bool wants_positions = node.has_output(1);
  return [=](Builder& builder, const Exprs& in) {
    const Pool pool = attributes.over(in[0], Fn::Max);
    const Expr y = builder.emit(pool, in);
    if (!wants_positions) return Exprs{y};
    return Exprs{y, max_positions(in[0], pool.window, y, column_major)};
  };
}

Translation import_average_pool(NodeReader& node) {
  const PoolAttributes attributes(node);
  const bool count_pads = node.flag("count_include_pad");
  return [=](Builder& builder, const Exprs& in) {
    return builder.emit(attributes.over(in[0], Fn::Mean, count_pads), in);
  };
}

// sum(|x| ^ p) ^ (1 / p)
template <class Sum>
Expr p_norm(const Expr& input, std::int64_t p, const Sum& sum) {
  const Expr x = unary(Fn::Abs, widened(input));
  if (p == 2) return cast(unary(Fn::Sqrt, sum(x * x)), input.dtype());
  const auto order = static_cast<double>(p);
  const Expr total = sum(binary(Fn::Pow, x, scalar_like(x, order)));
  return cast(binary(Fn::Pow, total, scalar_like(x, 1 / order)), input.dtype());
}

Translation import_lp_pool(NodeReader& node) {
  const PoolAttributes attributes(node);
  const std::int64_t p = positive(node.integer("p", 2), "p");
  return [=](Builder& builder, const Exprs& in) {
    return p_norm(in[0], p,
                  [&](const Expr& x) { return builder.emit(attributes.over(x, Fn::Sum), {x}); });
  };
}

Expr pool_globally(Fn function, const Expr& x) {
  return reduce(function, x, axis_range(2, 2 + std::ssize(spatial_dims(x))));
}

template <Fn kFunction>
Translation import_global_pool(NodeReader&) {
  return [](const Exprs& in) { return pool_globally(kFunction, in[0]); };
}

Translation import_global_lp_pool(NodeReader& node) {
  const std::int64_t p = positive(node.integer("p", 2), "p");
  return [=](const Exprs& in) {
    return p_norm(in[0], p, [](const Expr& x) { return pool_globally(Fn::Sum, x); });
  };
}

constexpr Operator kPoolingOperators[] = {
    {"AveragePool", 1, {1, 1}, 1, import_average_pool},
    {"GlobalAveragePool", 1, {1, 1}, 1, import_global_pool<Fn::Mean>},
    {"GlobalLpPool", 2, {1, 1}, 1, import_global_lp_pool},
    {"GlobalMaxPool", 1, {1, 1}, 1, import_global_pool<Fn::Max>},
    {"LpPool", 2, {1, 1}, 1, import_lp_pool},
    {"MaxPool", 1, {1, 1}, 2, import_max_pool},
};

}  // namespace

OperatorTable pooling_operators() { return kPoolingOperators; }

}  // namespace nnc::importer
