// One node of an ONNX file as an operator's importer sees it, free of Protobuf.
//
// It remembers which attributes were read, because one that nobody read is an error.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "core/ir/graph.h"

namespace nnc::importer {

using Floats = std::vector<float>;
using Strings = std::vector<std::string>;

// The type that ONNX's TensorProto.DataType numbers so. Complex numbers are refused.
DType to_dtype(std::int64_t code);

struct SourceAttribute {
  using Value = std::variant<std::int64_t, float, std::string, Tensor, Subgraph, Declaration,
                             Extents, Floats, Strings>;

  std::string name;
  Value value;
  bool is_read = false;
};

struct SourceNode {
  std::string op_type{};
  std::int64_t opset = 0;  // of its domain
  std::vector<SourceAttribute> attributes{};
  std::vector<bool> inputs{};  // false where one is omitted
  std::vector<bool> outputs{};
  std::size_t captures = 0;
  std::optional<DType> packed_table{};
};

class NodeReader {
 public:
  explicit NodeReader(SourceNode node) : node_(std::move(node)) {}

  const std::string& op_type() const { return node_.op_type; }
  std::int64_t opset() const { return node_.opset; }
  std::size_t input_count() const { return node_.inputs.size(); }
  std::size_t output_count() const { return node_.outputs.size(); }
  bool has_input(std::size_t index) const { return index < input_count() && node_.inputs[index]; }
  bool has_output(std::size_t index) const {
    return index < output_count() && node_.outputs[index];
  }
  // The outer values that its subgraphs use. They follow the node's own inputs, and each subgraph
  // takes all of them after its own.
  std::size_t capture_count() const { return node_.captures; }
  // The type of its first input's elements, if that comes as bytes: see packed_tables.h.
  std::optional<DType> packed_table() const { return node_.packed_table; }

  // ---- Attributes. T is one of SourceAttribute::Value's types.
  bool has(std::string_view name) const;
  template <class T>
  std::optional<T> find(std::string_view name) {
    const SourceAttribute::Value* value = take(name, T{});
    return value ? std::optional(std::get<T>(*value)) : std::nullopt;
  }
  template <class T>
  T get(std::string_view name) {
    if (std::optional<T> value = find<T>(name)) return *std::move(value);
    invalid("attribute {} is missing", quote(name));
  }

  std::int64_t integer(std::string_view name) { return get<std::int64_t>(name); }
  std::int64_t integer(std::string_view name, std::int64_t fallback) {
    return find<std::int64_t>(name).value_or(fallback);
  }
  float real(std::string_view name, float fallback) { return find<float>(name).value_or(fallback); }
  bool flag(std::string_view name, bool fallback = false);  // 0 or 1
  Extents integers(std::string_view name, const Extents& fallback = {}) {
    return find<Extents>(name).value_or(fallback);
  }
  Floats reals(std::string_view name, const Floats& fallback = {}) {
    return find<Floats>(name).value_or(fallback);
  }
  std::optional<DType> dtype(std::string_view name);  // 0, ONNX's UNDEFINED, counts as absent

  // The meaning of a string attribute. The first choice is the default.
  template <class T>
  T choice(std::string_view name, std::initializer_list<std::pair<std::string_view, T>> choices) {
    std::vector<std::string_view> spellings;
    for (const auto& entry : choices) spellings.push_back(entry.first);
    return choices.begin()[choose(name, spellings)].second;
  }

  // For an attribute that cannot change the result.
  void ignore(std::string_view name);

  // ---- For the graph importer
  // The node with other subgraphs, which take one more capture.
  NodeReader with_capture(const std::vector<Subgraph>& subgraphs) const;
  void expect_all_read() const;
  std::vector<Attribute> drawn_attributes() const;

 private:
  const SourceAttribute::Value* take(std::string_view name, const SourceAttribute::Value& like);
  std::size_t choose(std::string_view name, const std::vector<std::string_view>& spellings);

  SourceNode node_;
};

}  // namespace nnc::importer
