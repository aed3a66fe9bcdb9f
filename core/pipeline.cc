#include "core/pipeline.h"

#include "core/lowering/lowering.h"
#include "core/lowering/weight_store.h"
#include "core/passes/passes.h"
#include "core/stacked_program.h"
#include "core/transforms/ranges/ranges.h"
#include "core/transforms/transforms.h"

namespace nnc {
namespace {

struct Pass {
  const char* name;
  Graph (*run)(const Graph&, const Options&);
  bool is_optimization;                       // skipped under -O0
  bool (*is_subject)(const Node&) = nullptr;  // without such a node, it would only copy the graph
  bool (*is_asked_for)(const Options&) = nullptr;
};

template <class... Classes>
bool is_a(const Node& node) {
  return ((node.op.kind() == Classes::kKind) || ...);
}

bool is_desktop(const Options& options) { return options.target->is_desktop(); }

// Narrowing factors the bases that it would otherwise round.
bool is_plain_desktop(const Options& options) {
  return is_desktop(options) && options.weights == DType::float32 && !options.swappable;
}

constexpr Pass kPasses[] = {
    // A range goes by the name of a tensor as the model stores it, so --ranges keeps those.
    {"keep_floats", keep_floats, true, only_stores_halves,
     [](const Options& o) { return !o.ranges; }},
    // Early, while every quantized constant still has its integers.
    {"fuse_quantized", fuse_quantized, true, is_a<Dequantize, IntegerMatMul, IntegerConv>},
    {"keep_integers", keep_integers, true, is_a<Quantize>},
    {"move_weights_right", move_weights_right, false, has_weights_on_the_left},
    {"expand_stray_weights", expand_stray_weights, true, is_a<Dequantize>},
    {"scan_filled_lists", scan_filled_lists, true, is_a<Loop>},
    // Before the recurrent forms, so that a cell that was spelled out can take any of them too.
    {"recognize_cells", recognize_cells, true, opens_a_gate},
    {"single_steps_to_cells", single_steps_to_cells, true, is_a<Recurrent>},
    {"expand_sequences", expand_sequences, false, is_a<Recurrent>},
    {"expand_cells", expand_cells, false, is_a<Cell>},
    // After the recurrent forms, which make loops.
    {"hoist_invariants", hoist_invariants, true, is_a<Loop>},
    {"recognize_functions", recognize_functions, true, is_a<Elementwise>},
    {"look_up_one_hots", look_up_one_hots, true, is_a<FullyConnected>},
    {"crop_convolutions", crop_convolutions, true, is_a<Slice>},
    {"fuse_padding", fuse_padding, true, is_a<Pad>},
    // Once cells are found, and while activations and sums are still nodes with named results.
    {"apply_ranges", apply_ranges, false, {}, [](const Options& o) { return bool(o.ranges); }},
    // After the ranges, which go by the names of its inner tensors.
    {"recognize_attention", recognize_attention, true, may_attend},
    {"take_only_taps", take_only_taps, true, skips_most_of_its_input},
    {"update_items_in_place", update_items_in_place, true, scatters_a_scatter},
    {"sink_transposes", sink_transposes, true, follows_transposed_layer},
    // Late, since an epilogue would hide a part of the patterns that the others look for.
    {"fuse_epilogues", fuse_epilogues, true},
    // Once a layer has the bias and the residual that these two take over.
    {"factor_fourier_bases", factor_fourier_bases, true, may_hold_fourier_basis, is_plain_desktop},
    {"shift_histories", shift_histories, true, filters_a_history, is_desktop},
    // Once their activations show. Narrow weights are chosen layer by layer.
    {"join_siblings", join_siblings, true, has_narrow_sibling,
     [](const Options& o) { return o.target->is_desktop() && o.weights == DType::float32; }},
    // Once a layer's head has its bias and its residual.
    {"fuse_small_layers", fuse_small_layers, true, is_a<Cell, Recurrent>},
};

}  // namespace

Graph optimize(Graph graph, const Options& options) {
  if (options.after_pass) options.after_pass("specialize", graph);
  for (const Pass& pass : kPasses) {
    if (pass.is_optimization && !options.optimize) continue;
    if (pass.is_asked_for && !pass.is_asked_for(options)) continue;
    if (!pass.is_subject || graph.any_node(pass.is_subject)) graph = pass.run(graph, options);
    if (options.after_pass) options.after_pass(pass.name, graph);
  }
  // After the passes, which fold into float weights and find cells by them.
  if (options.weights != DType::float32) {
    graph = narrow_weights(graph, options);
    if (options.after_pass) options.after_pass("narrow_weights", graph);
  }
  // After the passes, which would see a check as one more use of a tensor.
  if (options.refuse_nonfinite) graph = refuse_nonfinite(graph, options);
  return options.measures_ranges ? measure_ranges(graph, options) : std::move(graph);
}

Program compile(const Model& model, const Target& target, const Feeds* feeds, SeenSizes* seen) {
  const Graph graph = optimize(
      seen ? specialize(model, target, *feeds, *seen) : specialize(model, target.options, feeds),
      target.options);
  WeightStore own_weights;  // which a stacked program shares
  Target sharing = target;
  if (!sharing.weights) sharing.weights = &own_weights;
  Program program = lower(graph, sharing);
  program.most_streams = target.options.streams;
  program.stacked = lower_stacked(graph, program, sharing);
  return program;
}

}  // namespace nnc
