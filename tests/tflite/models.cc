#include "tests/tflite/models.h"

#include <flatbuffers/idl.h>

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>

#include "importers/load.h"
#include "io/files.h"
#include "tests/support/paths.h"

namespace nnc::test {
namespace {

using Json = nlohmann::ordered_json;

Json take(Json& object, const std::string& key, const Json& fallback = {}) {
  Json value = object.value(key, fallback);
  object.erase(key);
  return value;
}

Json spelled_tensor(const std::string& name, Json tensor, Json& model) {
  const std::map<std::string, DType> types{{"FLOAT32", DType::float32},
                                           {"INT8", DType::int8},
                                           {"INT32", DType::int32},
                                           {"INT64", DType::int64}};
  if (!tensor.contains("name")) tensor["name"] = name;
  if (const Json scale = take(tensor, "scale"); !scale.is_null()) {
    tensor["quantization"] = {{"scale", {scale}}, {"zero_point", {take(tensor, "zero", 0)}}};
  }
  if (const Json values = take(tensor, "values"); !values.is_null()) {
    const Tensor data =
        Tensor::from_doubles(types.at(tensor.value("type", "FLOAT32")), {std::ssize(values)},
                             values.get<std::vector<double>>());
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(data.data());
    tensor["buffer"] = model["buffers"].size();
    model["buffers"].push_back({{"data", std::vector(bytes, bytes + data.byte_size())}});
  }
  return tensor;
}

Json spelled_subgraph(const Json& given, Json& model) {
  Json graph{{"tensors", Json::array()}, {"operators", Json::array()}};
  std::map<std::string, int> numbers{{"", -1}};
  for (const auto& [name, tensor] : given["tensors"].items()) {
    numbers[name] = static_cast<int>(graph["tensors"].size());
    graph["tensors"].push_back(spelled_tensor(name, tensor, model));
  }
  const auto numbered = [&](Json names) {
    for (Json& name : names) name = name.is_string() ? Json(numbers.at(name)) : name;
    return names.is_null() ? Json::array() : names;
  };
  for (const char* ports : {"inputs", "outputs"})
    graph[ports] = numbered(given.value(ports, Json()));
  for (Json op : given.value("operators", Json::array())) {
    const std::string name = take(op, "op");
    const bool is_custom =
        std::ranges::any_of(name, [](unsigned char c) { return std::islower(c); });
    Json spelled{{"opcode_index", model["operator_codes"].size()},
                 {"inputs", numbered(take(op, "in"))},
                 {"outputs", numbered(take(op, "out"))}};
    model["operator_codes"].push_back(
        {{"builtin_code", is_custom ? "CUSTOM" : name}, {"custom_code", name}});
    for (const auto& [table, fields] : op.items()) {
      spelled["builtin_options_type"] = table;
      spelled["builtin_options"] = fields;
    }
    graph["operators"].push_back(spelled);
  }
  return graph;
}

}  // namespace

std::string tflite_bytes(const std::vector<std::string>& subgraphs, const std::string& more) {
  Json model = Json::parse(R"({"version": 3, "buffers": [{}], "operator_codes": []})");
  model.update(Json::parse(more));
  for (const std::string& text : subgraphs) {
    Json graph = spelled_subgraph(Json::parse(text), model);
    model["subgraphs"].push_back(std::move(graph));
  }
  flatbuffers::Parser parser;
  if (!parser.Parse(read_file(source_dir() + "/importers/tflite/schema.fbs").c_str()) ||
      !parser.Parse(model.dump().c_str())) {
    throw std::logic_error(parser.error_);
  }
  return {reinterpret_cast<const char*>(parser.builder_.GetBufferPointer()),
          parser.builder_.GetSize()};
}

std::shared_ptr<const Model> tflite_model(const std::vector<std::string>& subgraphs,
                                          const Limits& limits) {
  return std::make_shared<const Model>(load_model_bytes(tflite_bytes(subgraphs), limits));
}

Tensor integers(DType dtype, Extents extents, const Extents& values) {
  return Tensor::from_integers(dtype, std::move(extents), values);
}

std::vector<std::string> accumulator() {
  return {R"({
    "tensors": {"x": {"shape": [2]}, "handle": {"type": "RESOURCE"}, "before": {"shape": [2]},
                "sum": {"shape": [2]}},
    "inputs": ["x"], "outputs": ["sum"],
    "operators": [
      {"op": "CALL_ONCE", "CallOnceOptions": {"init_subgraph_index": 1}},
      {"op": "VAR_HANDLE", "out": ["handle"], "VarHandleOptions": {"shared_name": "total"}},
      {"op": "READ_VARIABLE", "in": ["handle"], "out": ["before"]},
      {"op": "ADD", "in": ["before", "x"], "out": ["sum"]},
      {"op": "ASSIGN_VARIABLE", "in": ["handle", "sum"]}]})",
          R"({
    "tensors": {"handle": {"type": "RESOURCE"}, "start": {"shape": [2], "values": [10, 20]}},
    "operators": [
      {"op": "VAR_HANDLE", "out": ["handle"], "VarHandleOptions": {"shared_name": "total"}},
      {"op": "ASSIGN_VARIABLE", "in": ["handle", "start"]}]})"};
}

}  // namespace nnc::test
