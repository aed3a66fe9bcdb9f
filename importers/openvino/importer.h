// Reads OpenVINO's IR. importers/load.h is the way in, but for nnc.ops's questions about one layer.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/ir/graph.h"
#include "core/options.h"
#include "importers/files.h"

namespace nnc::openvino {

// A model in memory has no .bin beside it. Its weights follow its XML and this mark.
inline constexpr std::string_view kWeightsMark{"\0weights\0", 9};

bool is_openvino(std::string_view bytes);
Model read_openvino(const importer::FileContents& contents, importer::ExternalFiles& beside,
                    const Limits& limits);
std::string openvino_manual();  // its part of docs/operators.md

// All that typing a layer needs to know about an input.
struct Fact {
  Type type{};
  std::optional<Tensor> constant{};  // if it is small enough to decide a shape
  std::optional<Shape> dims{};       // its elements, if it was computed from a symbolic shape
};
// The outputs of a lone <layer>, whose id no other has.
std::vector<Fact> infer_layer(std::string_view layer, const std::vector<Fact>& inputs);

}  // namespace nnc::openvino
