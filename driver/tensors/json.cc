#include "driver/tensors/json.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>

#include "driver/system/console.h"

namespace nnc {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kMostAxes = 64;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct SpecialNumber {
  std::string_view word;
  double value;
};

constexpr std::array<SpecialNumber, 3> kSpecialNumbers = {{
    {"NaN", std::numeric_limits<double>::quiet_NaN()},
    {"Infinity", kInfinity},
    {"-Infinity", -kInfinity},
}};

// JSON has no such numbers, so they reach the parser as strings, which is how some programs write
// them anyway.
std::string quote_special_numbers(std::string_view text) {
  std::string result;
  bool in_string = false;
  while (!text.empty()) {
    const auto* special = std::ranges::find_if(kSpecialNumbers, [&](const SpecialNumber& number) {
      return text.starts_with(number.word);
    });
    if (!in_string && special != kSpecialNumbers.end()) {
      result += fmt::format("\"{}\"", special->word);
      text.remove_prefix(special->word.size());
    } else {
      in_string = in_string != (text[0] == '"');
      const std::string_view next = text.substr(0, text[0] == '\\' ? 2 : 1);
      result += next;
      text.remove_prefix(next.size());
    }
  }
  return result;
}

[[noreturn]] void refuse(const Json::exception& exception) {
  const std::string_view message = exception.what();  // "[json.exception.ID] message"
  invalid("it is not JSON: {}", printable(message.substr(message.find("] ") + 2)));
}

// Collects the elements as they are parsed, so that no tree is built.
class TensorCollector final : public Json::json_sax_t {
 public:
  explicit TensorCollector(bool of_strings) : of_strings_(of_strings) {}

  bool boolean(bool value) override { return number_integer(value ? 1 : 0); }
  bool number_integer(std::int64_t value) override {
    return add(static_cast<double>(value), value);
  }
  bool number_unsigned(std::uint64_t value) override {
    needs_unsigned_ = needs_unsigned_ || static_cast<std::int64_t>(value) < 0;
    return add(static_cast<double>(value), static_cast<std::int64_t>(value));
  }
  bool number_float(double value, const std::string&) override { return add(value, std::nullopt); }
  bool string(std::string& text) override {
    if (of_strings_) {
      strings_.push_back(std::move(text));
      return end_element();
    }
    const auto* special = std::ranges::find(kSpecialNumbers, text, &SpecialNumber::word);
    if (special == kSpecialNumbers.end()) unexpected("the string " + quote(text));
    return add(special->value, std::nullopt);
  }

  bool start_array(std::size_t) override {
    if (rank_ && place_.size() >= *rank_) ragged(element(), "a list");
    if (place_.size() == kMostAxes) invalid("its lists are more than {} deep", kMostAxes);
    place_.push_back(0);
    if (extents_.size() < place_.size()) extents_.push_back(kUnknown);
    return true;
  }
  bool end_array() override {
    if (!rank_) rank_ = place_.size();
    const std::int64_t length = place_.back();
    place_.pop_back();
    std::int64_t& extent = extents_[place_.size()];
    if (extent != kUnknown && extent != length) {
      ragged(fmt::format("a list of {}", extent), fmt::format("a list of {}", length));
    }
    extent = length;
    return advance();
  }

  bool null() override { unexpected("null"); }
  bool binary(Json::binary_t&) override { unexpected("binary data"); }
  bool start_object(std::size_t) override { unexpected("an object"); }
  bool key(std::string&) override { return false; }
  bool end_object() override { return false; }
  bool parse_error(std::size_t, const std::string&, const Json::exception& exception) override {
    refuse(exception);
  }

  Tensor take() const {
    if (of_strings_) return Tensor::from_strings(extents_, strings_);
    const bool has_negative = std::ranges::any_of(reals_, [](double value) { return value < 0; });
    if (integers_.size() != reals_.size() || (needs_unsigned_ && has_negative)) {
      return Tensor::from_doubles(DType::float64, extents_, reals_);
    }
    Tensor tensor(needs_unsigned_ ? DType::uint64 : DType::int64, extents_);
    std::ranges::copy(integers_, tensor.as<std::int64_t>().begin());
    return tensor;
  }

 private:
  static constexpr std::int64_t kUnknown = -1;

  bool add(double real, std::optional<std::int64_t> integer) {
    if (of_strings_) unexpected(fmt::format("{}, which needs double quotes", real));
    reals_.push_back(real);
    if (integer) integers_.push_back(*integer);
    return end_element();
  }

  bool end_element() {
    if (!rank_) rank_ = place_.size();
    if (place_.size() != *rank_) ragged("a list", element());
    return advance();
  }

  bool advance() {
    if (!place_.empty()) ++place_.back();
    return true;
  }

  std::string_view element() const { return of_strings_ ? "a string" : "a number"; }
  std::string where() const { return place_.empty() ? "" : " at " + to_string(place_); }

  [[noreturn]] void ragged(std::string_view expected, std::string_view found) const {
    invalid("its lists are ragged: expected {}{}, found {}", expected, where(), found);
  }
  [[noreturn]] void unexpected(std::string_view found) const {
    invalid("expected {} or a list{}, found {}", element(), where(), found);
  }

  bool of_strings_;
  Extents place_;  // the coordinates of the next value
  Extents extents_;
  std::optional<std::size_t> rank_;
  std::vector<double> reals_;
  std::vector<std::int64_t> integers_;
  std::vector<std::string> strings_;
  bool needs_unsigned_ = false;
};

std::string real_text(double value, DType dtype) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  if (value == 0 && std::signbit(value)) return "-0.0";  // "-0" would be an integer
  return dtype == DType::float64 ? fmt::format("{}", value)
                                 : fmt::format("{}", static_cast<float>(value));
}

