// nnc info: describes a model without running it, as far as inference gets.

#include <set>

#include "core/builder/builder.h"
#include "core/input_binding.h"
#include "core/ir/traits.h"
#include "core/lowering/lowering.h"
#include "driver/commands/commands.h"
#include "driver/commands/reports.h"
#include "driver/feeds.h"
#include "driver/system/console.h"

namespace nnc {
namespace {

// ---- The imported graph ----

// Counts operators and weights, and lists the nodes with the types that inference gave them.
class Census {
 public:
  Census(const Trace& trace, ModelReport& report) : trace_(trace), report_(report) {}

  void add_graph(const Graph& graph, int depth = 0) {
    for (const auto& node : graph.nodes()) add_node(*node, depth);
    for (const Value* output : graph.outputs) count_weights(output);
  }

  void count_weights(const Tensor& tensor) {
    report_.parameters += tensor.size();
    report_.parameter_bytes += tensor.byte_size();
  }

 private:
  void add_node(const Node& node, int depth) {
    const Origin origin =
        node.origins.empty() ? Origin{std::string(node.op.class_name()), ""} : node.origins[0];
    ++report_.operators[origin.op_type];
    report_.nodes.push_back({origin, depth, operands(node.inputs), operands(node.outputs)});
    for (const Value* input : node.inputs) count_weights(input);

    const auto* composite = node.op.as<Composite>();
    for (const auto& attribute : composite ? composite->source_attributes : node.op.attributes()) {
      if (attribute.subgraph) add_graph(*attribute.subgraph, depth + 1);
    }
  }

  void count_weights(const Value* value) {
    if (value != nullptr && value->constant && counted_.insert(value).second) {
      count_weights(*value->constant);
    }
  }

  std::vector<ModelReport::Operand> operands(const std::vector<Value*>& values) const {
    std::vector<ModelReport::Operand> result;
    for (const Value* value : values) {
      if (value == nullptr) continue;
      std::string type = value->constant ? to_string(*value->constant) : "";
      if (trace_.types.contains(value)) type = to_string(trace_.types.at(value));
      result.push_back({value->name, type});
    }
    return result;
  }

