// Reads OpenVINO's IR. importers/load.h is the way in, but for nnc.ops's questions about one layer.
#pragma once

#include <string>

#include "core/builder/builder.h"
#include "core/options.h"
#include "importers/files.h"

namespace nnc::openvino {

// A model in memory has no .bin beside it. Its weights follow its XML and this mark.
inline constexpr std::string_view kWeightsMark{"\0weights\0", 9};

bool is_openvino(std::string_view bytes);
Model read_openvino(const importer::FileContents& contents, importer::ExternalFiles& beside,
                    const Limits& limits);
std::string openvino_manual();  // its part of docs/operators.md

struct LoneLayer {
  std::string id;
  Exprs outputs;
};
// Adds a <layer> that is in no net.
LoneLayer build_layer(std::string_view layer, Builder& builder, const Exprs& inputs);

}  // namespace nnc::openvino
