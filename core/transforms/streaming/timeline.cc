#include "core/transforms/streaming/timeline.h"

#include <algorithm>

#include "core/builder/match.h"

namespace nnc {
namespace {

// So many calls are past any start-up, and divide by every likely stride.
constexpr std::int64_t kManyCalls = 720720 * 64;
// The most calls after which a length that grows unevenly is taken to repeat itself.
constexpr std::int64_t kLongestPeriod = 1 << 16;
constexpr double kFarAway = 0x1p60;

}  // namespace

Timeline::Timeline(Builder& builder, Symbol time, std::int64_t steps)
    : builder_(builder), plan_{std::move(time), steps} {
  const std::size_t length = add_state("length", {DType::int64, {}});  // Streaming::kLengthState
  carry(length, before(length));

  const auto [least, most] = plan_.time.range;
  const std::string bounds = fmt::format("--dim allows {}..{}", least, most);
  plan_.requirements.push_back({Dim(plan_.time) - least, bounds});
  if (most < Range::kUnbounded) plan_.requirements.push_back({most - Dim(plan_.time), bounds});
}

void Timeline::await(const Stream& x) {
  const std::int64_t delay = not_negative(x.delay);
  plan_.calls.push_back(ceil_div(x.length + delay, x.steps));
  plan_.delay = std::max(plan_.delay, ceil_div(delay * plan_.steps, x.steps).value());
}

bool Timeline::depends_on_time(const Dim& dim) const {
  return std::ranges::count(dim.symbols(), plan_.time.name, &Symbol::name) > 0;
}

std::optional<int> Timeline::time_axis(const Shape& shape) const {
  std::optional<int> found;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (!depends_on_time(shape[axis])) continue;
    if (found) cannot_stream("the shape {} relates every step to every other", shape);
    found = axis;
  }
  return found;
}

Dim Timeline::in_long_sequence(const Dim& dim, std::int64_t extra) const {
  const Dim length = Dim(kManyCalls) * plan_.steps + extra;
  return dim.substitute(
      [&](const Symbol& symbol) { return symbol.is_streamed ? length : Dim(symbol); });
}

std::int64_t Timeline::when_long(const Dim& dim, std::int64_t extra) const {
  const Dim value = in_long_sequence(dim, extra);
  if (!value.is_constant()) unsupported("cannot stream a size of {}, which data decides", dim);
  return value.value();
}

std::int64_t Timeline::steps_per_call(const Dim& length) const {
  const auto growth_by = [&](std::int64_t steps) {
    return when_long(length, kManyCalls * steps) - when_long(length);
  };
  const std::int64_t growth = growth_by(plan_.steps);
  if (growth <= 0) cannot_stream("its length {} does not keep growing", length);
  if (growth % kManyCalls == 0) return growth / kManyCalls;

  std::string advice;
  for (std::int64_t steps = 2 * plan_.steps; steps <= kLongestPeriod && advice.empty();
       steps += plan_.steps) {
    if (growth_by(steps) % kManyCalls != 0) continue;
    advice = fmt::format("; try --stream {}={}", printable(plan_.time.name), steps);
  }
  unsupported("cannot stream {} steps a call, since its length is {}{}", plan_.steps, length,
              advice);
}

std::int64_t Timeline::least_delay(const Dim& length) const {
  const std::int64_t steps = steps_per_call(length);
  const auto lead = [&](std::int64_t call) {
    return (kManyCalls + call) * steps - when_long(length, call * plan_.steps);
  };
  // A length such as T / 8 * 8 grows in leaps, so the worst call of a period decides.
  const std::int64_t first = lead(0);
  std::int64_t worst = first;
  for (std::int64_t call = 1; call < kLongestPeriod; ++call) {
    const std::int64_t next = lead(call);
    if (next == first) break;
    worst = std::max(worst, next);
  }
  return worst;
}

