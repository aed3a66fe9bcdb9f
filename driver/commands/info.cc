// nnc info: describes a model without running it, as far as inference gets.

#include <map>
#include <set>

#include "core/builder/builder.h"
#include "core/input_binding.h"
#include "core/ir/traits.h"
#include "core/lowering/lowering.h"
#include "core/missing_bounds.h"
#include "driver/commands/commands.h"
#include "driver/commands/reports.h"
#include "driver/feeds.h"
#include "driver/system/console.h"
#include "soft_backend/boards.h"
#include "soft_backend/soft_backend.h"

namespace nnc {
namespace {

// ---- The imported graph ----

// Counts operators and weights, and may list the nodes with the types that inference gave them.
class Census {
 public:
  Census(const Model& model, const Trace& trace, bool lists_nodes)
      : trace_(trace), lists_nodes_(lists_nodes) {
    add_graph(model.graph, 0);
    for (const Declaration& input : model.inputs) {
      if (input.default_value) count_weights(*input.default_value);
    }
  }

  std::map<std::string, std::int64_t> operators;
  Report nodes = Report::array();
  std::int64_t parameters = 0;
  std::int64_t parameter_bytes = 0;

 private:
  void add_graph(const Graph& graph, int depth) {
    for (const auto& node : graph.nodes()) add_node(*node, depth);
    for (const Value* output : graph.outputs) count_weights(output);
  }

  void add_node(const Node& node, int depth) {
    const Origin origin =
        node.origins.empty() ? Origin{std::string(node.op.class_name()), ""} : node.origins[0];
    ++operators[origin.op_type];
    if (lists_nodes_) {
      nodes.push_back({{"name", origin.name},
                       {"op", origin.op_type},
                       {"depth", depth},
                       {"inputs", operands(node.inputs)},
                       {"outputs", operands(node.outputs)}});
    }
    for (const Value* input : node.inputs) count_weights(input);

    const auto* composite = node.op.as<Composite>();
    for (const auto& attribute : composite ? composite->source_attributes : node.op.attributes()) {
      if (attribute.subgraph) add_graph(*attribute.subgraph, depth + 1);
    }
  }

  void count_weights(const Tensor& tensor) {
    parameters += tensor.size();
    parameter_bytes += tensor.byte_size();
  }

  void count_weights(const Value* value) {
    if (value != nullptr && value->constant && counted_.insert(value).second) {
      count_weights(*value->constant);
    }
  }

  Report operands(const std::vector<Value*>& values) const {
    Report result = Report::array();
    for (const Value* value : values) {
      if (value == nullptr) continue;
      std::string type = value->constant ? to_string(*value->constant) : "";
      if (trace_.types.contains(value)) type = to_string(trace_.types.at(value));
      result.push_back({{"name", value->name}, {"type", text_or_null(type)}});
    }
    return result;
  }

