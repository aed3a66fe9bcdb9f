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
  std::string text;
  for (const T& value : values) text += (text.empty() ? "" : ", ") + draw(value);
  return "[" + text + "]";
}

}  // namespace

NodeReader::NodeReader(SourceNode node) : node_(std::move(node)), read_(node_.attributes.size()) {}

bool NodeReader::has(std::string_view name) const {
  return std::ranges::count(node_.attributes, name, &SourceAttribute::name) > 0;
}

const SourceAttribute* NodeReader::take(std::string_view name) {
  for (std::size_t i = 0; i < node_.attributes.size(); ++i) {
    if (node_.attributes[i].name != name) continue;
    read_[i] = true;
    return &node_.attributes[i];
  }
  return nullptr;
}

const SourceAttribute::Value* NodeReader::take(std::string_view name,
                                               const SourceAttribute::Value& like) {
  const SourceAttribute* attribute = take(name);
  if (attribute == nullptr) return nullptr;
  if (attribute->value.index() == like.index()) return &attribute->value;
  invalid("attribute {} must be {}, but is {}", quote(name), kKindNames[like.index()],
          kKindNames[attribute->value.index()]);
}

std::int64_t NodeReader::integer(std::string_view name, std::int64_t fallback) {
  return find<std::int64_t>(name).value_or(fallback);
}

float NodeReader::real(std::string_view name, float fallback) {
  return find<float>(name).value_or(fallback);
}

bool NodeReader::flag(std::string_view name, bool fallback) {
  const std::int64_t value = integer(name, fallback ? 1 : 0);
  if (value != 0 && value != 1) invalid("attribute {} must be 0 or 1, not {}", quote(name), value);
  return value == 1;
}

std::string NodeReader::text(std::string_view name, std::string_view fallback) {
  return find<std::string>(name).value_or(std::string(fallback));
}

Extents NodeReader::integers(std::string_view name, Extents fallback) {
  return find<Extents>(name).value_or(std::move(fallback));
}

Floats NodeReader::reals(std::string_view name, Floats fallback) {
  return find<Floats>(name).value_or(std::move(fallback));
}

std::optional<DType> NodeReader::dtype(std::string_view name) {
  const std::int64_t code = integer(name, 0);
  if (code == 0) return std::nullopt;
  return to_dtype(code);
}

std::size_t NodeReader::choose(std::string_view name,
                               const std::vector<std::string_view>& spellings) {
  const std::string value = text(name, spellings.front());
  std::string known;
  for (std::size_t i = 0; i < spellings.size(); ++i) {
    if (spellings[i] == value) return i;
    known += (i == 0 ? "" : ", ") + std::string(spellings[i]);
  }
  unsupported("attribute {} is {}, but must be one of {}", quote(name), quote(value), known);
}

void NodeReader::expect_all_read() const {
  for (std::size_t i = 0; i < read_.size(); ++i) {
    if (read_[i]) continue;
    unsupported("attribute {} is unknown at opset {}", quote(node_.attributes[i].name), opset());
  }
}

std::vector<Attribute> NodeReader::drawn_attributes() const {
  std::vector<Attribute> drawn;
  for (const auto& [name, value] : node_.attributes) {
    const Subgraph* subgraph = std::get_if<Subgraph>(&value);
    drawn.push_back({name, std::visit([](const auto& held) { return draw(held); }, value),
                     subgraph != nullptr ? *subgraph : nullptr});
  }
  return drawn;
}

}  // namespace nnc::importer
