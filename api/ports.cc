// Describes a model's inputs and outputs as ONNX Runtime does.

#include <algorithm>
#include <set>

#include "api/boundary.h"
#include "core/builder/builder.h"
#include "core/output_binding.h"
#include "core/pipeline.h"

namespace nnc::v1 {
namespace {

Port describe(const Declaration& declaration) {
  Port port{.name = declaration.name,
            .dtype = declaration.dtype ? to_public(*declaration.dtype) : DType::undefined,
            .is_sequence = declaration.structure == Structure::sequence,
            .is_optional = declaration.optional,
            .has_default = declaration.default_value.has_value()};
  if (!declaration.shape) return port;

  std::vector<Dimension>& shape = port.shape.emplace();
  for (const Dim& dim : *declaration.shape) {
    Dimension dimension;
    if (dim.is_constant()) {
      dimension.size = dim.value();
    } else if (to_string(dim) != fmt::format("{}_dim{}", port.name, shape.size())) {
      dimension.name = to_string(dim);  // and not the name that the importer gives a nameless one
    }
    shape.push_back(dimension);
  }
  return port;
}

bool is_fixed(const Dimension& dimension) { return dimension.size >= 0; }

bool is_complete(const Port& port) {
  return port.dtype != DType::undefined && port.shape && std::ranges::all_of(*port.shape, is_fixed);
}

std::set<std::string> input_dimension_names(const nnc::Model& model) {
  std::set<std::string> names;
  for (const Port& input : describe_inputs(model)) {
    if (!input.shape) continue;
    for (const Dimension& dimension : *input.shape) names.insert(dimension.name);
  }
  return names;
}

void fill_in(Port& port, const Type& inferred, const std::set<std::string>& names) {
  if (port.dtype == DType::undefined) port.dtype = to_public(inferred.dtype);
  if (!port.shape) port.shape.emplace(inferred.shape.size());
  if (port.shape->size() != inferred.shape.size()) return;
  for (std::size_t axis = 0; axis < inferred.shape.size(); ++axis) {
    Dimension& dimension = (*port.shape)[axis];
    const Dim& dim = inferred.shape[axis];
    if (is_fixed(dimension)) continue;
    if (dim.is_constant()) {
      dimension = {.size = dim.value()};
    } else if (dimension.name.empty() && names.contains(to_string(dim))) {
      dimension.name = to_string(dim);
    }
  }
}

}  // namespace

std::vector<Port> describe_inputs(const nnc::Model& model) {
  std::vector<Port> ports;
  std::ranges::transform(model.inputs, std::back_inserter(ports), describe);
  return ports;
}

std::vector<Port> describe_outputs(const nnc::Model& model, const nnc::Options& options) {
  const std::vector<std::string> wanted = output_names(model, options);
  const std::vector<Value*> values = find_tensors(model, wanted);
  std::vector<Port> ports;
  for (const std::string& name : wanted) {
    const auto declared = std::ranges::find(model.outputs, name, &Declaration::name);
    ports.push_back(declared == model.outputs.end() ? Port{name} : describe(*declared));
  }
  if (std::ranges::all_of(ports, is_complete)) return ports;

  Trace trace;
  try {
    specialize(model, {.limits = options.limits, .outputs = wanted}, nullptr, &trace);
  } catch (const nnc::Error&) {
    // What was inferred until then still holds, and a run reports whatever is really wrong.
  }
  const std::set<std::string> names = input_dimension_names(model);
  for (std::size_t i = 0; i < ports.size(); ++i) {
    const auto inferred = trace.types.find(values[i]);
    if (inferred == trace.types.end() || ports[i].is_sequence || ports[i].is_optional) continue;
    fill_in(ports[i], inferred->second, names);
  }
  return ports;
}

}  // namespace nnc::v1
