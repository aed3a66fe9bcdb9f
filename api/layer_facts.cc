#include "api/layer_facts.h"

#include <algorithm>

#include "api/boundary.h"
#include "importers/openvino/importer.h"

namespace nnc::v1 {

std::vector<LayerFact> infer_layer(std::string_view layer, const std::vector<LayerFact>& inputs) {
  // What an unbounded size becomes in a pool or a slice is still larger than this.
  constexpr std::int64_t kLargestBound = std::int64_t{1} << 23;
  return guarded({}, [&] {
    std::vector<openvino::Fact> facts;
    for (const LayerFact& input : inputs) facts.push_back(*input.fact);
    std::vector<LayerFact> outputs;
    for (const openvino::Fact& fact : openvino::infer_layer(layer, facts)) {
      outputs.push_back({to_string(fact.type.dtype), {}, std::make_shared<openvino::Fact>(fact)});
      for (const Dim& dim : fact.type.shape) {
        const auto [least, most] = dim.range();
        outputs.back().sizes.emplace_back(std::max<std::int64_t>(least, 0),
                                          least < most && most > kLargestBound ? -1 : most);
      }
    }
    return outputs;
  });
}

}  // namespace nnc::v1
