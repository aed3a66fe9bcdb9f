#include "importers/openvino/importer.h"

#include <algorithm>
#include <iterator>

#include "importers/openvino/net_reader.h"

namespace nnc::openvino {
namespace {

pugi::xml_document parse_xml(std::string_view bytes) {
  bytes = bytes.substr(0, bytes.find(kWeightsMark));
  pugi::xml_document document;
  const pugi::xml_parse_result result = document.load_buffer(bytes.data(), bytes.size());
  if (result) return document;
  invalid("it is not valid XML, and may be cut short: {} at line {}", result.description(),
          1 + std::ranges::count(bytes.substr(0, result.offset), '\n'));
}

// Nested entries get names such as "model_info/labels".
void read_metadata(pugi::xml_node section, const std::string& prefix, Model& model) {
  constexpr std::size_t kLongestPrefix = 256;
  if (prefix.size() > kLongestPrefix) return;
  for (const pugi::xml_node entry : section.children()) {
    const std::string name = prefix + entry.attribute("name").as_string(entry.name());
    if (entry.attribute("value")) model.metadata[name] = entry.attribute("value").value();
    read_metadata(entry, name + "/", model);
  }
}

}  // namespace

// Without its zero bytes, the start of UTF-16 or UTF-32 reads as ASCII.
bool is_openvino(std::string_view bytes) {
  constexpr std::size_t kLongestPreamble = 1 << 16;
  using namespace std::string_view_literals;
  bytes = bytes.substr(0, kLongestPreamble);
  const std::size_t first = bytes.find_first_not_of(" \t\r\n\xef\xbb\xbf\xfe\xff\0"sv);
  if (first == std::string_view::npos || bytes[first] != '<') return false;
  std::string start;
  std::ranges::remove_copy(bytes, std::back_inserter(start), '\0');
  return start.find("<net") != std::string::npos;
}

Model read_openvino(const importer::FileContents& contents, importer::ExternalFiles& beside,
                    const Limits& limits) {
  const pugi::xml_document document = parse_xml(contents.bytes);
  const pugi::xml_node net = document.child("net");
  if (!net) invalid("it is XML, but no OpenVINO model: its root is not <net>");
  Model model;
  model.version = {"IR", integer_of(net, "version")};
  if (model.version.number != 10 && model.version.number != 11) {
    unsupported("it has version {} of OpenVINO's IR, and nnc reads 10 and 11",
                model.version.number);
  }
  if (net.child("pre-process")) unsupported("<pre-process> is not supported");
  NetReader(WeightFile(contents, beside), limits).read_main(net, model);

  for (const char* section : {"meta_data", "rt_info"}) read_metadata(net.child(section), "", model);
  for (const char* key : {"MO_version", "Runtime_version"}) {
    if (model.metadata.contains(key)) model.producer = "OpenVINO " + model.metadata[key];
  }
  return model;
}

LoneLayer build_layer(std::string_view layer, Builder& builder, const Exprs& inputs) {
  const pugi::xml_document document = parse_xml(layer);
  const pugi::xml_node element = document.child("layer");
  importer::ExternalFiles none;
  NetReader reader(WeightFile({layer}, none), builder.context().options.limits);
  return {element.attribute("id").value(), reader.build_alone(element, builder, inputs)};
}

std::string openvino_manual() {
  std::map<std::string_view, std::string_view> rows = {
      {"Assign", "not inside a body"},
      {"Const", ""},
      {"Parameter", ""},
      {"ReadValue", "of a fixed shape, and not inside a body"},
      {"Result", ""}};
  for (const auto& [key, row] : all_operators()) rows[row.name] = row.notes;
  std::string manual = fmt::format(R"(## OpenVINO

Each operator is read in its versions up to opset{}, unless a note says otherwise. Those of opset13
are also [builders in Python](python.md#building-graphs). See [Formats](formats.md#openvino).

| Operator | Notes |
|---|---|
)",
                                   kLatestOpset);
  for (const auto& [name, notes] : rows) manual += fmt::format("| {} | {} |\n", name, notes);
  return manual;
}

}  // namespace nnc::openvino
