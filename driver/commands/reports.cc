#include "driver/commands/reports.h"

#include <nlohmann/json.hpp>

namespace nnc {
namespace {

using Json = nlohmann::ordered_json;

template <class T, class Convert>
Json list_of(const std::vector<T>& items, Convert convert) {
  Json list = Json::array();
  for (const T& item : items) list.push_back(convert(item));
  return list;
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json dim_json(const Dim& dim) {
  return dim.is_constant() ? Json(dim.value()) : Json(to_string(dim));
}

Json port_json(const Declaration& port) {
  return {{"name", port.name},
          {"type", to_string(port)},
          {"dtype", port.dtype ? Json(to_string(*port.dtype)) : Json()},
          {"shape", port.shape ? list_of(*port.shape, dim_json) : Json()}};
}

Json operand_json(const ModelReport::Operand& operand) {
  return {{"name", operand.name}, {"type", text_or_null(operand.type)}};
}

Json node_json(const ModelReport::Node& node) {
  return {{"name", node.origin.name},
          {"op", node.origin.op_type},
          {"depth", node.depth},
          {"inputs", list_of(node.inputs, operand_json)},
          {"outputs", list_of(node.outputs, operand_json)}};
}

Json call_json(const BenchReport::Call& call) {
  return {{"kernel", call.kernel}, {"gemm", text_or_null(call.gemm)},
          {"origin", call.origin}, {"shapes", call.shapes},
          {"calls", call.calls},   {"us", call.us}};
}

std::string dump(const Json& json) {
  return json.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) + '\n';
}

Json streaming_json(const Streaming& streaming) {
  return {{"symbol", streaming.time.name},
          {"steps", streaming.steps},
          {"delay", streaming.delay},
          {"state_bytes", streaming.state_bytes}};
}

}  // namespace

std::string to_json(const ModelReport& report, bool with_nodes) {
  Json json = {{"producer", report.producer},
               {report.version.name, report.version.number},
               {"inputs", list_of(report.inputs, port_json)},
               {"outputs", list_of(report.outputs, port_json)},
               {"inferred", report.inferred},
               {"operators", report.operators},
               {"parameters", report.parameters},
               {"parameter_bytes", report.parameter_bytes},
               {"multiply_adds", report.multiply_adds ? dim_json(*report.multiply_adds) : Json()},
               {"arena_bytes", report.arena_bytes ? Json(*report.arena_bytes) : Json()},
               {"unsupported", report.unsupported},
               {"advice", text_or_null(report.advice)},
               {"error", text_or_null(report.error)}};
  if (report.streaming) json["streaming"] = streaming_json(*report.streaming);
  if (with_nodes) json["nodes"] = list_of(report.nodes, node_json);
  return dump(json);
}

std::string to_json(const BenchReport& report) {
  Json json = {{"median_us", report.median_us}, {"p99_us", report.p99_us},
               {"min_us", report.min_us},       {"mean_us", report.mean_us},
               {"load_ms", report.load_ms},     {"memory_mib", report.memory_mib},
               {"runs", report.runs},           {"isa", report.isa},
               {"threads", report.threads}};
  if (report.streaming) json["streaming"] = streaming_json(*report.streaming);
  if (report.profile) json["profile"] = list_of(*report.profile, call_json);
  return dump(json);
}

}  // namespace nnc
