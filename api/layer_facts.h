// For nnc.ops: the types of a layer's outputs. This is no part of the public interface.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace nnc {
struct TypingFact;
}  // namespace nnc

namespace nnc::v1 {

struct LayerFact {
  std::string element_type;
  std::vector<std::pair<std::int64_t, std::int64_t>> sizes;  // the least, and the most or -1
  std::shared_ptr<const TypingFact> fact;
};

// `layer` is a <layer> of OpenVINO's IR.
std::vector<LayerFact> infer_layer(std::string_view layer, const std::vector<LayerFact>& inputs);

}  // namespace nnc::v1
