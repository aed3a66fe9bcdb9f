#include "importers/tflite/importer.h"

#include <set>

#include "importers/tflite/graph_importer.h"

namespace nnc::tflite {
namespace {

constexpr unsigned kSchemaVersion = 3;

using PortNames = flatbuffers::Vector<flatbuffers::Offset<schema::TensorMap>>;

const schema::SignatureDef* main_signature(const schema::Model& model) {
  for (std::size_t i = 0; i < count(model.signature_defs()); ++i) {
    if (model.signature_defs()->Get(i)->subgraph_index() == 0)
      return model.signature_defs()->Get(i);
  }
  return nullptr;
}

// A size of -1 in a shape signature is a symbol.
Shape symbolic_shape(const schema::Tensor& tensor) {
  Shape shape = declared_type(tensor).shape;
  if (count(tensor.shape_signature()) != count(tensor.shape())) return shape;
  for (std::size_t axis = 0; axis < count(tensor.shape()); ++axis) {
    if (tensor.shape_signature()->Get(axis) < 0) shape[axis] = Dim(Symbol{});
  }
  return shape;
}

// Each has its name in the signature, or else its tensor's, or else `kind` and its number.
std::vector<Declaration> declare(File& file, const flatbuffers::Vector<int>* ports,
                                 const PortNames* signature, const std::string& kind) {
  std::multimap<std::int64_t, std::string> names;
  for (std::size_t i = 0; i < count(signature); ++i) {
    names.emplace(signature->Get(i)->tensor_index(), file.text(signature->Get(i)->name()));
  }
  std::vector<Declaration> declarations;
  std::set<std::string> taken;
  for (const std::int64_t index : integers(ports)) {
    const schema::Tensor& tensor =
        entry(file.model().subgraphs()->Get(0)->tensors(), index, "tensor");
    Declaration port{.name = file.text(tensor.name()), .alias = file.text(tensor.name())};
    if (const auto named = names.lower_bound(index);
        named != names.end() && named->first == index) {
      port.name = names.extract(named).mapped();
    }
    if (port.name.empty()) port.name = fmt::format("{}_{}", kind, declarations.size());
    while (!taken.insert(port.name).second) port.name += fmt::format("_{}", declarations.size());
    try {
      port.dtype = element_type(tensor.type());
      port.shape = symbolic_shape(tensor);
      file.charge(port.name.size() * port.shape->size());
    } catch (const Error& error) {
      if (kind == "input") throw error.within("input " + quote(port.name));  // outputs are hints
    }
    declarations.push_back(std::move(port));
  }
  return declarations;
}

// Those entries that are short texts.
void read_metadata(File& file, Model& model) {
  constexpr std::size_t kLongestText = 4096;
  for (std::size_t i = 0; i < count(file.model().metadata()); ++i) {
    const schema::Metadata& item = *file.model().metadata()->Get(i);
    std::string_view bytes = file.buffer(item.buffer());
    if (bytes.size() > kLongestText) continue;
    file.charge(bytes.size());
    while (bytes.ends_with('\0')) bytes.remove_suffix(1);
    if (printable(bytes) == bytes) model.metadata[file.text(item.name())] = bytes;
  }
}

}  // namespace

bool is_tflite(std::string_view bytes) {
  return bytes.size() >= 8 && bytes.substr(4, 4) == schema::ModelIdentifier();
}

Model read_tflite(const importer::FileContents& contents, importer::ExternalFiles&,
                  const Limits& limits) {
  const auto file = std::make_shared<File>(contents.bytes, limits);
  const schema::Model& source = file->model();
  if (source.version() != kSchemaVersion) {
    unsupported("the file has version {} of TFLite's schema, and nnc reads version {}",
                source.version(), kSchemaVersion);
  }
  const schema::SubGraph& main = entry(source.subgraphs(), 0, "subgraph");
  if (count(main.outputs()) == 0) invalid("the model's graph has no outputs");

  Model model;
  import_graph(file, limits, model);
  const schema::SignatureDef* signature = main_signature(source);
  try {
    model.inputs =
        declare(*file, main.inputs(), signature ? signature->inputs() : nullptr, "input");
  } catch (const Error& error) {
    std::string message = error.what();
    for (const std::string& refusal : model.unsupported) message += "; " + refusal;
    throw Error(error.kind(), message);
  }
  model.outputs =
      declare(*file, main.outputs(), signature ? signature->outputs() : nullptr, "output");
  if (model.graph.outputs.size() != model.outputs.size() + model.variables.size())
    unsupported("an output is a resource");
  model.producer = file->text(source.description());
  model.version = {"schema", kSchemaVersion};
  read_metadata(*file, model);
  return model;
}

std::string tflite_manual() {
  constexpr std::string_view kWays[] = {"", "integers", "a table; int16 through float32", "a table",
                                        "through float32"};
  std::map<std::string, std::string> rows;
  for (const auto& [code, row] : all_operators()) {
    rows[schema::EnumNameBuiltinOperator(code)] =
        fmt::format("{} | {}", kWays[static_cast<int>(row.integers)], row.notes);
  }
  for (const auto code : structural_operators())
    rows[schema::EnumNameBuiltinOperator(code)] = " | ";
  std::string manual = R"(## TFLite

The second column says how an operator computes on quantized tensors. Where it is empty, their
integers are moved or compared as they are. Every other builtin, custom or Flex operator is refused.
See [Formats](formats.md#tflite).

| Operator | Quantized | Notes |
|---|---|---|
)";
  for (const auto& [name, rest] : rows) manual += fmt::format("| {} | {} |\n", name, rest);
  return manual;
}

}  // namespace nnc::tflite
