// Gradients of Recurrent and Cell, through their loop and primitive forms.
#include "core/transforms/gradients/rules.h"
#include "core/transforms/transforms.h"

namespace nnc::gradients {

Graph spell_out_recurrence(const Graph& graph, const Options& options) {
  Options spelled = options;
  if (spelled.recurrent == RecurrentForm::fused) spelled.recurrent = RecurrentForm::loop;
  const Graph cells = expand_sequences(single_steps_to_cells(graph, options), spelled);
  spelled.recurrent = RecurrentForm::primitive;
  return expand_cells(cells, spelled);
}

void Rules::visit(const Recurrent&) { internal_error("a Recurrent was not spelled out"); }
void Rules::visit(const Cell&) { internal_error("a Cell was not spelled out"); }

}  // namespace nnc::gradients
