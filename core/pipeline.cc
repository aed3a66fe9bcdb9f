#include "core/pipeline.h"

#include "core/lowering/lowering.h"
#include "core/passes/crop_convolutions.h"
#include "core/passes/fuse_epilogues.h"
#include "core/passes/fuse_padding.h"
#include "core/passes/fuse_quantized.h"
#include "core/passes/hoist_invariants.h"
#include "core/passes/look_up_one_hots.h"
#include "core/passes/recognize_cells.h"
#include "core/passes/recognize_functions.h"
#include "core/passes/recurrent_forms.h"

namespace nnc {
namespace {

struct Pass {
  const char* name;
  Graph (*run)(const Graph&, const Options&);
  bool is_optimization;  // skipped under -O0
};

constexpr Pass kPasses[] = {
    // First, since any other pass would fold 8-bit weights into floats.
    {"fuse_quantized", fuse_quantized, true},
    // First, so that a cell that was spelled out can take any form too.
    {"recognize_cells", recognize_cells, true},
    {"single_steps_to_cells", single_steps_to_cells, true},
    {"expand_sequences", expand_sequences, false},
    {"expand_cells", expand_cells, false},
    {"hoist_invariants", hoist_invariants, true},
    {"recognize_functions", recognize_functions, true},
    {"look_up_one_hots", look_up_one_hots, true},
    {"crop_convolutions", crop_convolutions, true},
    {"fuse_padding", fuse_padding, true},
    // Last, since an epilogue would hide a part of the patterns that the others look for.
    {"fuse_epilogues", fuse_epilogues, true},
};

}  // namespace

Graph optimize(Graph graph, const Options& options) {
  if (options.after_pass) options.after_pass("specialize", graph);
  for (const Pass& pass : kPasses) {
    if (pass.is_optimization && !options.optimize) continue;
    graph = pass.run(graph, options);
    if (options.after_pass) options.after_pass(pass.name, graph);
  }
  return graph;
}

Program compile(const Model& model, const Bindings& bindings, const Target& target,
                const Feeds* feeds) {
  return lower(optimize(specialize(model, bindings, target.options, feeds), target.options),
               target);
}

}  // namespace nnc
