#include "core/lowering/arithmetic.h"

#include "core/ir/weights.h"
#include "core/lowering/kernel_names.h"
#include "core/lowering/map_calls.h"
#include "core/lowering/sharing.h"
#include "core/lowering/weight_encoding.h"

namespace nnc {
namespace {

// Shorter contiguous runs are reduced side by side instead.
constexpr std::int64_t kShortestVectorRun = 8;

// The family's vector kernel for this function, if `view` is float32 and there is one.
std::string best_kernel(Emitter& emit, std::string_view family, Fn function, const View& view,
                        std::string_view variant = "") {
  std::string name = fmt::format("{}{}_vectors<Fn::{}>", family, variant, function);
  if (view.dtype == DType::float32 && emit.target().kernels.find(name)) return name;
  return fmt::format("{}_scalars<Fn::{}, {}>", family, function, kernel_type(view.dtype));
}

int narrow_index(DType dtype) { return static_cast<int>(dtype) - static_cast<int>(DType::float16); }

void emit_narrowing(Emitter& emit, View x, const View& out, const Cast& rules) {
  // Low bits survive the step through int8, and a float would round twice through float32.
  if (is_integer(out.dtype)) x = cast_of(emit, cast_of(emit, x, DType::int8), DType::float32);
  if (x.dtype != DType::float32) x = cast_of(emit, x, DType::float64);
  const Extents options{narrow_index(out.dtype), rules.saturate, static_cast<int>(rules.rounding)};
  emit_map(emit,
           fmt::format("cast_to_narrow<std::uint{}_t, {}>", 8 * element_size(out.dtype),
                       kernel_type(x.dtype)),
           {x}, out, {.options = options});
}

// Whether a vector should hold elements of one result, rather than one element each of several.
bool is_reduced_along_runs(const View& kept, const View& reduced) {
  const LoopNest nest = merge_loops_in_memory_order({&reduced, 1});
  return nest.strides[0].back() == 1 &&
         (!provably_lt(nest.extents.back(), kShortestVectorRun) || kept.size() == 1);
}

// A kernel for the largest values of windows whose channels lie side by side.
std::optional<std::string> max_pool_kernel(const Emitter& emit, const View& kept,
                                           const View& reduced, const View& out) {
  constexpr std::int64_t kMostTaps = 16, kFewestWindows = 3;  // see kernels/max_pool.h
  const LoopNest results = merge_loops_in_memory_order(std::array{kept, out});
  if (results.strides[0].back() != 1 || results.strides[1].back() != 1 ||
      !provably_lt(1, results.extents.back())) {
    return std::nullopt;
  }
  if (is_byte(out.dtype) || out.dtype == DType::int16) {
    if (merge_loops_in_memory_order({&reduced, 1}).extents.size() > 2) return std::nullopt;
    return by_type("max_pool", out.dtype);
  }
  const bool has_rows =
      results.extents.size() > 1 && results.extents.end()[-2].typical() >= kFewestWindows;
  if (out.dtype != DType::float32 || !emit.profile().is_desktop() || !has_rows ||
      !provably_le(1, reduced.size()) || !provably_le(reduced.size(), kMostTaps)) {
    return std::nullopt;
  }
  return "max_pool_floats";
}

std::string reduce_kernel(Emitter& emit, Fn function, const View& kept, const View& reduced,
                          const View& out) {
  if (function == Fn::Max) {
    if (auto kernel = max_pool_kernel(emit, kept, reduced, out)) return *std::move(kernel);
  }
  const char* variant = is_reduced_along_runs(kept, reduced) ? "_along" : "_across";
  return best_kernel(emit, "reduce", function == Fn::Mean ? Fn::Sum : function, kept, variant);
}

}  // namespace

void emit_unary(Emitter& emit, const Activation& function, const View& x, const View& out) {
  emit_map(emit, best_kernel(emit, "unary", function.fn, x), {x}, out,
           {.alpha = function.alpha, .beta = function.beta});
}

void emit_binary(Emitter& emit, Fn function, const View& a, const View& b, const View& out) {
  emit_map(emit, best_kernel(emit, "binary", function, a), {a, b}, out, {},
           "an integer is divided by zero");
}

void emit_cast(Emitter& emit, const View& x, const View& out, const Cast& rules) {
  if (x.dtype == out.dtype) return emit.copy(x, out);
  if (is_half(x.dtype) && out.dtype == DType::float32) {
    return emit_map(emit, fmt::format("cast_from_halves<{}>", float_type_name(x.dtype)), {x}, out);
  }
  if (x.dtype == DType::float32 && is_half(out.dtype)) {
    return emit_map(emit, fmt::format("cast_to_halves<{}>", float_type_name(out.dtype)), {x}, out);
  }
  if (is_narrow_float(x.dtype)) {
    if (out.dtype != DType::float32)
      return emit_cast(emit, cast_of(emit, x, DType::float32), out, rules);
    return emit_map(emit, by_type("cast_from_narrow", x.dtype), {x}, out,
                    {.options = {narrow_index(x.dtype)}});
  }
  if (!is_native(out.dtype)) return emit_narrowing(emit, x, out, rules);
  emit_map(emit, fmt::format("cast_scalars<{}, {}>", storage_type(out.dtype), kernel_type(x.dtype)),
           {x}, out);
}

void emit_reduce(Emitter& emit, Fn function, const View& x, const View& out) {
  View kept = x;
  View reduced = x;
  for (int axis = 0; axis < x.rank(); ++axis)
    (out.shape[axis] == 1 ? kept : reduced).shape[axis] = 1;
  share_views(emit, {out, kept}, x.size() * kElementCost, [&](const std::vector<View>& part) {
    emit.call(reduce_kernel(emit, function, part[1], reduced, part[0]),
              {{"out", part[0]},
               {"x", part[1]},
               {"mean", function == Fn::Mean},
               {"kept", sweep_over(part, /*leader=*/1)},
               {"reduced", sweep_over({reduced})}});
  });
  // The least of no bytes is 255, which is not a boolean.
  if (x.dtype == DType::boolean && function == Fn::Min && !provably_lt(0, reduced.size())) {
    emit_binary(emit, Fn::Min, out, emit.scalar(DType::boolean, 1), out);
  }
}

View unary_of(Emitter& emit, const Activation& function, const View& x) {
  if (function.fn == Fn::Identity) return x;
  View out = allocate_like(emit, {x.dtype, x.shape}, {x});
  emit_unary(emit, function, x, out);
  allow_in_place(emit, {x}, out);
  return out;
}

View binary_of(Emitter& emit, Fn function, const View& a, const View& b, const Shape& shape) {
  View out =
      allocate_like(emit, {is_comparison(function) ? DType::boolean : a.dtype, shape}, {a, b});
  emit_binary(emit, function, a, b, out);
  allow_in_place(emit, {a, b}, out);
  return out;
}

View cast_of(Emitter& emit, const View& x, DType to, const Cast& rules) {
  if (x.dtype == to) return x;
  View out = allocate_like(emit, {to, x.shape}, {x});
  emit_cast(emit, x, out, rules);
  return out;
}

View reduction_of(Emitter& emit, Fn function, const View& x, const Extents& axes) {
  Shape shape = x.shape;
  for (std::int64_t axis : axes) shape[axis] = 1;
  View out = emit.allocate(x.dtype, shape, x.axis_order());
  emit_reduce(emit, function, x, out);
  return out;
}

View scaled(Emitter& emit, const View& x, const std::optional<View>& scale,
            const std::optional<View>& bias) {
  if (scale && bias && x.dtype == DType::float32) {
    const std::vector<View> operands{x, *scale, *bias};
    View out = allocate_like(emit, {x.dtype, x.shape}, {x});
    emit_map(emit, "multiply_add_vectors", operands, out);
    allow_in_place(emit, operands, out);
    return out;
  }
  const View product = scale ? binary_of(emit, Fn::Prod, x, *scale, x.shape) : x;
  return bias ? binary_of(emit, Fn::Sum, product, *bias, x.shape) : product;
}

}  // namespace nnc
