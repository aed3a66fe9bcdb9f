#include "core/transforms/transforms.h"

namespace nnc {
namespace {

void assert_finite(Builder& builder, std::string_view role, const Port& port,
                   const Exprs& tensors) {
  for (const Expr& x : std::span(tensors).subspan(port.first, port.count)) {
    if (!is_float(x.dtype())) continue;
    builder.emit_all(AssertFinite{fmt::format("{} {}", role, quote(port.name))}, {x});
  }
}

}  // namespace

Graph refuse_nonfinite(const Graph& graph, const Options& options) {
  const Signature& signature = graph.signature;
  BuildContext context{.options = options, .rule = [](const Site&) { return std::nullopt; }};
  context.symbol_names.enter(graph);
  Builder builder(context);
  Exprs inputs;
  for (const Value* input : graph.inputs) inputs.push_back(builder.input(input->name, input->type));
  for (int number = 0; number < std::ssize(signature.inputs); ++number) {
    // Past its length it holds whatever a refused run left. The next state is checked.
    if (signature.growth_of_input(number)) continue;
    assert_finite(builder, signature.is_state_input(number) ? "the state" : "input",
                  signature.inputs[number], inputs);
  }
  const Exprs outputs = builder.inline_graph(graph, inputs);
  for (int number = 0; const Port& port : signature.outputs) {
    assert_finite(builder, signature.is_state_output(number++) ? "the next state" : "output", port,
                  outputs);
  }
  return builder.finish(outputs, signature);
}

}  // namespace nnc