  const Trace& trace_;
  ModelReport& report_;
  std::set<const Value*> counted_;
};

void describe_ports(const Session& session, const Trace& trace, ModelReport& report) {
  const auto with_inferred_type = [&](Declaration port, const Value* value) {
    if (trace.types.contains(value) && port.structure == Structure::tensor) {
      port.dtype = trace.types.at(value).dtype;
      port.shape = trace.types.at(value).shape;
    }
    return port;
  };
  const Model& model = session.model();
  for (std::size_t i = 0; i < model.inputs.size(); ++i) {
    if (model.inputs[i].default_value) continue;
    report.inputs.push_back(
        with_inferred_type(as_fed(model.inputs[i], session.options()), model.graph.inputs[i]));
  }
  for (std::size_t i = 0; i < model.outputs.size(); ++i) {
    report.outputs.push_back(with_inferred_type(model.outputs[i], model.graph.outputs[i]));
  }
}

// ---- The specialized graph ----

std::string advice_on_unbounded_symbols(const Graph& graph) {
  std::set<std::string> seen;
  std::vector<std::string> flags;
  for (const Value* input : graph.inputs) {
    for (const Dim& dim : input->type.shape) {
      for (const Symbol& symbol : dim.symbols()) {
        if (symbol.range.max < Range::kUnbounded || !seen.insert(symbol.name).second) continue;
        flags.push_back(fmt::format("--dim {}=N", printable(symbol.name)));
      }
    }
  }
  if (flags.empty()) return {};
  return fmt::format("for the arena size, add {} (or a range, such as 1..N)", join(flags, " "));
}

void compile_as_far_as_possible(const Session& session, const Flags& flags, Trace& trace,
                                ModelReport& report) {
  const std::optional<Feeds> feeds = gather_feeds_if_given(session, flags);
  try {
    Graph graph = specialize(session.model(), session.options(), feeds ? &*feeds : nullptr, &trace);
    report.inferred = true;
    report.streaming = graph.signature.streaming;
    graph = optimize(std::move(graph), session.options());
    report.multiply_adds = count_multiply_adds(graph);
    report.advice = advice_on_unbounded_symbols(graph);
    if (report.advice.empty()) {
      report.arena_bytes =
          lower(graph, Target{session.backend().kernels(), session.options()}).arena_size;
    }
  } catch (const Error& error) {
    // The model may still run, since a run knows its inputs.
    (error.kind() == Error::Kind::undecided ? report.advice : report.error) = error.what();
  }
}

ModelReport examine(const Session& session, const Flags& flags) {
  const Model& model = session.model();
  ModelReport report;
  report.producer = model.producer;
  report.version = model.version;
  report.unsupported = model.unsupported;

  Trace trace;
  compile_as_far_as_possible(session, flags, trace, report);
  describe_ports(session, trace, report);
  Census census(trace, report);
  census.add_graph(model.graph);
  for (const Declaration& input : model.inputs) {
    if (input.default_value) census.count_weights(*input.default_value);
  }
  return report;
}

// ---- Printing ----

void print_ports(std::string_view heading, const std::vector<Declaration>& ports) {
  Table rows;
  for (const Declaration& port : ports) {
    rows.push_back({printable(port.name), printable(to_string(port))});
  }
  fmt::print("\n{}\n", heading);
  print_table(rows, "  ");
}

std::string types_of(const std::vector<ModelReport::Operand>& operands) {
  std::vector<std::string> types;
  types.reserve(operands.size());
  for (const auto& operand : operands) types.push_back(operand.type.empty() ? "?" : operand.type);
  return printable(join(types));
}

void print_nodes(const std::vector<ModelReport::Node>& nodes) {
  Table rows;
  for (const auto& [origin, depth, inputs, outputs] : nodes) {
    const std::string& name =
        origin.name.empty() && !outputs.empty() ? outputs[0].name : origin.name;
    rows.push_back({fmt::format("{:{}}{}", "", 2 * depth, printable(origin.op_type)),
                    printable(name), fmt::format("{} -> {}", types_of(inputs), types_of(outputs))});
  }
  fmt::print("\nNodes\n");
  print_table(rows, "  ");
}

void print_report(const ModelReport& report, const Flags& flags) {
  fmt::print("{}: {} {}{}\n", printable(flags.model), report.version.name, report.version.number,
             report.producer.empty() ? "" : ", made by " + printable(report.producer));
  print_ports("Inputs", report.inputs);
  print_ports(report.inferred ? "Outputs" : "Outputs (as declared, where inference stopped short)",
              report.outputs);

  Table operators;
  for (const auto& [name, count] : report.operators) {
    operators.push_back({printable(name), std::to_string(count)});
  }
  fmt::print("\nOperators ({} nodes)\n", report.nodes.size());
  print_table(operators, "  ");
  if (flags.nodes) print_nodes(report.nodes);

  fmt::print("\n");
  print_table({{"Parameters",
                fmt::format("{} ({})", report.parameters, format_bytes(report.parameter_bytes))},
               {"Multiply-adds",
                report.multiply_adds ? printable(to_string(*report.multiply_adds)) : "unknown"},
               {"Arena", report.arena_bytes ? format_bytes(*report.arena_bytes) : "unknown"}});
  if (report.streaming) fmt::print("Streams {}\n", to_string(*report.streaming));
  if (!report.advice.empty()) fmt::print("  {}\n", report.advice);

  if (!report.unsupported.empty())
    fmt::print("\nUnsupported\n  {}\n", join(report.unsupported, "\n  "));
}

}  // namespace

int info_command(const Flags& flags) {
  const ModelReport report = examine(*load_session(flags.model, flags), flags);
  if (flags.json) {
    fmt::print("{}", to_json(report, flags.nodes));
  } else {
    print_report(report, flags);
  }
  if (!report.error.empty()) invalid("{}: {}", printable(flags.model), report.error);
  return kExitSuccess;
}

}  // namespace nnc
