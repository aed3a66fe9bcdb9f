#include "importers/load.h"

#include <algorithm>

#include "core/ir/symbol_names.h"
#include "importers/onnx/importer.h"
#include "importers/openvino/importer.h"
#include "importers/tflite/importer.h"

namespace nnc {
namespace {

using namespace importer;

struct Format {
  std::string_view case_model_name;
  bool (*recognizes)(std::string_view bytes);
  Model (*read)(const FileContents& file, ExternalFiles& beside, const Limits& limits);
  std::string (*manual)();
  std::string (*rewrite)(const FileContents&, ExternalFiles&, const Weights&) = nullptr;
};

// ONNX has no signature, so it takes what no later row does.
constexpr Format kFormats[] = {
    {"model.onnx", [](std::string_view) { return true; }, read_onnx, onnx_manual, rewrite_onnx},
    {"model.tflite", tflite::is_tflite, tflite::read_tflite, tflite::tflite_manual},
    {"model.xml", openvino::is_openvino, openvino::read_openvino, openvino::openvino_manual},
};

const Format& format_of(const FileContents& file) {
  if (file.bytes.empty()) invalid("the file is empty");
  const auto fits = [&](const Format& format) { return format.recognizes(file.bytes); };
  return *std::find_if(std::rbegin(kFormats), std::rend(kFormats), fits);
}

std::string rewrite_model(const FileContents& file, ExternalFiles beside, const Weights& weights) {
  const Format& format = format_of(file);
  if (!format.rewrite) unsupported("only an ONNX model can be saved with other weights");
  return format.rewrite(file, beside, weights);
}

// An importer leaves the name of a dimension empty if its file gives none.
void name_dimensions(std::vector<Declaration>& ports) {
  SymbolNames names;
  for (const Declaration& port : ports) names.enter(port.shape.value_or(Shape()));
  for (Declaration& port : ports) {
    for (std::size_t axis = 0; port.shape && axis < port.shape->size(); ++axis) {
      Dim& dim = port.shape->at(axis);
      if (!dim.symbol() || !dim.symbol()->name.empty()) continue;
      dim = Dim(Symbol{names.take(fmt::format("{}_dim{}", port.name, axis)), dim.range()});
    }
  }
}

Model read_model(const FileContents& file, ExternalFiles beside, const Limits& limits) {
  Model model = format_of(file).read(file, beside, limits);
  name_dimensions(model.inputs);
  name_dimensions(model.outputs);
  return model;
}

// A file that has lost its signature falls to ONNX, though its name says what it was meant to be.
Model read_named_model(const std::string& path, const Limits& limits) {
  const FileContents file = map_file(path);
  try {
    return read_model(file, ExternalFiles(path), limits);
  } catch (const Error& error) {
    if (file.bytes.empty() || &format_of(file) != kFormats) throw;
    for (const Format& format : kFormats) {
      const std::string_view name = format.case_model_name, suffix = name.substr(name.find('.'));
      if (path.ends_with(suffix) && !format.recognizes(file.bytes))
        throw error.within(fmt::format("it does not start as {} models do", suffix));
    }
    throw;
  }
}

}  // namespace

Model load_model(const std::string& path, const Limits& limits) {
  return about(printable(path), [&] { return read_named_model(path, limits); });
}

Model load_model_bytes(std::string_view bytes, const Limits& limits) {
  return read_model({bytes}, {}, limits);
}

std::string with_weights(const std::string& path, const Weights& weights) {
  return about(printable(path),
               [&] { return rewrite_model(map_file(path), ExternalFiles(path), weights); });
}

std::string bytes_with_weights(std::string_view bytes, const Weights& weights) {
  return rewrite_model({bytes}, {}, weights);
}

std::vector<std::string> case_model_names() {
  std::vector<std::string> names;
  for (const Format& format : kFormats) names.emplace_back(format.case_model_name);
  return names;
}

std::string operator_manual() {
  std::string text = R"(# Operators

Each operator below runs in the interpreter and, unless its notes say otherwise, in generated code.
`nnc info MODEL` lists whatever a model needs that is missing here.

An input that decides a shape, such as the `axes` of a reduction, may be given at run time. The
interpreter then specializes for its value. For generated code, fix it with `--freeze`.

This page is generated: `make operators` rewrites it.
)";
  for (const Format& format : kFormats) text += "\n" + format.manual();
  return text;
}

}  // namespace nnc
