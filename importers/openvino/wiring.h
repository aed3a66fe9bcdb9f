// The layers of one <net> or body, with its edges followed.
#pragma once

#include "importers/openvino/layer.h"

namespace nnc::openvino {

// An output of a layer.
struct Outlet {
  std::size_t layer = 0;  // its place in the file
  std::size_t output = 0;
};

struct WiredLayer {
  Layer layer;
  std::int64_t id;
  std::string type, name;
  std::vector<std::optional<Outlet>> sources{};  // of each input
  std::vector<pugi::xml_node> output_ports{};
  std::vector<Value*> outputs{};

  bool is(std::string_view lower_type) const { return lower_case(type) == lower_type; }
  std::string place() const;  // for errors
};

struct Wiring {
  explicit Wiring(pugi::xml_node net);

  std::vector<WiredLayer> layers;  // in the file's order
  // The Parameters, and then all that the Results and the state need, each after its sources.
  std::vector<std::size_t> order;
};

}  // namespace nnc::openvino
