#include "core/ops/movement.h"

#include <algorithm>
#include <limits>

namespace nnc::ops {
namespace {

constexpr std::int64_t kSmallestEndMarker = std::numeric_limits<std::int32_t>::max() - 1;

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

// Whether a size that the run decides can be 0 while x has elements. Usually it is computed from
// the shape of x, so that both are empty together. One without a bound is only drawn.
bool may_vanish_alone(const Dim& size, const Expr& x) {
  if (!size.range().contains(0) || size.range().max >= Range::kUnbounded) return false;
  const std::vector<Symbol> own = size.symbols();
  const Dim rest = x.size().substitute([&](const Symbol& symbol) {
    return std::ranges::count(own, symbol.name, &Symbol::name) > 0 ? Dim(0) : Dim(symbol);
  });
  return size.symbol() ? rest != 0 : rest == x.size();
}

// An index that counts from the end if it is negative, clamped to [low, length + high].
Dim slice_bound(const Dim& index, const Dim& length, std::int64_t low, std::int64_t high) {
  // Exporters write the largest integers for "to the end", and arithmetic on those overflows.
  const std::int64_t longest = length.range().max;
  const std::int64_t far = longest < Range::kUnbounded ? longest : kSmallestEndMarker;
  if (index.range().min >= far) return length + high;
  if (index.range().max < -far) return low;
  const Dim is_negative = index.range().min >= 0  ? 0
                          : index.range().max < 0 ? 1
                                                  : min(max(-index, 0), 1);
  return min(max(index + is_negative * length, low), length + high);
}

Dim range_length(const Expr& start, const Expr& limit, const Expr& delta) {
  Builder& builder = start.builder();
  const Tensor step = builder.decide(delta);
  if (step.to_doubles().at(0) == 0) invalid("delta must not be zero");
  if (is_float(start.dtype())) {
    const Expr steps = cast(limit - start, DType::float64) / cast(delta, DType::float64);
    return single_dim(unary(Fn::Relu, cast(unary(Fn::Ceil, steps), DType::int64)), "the length");
  }
  const Dim stride = step.to_integers().at(0);
  const Expr from = cast(start, DType::int64);
  const Expr to = cast(limit, DType::int64);
  const Expr distance = stride.value() > 0 ? to - from : from - to;
  const auto known = builder.known_dims(distance);
  const Dim span =
      known ? max(known->at(0), 0) : single_dim(unary(Fn::Relu, distance), "the length");
  return ceil_div(span, max(stride, -stride));
}

// A rank cannot depend on a symbol, so this must be decided. Nothing if it cannot be.
std::optional<bool> is_unit_axis(const Expr& x, int axis) {
  Builder& builder = x.builder();
  const Dim& size = x.dim(axis);
  if (is_streamed(size) && size.range().contains(1)) {
    builder.require_at_least(size, 2, "without `axes`, a symbolic dimension");
  }
  if (!may_stretch(size, 0)) return false;
  if (is_at_most_one(size)) return builder.decide_size(size) == 1;
  if (builder.has_samples()) return builder.decide_size(differs(size, 1)) == 0;
  return std::nullopt;
}

}  // namespace

Expr reshape_to(const Expr& x, const Shape& given, bool zero_copies) {
  Shape shape;
  std::optional<std::ptrdiff_t> open;
  for (int i = 0; i < std::ssize(given); ++i) {
    if (given[i] == -1 && !open) {
      open = i;
    } else if (given[i].range().max < 0) {
      invalid("shape {} may have one -1, and no other negative dimension", given);
    } else if (given[i] == 0 && zero_copies) {
      if (i >= x.rank()) invalid("shape {} copies a dimension that {} lacks", given, x.type());
      shape.push_back(x.dim(i));
    } else if (zero_copies && i < x.rank() && may_vanish_alone(given[i], x)) {
      shape.push_back(max(given[i], x.dim(i) * (1 - given[i])));
    } else {
      shape.push_back(given[i]);
    }
  }
  if (open) shape.insert(shape.begin() + *open, quotient(x.shape(), shape));
  if (is_constant(shape) && is_constant(x.shape()) && product(shape) != x.size()) {
    invalid("{} has {} elements, which do not fit shape {}", x.type(), x.size(), given);
  }
  return reshape(x, shape);
}

Expr squeeze_all(const Expr& x) {
  Extents axes;
  Shape doubtful;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const std::optional<bool> is_unit = is_unit_axis(x, axis);
    if (is_unit.value_or(false)) axes.push_back(axis);
    if (!is_unit) doubtful.push_back(x.dim(axis));
  }
  const Expr squeezed = squeeze(x, axes);
  if (doubtful.empty()) return squeezed;