  const Trace& trace_;
  bool lists_nodes_;
  std::set<const Value*> counted_;
};

Report dim_report(const Dim& dim) {
  return dim.is_constant() ? Report(dim.value()) : Report(to_string(dim));
}

Report port_report(Declaration port, const Value* value, const Trace& trace) {
  if (trace.types.contains(value) && port.structure == Structure::tensor) {
    port.dtype = trace.types.at(value).dtype;
    port.shape = trace.types.at(value).shape;
  }
  Report shape = port.shape ? Report::array() : Report();
  for (const Dim& dim : port.shape.value_or(Shape{})) shape.push_back(dim_report(dim));
  return {{"name", port.name},
          {"type", to_string(port)},
          {"dtype", text_or_null(port.dtype ? std::string(to_string(*port.dtype)) : "")},
          {"shape", shape}};
}

// ---- The specialized graph ----

std::string advice_on_bounds(const Session& session) {
  const std::vector<Symbol> missing = missing_bounds(session.model(), session.options());
  if (missing.empty()) return {};
  return fmt::format("for the memory that it takes, add {} (or pin a size, as NAME=N)",
                     bounding_flags(missing));
}

// What generated code takes on its target.
Report footprint_of(const Program& program) {
  const GeneratedCode code = generate_code(program, {});
  Report report = {{"weights_bytes", code.params.size()},
                   {"ram_bytes", code.ram_bytes()},
                   {"stack_bytes", code.stack_bytes}};
  if (board_for(*program.profile)) report["flash_bytes"] = code.flash_bytes();
  return report;
}

// For each symbol that state grows along, its bound and the bytes of that state once it is full.
Report growing_report(const Graph& graph) {
  Report report = Report::object();
  for (const Growth& growth : graph.signature.growths) {
    const Type& type = graph.inputs[graph.signature.inputs[growth.tensor.input].first]->type;
    Report& entry = report[growth.symbol.name];
    if (entry.is_null()) entry = {{"bound", growth.symbol.range.max}, {"bytes", 0}};
    entry["bytes"] = entry["bytes"].get<std::int64_t>() + max_byte_size(type);
  }
  return report;
}

// What compiling finds out, as far as it gets.
struct Findings {
  Trace trace;
  bool inferred = false;  // else outputs that inference did not reach are as the file declares them
  Report growing = Report::object();
  std::optional<Streaming> streaming;
  Report multiply_adds;
  Report arena_bytes;
  Report footprint = Report::object();
  std::string advice;  // how to learn what is still unknown
  std::string error;   // why the model cannot run
};

Findings try_to_compile(const Session& session, const std::optional<Feeds>& feeds) {
  const Options& options = session.options();
  Findings found;
  try {
    Graph graph = specialize(session.model(), options, feeds ? &*feeds : nullptr, &found.trace);
    found.inferred = true;
    found.streaming = graph.signature.streaming;
    found.growing = growing_report(graph);
    graph = optimize(std::move(graph), options);
    found.multiply_adds = dim_report(count_multiply_adds(graph));
    const Program program = lower(graph, Target{session.backend().kernels(), options});
    found.arena_bytes = program.arena_size;
    if (options.target != &kernels::kDefaultProfile) found.footprint = footprint_of(program);
  } catch (const Error& error) {
    // The model may still run, since a run knows its inputs.
    const bool is_undecided = error.kind() == Error::Kind::undecided;
    if (is_undecided && !feeds) found.advice = advice_on_bounds(session);
    if (found.advice.empty()) (is_undecided ? found.advice : found.error) = error.what();
  }
  return found;
}

Report model_report(const Session& session, const Findings& found, bool lists_nodes) {
  const Model& model = session.model();
  Report inputs = Report::array(), defaulted = Report::array(), outputs = Report::array();
  for (std::size_t i = 0; i < model.inputs.size(); ++i) {
    const Declaration& input = model.inputs[i];
    if (input.default_value && !input.is_variable) continue;
    (input.default_value ? defaulted : inputs)
        .push_back(
            port_report(as_fed(input, session.options()), model.graph.inputs[i], found.trace));
  }
  for (std::size_t i = 0; i < model.outputs.size(); ++i) {
    outputs.push_back(port_report(model.outputs[i], model.graph.outputs[i], found.trace));
  }
  Census census(model, found.trace, lists_nodes);
  Report report = {{"producer", model.producer},
                   {model.version.name, model.version.number},
                   {"inputs", inputs},
                   {"outputs", outputs},
                   {"inferred", found.inferred},
                   {"operators", census.operators},
                   {"parameters", census.parameters},
                   {"parameter_bytes", census.parameter_bytes},
                   {"multiply_adds", found.multiply_adds},
                   {"arena_bytes", found.arena_bytes},
                   {"unsupported", model.unsupported},
                   {"advice", text_or_null(found.advice)},
                   {"error", text_or_null(found.error)}};
  report.update(found.footprint);
  if (!defaulted.empty()) report["inputs_with_defaults"] = defaulted;
  for (const auto& [name, type, initial] : model.variables) {
    report["variables"].push_back({{"name", name}, {"type", to_string(type)}});
  }
  if (!found.growing.empty()) report["growing_state"] = found.growing;
  if (found.streaming) report["streaming"] = streaming_report(*found.streaming);
  if (const auto& stft = session.options().stft) report["stft_delay"] = stft->delay();
  if (lists_nodes) report["nodes"] = std::move(census.nodes);
  return report;
}

// ---- Printing ----

void print_section(std::string_view heading, const Table& rows) {
  fmt::print("\n{}\n", heading);
  print_table(rows, "  ");
}

Table port_rows(const Report& ports) {
  Table rows;
  for (const Report& port : ports) rows.push_back({text_of(port["name"]), text_of(port["type"])});
  return rows;
}

std::string types_of(const Report& operands) {
  std::vector<std::string> types;
  for (const Report& x : operands) types.push_back(x["type"].is_null() ? "?" : text_of(x["type"]));
  return join(types);
}

Table node_rows(const Report& nodes) {
  Table rows;
  for (const Report& node : nodes) {
    const bool is_nameless = node["name"] == "" && !node["outputs"].empty();
    rows.push_back({fmt::format("{:{}}{}", "", 2 * node["depth"].get<int>(), text_of(node["op"])),
                    text_of(is_nameless ? node["outputs"][0]["name"] : node["name"]),
                    fmt::format("{} -> {}", types_of(node["inputs"]), types_of(node["outputs"]))});
  }
  return rows;
}

Table footprint_rows(const Report& footprint) {
  const std::int64_t weights = footprint["weights_bytes"], ram = footprint["ram_bytes"];
  const std::int64_t stack = footprint["stack_bytes"];
  Table rows = {
      {"Weights", format_bytes(weights)},
      {"RAM", fmt::format("at most {}: {} of scratch, state, inputs and outputs, and the stack",
                          format_bytes(ram), format_bytes(ram - stack))},
      {"Stack", "at most " + format_bytes(stack)}};
  if (footprint.contains("flash_bytes")) {
    const std::int64_t flash = footprint["flash_bytes"];
    rows.insert(rows.begin() + 1,
                {"Flash", fmt::format("about {}: the weights, and an estimated {} of code",
                                      format_bytes(flash), format_bytes(flash - weights))});
  }
  return rows;
}

void print_model(const Model& model, const Findings& found, const Report& report,
                 const Flags& flags) {
  fmt::print("{}: {} {}{}\n", printable(flags.model), model.version.name, model.version.number,
             model.producer.empty() ? "" : ", made by " + printable(model.producer));
  print_section("Inputs", port_rows(report["inputs"]));
  if (report.contains("inputs_with_defaults")) {
    print_section("Inputs with defaults", port_rows(report["inputs_with_defaults"]));
  }
  print_section(found.inferred ? "Outputs" : "Outputs (as declared, where inference stopped short)",
                port_rows(report["outputs"]));
  if (report.contains("variables")) print_section("Variables", port_rows(report["variables"]));

  Table operators;
  std::int64_t nodes = 0;
  for (const auto& [name, count] : report["operators"].items()) {
    operators.push_back({printable(name), count.dump()});
    nodes += count.get<std::int64_t>();
  }
  print_section(fmt::format("Operators ({} nodes)", nodes), operators);
  if (flags.nodes) print_section("Nodes", node_rows(report["nodes"]));

  const Report& cost = found.multiply_adds;
  fmt::print("\n");
  print_table(
      {{"Parameters", fmt::format("{} ({})", report["parameters"].dump(),
                                  format_bytes(report["parameter_bytes"]))},
       {"Multiply-adds", cost.is_null()     ? "unknown"
                         : cost.is_string() ? text_of(cost)
                                            : cost.dump()},
       {"Arena", found.arena_bytes.is_null() ? "unknown" : format_bytes(found.arena_bytes)}});
  if (!found.footprint.empty()) print_section("On its target", footprint_rows(found.footprint));
  for (const auto& [symbol, growth] : found.growing.items()) {
    const std::int64_t bound = growth["bound"], bytes = growth["bytes"];
    fmt::print("State grows along {} to {} positions: {} each, {} in all\n", quote(symbol), bound,
               format_bytes(bytes / bound), format_bytes(bytes));
  }
  if (found.streaming) fmt::print("Streams {}\n", to_string(*found.streaming));
  if (report.contains("stft_delay")) {
    fmt::print("The output lags by {} samples\n", report["stft_delay"].dump());
  }
  if (!found.advice.empty()) fmt::print("  {}\n", found.advice);
  if (!model.unsupported.empty())
    fmt::print("\nUnsupported\n  {}\n", join(model.unsupported, "\n  "));
}

}  // namespace

int info_command(const Flags& flags) {
  const auto session = load_session(flags.model, flags);
  const Findings found = try_to_compile(*session, gather_feeds_if_given(*session, flags));
  const Report report = model_report(*session, found, flags.nodes);
  flags.json ? print_json(report) : print_model(session->model(), found, report, flags);
  if (!found.error.empty()) invalid("{}: {}", printable(flags.model), found.error);
  return kExitSuccess;
}

}  // namespace nnc
