#include "core/transforms/gradients/adjoint.h"

#include <algorithm>
#include <utility>

#include "core/ops/basics.h"

namespace nnc::gradients {
namespace {

Expr plus(const Expr& sum, const Expr& term) { return sum ? sum + term : term; }

// `base` with scattered summands added.
Expr scatter_onto(const Expr& base, const Summands& summands) {
  const int depth = static_cast<int>(summands.first.dim(1).value());
  Expr moved = base;
  for (int i = 0; i < depth; ++i) moved = move_axis(moved, *summands.axis + i, i);
  moved = base.builder().emit(Scatter{Fn::Sum}, {moved, summands.first, summands.second});
  for (int i = depth - 1; i >= 0; --i) moved = move_axis(moved, i, *summands.axis + i);
  return moved;
}

// Undoes the broadcast of an axis whose size, 1 or all of it, is known only at run time.
Expr sum_to_size(const Expr& gradient, int axis, const Dim& size) {
  const Expr enough = pad_axis(gradient, axis, 0, max(size - gradient.dim(axis), 0));
  return select(ops::equals(gradient.builder().dim_scalar(size), 1),
                reduce(Fn::Sum, gradient, {axis}), slice(enough, axis, 0, size));
}

Expr sum_to_shape(Expr gradient, const Shape& shape) {
  const int added = gradient.rank() - static_cast<int>(shape.size());
  Extents axes;
  for (int axis = 0; axis < gradient.rank(); ++axis) {
    if (gradient.dim(axis) != 1 && (axis < added || shape[axis - added] == 1)) axes.push_back(axis);
  }
  gradient = reduce(Fn::Sum, gradient, axes);
  for (int axis = added; axis < gradient.rank(); ++axis) {
    const Dim& size = shape[axis - added];
    if (size != gradient.dim(axis) && size.range().contains(1)) {
      gradient = sum_to_size(gradient, axis, size);
    }
  }
  return reshape(gradient, shape);
}

}  // namespace

DType gradient_dtype(DType dtype) { return is_native(dtype) ? dtype : DType::float32; }

Expr zero_gradient(Builder& builder, const Type& type) {
  return builder.full(gradient_dtype(type.dtype), type.shape, 0);
}

Summands gathered(const Expr& gradient, const Expr& indices, const Gather& op) {
  const int position_axes = op.depth ? indices.rank() - 1 : indices.rank();
  const Dim count = ops::size_of_axes(indices, 0, position_axes);
  const Shape before = ops::subshape(gradient.shape(), 0, op.axis);
  const Shape after = ops::subshape(gradient.shape(), op.axis + position_axes, gradient.rank());
  const Expr rows = reshape(gradient, ops::joined(ops::joined(before, {count}), after));
  return {op.axis, reshape(indices, {count, op.depth.value_or(1)}), move_axis(rows, op.axis, 0)};
}

Expr pad_axis(const Expr& x, int axis, const Dim& before, const Dim& after) {
  Shape begin(x.rank());
  Shape end(x.rank());
  begin[axis] = before;
  end[axis] = after;
  return pad(x, begin, end);
}

void Adjoint::add(const Expr& gradient) {
  whole_ = plus(whole_, sum_to_shape(gradient, type_.shape));
}

void Adjoint::add_slice(int axis, const Dim& start, const Expr& gradient) {
  const Dim& extent = gradient.dim(axis);
  if (extent == 0) return;
  // An empty slice may start anywhere.
  const Dim inside =
      provably_lt(0, extent) ? start : max(min(start, type_.shape[axis] - extent), 0);
  slices_[axis].push_back({inside, gradient});
}

void Adjoint::add(Summands summands) { summands_.push_back(summands); }

// Slices that lie apart, as those of a Split do, make one Concat.
Exprs Adjoint::joined_slices(int axis, std::vector<Piece> pieces) const {
  struct Layer {
    Exprs parts{};
    Dim end{};
  };
  std::vector<Layer> layers;
  std::ranges::stable_sort(pieces, {}, [](const Piece& piece) { return piece.start.range().min; });
  for (const Piece& piece : pieces) {
    const auto has_room = [&](const Layer& layer) { return provably_le(layer.end, piece.start); };
    const auto found = std::ranges::find_if(layers, has_room);
    Layer& layer = found != layers.end() ? *found : layers.emplace_back();
    layer.parts.push_back(pad_axis(piece.gradient, axis, piece.start - layer.end, 0));
    layer.end = piece.start + piece.gradient.dim(axis);
  }
  Exprs sums;
  for (const auto& [parts, end] : layers) {
    sums.push_back(
        reshape(pad_axis(concat(parts, axis), axis, 0, type_.shape[axis] - end), type_.shape));
  }
  return sums;
}

// One for the products, and one for each way of indexing.
std::vector<Summands> Adjoint::joined_summands() const {
  std::map<std::pair<std::optional<int>, std::int64_t>, std::pair<Exprs, Exprs>> groups;
  for (const auto& [axis, first, second] : summands_) {
    auto& [firsts, seconds] = groups[{axis, axis ? first.dim(1).value() : 0}];
    firsts.push_back(first);
    seconds.push_back(second);
  }
  std::vector<Summands> all;
  all.reserve(groups.size());
  for (const auto& [key, group] : groups) {
    all.push_back({key.first, concat(group.first, 0), concat(group.second, 0)});
  }
  return all;
}

Expr Adjoint::total() const {
  Expr sum = whole_;
  for (const auto& [axis, pieces] : slices_) {
    for (const Expr& layer : joined_slices(axis, pieces)) sum = plus(sum, layer);
  }
  for (const Summands& summands : joined_summands()) {
    if (summands.axis) {
      sum = scatter_onto(sum ? sum : zero_gradient(*builder_, type_), summands);
    } else {
      const Expr product = matmul(transpose(summands.first, {1, 0}), summands.second);
      sum = plus(sum, reshape(product, type_.shape));
    }
  }
  return sum ? sum : zero_gradient(*builder_, type_);
}

std::vector<Summands> Adjoint::take_summands(const std::set<std::string>& locals) {
  const auto is_local = [&](const Dim& dim) {
    return std::ranges::any_of(dim.symbols(),
                               [&](const Symbol& symbol) { return locals.contains(symbol.name); });
  };
  for (const auto& [axis, pieces] : std::exchange(slices_, {})) {
    for (const auto& [start, gradient] : pieces) {
      if (!is_local(start)) {
        slices_[axis].push_back({start, gradient});
        continue;
      }
      const Expr positions = builder_->iota(gradient.dim(axis)) + builder_->dim_scalar(start);
      add(gathered(gradient, positions, {axis}));
    }
  }

  std::vector<Summands> taken;
  const std::vector<Summands> all = joined_summands();
  summands_.clear();
  for (const Summands& summands : all) {
    (is_local(summands.first.dim(0)) ? summands_ : taken).push_back(summands);
  }
  return taken;
}

}  // namespace nnc::gradients