  const Error why(Error::Kind::undecided,
                  fmt::format("without `axes`, its rank depends on whether {} is 1; pin that with "
                              "--dim {}=N, or bound it from 2 up",
                              doubtful[0], printable(doubtful[0].symbols().front().name)));
  // Only a caller who gave the size can tell that an output has an axis too many.
  const auto is_given = [&](const Dim& size) { return x.builder().is_input_size(size); };
  if (!std::ranges::all_of(doubtful, is_given) || !x.builder().loosen_rank(squeezed, why)) {
    throw Error(why);
  }
  return squeezed;
}

Expr merge_axes(const Expr& x, int first, int last) {
  return reshape(x, joined(joined(subshape(x.shape(), 0, first), {size_of_axes(x, first, last)}),
                           subshape(x.shape(), last, x.rank())));
}

Exprs split(const Expr& x, std::int64_t axis, const Shape& sizes) {
  Dim total = 0;
  for (const Dim& size : sizes) total += size;
  x.builder().require_equal(total, x.dim(axis), "the sum of the sizes of the parts");
  Exprs parts;
  Dim start = 0;
  for (const Dim& size : sizes) {
    parts.push_back(slice(x, axis, start, size));
    start += size;
  }
  return parts;
}

Exprs split_evenly(const Expr& x, std::int64_t axis, std::int64_t count) {
  x.builder().require_equal(x.dim(axis) % positive(count, "the count"), 0,
                            "the remainder of the split");
  return split(x, axis, Shape(count, x.dim(axis) / count));
}

Expr slice_between(const Expr& x, std::int64_t axis, const Dim& from, const Dim& to,
                   std::int64_t step) {
  if (step == 0) invalid("a step must not be zero");
  step = std::clamp(step, -Range::kUnbounded, Range::kUnbounded);
  const Dim& length = x.dim(axis);
  if (length == 0) return x;
  const bool forward = step > 0;
  const Dim start = slice_bound(from, length, 0, forward ? 0 : -1);
  const Dim end = slice_bound(to, length, forward ? 0 : -1, forward ? 0 : -1);
  const Dim extent = ceil_div(max(forward ? end - start : start - end, 0), forward ? step : -step);
  return slice(x, axis, extent == 0 ? 0 : start, extent, step);
}

Expr pad_axis(const Expr& x, std::int64_t axis, const Dim& begin, const Dim& end,
              const Expr& value) {
  Shape begins(x.rank());
  Shape ends(x.rank());
  begins[x.axis(axis)] = begin;
  ends[x.axis(axis)] = end;
  return pad(x, begins, ends, value);
}

Expr pad_or_crop(const Expr& x, Shape begin, Shape end, const Expr& value) {
  // Cutting first is cheaper. Where a cut may reach past the axis, the other side is added first.
  Shape early_begin(x.rank());
  Shape early_end(x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    const auto may_overshoot = [&](const Dim& amount) {
      return !provably_le(-amount, x.dim(axis));
    };
    if (may_overshoot(begin.at(axis))) early_end[axis] = max(end.at(axis), 0);
    if (may_overshoot(end.at(axis))) early_begin[axis] = max(begin[axis], 0);
    begin[axis] -= early_begin[axis];
    end[axis] -= early_end[axis];
  }
  return pad(pad(x, early_begin, early_end, value), begin, end, value);
}

