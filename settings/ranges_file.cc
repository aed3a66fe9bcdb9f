#include "settings/ranges_file.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "core/ir/ops.h"
#include "io/files.h"

namespace nnc {
namespace {

using Json = nlohmann::json;

constexpr char kFormat[] = "nnc ranges";
constexpr int kVersion = 1;
constexpr std::size_t kMostBytes = std::size_t{256} << 20;

// ---- What the file says of the model

void for_each_graph(const Graph& graph, const std::function<void(const Graph&)>& visit) {
  visit(graph);
  for (const auto& node : graph.nodes()) {
    for (const Subgraph& inner : node->op.subgraphs()) for_each_graph(*inner, visit);
  }
}

void for_each_graph(const Model& model, const std::function<void(const Graph&)>& visit) {
  for_each_graph(model.graph, visit);
  for (const Subgraph& body : model.functions) for_each_graph(*body, visit);
}

// A hash of the weights, and of each operator with its attributes and inputs. Users keep it in
// their files, so it takes nothing that depends on how nnc expands an operator.
std::string fingerprint(const Model& model) {
  std::string text;
  const auto add_tensor = [&](const std::optional<Tensor>& tensor) {
    if (!tensor || tensor->dtype() == DType::string) return;
    text += fmt::format("{:x};", tensor->digest()[0]);
  };
  for (const Declaration& input : model.inputs) add_tensor(input.default_value);
  for_each_graph(model, [&](const Graph& graph) {
    for (const auto& node : graph.nodes()) {
      for (const Origin& origin : node->origins) text += origin.op_type + ";";
      if (const auto* source = node->op.as<Composite>()) {
        for (const Attribute& attribute : source->source_attributes) text += attribute.text + ";";
      }
      for (const Value* input : node->inputs) {
        if (input == nullptr) continue;
        text += input->name + ";";
        add_tensor(input->constant);
      }
    }
  });
  return fmt::format("{:016x}",
                     Tensor::borrow(DType::uint8, {std::ssize(text)}, text.data()).digest()[0]);
}

std::vector<std::string> variable_names(const Graph& graph) {
  std::vector<std::string> names;
  for (const auto& value : graph.values()) {
    if (!value->name.empty() && !value->constant) names.push_back(value->name);
  }
  return names;
}

std::vector<std::string> tensor_names(const Model& model) {
  std::vector<std::string> names;
  std::set<std::string> seen;
  for_each_graph(model, [&](const Graph& graph) {
    std::ranges::copy_if(variable_names(graph), std::back_inserter(names),
                         [&](const std::string& name) { return seen.insert(name).second; });
  });
  return names;
}

// ---- Reading

Json parse_json(std::string_view text) {
  constexpr int kDeepest = 3;
  std::vector<std::set<std::string>> keys;  // of each object that is open
  const auto check = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > kDeepest) invalid("it nests deeper than the files that `nnc calibrate` writes");
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event == Json::parse_event_t::key && !keys.back().insert(parsed.get<std::string>()).second)
      invalid("{} is there twice", quote(parsed.get<std::string>()));
    return true;
  };
  try {
    return Json::parse(text, check, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception& exception) {
    const std::string_view message = exception.what();  // "[json.exception.ID] message"
    invalid("it is not JSON with finite numbers: {}",
            printable(message.substr(message.find("] ") + 2)));
  }
}

const Json& field(const Json& object, const char* name) {
  if (!object.contains(name)) invalid("\"{}\" is missing", name);
  return object.at(name);
}

void expect_only(const Json& object, const std::vector<std::string>& names) {
  if (!object.is_object()) invalid("expected {{...}}, found {}", printable(object.dump()));
  for (const auto& item : object.items()) {
    if (std::ranges::count(names, item.key()) > 0) continue;
    invalid("there is no field {}; they are {}", quote(item.key()), join(names));
  }
}

float read_bound(const Json& entry, const char* name) {
  const Json& bound = field(entry, name);
  const auto value = bound.is_number() ? static_cast<float>(bound.get<double>())
                                       : std::numeric_limits<float>::quiet_NaN();
  if (std::isfinite(value)) return value;
  invalid("\"{}\" must be a finite float32 number, but is {}", name, printable(bound.dump()));
}

