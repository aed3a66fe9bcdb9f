#include "importers/onnx/importer.h"

#include "importers/onnx/gradient_bodies.h"
#include "importers/onnx/graph_importer.h"
#include "importers/onnx/model_parser.h"

namespace nnc::importer {
namespace {

// Before it, every initializer had to be listed as an input, so that listing meant nothing.
constexpr std::int64_t kFirstIrVersionWithDefaults = 4;
// Before it, a file named no opset, and meant the first.
constexpr std::int64_t kFirstIrVersionWithOpsets = 3;
constexpr std::int64_t kNewestMlOpset = 5;

// The inputs that a caller gives. Those that have a default come last.
std::vector<const onnx::ValueInfoProto*> model_inputs(const onnx::ModelProto& proto) {
  const NameSet initializers = initializer_names(proto.graph());
  std::vector<const onnx::ValueInfoProto*> inputs;
  for (const auto& input : proto.graph().input()) {
    if (!initializers.contains(input.name())) inputs.push_back(&input);
  }
  if (proto.ir_version() < kFirstIrVersionWithDefaults) return inputs;
  for (const auto& input : proto.graph().input()) {
    if (initializers.contains(input.name())) inputs.push_back(&input);
  }
  return inputs;
}

Declaration declare_input(const onnx::ValueInfoProto& input, const Model& model) {
  try {
    return to_declaration(input.name(), input.type());
  } catch (const Error& error) {
    std::string message = error.what();
    for (const std::string& refusal : model.unsupported) message += "; " + refusal;
    throw Error(error.kind(), message).within("input " + quote(input.name()));
  }
}

// What a file says about an output is a hint, so one that makes no sense is dropped.
Declaration declare_output(const onnx::ValueInfoProto& output) {
  try {
    return to_declaration(output.name(), output.type());
  } catch (const Error&) {
    return {.name = output.name()};
  }
}

// A ZipMap's output is the tensor that it takes, with its labels as keys.
void declare_maps(const onnx::GraphProto& graph, std::vector<Declaration>& outputs) {
  const auto is_zip_map = [](const onnx::NodeProto& node) { return node.op_type() == "ZipMap"; };
  if (std::ranges::none_of(graph.node(), is_zip_map)) return;
  std::map<std::string, Tensor> keys;
  for (const onnx::NodeProto* node : execution_order(graph)) {
    if (node->input().empty() || node->output().empty()) continue;
    if (node->op_type() == "Identity" && keys.contains(node->input(0))) {
      keys[node->output(0)] = keys[node->input(0)];
    }
    if (!is_zip_map(*node)) continue;
    for (const onnx::AttributeProto& list : node->attribute()) {
      if (const int count = list.strings_size(); count > 0) {
        keys[node->output(0)] =
            Tensor::from_strings({count}, {list.strings().begin(), list.strings().end()});
      } else if (!list.ints().empty()) {
        keys[node->output(0)] = Tensor::from_integers(
            DType::int64, {list.ints_size()}, Extents(list.ints().begin(), list.ints().end()));
      }
    }
  }
  for (Declaration& output : outputs) {
    const auto found = keys.find(output.name);
    if (found == keys.end()) continue;
    output = {.name = output.name,
              .dtype = DType::float32,
              .shape = Shape{Dim(Symbol{""}), found->second.size()},
              .keys = found->second};
  }
}

void read_defaults(const onnx::GraphProto& graph, TensorReader& tensors, Model& model) {
  std::map<std::string_view, Declaration*> inputs;
  for (Declaration& input : model.inputs) inputs[input.name] = &input;
  for_each_initializer(graph, [&](const std::string& name, const auto& proto) {
    if (!inputs.contains(name)) return;
    inputs[name]->default_value =
        about("initializer " + quote(name), [&] { return tensors.read(proto); });
  });
}

Opsets model_opsets(const onnx::ModelProto& proto) {
  if (!proto.opset_import().empty()) return with_imports({}, proto.opset_import());
  if (proto.ir_version() < kFirstIrVersionWithOpsets) return {{"", 1}};
  invalid("the model names no opset, so the file may be truncated");
}

// Most operators stay as they are from one opset to the next, and a new attribute is still refused.
void note_newer_opsets(const Opsets& opsets, std::vector<std::string>& notes) {
  for (const auto& [domain, newest] : Opsets{{"", kNewestOpset}, {"ai.onnx.ml", kNewestMlOpset}}) {
    if (!opsets.contains(domain) || opsets.at(domain) <= newest) continue;
    notes.push_back(
        fmt::format("opset {}{} is newer than nnc knows, so its operators run as in opset {}",
                    opsets.at(domain), domain.empty() ? "" : " of " + domain, newest));
  }
}

// How deep in subgraphs a parse that failed had come.
std::int64_t last_depth(const onnx::GraphProto& graph) {
  if (graph.node().empty() || graph.node().rbegin()->attribute().empty()) return 0;
  return 1 + last_depth(graph.node().rbegin()->attribute().rbegin()->g());
}

void parse_model(const FileContents& file, onnx::ModelProto& proto) {
  // Three messages make a level, so the parser gives up soon after this.
  constexpr std::int64_t kDeepestGraph = kDeepestMessage / 3 - 10;
  if (file.bytes.size() < kLongestMessage && parse_without_weights(file, proto)) return;
  if (last_depth(proto.graph()) <= kDeepestGraph) refuse_message(file.bytes, "an ONNX model");
  over_limit("graphs nest more than {} deep, which no --max-nesting allows", kDeepestGraph);
}

}  // namespace

Model read_onnx(const FileContents& file, ExternalFiles& beside, const Limits& limits) {
  onnx::ModelProto proto;
  parse_model(file, proto);
  if (!proto.has_graph()) refuse_message(file.bytes, "an ONNX model");
  if (proto.graph().output().empty()) invalid("the model's graph has no outputs");
  const Opsets opsets = model_opsets(proto);
  add_gradient_bodies(*proto.mutable_graph(), limits);

  GraphImporter graphs(limits, beside, file);
  for (const auto& function : proto.functions()) graphs.add_function(function);
  const auto inputs = model_inputs(proto);
  Names input_names;
  for (const auto* input : inputs) input_names.push_back(input->name());

  Model model;
  model.graph = graphs.import_graph(proto.graph(), input_names, opsets);
  model.unsupported = graphs.refusals();
  model.functions = graphs.function_bodies();
  for (const auto* input : inputs) model.inputs.push_back(declare_input(*input, model));
  read_defaults(proto.graph(), graphs.tensors(), model);
  for (const auto& output : proto.graph().output()) model.outputs.push_back(declare_output(output));
  declare_maps(proto.graph(), model.outputs);
  for (const auto& entry : proto.metadata_props()) model.metadata[entry.key()] = entry.value();
  model.producer = proto.producer_name();
  if (!proto.producer_version().empty()) model.producer += " " + proto.producer_version();
  model.version = {"opset", opsets.contains("") ? opsets.at("") : 0};
  note_newer_opsets(opsets, model.notes);
  return model;
}

}  // namespace nnc::importer
