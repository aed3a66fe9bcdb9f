#include "importers/openvino/layer.h"

#include <algorithm>
#include <cctype>
#include <charconv>

namespace nnc::openvino {
namespace {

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

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

template <class Number>
Number parse_number(std::string_view text, std::string_view what) {
  text = trimmed(text);
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) {
    invalid("{} must be {}, but is {}", what,
            std::is_integral_v<Number> ? "a 64-bit integer" : "a number", quote(text));
  }
  return number;
}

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

std::string lower_case(std::string_view text) {
  std::string lower(trimmed(text));
  for (char& letter : lower)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

Words split_list(std::string_view text) {
  if (trimmed(text).empty()) return {};
  Words words(1);
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == ',') {
      words.emplace_back();
    } else {
      words.back() += text.substr(i).starts_with("\\,") ? text[++i] : text[i];
    }
  }
  return words;
}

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
      if (!attributes_.emplace(attribute.name(), attribute.value()).second)
        invalid("it has the attribute {} twice", quote(attribute.name()));
    }
  }
  for (const pugi::xml_node port : layer.child("input").children("port")) {
    if (!input_ports.emplace(integer_of(port, "id"), input_ports.size()).second)
      invalid("it has two input ports with one id");
  }
}

std::optional<std::string> Layer::find(const std::string& name) {
  read_.insert(name);
  const auto found = attributes_.find(name);
  return found == attributes_.end() ? std::nullopt : std::optional(found->second);
}

std::string Layer::text(const std::string& name) {
  const std::optional<std::string> value = find(name);
  if (!value) invalid("it lacks the attribute '{}'", name);
  return *value;
}

std::int64_t Layer::integer(const std::string& name, std::optional<std::int64_t> fallback) {
  return fallback && !find(name) ? *fallback : parse_number<std::int64_t>(text(name), name);
}

double Layer::real(const std::string& name, std::optional<double> fallback) {
  return fallback && !find(name) ? *fallback : parse_number<double>(text(name), name);
}

bool Layer::flag(const std::string& name, std::optional<bool> fallback) {
  if (fallback && !find(name)) return *fallback;
  const std::string word = lower_case(text(name));
  if (word != "true" && word != "1" && word != "false" && word != "0")
    invalid("{} must be true or false, but is {}", name, quote(word));
  return word == "true" || word == "1";
}

DType Layer::dtype(const std::string& name, std::optional<DType> fallback) {
  return fallback && !find(name) ? *fallback : element_type(text(name));
}

Extents Layer::integers(const std::string& name) {
  Extents values;
  for (const std::string& word : split_list(find(name).value_or("")))
    values.push_back(parse_number<std::int64_t>(word, name));
  return values;
}

void Layer::expect_all_read() const {
  for (const auto& [name, value] : attributes_) {
    if (!read_.contains(name)) unsupported("the attribute {} is not supported", quote(name));
  }
}

std::vector<Attribute> Layer::drawn() const {
  std::vector<Attribute> all = bodies;
  for (const auto& [name, value] : attributes_) all.push_back({name, value});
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
