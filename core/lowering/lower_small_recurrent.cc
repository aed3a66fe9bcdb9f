// SmallRecurrent, which is one call.
#include <array>

#include "core/lowering/lowering.h"
#include "core/lowering/map_calls.h"
#include "core/lowering/panels.h"

namespace nnc {
namespace {

// Room for one more vector, in an odd number of panels: rows a power of two apart would compete for
// a few sets of the cache.
Dim row_length(const Emitter& emit, const Dim& columns) {
  const std::int64_t panel = emit.profile().panel_width;
  return ((ceil_div(columns, panel).value() + 1) | 1) * panel;
}

// A vector must not span three gates, so the narrowest get a panel each.
Dim gate_step(const Emitter& emit, const Dim& hidden) {
  constexpr std::int64_t kFewestGapless = 8;
  return hidden.value() < kFewestGapless ? emit.profile().panel_width : hidden;
}

View padded_table(Emitter& emit, const View& table, int gates) {
  const Dim hidden = table.shape[1] / gates, step = gate_step(emit, hidden);
  const auto pad = [&](Emitter& e, const std::vector<View>& from) {
    View padded = e.allocate(DType::float32, {table.shape[0], row_length(e, step * gates)});
    e.fill(padded, 0);
    const View by_gate = padded.sliced(1, 0, step * gates).split(1, gates, step);
    e.copy(from[0].split(1, gates, hidden), by_gate.sliced(2, 0, hidden));
    return padded;
  };
  return emit.prepare(fmt::format("padded rows of {} gates", gates), {table}, pad);
}

}  // namespace

void Lowering::visit(const SmallRecurrent& op) {
  using enum SmallRecurrent::Input;
  const auto dense = [&](std::size_t i) -> std::optional<View> {
    if (!optional_input(i)) return std::nullopt;
    return emit_.dense(input(i));
  };
  const View x = with_adjacent_columns(emit_, input(kX));
  const View table = padded_table(emit_, input(kTable), op.gates());
  const std::optional<View> residual = optional_input(kResidual);
  const std::optional<View> h = dense(kInitialH), c = dense(kInitialC);
  std::array<std::optional<View>, 3> results;
  for (std::size_t i = 0; i < node_.outputs.size(); ++i) {
    if (is_used(i)) results[i] = allocate_result(i);
    result(results[i].value_or(View{}));
  }
  const auto& [y, final_h, final_c] = results;
  emit_.call(fmt::format("small_recurrent<{}>", op.gates()),
             {{"x", x},
              {"table", table},
              {"work", emit_.allocate(DType::float32, {4, table.shape[1]})},
              {"initial_h", h},
              {"initial_c", c},
              {"head", dense(kHead)},
              {"head_bias", dense(kHeadBias)},
              {"residual", residual},
              {"y", y},
              {"final_h", final_h},
              {"final_c", final_c},
              {"steps", x.shape[0]},
              {"inputs", x.shape[1]},
              {"hidden", result_type(1).shape[0]},
              {"outputs", result_type(0).shape[1]},
              {"gate_step", gate_step(emit_, result_type(1).shape[0])},
              {"row", table.shape[1]},
              {"x_stride", x.strides[0]},
              {"residual_strides", residual ? Operand(residual->strides) : kAbsent}});
  if (y) allow_in_place(emit_, {x, residual.value_or(x)}, *y);
  if (h && final_h) emit_.allow_in_place(*h, *final_h);
  if (c && final_c) emit_.allow_in_place(*c, *final_c);
}

}  // namespace nnc
