#include "importers/openvino/layer.h"

#include <algorithm>

namespace nnc::openvino {
namespace {

using importer::parse_number, importer::trimmed;

constexpr std::size_t kMostAxes = 64;

struct TypeName {
  std::string_view attribute, port;
  DType dtype;
};

constexpr TypeName kTypeNames[] = {
    {"f32", "fp32", DType::float32},
    {"f16", "fp16", DType::float16},
    {"f64", "fp64", DType::float64},
    {"bf16", "bf16", DType::bfloat16},
    {"boolean", "bool", DType::boolean},
    {"i4", "i4", DType::int4},
    {"i8", "i8", DType::int8},
    {"i16", "i16", DType::int16},
    {"i32", "i32", DType::int32},
    {"i64", "i64", DType::int64},
    {"u4", "u4", DType::uint4},
    {"u8", "u8", DType::uint8},
    {"u16", "u16", DType::uint16},
    {"u32", "u32", DType::uint32},
    {"u64", "u64", DType::uint64},
    {"f8e4m3", "f8e4m3", DType::float8e4m3fn},
    {"f8e5m2", "f8e5m2", DType::float8e5m2},
};

Dim parse_size(std::string_view text) {
  const auto size = [](std::string_view digits, std::int64_t open) {
    if (digits.empty() || digits == "?" || digits == "-1") return open;
    const auto value = parse_number<std::int64_t>(digits, "a dimension");
    if (value < 0) invalid("a dimension is {}", value);
    return value;
  };
  if (text.empty()) invalid("a shape has an empty dimension");
  const std::size_t dots = text.find("..");
  const std::int64_t least = size(text.substr(0, dots), 0);
  const std::int64_t most =
      size(dots == std::string_view::npos ? text : text.substr(dots + 2), Range::kUnbounded);
  if (least == most) return least;
  if (least > std::min(most, Range::kUnbounded)) invalid("no dimension is in {}", quote(text));
  return Dim(Symbol{"", {least, std::min(most, Range::kUnbounded)}});
}

}  // namespace

std::int64_t integer_of(pugi::xml_node element, const char* name,
                        std::optional<std::int64_t> fallback) {
  if (element.attribute(name))
    return parse_number<std::int64_t>(element.attribute(name).value(), name);
  if (!fallback) invalid("<{}> lacks the attribute '{}'", element.name(), name);
  return *fallback;
}

DType element_type(std::string_view name) {
  const std::string lower = lower_case(name);
  for (const TypeName& type : kTypeNames) {
    if (type.attribute == lower || type.port == lower) return type.dtype;
  }
  unsupported("the element type {} is not supported", quote(name));
}

std::optional<Shape> parse_shape(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  if (text == "...") return std::nullopt;
  Shape shape;
  for (const std::string& size : split_list(text)) {
    if (shape.size() == kMostAxes) unsupported("a tensor has more than {} dimensions", kMostAxes);
    shape.push_back(parse_size(trimmed(size)));
  }
  return shape;
}

Layer::Layer(pugi::xml_node layer) : element(layer) {
  for (const pugi::xml_node data : layer.children("data")) {
    for (const pugi::xml_attribute attribute : data.attributes()) {
      add(attribute.name(), attribute.value());
    }
  }
  for (const pugi::xml_node port : layer.child("input").children("port")) {
    if (!input_ports.emplace(integer_of(port, "id"), input_ports.size()).second)
      invalid("it has two input ports with one id");
  }
}

DType Layer::dtype(const std::string& name, std::optional<DType> fallback) {
  return fallback && !find(name) ? *fallback : element_type(text(name));
}

std::vector<Attribute> Layer::drawn() const {
  std::vector<Attribute> all = bodies;
  for (const auto& [name, value] : attributes()) all.push_back({name, value});
  return all;
}

std::int64_t Layer::opset() const {
  const std::string_view version = element.attribute("version").value();
  for (std::int64_t number = 1; number <= kLatestOpset; ++number) {
    if (version == fmt::format("opset{}", number)) return number;
  }
  unsupported("its version is {}, and nnc reads opset1 to opset{}", quote(version), kLatestOpset);
}

}  // namespace nnc::openvino
