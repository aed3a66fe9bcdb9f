#include "importers/onnx/node_reader.h"

#include <algorithm>
#include <array>

namespace nnc::importer {
namespace {

constexpr std::size_t kLongestDrawnList = 16;

constexpr std::array<std::string_view, std::variant_size_v<SourceAttribute::Value>> kKindNames = {
    "an integer",         "a float",          "a string",          "a tensor", "a graph", "a type",
    "a list of integers", "a list of floats", "a list of strings",
};

std::string draw(std::int64_t value) { return std::to_string(value); }
std::string draw(float value) { return fmt::format("{}", value); }
std::string draw(const std::string& value) { return printable(value); }
std::string draw(const Tensor& value) { return to_string(value); }
std::string draw(const Declaration& value) { return to_string(value); }
std::string draw(const Subgraph&) { return {}; }

template <class T>
std::string draw(const std::vector<T>& values) {
  if (values.size() > kLongestDrawnList) return fmt::format("[{} values]", values.size());
  return "[" + join(values, ", ", [](const T& value) { return draw(value); }) + "]";
}

}  // namespace

bool NodeReader::has(std::string_view name) const {
  return std::ranges::count(node_.attributes, name, &SourceAttribute::name) > 0;
}

void NodeReader::ignore(std::string_view name) {
  for (SourceAttribute& attribute : node_.attributes) attribute.is_read |= attribute.name == name;
}

const SourceAttribute::Value* NodeReader::take(std::string_view name,
                                               const SourceAttribute::Value& like) {
  const auto found = std::ranges::find(node_.attributes, name, &SourceAttribute::name);
  if (found == node_.attributes.end()) return nullptr;
  found->is_read = true;
  if (found->value.index() == like.index()) return &found->value;
  invalid("attribute {} must be {}, but is {}", quote(name), kKindNames[like.index()],
          kKindNames[found->value.index()]);
}

bool NodeReader::flag(std::string_view name, bool fallback) {
  const std::int64_t value = integer(name, fallback ? 1 : 0);
  if (value != 0 && value != 1) invalid("attribute {} must be 0 or 1, not {}", quote(name), value);
  return value == 1;
}

std::optional<DType> NodeReader::dtype(std::string_view name) {
  const std::int64_t code = integer(name, 0);
  if (code == 0) return std::nullopt;
  return to_dtype(code);
}

std::size_t NodeReader::choose(std::string_view name,
                               const std::vector<std::string_view>& spellings) {
  const std::string value = find<std::string>(name).value_or(std::string(spellings.front()));
  const auto found = std::ranges::find(spellings, value);
  if (found != spellings.end()) return found - spellings.begin();
  unsupported("attribute {} is {}, but must be one of {}", quote(name), quote(value),
              join(spellings));
}

NodeReader NodeReader::with_capture(const std::vector<Subgraph>& subgraphs) const {
  SourceNode wider = node_;
  ++wider.captures;
  auto next = subgraphs.begin();
  for (SourceAttribute& attribute : wider.attributes) {
    if (std::holds_alternative<Subgraph>(attribute.value)) attribute.value = *next++;
  }
  return NodeReader(std::move(wider));
}

void NodeReader::expect_all_read() const {
  for (const SourceAttribute& attribute : node_.attributes) {
    if (attribute.is_read) continue;
    unsupported("attribute {} is unknown at opset {}", quote(attribute.name), opset());
  }
}

std::vector<Attribute> NodeReader::drawn_attributes() const {
  std::vector<Attribute> drawn;
  for (const auto& [name, value, is_read] : node_.attributes) {
    const Subgraph* subgraph = std::get_if<Subgraph>(&value);
    drawn.push_back({name, std::visit([](const auto& held) { return draw(held); }, value),
                     subgraph != nullptr ? *subgraph : nullptr});
  }
  return drawn;
}

}  // namespace nnc::importer