Expr tile(const Expr& x, const Shape& repeats) {
  expect_count(repeats.size(), x.rank(), "repeats");
  Shape spread;
  Shape repeated;
  Shape tiled;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim& dim = x.dim(axis);
    if (repeats[axis] != 1) {
      spread.emplace_back(1);
      repeated.push_back(repeats[axis]);
    }
    spread.push_back(dim);
    repeated.push_back(dim);
    tiled.push_back(repeats[axis] * dim);
  }
  return reshape(expand(reshape(x, spread), repeated), tiled);
}

Expr roll(const Expr& x, std::int64_t axis, std::int64_t shift) {
  const Dim& length = x.dim(axis);
  const Dim wrapped = Dim(shift) % max(length, 1);
  return concat({slice(x, axis, length - wrapped, wrapped), slice(x, axis, 0, length - wrapped)},
                axis);
}

Expr shuffle_groups(const Expr& x, std::int64_t axis, std::int64_t groups) {
  const int along = x.axis(axis);
  Shape grouped = x.shape();
  grouped[along] = grouped[along] / positive(groups, "the number of groups");
  grouped.insert(grouped.begin() + along, groups);
  return merge_axes(move_axis(reshape(x, grouped), along, along + 1), along, along + 2);
}

Expr depth_to_space(const Expr& x, const Dim& block, bool blocks_first) {
  expect_rank(x, 4, "the input");
  const Dim depth = x.dim(1) / (block * block);
  const Shape channels = blocks_first ? Shape{block, block, depth} : Shape{depth, block, block};
  const Expr blocks = reshape(x, joined(joined({x.dim(0)}, channels), {x.dim(2), x.dim(3)}));
  const Extents order = blocks_first ? Extents{0, 3, 4, 1, 5, 2} : Extents{0, 1, 4, 2, 5, 3};
  return reshape(transpose(blocks, order), {x.dim(0), depth, x.dim(2) * block, x.dim(3) * block});
}

Expr space_to_depth(const Expr& x, const Dim& block, bool blocks_first) {
  expect_rank(x, 4, "the input");
  const Dim height = x.dim(2) / block;
  const Dim width = x.dim(3) / block;
  const Expr blocks = reshape(x, {x.dim(0), x.dim(1), height, block, width, block});
  const Extents order = blocks_first ? Extents{0, 3, 5, 1, 2, 4} : Extents{0, 1, 3, 5, 2, 4};
  return reshape(transpose(blocks, order), {x.dim(0), x.dim(1) * block * block, height, width});
}

Expr reverse_sequences(const Expr& x, const Expr& lengths, std::int64_t time_axis,
                       std::int64_t batch_axis) {
  const Extents front = normalize_axes({time_axis, batch_axis}, x.rank());
  const std::int64_t second = front[1] < front[0] ? front[1] + 1 : front[1];  // once time is first
  const Expr steps = move_axis(move_axis(x, time_axis, 0), second, 1);
  Builder& builder = x.builder();
  expect_shape(lengths, {steps.dim(1)}, "sequence_lens");
  builder.require(both(0 <= lengths, lengths <= builder.dim_scalar(steps.dim(0))), Fault::bad_index,
                  fmt::format("a sequence length is outside 0..{}", steps.dim(0)));
  const Expr time = iota_along(builder, steps.dim(0), 0, 2);
  const Expr source = select(time < lengths, lengths - 1 - time, time);
  const Expr row = expand(builder.iota(steps.dim(1)), source.shape());
  const Expr y = builder.emit(Gather{.axis = 0, .depth = 2}, {steps, stack({source, row}, 2)});
  return move_axis(move_axis(y, 1, second), 0, time_axis);
}

Expr range(Expr start, const Expr& limit, Expr delta) {
  const DType dtype = start.dtype();
  start = widened(as_scalar(start, "start"));
  delta = widened(as_scalar(delta, "delta"));
  const Dim length = range_length(start, widened(as_scalar(limit, "limit")), delta);
  return cast(cast(start.builder().iota(length), start.dtype()) * delta + start, dtype);
}

}  // namespace nnc::ops
