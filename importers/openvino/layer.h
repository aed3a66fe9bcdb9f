// The attributes of one <layer>, and how the IR spells numbers, lists, types and shapes.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <pugixml.hpp>
#include <string>
#include <vector>

#include "core/ir/graph.h"
#include "importers/text_attributes.h"

namespace nnc::openvino {

inline constexpr std::int64_t kLatestOpset = 16;

using importer::lower_case, importer::split_list, importer::Words;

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

class Layer : public importer::TextAttributes {
 public:
  explicit Layer(pugi::xml_node layer);

  DType dtype(const std::string& name, std::optional<DType> fallback = {});
  std::vector<Attribute> drawn() const;
  std::int64_t opset() const;

  pugi::xml_node element;
  std::map<std::int64_t, std::size_t> input_ports{};  // the place of each, by its id
  std::size_t outputs_used = SIZE_MAX;                // those after them need not be computed
  std::function<Body(const char* name)> read_body{};
  std::vector<Attribute> bodies{};  // to be drawn
};

}  // namespace nnc::openvino
