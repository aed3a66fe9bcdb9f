#include "importers/openvino/wiring.h"

#include <algorithm>

#include "importers/sources_first.h"

namespace nnc::openvino {
namespace {

// Each of a layer's outputs may be named after it.
constexpr std::size_t kLongestName = 4096;

void connect(pugi::xml_node net, std::vector<WiredLayer>& layers) {
  std::map<std::int64_t, std::size_t> places;
  std::map<std::pair<std::int64_t, std::int64_t>, Outlet> outlets;
  for (std::size_t place = 0; place < layers.size(); ++place) {
    WiredLayer& wired = layers[place];
    if (!places.emplace(wired.id, place).second) invalid("two layers have the id {}", wired.id);
    for (const pugi::xml_node port : wired.layer.element.child("output").children("port")) {
      const Outlet outlet{place, wired.output_ports.size()};
      if (!outlets.emplace(std::pair(wired.id, integer_of(port, "id")), outlet).second)
        invalid("{} has two output ports with one id", wired.place());
      wired.output_ports.push_back(port);
    }
    wired.sources.resize(wired.layer.input_ports.size());
    wired.layer.outputs_used = std::min<std::size_t>(wired.output_ports.size(), 1);
  }

  for (const pugi::xml_node edge : net.child("edges").children("edge")) {
    const std::pair from(integer_of(edge, "from-layer"), integer_of(edge, "from-port"));
    const std::int64_t to = integer_of(edge, "to-layer"), port = integer_of(edge, "to-port");
    if (!outlets.contains(from))
      invalid("an edge leaves port {} of layer {}, which does not exist", from.second, from.first);
    if (!places.contains(to) || !layers[places[to]].layer.input_ports.contains(port))
      invalid("an edge leads to port {} of layer {}, which does not exist", port, to);
    WiredLayer& target = layers[places[to]];
    std::optional<Outlet>& source = target.sources[target.layer.input_ports[port]];
    if (source) invalid("two edges lead to port {} of {}", port, target.place());
    source = outlets[from];
    std::size_t& used = layers[source->layer].layer.outputs_used;
    used = std::max(used, source->output + 1);
  }
}

std::vector<std::size_t> needed_in_order(const std::vector<WiredLayer>& layers) {
  std::vector<std::size_t> roots;
  for (const std::string_view type : {"parameter", "result", "assign", "readvalue"}) {
    for (std::size_t place = 0; place < layers.size(); ++place) {
      if (layers[place].is(type)) roots.push_back(place);
    }
  }
  const auto source_of = [&](std::size_t place, std::size_t input) -> std::optional<std::size_t> {
    if (input == layers[place].sources.size()) return std::nullopt;
    const std::optional<Outlet>& source = layers[place].sources[input];
    if (!source) invalid("no edge leads to input {} of {}", input, layers[place].place());
    return source->layer;
  };
  return importer::sources_first(layers.size(), roots, source_of,
                                 [&](std::size_t place) { return layers[place].place(); });
}

}  // namespace

std::string WiredLayer::place() const {
  return fmt::format("layer {}, {} {}", id, printable(type), quote(name));
}

Wiring::Wiring(pugi::xml_node net) {
  for (const pugi::xml_node element : net.child("layers").children("layer")) {
    const std::int64_t id = integer_of(element, "id");
    layers.push_back({about(fmt::format("layer {}", id), [&] { return Layer(element); }), id,
                      element.attribute("type").value(), element.attribute("name").value()});
    if (std::max(layers.back().type.size(), layers.back().name.size()) > kLongestName)
      invalid("the name or type of layer {} has more than {} bytes", id, kLongestName);
  }
  connect(net, layers);
  order = needed_in_order(layers);
}

}  // namespace nnc::openvino