void append_list(std::span<const std::int64_t> extents, const std::string*& element,
                 std::string& text) {
  if (extents.empty()) {
    text += *element++;
    return;
  }
  text += '[';
  for (std::int64_t i = 0; i < extents[0]; ++i) {
    if (i > 0) text += extents.size() == 1 ? ", " : ",\n";
    append_list(extents.subspan(1), element, text);
  }
  text += ']';
}

std::string dump(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

std::vector<std::string> json_strings(std::vector<std::string> texts) {
  for (std::string& text : texts) {
    try {
      text = Json(text).dump();
    } catch (const Json::exception&) {
      unsupported("JSON cannot hold {}, which is not UTF-8; use --format pb", quote(text));
    }
  }
  return texts;
}

// A list of objects as the list of their values in the order of `keys`. Other JSON stays.
std::string maps_as_lists(std::string_view text, const std::vector<std::string>& keys) {
  const Json maps = Json::parse(quote_special_numbers(text), nullptr, /*allow_exceptions=*/false);
  if (!maps.is_array() || maps.empty() || !maps[0].is_object()) return std::string(text);
  Json rows = Json::array();
  for (const Json& map : maps) {
    Json& row = rows.emplace_back(Json::array());
    for (const std::string& key : keys) {
      if (!map.contains(key) || !map[key].is_primitive()) {
        invalid("object {} has no number for the key {}", rows.size() - 1, quote(key));
      }
      row.push_back(map[key]);
    }
  }
  return rows.dump();
}

Tensor parse_lists(std::string_view text, bool of_strings) {
  if (text.substr(0, 4).find('\0') != std::string_view::npos) {
    invalid("expected UTF-8 text, found UTF-16 or binary data");
  }
  TensorCollector collector(of_strings);
  Json::sax_parse(of_strings ? std::string(text) : quote_special_numbers(text), &collector);
  return collector.take();
}

}  // namespace

Tensor parse_json_tensor(std::string_view text) { return parse_lists(text, false); }

Tensor parse_json_tensor(std::string_view text, const Declaration& declaration) {
  if (declaration.keys) return parse_lists(maps_as_lists(text, declaration.key_texts()), false);
  return parse_lists(text, declaration.dtype == DType::string);
}

std::vector<std::string> element_texts(const Tensor& tensor) {
  std::vector<std::string> texts;
  texts.reserve(tensor.size());
  const DType dtype = tensor.dtype();
  if (is_float(dtype)) {
    for (const double value : tensor.to_doubles()) texts.push_back(real_text(value, dtype));
  } else if (dtype == DType::string) {
    for (const std::string& text : tensor.to_strings()) texts.push_back(fmt::format("{:?}", text));
  } else if (dtype == DType::uint64) {
    for (const auto value : tensor.as<std::uint64_t>()) texts.push_back(std::to_string(value));
  } else if (dtype == DType::boolean) {
    for (const auto value : tensor.to_integers()) texts.emplace_back(value != 0 ? "true" : "false");
  } else {
    for (const auto value : tensor.to_integers()) texts.push_back(std::to_string(value));
  }
  return texts;
}

std::string to_json(const Tensor& tensor) {
  // An empty tensor costs nothing to hold, however many empty lists it takes to write.
  constexpr std::int64_t kMostEmptyLists = 1 << 24;
  const Extents& extents = tensor.extents();
  const Extents outer(extents.begin(), std::ranges::find(extents, 0));
  if (tensor.size() == 0 && product(outer) > kMostEmptyLists) {
    unsupported("{} is too many empty lists for JSON; use --format npy", to_string(tensor));
  }
  const std::vector<std::string> elements =
      tensor.dtype() == DType::string ? json_strings(tensor.to_strings()) : element_texts(tensor);
  const std::string* next = elements.data();
  std::string text;
  append_list(extents, next, text);
  return text + '\n';
}

std::string to_json(const Tensor& tensor, const Declaration& declaration) {
  if (!declaration.keys) return to_json(tensor);
  const std::vector<std::string> keys = json_strings(declaration.key_texts());
  std::vector<std::string> maps, entries;
  for (const std::string& value : element_texts(tensor)) {
    entries.push_back(keys[entries.size()] + ": " + value);
    if (entries.size() == keys.size()) maps.push_back("{" + join(std::exchange(entries, {})) + "}");
  }
  return "[" + join(maps, ",\n") + "]\n";
}

std::vector<IndexEntry> parse_index(std::string_view text) {
  try {
    const Json json = Json::parse(text);
    if (!json.is_object()) invalid("expected an object of tensor names and file names");
    std::vector<IndexEntry> index;
    for (const auto& [name, files] : json.items()) {
      if (files.is_null()) {
        index.push_back({name, Structure::none});
      } else if (files.is_array()) {
        index.push_back({name, Structure::sequence, files.get<std::vector<std::string>>()});
      } else {
        index.push_back({name, Structure::tensor, {files.get<std::string>()}});
      }
    }
    return index;
  } catch (const Json::exception& exception) {
    refuse(exception);
  }
}

std::string to_json(const std::vector<IndexEntry>& index) {
  std::vector<std::string> lines;
  for (const IndexEntry& entry : index) {
    Json files;
    if (entry.structure == Structure::tensor) files = entry.files[0];
    if (entry.structure == Structure::sequence) files = entry.files;
    lines.push_back(fmt::format("  {}: {}", dump(entry.name), dump(files)));
  }
  return "{\n" + join(lines, ",\n") + "\n}\n";
}

}  // namespace nnc