TensorRange read_entry(const Json& entry) {
  expect_only(entry, {"min", "max", "bits"});
  TensorRange range;
  if (entry.contains("bits")) {
    const Json& bits = entry.at("bits");
    if (bits != 8 && bits != 16 && bits != TensorRange::kFloatBits)
      invalid("\"bits\" must be 8, 16 or 32, but is {}", printable(bits.dump()));
    range.bits = bits.get<int>();
  }
  if (range.bits == TensorRange::kFloatBits && entry.size() == 1) return range;
  range.min = read_bound(entry, "min");
  range.max = read_bound(entry, "max");
  if (range.min > range.max) invalid("\"min\" is {}, above \"max\", {}", range.min, range.max);
  return range;
}

void check_heading(const Json& file, const Model& model) {
  if (!file.contains("format") || file.at("format") != kFormat)
    invalid(R"(it lacks "format": "{}", which `nnc calibrate` writes)", kFormat);
  const Json& version = field(file, "version");
  if (!version.is_number()) invalid("\"version\" must be a number");
  if (version != kVersion) {
    unsupported("its version is {}, and this nnc reads version {}; calibrate again",
                printable(version.dump()), kVersion);
  }
  expect_only(file, {"format", "version", "model", "tensors"});
  if (field(file, "model") != fingerprint(model)) {
    invalid("it was made for another model, or for other weights; run `nnc calibrate` on this one");
  }
}

}  // namespace

std::string format_ranges(const Ranges& ranges, const Model& model) {
  std::vector<std::string> lines;
  for (const std::string& name : tensor_names(model)) {
    const auto found = ranges.tensors.find(name);
    if (found == ranges.tensors.end()) continue;
    const auto& [min, max, bits] = found->second;
    std::vector<std::string> fields;
    if (std::isfinite(min) && std::isfinite(max))  // Adding zero drops the sign of a zero.
      fields.push_back(fmt::format(R"("min": {}, "max": {})", min + 0.0F, max + 0.0F));
    if (bits) fields.push_back(fmt::format(R"("bits": {})", *bits));
    lines.push_back(fmt::format("    {}: {{{}}}", Json(printable(name)).dump(), join(fields)));
  }
  return fmt::format(R"({{
  "format": "{}",
  "version": {},
  "model": "{}",
  "tensors": {{
{}
  }}
}}
)",
                     kFormat, kVersion, fingerprint(model), join(lines, ",\n"));
}

Ranges parse_ranges(std::string_view text, const Model& model) {
  const Json file = parse_json(text);
  check_heading(file, model);
  std::multimap<std::string, std::string> names;  // by how the file spells them
  for (const std::string& name : tensor_names(model)) names.emplace(printable(name), name);

  const Json& tensors = field(file, "tensors");
  if (!tensors.is_object()) invalid("\"tensors\" must be {{...}}, with a field for each tensor");
  Ranges ranges;
  for (const auto& item : tensors.items()) {
    const auto name = names.find(item.key());
    if (name == names.end()) invalid("the model has no tensor {}", quote(item.key()));
    ranges.tensors[name->second] =
        about("tensor " + quote(item.key()), [&] { return read_entry(item.value()); });
  }
  for (const std::string& name : variable_names(model.graph)) {
    if (!ranges.tensors.contains(name)) ranges.missing.insert(name);
  }
  return ranges;
}

Ranges read_ranges(const std::string& file_or_text, const Model& model) {
  const bool is_text = file_or_text.find(Json(kFormat).dump()) != std::string::npos;
  return about(is_text ? "--ranges" : "--ranges " + quote(file_or_text), [&] {
    if (is_text) return parse_ranges(file_or_text, model);
    const std::string text = read_rest(open_file(file_or_text).get(), kMostBytes);
    if (text.size() == kMostBytes) over_limit("it has {} MiB or more", kMostBytes >> 20);
    return parse_ranges(text, model);
  });
}

}  // namespace nnc
