// The ports of a streaming graph: chunks in, chunks out, and the state between calls.
#include <algorithm>

#include "core/transforms/streaming/along_time.h"
#include "core/transforms/transforms.h"

namespace nnc {
namespace {

Symbol find_time(const Graph& graph, const Options::Stream& stream) {
  if (stream.steps < 1) invalid("a stream needs at least 1 step a call, but has {}", stream.steps);
  std::optional<Symbol> time;
  std::string others;
  for (const Value* input : graph.inputs) {
    for (const Symbol& symbol : product(input->type.shape).symbols()) {
      if (symbol.name == stream.symbol) time = symbol;
      if (symbol.name != stream.symbol)
        others += fmt::format(" --dim {}=N", printable(symbol.name));
    }
  }
  if (!time) {
    invalid("no input has a dimension {0} to stream; name one with --shape, such as x=1x{1}x80",
            quote(stream.symbol), printable(stream.symbol));
  }
  if (!others.empty()) undecided("a stream's other dimensions must be fixed; add{}", others);
  return *time;
}

Expr add_chunk(Builder& builder, const Value& input, const Symbol& time, std::int64_t steps) {
  if (input.name.starts_with(Streaming::kStatePrefix)) {
    unsupported("cannot stream input {}, since state has such names", quote(input.name));
  }
  Type type = input.type;
  std::ranges::replace(type.shape, Dim(time), Dim(steps));
  return builder.input(input.name, type);
}

}  // namespace

Graph make_streaming(const Graph& graph, const Options::Stream& stream, const Options& options) {
  const Symbol symbol = find_time(graph, stream);
  if (!graph.signature.states.empty()) {
    unsupported("--stream adds all the state that it needs, so it takes no --state or --context");
  }
  BuildContext context{options};
  context.symbol_names.enter(graph);
  Builder builder(context);
  Exprs chunks;
  for (const Value* input : graph.inputs) {
    chunks.push_back(add_chunk(builder, *input, symbol, stream.steps));
  }

  Timeline time(builder, symbol, stream.steps);
  Exprs outputs = follow_time(time, graph, chunks);
  Signature signature = graph.signature;
  signature.streaming = time.plan();
  for (const Timeline::State& state : time.states()) {
    signature.add_state(state.name);
    outputs.push_back(state.after);
  }
  return builder.finish(outputs, std::move(signature));
}

}  // namespace nnc
