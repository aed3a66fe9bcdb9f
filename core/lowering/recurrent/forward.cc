#include "core/lowering/recurrent/forward.h"

#include "core/lowering/arithmetic.h"
#include "core/lowering/gemm.h"
#include "core/lowering/panels.h"
#include "core/lowering/recurrent/schedule.h"
#include "core/lowering/sharing.h"
#include "kernels/gate_places.h"

namespace nnc::recurrent {
namespace {

using kernels::SequenceTask;

std::string kernel_cell(const CellSpec& spec) {
  if (spec.kind == CellKind::lstm) return "CellForm::lstm";
  if (spec.kind == CellKind::rnn) return "CellForm::rnn";
  return spec.resets_after_product() ? "CellForm::gru" : "CellForm::gru_in_two";
}

// The sum of the two biases, but for the part that a reset gate multiplies.
View input_bias(Emitter& emit, const Layer& layer) {
  const CellSpec& spec = layer.spec;
  const Dim width = layer.hidden() * spec.gates();
  std::optional<Dim> apart;
  if (spec.resets_after_product()) apart = spec.gate_offset('h', layer.hidden());
  auto add = [&](Emitter& e, const std::vector<View>& from) {
    View sum = e.allocate(DType::float32, {width});
    emit_binary(e, Fn::Sum, from[0].sliced(0, 0, width), from[0].sliced(0, width, width), sum);
    if (apart) {
      e.copy(from[0].sliced(0, *apart, layer.hidden()), sum.sliced(0, *apart, layer.hidden()));
    }
    return sum;
  };
  return emit.prepare(fmt::format("sum of biases but at {}", apart.value_or(-1)),
                      {*layer.inputs[kBias]}, add);
}

// R's `gates`, with a panel of each in turn. BLAS takes the same columns, each stored whole.
View recurrent_weights(Emitter& emit, const Layer& layer, std::string_view gates,
                       const WeightEncoding& encoding) {
  const View all = layer.inputs[kR]->transposed({1, 0}).with_axis(0);
  std::vector<View> matrices;
  for (const char gate : gates) {
    matrices.push_back(all.sliced(2, layer.spec.gate_offset(gate, layer.hidden()), layer.hidden()));
  }
  const View panels = prepare_panels(emit, matrices, encoding);
  return steps_on_blas(emit, layer) ? prepare_dense(emit, panels.moved(2, 3), {panels.size()})
                                    : panels;
}

// Exporters spell the default state out. Without it, the first step needs no product.
bool is_zero(Emitter& emit, const View& state) {
  if (!Emitter::is_constant(state) || emit.options().swappable) return false;
  const Tensor values = emit.read_constant(state);
  return same_contents(values, Tensor(values.dtype(), values.extents()));
}

std::optional<View> initial_state(Emitter& emit, const std::optional<View>& state) {
  if (!state || is_zero(emit, *state)) return std::nullopt;
  return with_adjacent_columns(emit, *state);
}

// Which of how many threads a call is.
struct Share {
  Dim number{};
  std::int64_t count = 0;
  std::optional<View> tally{};
};

// The kernels::SequencePiece.
Operands piece(SequenceTask task, const Stretch& products = {}, const Dim& first_time = 0,
               const Share& share = {}) {
  return {{"task", static_cast<int>(task)},
          {"first_product", products.first},
          {"end_product", products.first + products.count},
          {"first_time", first_time},
          {"share", share.number},
          {"shares", share.count},
          {"tally", share.tally}};
}

// What some rows of the batch need while they go through the sequence. Directions take turns in it.
struct Workspace {
  Workspace(Emitter& emit, std::span<const Layer> directions, const Dim& most_rows,
            bool in_blocks) {
    const Layer& layer = directions.back();  // which is the one that may run backwards
    if (in_blocks) block = choose_block(emit, layer, most_rows);
    state = allocate_planes(emit, layer, kernels::kStatePlanes, most_rows);
    const std::optional<View>& weights = layer.inputs[kW];
    const Dim steps = block ? *block : layer.steps();
    inputs = weights ? emit.allocate(DType::float32, {steps, most_rows, weights->shape[0]})
                     : emit.dense(*layer.inputs[kX]);
  }

