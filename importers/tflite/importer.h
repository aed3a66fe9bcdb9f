// Reads TensorFlow Lite (LiteRT) models. importers/load.h is the way in.
#pragma once

#include <string>

#include "core/ir/graph.h"
#include "core/options.h"
#include "importers/files.h"

namespace nnc::tflite {

bool is_tflite(std::string_view bytes);
Model read_tflite(const importer::FileContents& contents, importer::ExternalFiles& beside,
                  const Limits& limits);
std::string tflite_manual();  // its part of docs/operators.md

}  // namespace nnc::tflite