Expr Timeline::position(std::int64_t steps, std::int64_t offset) {
  if (!calls_) {
    const std::size_t state = add_state("calls", {DType::int64, {}});
    calls_ = before(state);
    carry(state, calls_ + 1);
  }
  const Expr start = steps == 1 ? calls_ : calls_ * static_cast<double>(steps);
  return offset == 0 ? start : start + static_cast<double>(offset);
}

Expr Timeline::end(const Dim& length) {
  const Expr length_state = before(0);
  Dim total = builder_.measure(length_state, "stream_length", {});
  const Dim known = length.substitute([&](const Symbol&) { return total; });
  return select(0 < length_state, builder_.dim_scalar(known), scalar_like(length_state, kFarAway));
}

std::size_t Timeline::add_state(std::string_view hint, const Type& type) {
  std::string name = fmt::format("{}{}", Streaming::kStatePrefix, hint);
  if (!type.shape.empty()) name += std::to_string(states_.size());
  if (!is_constant(type.shape)) unsupported("cannot carry {}, whose size data decides", type);
  plan_.state_bytes += max_byte_size(type);
  states_.push_back({name, builder_.input(name, type)});
  return states_.size() - 1;
}

Expr Timeline::with_history(const Expr& chunk, int axis, std::int64_t history) {
  if (history == 0) return chunk;
  Type type = chunk.type();
  type.shape[axis] = history;
  const std::size_t state = add_state("history", type);
  const Expr both = concat({before(state), chunk}, axis);
  carry(state, slice(both, axis, chunk.dim(axis), history));
  return both;
}

Expr Timeline::frames(const Stream& x, std::int64_t first, std::int64_t count,
                      const Padding& around) {
  Shape shape = x.chunk.shape();
  if (x.outer != 1) {
    Stream apart = x;
    Shape split = shape;
    split[x.axis] = x.steps;
    split.insert(split.begin() + x.axis, x.outer);
    apart.chunk = reshape(x.chunk, split);
    apart.axis += 1;
    apart.outer = 1;
    shape[x.axis] = x.outer * count;
    return reshape(frames(apart, first, count, around), shape);
  }

  const std::int64_t history = not_negative(-x.delay - first);
  const Expr known = with_history(history > 0 ? checkable(x) : x.chunk, x.axis, history);
  Expr result = slice(known, x.axis, first + x.delay + history, count);
  // What lies before the first chunk comes from the history, and is zero already.
  std::int64_t zero_until = -x.delay;
  for (Padding padding : {x.padding, around}) {
    const bool is_zero = padding.value && scalar_value(padding.value) == 0.0;
    if (padding.begin && (*padding.begin <= first || (is_zero && *padding.begin <= zero_until))) {
      padding.begin.reset();
    }
    if (padding.begin) zero_until = is_zero ? *padding.begin : first;
    result = overwrite(result, x.axis, x.steps, first, padding);
  }
  return result;
}

Stream Timeline::delayed(const Stream& x, std::int64_t delay) {
  return {frames(x, -delay, x.steps), x.axis, x.steps, delay, x.length, x.outer};
}

Expr Timeline::checkable(const Stream& x) {
  if (!builder_.options().refuse_nonfinite || !is_float(x.chunk.dtype())) return x.chunk;
  return frames(x, -x.delay, x.steps, {0, x.length, scalar_like(x.chunk, 0)});
}

Expr Timeline::overwrite(const Expr& frames, int axis, std::int64_t steps, std::int64_t first,
                         const Padding& padding) {
  if (!padding.begin && !padding.end) return frames;
  const Expr offsets = builder_.iota(frames.dim(axis)) + static_cast<double>(first);
  const Expr positions = position(steps, 0) + offsets;
  Expr inside;
  if (padding.begin) inside = static_cast<double>(*padding.begin) <= positions;
  if (padding.end) {
    const Expr before_end = positions < end(*padding.end);
    inside = inside ? binary(Fn::Min, inside, before_end) : before_end;
  }
  Shape along(frames.rank() - axis, 1);
  along[0] = frames.dim(axis);
  return select(reshape(inside, along), frames, padding.value);
}

}  // namespace nnc