  std::optional<std::int64_t> block;  // the steps that `inputs` holds, if not all
  View state, inputs;
};

// A direction whose weights are ready.
class Pass {
 public:
  Pass(Emitter& emit, const Layer& layer)
      : emit_(emit), layer_(layer), encoding_(recurrent_encoding(emit, layer)) {
    const bool is_in_two = layer.products_in_step() == 2;
    const std::string_view gates = is_in_two ? "zr" : kernel_gates(layer.spec.kind);
    weights_ = recurrent_weights(emit, layer, gates, encoding_);
    if (is_in_two) candidate_weights_ = recurrent_weights(emit, layer, "h", encoding_);
    if (layer.inputs[kW] && layer.inputs[kBias]) bias_ = input_bias(emit, layer).with_axis(0);
    for (const int i : {kInitialH, kInitialC}) {
      layer_.inputs[i] = initial_state(emit, layer.inputs[i]);
    }
    cell_ = cell_operands(emit, layer);
  }

  Pass for_rows(const Stretch& rows) const {
    Pass part = *this;
    Layer& layer = part.layer_;
    const auto cut = [&](std::optional<View>& view, int axis) {
      if (view) view = view->sliced(axis, rows.first, rows.count);
    };
    cut(layer.inputs[kX], 1);
    cut(layer.y, 1);
    for (const int i : {kLengths, kInitialH, kInitialC}) cut(layer.inputs[i], 0);
    cut(layer.final_h, 0);
    cut(layer.final_c, 0);
    return part;
  }

  void run(const Workspace& space, std::int64_t unit_parts = 1) const {
    if (!space.block) multiply_inputs(space, {0, layer_.steps()});
    if (!space.block && unit_parts == 1) return call(space, kAbsent);
    call(space, piece(SequenceTask::start));
    if (space.block) {
      run_blocks(space, *space.block);
    } else {
      share_units(space, unit_parts);
    }
    call(space, piece(SequenceTask::finish));
  }

 private:
  void multiply_inputs(const Workspace& space, const Stretch& times) const {
    const std::optional<View>& weights = layer_.inputs[kW];
    if (!weights) return;
    const Shape shape{1, times.count, layer_.batch(), weights->shape[0]};
    emit_product(emit_, {.a = layer_.inputs[kX]->sliced(0, times.first, times.count).with_axis(0),
                         .b = weights->transposed({1, 0}).with_axis(0),
                         .out = View::dense(DType::float32, space.inputs.address, shape),
                         .bias = bias_,
                         .skips_zeros = layer_.skips_zeros});
  }

  void run_blocks(const Workspace& space, std::int64_t block) const {
    const Dim& steps = layer_.steps();
    const int products = layer_.products_in_step();
    emit_.repeat(ceil_div(steps, block), std::nullopt, [&](const Dim& index) {
      const Dim first = index * block;
      const Dim count = emit_.define("steps", min(steps - first, block), {1, block});
      const Dim first_time = layer_.reverse ? steps - first - count : first;
      multiply_inputs(space, {first_time, count});
      call(space, piece(SequenceTask::advance, {first * products, count * products}, first_time));
    });
  }

  void share_units(const Workspace& space, std::int64_t parts) const {
    const Dim products = layer_.steps() * layer_.products_in_step();
    std::optional<View> tally;
    if (products != 1) tally = new_tally(emit_, parts);
    emit_.parallel(parts, [&](const Dim& part) {
      call(space, piece(SequenceTask::share, {0, products}, 0, {part, parts, tally}));
    });
  }

  // The kernels::RecurrentArgs, but for the scratch that only some take.
  Operands step_operands(const Workspace& space, const Operand& piece) const {
    return {{"inputs", space.inputs},
            {"weights", weights_},
            {"state", space.state},
            {"lengths", layer_.inputs[kLengths]},
            {"y", layer_.y},
            {"final_h", layer_.final_h},
            {"final_c", layer_.final_c},
            {"saved", layer_.saved},
            {"saved_bytes", layer_.saved_bytes()},
            {"steps", layer_.steps()},
            {"batch", layer_.batch()},
            {"reverse", layer_.reverse},
            {"candidate_weights", candidate_weights_},
            {"y_strides", outer_strides(layer_.y)},
            {"initial_h", layer_.inputs[kInitialH]},
            {"initial_h_stride", outer_strides(layer_.inputs[kInitialH])},
            {"initial_c", layer_.inputs[kInitialC]},
            {"initial_c_stride", outer_strides(layer_.inputs[kInitialC])},
            {"piece", piece},
            {"cell", cell_}};
  }

