#include "core/lowering/micro_product.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "core/lowering/arithmetic.h"
#include "core/lowering/integer_epilogue.h"
#include "core/lowering/kernel_names.h"
#include "core/lowering/micro_panels.h"
#include "kernels/integer_layout.h"
#include "kernels/micro_layout.h"

namespace nnc {
namespace {

using kernels::kMicroBlockRows;
using kernels::kMicroLoops;

// A block has fewer rows if its staged windows would take more. Longer blocks gain little then.
constexpr std::int64_t kStagingBytes = 1024;

// How a kernel sums, and what it needs for that.
struct MicroWay {
  std::string name;
  std::int64_t width = kernels::kMicroPanelWidth;
  std::function<View(const View& b)> pack{};
  Dim staged_row_bytes = 0;
  std::int64_t tile_rows = 1;
  std::int64_t a_bias = 0;  // how much less than it is an activation counts
};

// The loops of a window, with the last one over adjacent activations.
LoopNest runs_of(const Product& p) {
  LoopNest loops = merge_loops(std::array{p.depth_of_a()});
  if (loops.strides[0].back() != 1 && loops.extents.back() != 1) {
    loops.extents.emplace_back(1);
    loops.strides[0].emplace_back(1);
  }
  return loops;
}

Shape with_leading(Shape values, std::int64_t count, const Dim& filler) {
  values.insert(values.begin(), count - values.size(), filler);
  return values;
}

MicroWay dsp_way(Emitter& emit, const Product& p, const LoopNest& window) {
  const Dim run = window.extents.back(),
            runs = product(std::span(window.extents).first(window.extents.size() - 1));
  const Dim row_bytes = runs * ceil_div(run, kernels::kDspStep) * kernels::kDspStep * 2;
  const DType type = p.a.dtype;
  return {.name = by_type("DspProducts", type),
          .pack = [&emit, runs, run,
                   type](const View& b) { return prepare_dsp_panels(emit, b, runs, run, type); },
          .staged_row_bytes = p.rows() == 1 ? 0 : row_bytes,
          .tile_rows = p.rows() == 1 ? 1 : kernels::kDspTileRows};
}

MicroWay helium_way(Emitter& emit, const Product& p, const LoopNest& window) {
  const DType type = p.a.dtype;
  return {.name = by_type("HeliumProducts", type),
          .pack = [&emit, type](const View& b) { return prepare_helium_panels(emit, b, type); },
          .staged_row_bytes = window.extents.size() == 1 ? 0 : p.depth() * element_size(type),
          .a_bias = type == DType::uint8 ? kernels::kByteBias : 0};
}

MicroWay depthwise_way(Emitter& emit, const Product& p) {
  const auto pack = [&emit, zero = p.integers->weights_zero](const View& b) {
    return prepare_channel_panels(emit, b, zero);
  };
  return {by_type("ChannelProducts", p.a.dtype), kernels::kMicroChannels, pack};
}

// A whole number of tiles.
std::int64_t block_rows(const MicroWay& way, const Dim& rows) {
  std::int64_t most = kMicroBlockRows;
  while (most > way.tile_rows && (provably_le(rows, most - way.tile_rows) ||
                                  !provably_le(way.staged_row_bytes * most, kStagingBytes))) {
    most -= way.tile_rows;
  }
  return most;
}

// int32 values [G, N], or a scalar, with zeros up to whole panels.
View in_whole_panels(Emitter& emit, const View& values, const Product& p, std::int64_t width) {
  View padded = emit.allocate(DType::int32, {p.groups(), ceil_div(p.columns(), width) * width});
  emit.fill(padded, 0);
  emit.copy(values, padded.sliced(1, 0, p.columns()));
  return padded;
}

View weights_zero_of(Emitter& emit, const Product& p) {
  return p.integers->weights_zero ? *p.integers->weights_zero : emit.scalar(DType::int32, 0);
}

// The sums [G, N] of weights less their zero points.
View column_sums(Emitter& emit, const Product& p, const View& b, const View& zero) {
  const Shape shape{p.groups(), p.columns()};
  Extents depth_axes(b.rank() - 2);
  std::iota(depth_axes.begin(), depth_axes.end(), 1);
  View zeros = zero.broadcast_to(shape);
  while (zeros.rank() < b.rank()) zeros = zeros.with_axis(1);
  const View centered = binary_of(emit, Fn::Sub, cast_of(emit, b, DType::int32), zeros, b.shape);
  return emit.reshape(reduction_of(emit, Fn::Sum, centered, depth_axes), shape);
}

// The bias, less what the activations' constant zero point adds to each column's sum.
View prepare_offsets(Emitter& emit, const Product& p, const MicroWay& way) {
  const std::int64_t zero = p.integers->a_zero - way.a_bias;
  const auto subtract = [&](Emitter& e, const std::vector<View>& from) {
    const View sums = column_sums(e, p, from[0], from[1]);
    const View share = binary_of(e, Fn::Prod, sums,
                                 e.scalar(DType::int32, static_cast<double>(-zero)), sums.shape);
    return in_whole_panels(e, share, p, way.width);
  };
  View shares = emit.prepare(fmt::format("offsets from {} in panels of {}", zero, way.width),
                             {p.b, weights_zero_of(emit, p)}, subtract);
  if (!p.bias) return shares;
  const auto add = [&](Emitter& e, const std::vector<View>& from) {
    return binary_of(e, Fn::Sum, in_whole_panels(e, from[1], p, way.width), from[0], from[0].shape);
  };
  return emit.prepare("offsets and bias", {shares, *p.bias}, add);
}

// A kernels::ZeroTerm.
Operands zero_term(Emitter& emit, const std::optional<View>& columns, std::int64_t rows) {
  if (!columns) return {{"columns", kAbsent}, {"rows", kAbsent}};
  return {{"columns", columns}, {"rows", emit.allocate(DType::int32, {rows})}};
}

// Depthwise panels have taken off the weights' zero points already.
Operands zero_operands(Emitter& emit, const Product& p, const MicroWay& way, std::int64_t rows) {
  std::optional<View> weights_zero, ones, sums;
  if (way.width == kernels::kMicroPanelWidth) weights_zero = zero_of_signed_weights(emit, p);
  const auto pad = [&](Emitter& e, const std::vector<View>& from) {
    return in_whole_panels(e, from[0], p, way.width);
  };
  if (weights_zero) {
    weights_zero = emit.prepare("zero points in panels", {*weights_zero}, pad);
    ones = way.pack(emit.scalar(DType::int8, 1).broadcast_to({1, p.depth(), 1}));
  }
  const auto sum = [&](Emitter& e, const std::vector<View>& from) {
    return pad(e, {column_sums(e, p, from[0], from[1])});
  };
  if (p.integers->row_zeros) {
    sums = emit.prepare(fmt::format("column sums in panels of {}", way.width),
                        {p.b, weights_zero_of(emit, p)}, sum);
  }
  return {{"weights_zero", zero_term(emit, weights_zero, rows)},
          {"ones", ones},
          {"row_zero", zero_term(emit, sums, rows)}};
}

// Where one multiplier serves all columns, only those that are read at once are stored.
Operands finishing_operands(Emitter& emit, Product p, const MicroWay& way) {
  p.bias = prepare_offsets(emit, p, way);
  const std::array arrays{&p.integers->mantissas, &p.integers->shifts, &p.integers->scales,
                          &p.integers->addends};
  const bool shares = std::ranges::all_of(arrays, [](const std::optional<View>* values) {
    return !*values || (*values)->repeats_one_value();
  });
  for (std::optional<View>* values : arrays) {
    if (shares && *values)
      *values =
          (*values)->only_axes(0, 0).broadcast_to({1, min(p.columns(), kernels::kMicroRowColumns)});
  }
  std::optional<View> shifts = std::exchange(p.integers->shifts, std::nullopt);
  const auto to_bytes = [](Emitter& e, const std::vector<View>& from) {
    return e.dense(cast_of(e, from[0], DType::int8));
  };
  if (shifts) shifts = emit.prepare("bytes", {*shifts}, to_bytes);
  return {
      {"epilogue", epilogue_operands(emit, p)}, {"shifts", shifts}, {"shares_multiplier", shares}};
}

std::string kernel_for(const MicroWay& way, const IntegerEpilogue& integers) {
  const char* results =
      integers.mantissas && is_byte(integers.narrowing.to) ? "ToBytes" : "ToWider";
  return fmt::format("micro_product<{}, {}>", way.name, integers.scales ? "InFloats" : results);
}

// `rows` are the [G, rows...] of out, a and any zero points. The kernel's loops take the innermost.
void call_for_rows(Emitter& emit, const std::string& kernel, const Operands& shared,
                   std::vector<View> rows) {
  std::vector<View> lines = rows;
  for (View& view : lines) view = view.at(0, 0);
  const LoopNest nest = merge_loops(lines);
  if (std::ssize(nest.extents) > kMicroLoops) {
    return emit.repeat(rows[0].shape[1], std::nullopt, [&](const Dim& index) {
      for (View& view : rows) view = view.at(1, index);
      call_for_rows(emit, kernel, shared, rows);
    });
  }
  const auto after = [](const Dim& group, const Shape& loops, const Dim& filler) {
    return with_leading(with_leading(loops, kMicroLoops, filler), 1 + kMicroLoops, group);
  };
  const auto strides = [&](std::size_t i) {
    return i < rows.size() ? Operand(after(rows[i].strides[0], nest.strides[i], 0)) : kAbsent;
  };
  emit.call(kernel, shared + Operands{{"out", rows[0]},
                                      {"a", rows[1]},
                                      {"row_zeros", rows.size() > 2 ? Operand(rows[2]) : kAbsent},
                                      {"extents", after(rows[0].shape[0], nest.extents, 1)},
                                      {"out_strides", strides(0)},
                                      {"a_strides", strides(1)},
                                      {"zero_strides", strides(2)}});
}

void emit_in_way(Emitter& emit, const Product& p, const LoopNest& window, const MicroWay& way) {
  const View panels = way.pack(p.b);
  const std::int64_t block = block_rows(way, p.rows());
  const std::int64_t sums = std::max(block * way.width, kernels::kMicroRowColumns);
  std::optional<View> staged;
  if (way.staged_row_bytes != 0)
    staged = emit.allocate(DType::int8, {way.staged_row_bytes * block});
  const Operands loops{{"extents", with_leading(window.extents, kMicroLoops, 1)},
                       {"strides", with_leading(window.strides[0], kMicroLoops, 0)}};
  const Operands shared = finishing_operands(emit, p, way) + zero_operands(emit, p, way, block) +
                          Operands{{"weights", panels},
                                   {"panel_step", panels.strides[1]},
                                   {"sums", emit.allocate(DType::int32, {sums})},
                                   {"staged", staged},
                                   {"window", loops},
                                   {"columns", p.columns()},
                                   {"block_rows", block}};
  std::vector<View> rows{p.out.at(p.out.rank() - 1, 0), p.a.only_axes(0, p.out.rank() - 1)};
  if (const auto& zeros = p.integers->row_zeros) rows.push_back(zeros->broadcast_to(rows[0].shape));
  call_for_rows(emit, kernel_for(way, *p.integers), shared, rows);
  if (p.activation.fn != Fn::Identity) emit_unary(emit, p.activation, p.out, p.out);
}

}  // namespace

bool has_micro_kernels(const Emitter& emit) {
  const kernels::IntegerDot dot = emit.profile().integer_dot;
  return dot == kernels::IntegerDot::dsp || dot == kernels::IntegerDot::helium;
}

bool takes_micro_products(const Emitter& emit, const Dim& depth) {
  return has_micro_kernels(emit) && provably_lt(0, depth);
}

void emit_micro_product(Emitter& emit, Product p) {
  const LoopNest taps = merge_loops(std::array{p.depth_of_a()});
  // Only a convolution, whose rows have several axes, leaves room to read whole panels.
  if (p.is_depthwise() && p.rows_of(p.out).rank() > 1 && std::ssize(taps.extents) < kMicroLoops) {
    p = p.with_groups_as_columns();
    return emit_in_way(emit, p, taps, depthwise_way(emit, p));
  }
  if (std::ssize(runs_of(p).extents) > kMicroLoops) p.a = emit.dense(p.a);
  const LoopNest window = runs_of(p);
  const auto way = emit.profile().integer_dot == kernels::IntegerDot::dsp ? dsp_way : helium_way;
  emit_in_way(emit, p, window, way(emit, p, window));
}

}  // namespace nnc
