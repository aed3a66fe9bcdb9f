// The attributes of one <layer>, and how the IR spells numbers, lists, types and shapes.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <pugixml.hpp>
#include <set>
#include <string>
#include <vector>

#include "core/ir/graph.h"

namespace nnc::openvino {

inline constexpr std::int64_t kLatestOpset = 16;

using Words = std::vector<std::string>;

std::string lower_case(std::string_view text);
Words split_list(std::string_view text);  // at commas, but for those after a backslash
// An attribute of any element. Without a fallback it is required.
std::int64_t integer_of(pugi::xml_node element, const char* name,
                        std::optional<std::int64_t> fallback = {});
DType element_type(std::string_view name);  // "f32", or a port's "FP32"
// Of "1,?,2..8", whose open sizes become symbols without names. "..." has no rank.
std::optional<Shape> parse_shape(std::string_view text);

// A graph inside a layer, with the place of each Parameter and Result by its id.
struct Body {
  Graph graph{};
  std::map<std::int64_t, std::size_t> parameters{}, results{};
  std::vector<Declaration> declarations{};  // of the parameters
};

// Remembers which attributes were asked for, so that any other can be refused.
class Layer {
 public:
  explicit Layer(pugi::xml_node layer);

  // Each is required unless it has a fallback. Words are compared in lower case.
  std::optional<std::string> find(const std::string& name);
  std::string text(const std::string& name);
  std::int64_t integer(const std::string& name, std::optional<std::int64_t> fallback = {});
  double real(const std::string& name, std::optional<double> fallback = {});
  bool flag(const std::string& name, std::optional<bool> fallback = {});
  DType dtype(const std::string& name, std::optional<DType> fallback = {});
  Extents integers(const std::string& name);  // none if it is absent

  // The first is the default.
  template <class T>
  T choice(const std::string& name, std::initializer_list<std::pair<std::string_view, T>> choices) {
    const std::string word = lower_case(find(name).value_or(std::string(choices.begin()->first)));
    for (const auto& [spelling, value] : choices) {
      if (spelling == word) return value;
    }
    unsupported("{} {} is not supported", name, quote(word));
  }

  void expect_all_read() const;
  std::vector<Attribute> drawn() const;
  std::int64_t opset() const;

  pugi::xml_node element;
  std::map<std::int64_t, std::size_t> input_ports{};  // the place of each, by its id
  std::size_t outputs_used = SIZE_MAX;                // those after them need not be computed
  std::function<Body(const char* name)> read_body{};
  std::vector<Attribute> bodies{};  // to be drawn

 private:
  std::map<std::string, std::string> attributes_;
  std::set<std::string> read_;
};

}  // namespace nnc::openvino