  std::string float_kernel() const {
    if (layer_.saved) return packed_kernel("saving_recurrent", layer_, encoding_);
    const bool is_usual = encoding_.element == DType::float32 && !layer_.has_custom_gates() &&
                          !layer_.inputs[kLengths];
    if (is_usual && emit_.options().optimize && emit_.profile().lanes >= kernels::kDenseLanes) {
      return "dense_recurrent<float>";
    }
    return packed_kernel("packed_recurrent", layer_, encoding_);
  }

  void call(const Workspace& space, const Operand& piece) const {
    constexpr std::string_view kProblem =
        "a sequence length is negative or more than the number of steps";
    const Operands steps = step_operands(space, piece);
    const std::int64_t gates = layer_.spec.gates(), width = emit_.profile().panel_width;
    if (steps_on_blas(emit_, layer_)) {
      const View sums = allocate_planes(emit_, layer_, gates, layer_.batch());
      emit_.call("openblas_recurrent<" + layer_.gates_type() + ">",
                 steps + Operands{{"sums", sums}}, kProblem);
    } else if (encoding_.is_coded()) {
      const Shape sums{encoding_.staged_rows(emit_, layer_.batch()), gates,
                       ceil_div(layer_.hidden(), width), width};
      emit_.call(packed_kernel("packed_coded_recurrent", layer_, encoding_),
                 {{"steps", steps + Operands{{"sums", emit_.allocate(DType::float32, sums)}}},
                  {"coded", encoding_.product_operands(emit_, layer_.batch())}},
                 kProblem);
    } else {
      emit_.call(float_kernel(), steps + Operands{{"sums", kAbsent}}, kProblem);
    }
    emit_.make_known(kernel_cell(layer_.spec));
    if (!layer_.inputs[kLengths]) emit_.rule_out_failure();
  }

  Emitter& emit_;
  Layer layer_;
  WeightEncoding encoding_;
  View weights_;
  std::optional<View> candidate_weights_, bias_;
  Operands cell_;
};

// Each part takes some rows through one direction, or through all of them in turn.
void run_apart(Emitter& emit, std::span<const Layer> directions, const Parts& parts) {
  std::vector<Pass> passes;
  passes.reserve(directions.size());
  for (const Layer& layer : directions) passes.emplace_back(emit, layer);
  const Dim& batch = directions.front().batch();
  emit.parallel(parts.directions * parts.rows, [&](const Dim& part) {
    const Stretch rows = stretch_of_part(emit, batch, 1, parts.rows, part / parts.directions);
    const Workspace space(emit, directions, ceil_div(batch, parts.rows), /*in_blocks=*/true);
    for (std::int64_t direction = 0; const Pass& pass : passes) {
      const Dim is_mine = 1 - differs(part % parts.directions, direction++ % parts.directions);
      emit.if_positive(is_mine, [&] { pass.for_rows(rows).run(space); });
    }
  });
}

}  // namespace

void emit_forward(Emitter& emit, std::span<const Layer> directions) {
  const Layer& first = directions.front();
  // The passes spell other types out, but a value that decides a shape is computed before they run.
  if (const DType dtype = first.inputs[kX]->dtype; dtype != DType::float32) {
    unsupported("a {} recurrent operator cannot decide a shape", dtype);
  }
  if (first.batch() == 0 || first.hidden() == 0) return;
  const Parts parts = choose_parts(emit, directions);
  if (parts.directions * parts.rows > 1) return run_apart(emit, directions, parts);
  for (const Layer& layer : directions) {
    const Pass pass(emit, layer);
    pass.run(Workspace(emit, {&layer, 1}, layer.batch(), /*in_blocks=*/parts.units == 1),
             parts.units);
  }
}

}  // namespace nnc::recurrent
