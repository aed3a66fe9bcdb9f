// nnc._native: the public C++ interface, for the Python package to dress up. See _native.pyi.

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "api/layer_facts.h"
#include "api/python/arrays.h"
#include "api/python/caller.h"

namespace nnc::python {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;

std::string type_name(const Port& port, const TensorView* keys) {
  std::string name = std::string("tensor(") + onnx_name(port.dtype) + ")";
  if (keys != nullptr) return std::string("seq(map(") + onnx_name(keys->dtype) + "," + name + "))";
  if (port.is_sequence) name = "seq(" + name + ")";
  return port.is_optional ? "optional(" + name + ")" : name;
}

nb::list shape_of(const Port& port) {
  nb::list shape;
  if (!port.shape || port.is_sequence) return shape;
  for (const auto& [size, name] : *port.shape) {
    shape.append(size >= 0 ? nb::cast(size) : name.empty() ? nb::none() : nb::cast(name));
  }
  return shape;
}

nb::list describe(const Model& model, const std::vector<Port>& ports) {
  nb::list rows;
  for (const Port& port : ports) {
    const TensorView* keys = model.keys(port.name);
    rows.append(nb::make_tuple(port.name, type_name(port, keys),
                               keys != nullptr ? nb::list() : shape_of(port), port.has_default));
  }
  return rows;
}

nb::list describe_outputs(const Model& model) {
  {
    const WithoutGil released;
    model.outputs();
  }
  return describe(model, model.outputs());
}

Flags to_flags(const Pairs& pairs) {
  Flags flags;
  for (const auto& [name, value] : pairs) flags.emplace_back(name, value);
  return flags;
}

Model configure(const Model& model, const Pairs& flags, const nb::dict& freeze) {
  Options options;
  std::vector<nb::object> arrays;
  for (const auto& [key, value] : freeze) {
    const auto name = nb::cast<std::string>(key);
    const DType dtype = find_port(model.inputs(), name).dtype;
    arrays.push_back(view_array(value, name, dtype, options.freeze[name]));
  }
  return model.with_options(options, to_flags(flags));
}

Model load(const nb::bytes& source, bool is_path, const Pairs& flags) {
  const std::string_view text(source.c_str(), source.size());
  const WithoutGil released;
  return is_path ? Model::load(std::string(text), {}, to_flags(flags))
                 : Model::from_bytes(text.data(), text.size(), {}, to_flags(flags));
}

std::string dot(const Model& model, bool optimized) {
  const WithoutGil released;
  return model.dot(optimized ? Stage::optimized : Stage::imported);
}

void generate(const Model& model, const nb::bytes& directory, const std::string& name,
              bool embed_params, bool with_main, bool with_c) {
  const std::string path(directory.c_str(), directory.size());
  const WithoutGil released;
  model.generate(path, {name, embed_params, with_main, with_c});
}

nb::object default_value(const Model& model, const std::string& input) {
  const std::optional<TensorView> stored = model.default_value(input);
  return stored ? to_array(*stored) : nb::none();
}

void save(const nb::bytes& source, bool is_path, const nb::dict& values, const nb::bytes& to) {
  Weights weights;
  std::vector<nb::object> arrays;
  for (const auto& [key, value] : values) {
    const auto name = nb::cast<std::string>(key);
    arrays.push_back(view_array(value, name, DType::float32, weights[name]));
  }
  const std::string_view text(source.c_str(), source.size());
  const std::string path(to.c_str(), to.size());
  const WithoutGil released;
  if (is_path) return save_with_weights(std::string(text), weights, path);
  save_with_weights(text.data(), text.size(), weights, path);
}

// The package's subclasses of Error. They live as long as the process.
struct ErrorTypes {
  nb::handle invalid, unsupported, other;
} error_types;

void set_error_types(nb::handle invalid, nb::handle unsupported, nb::handle other) {
  error_types = {invalid.inc_ref(), unsupported.inc_ref(), other.inc_ref()};
}

void raise_by_kind(const std::exception_ptr& exception, void*) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    const nb::handle type = error.kind() == Error::Kind::invalid       ? error_types.invalid
                            : error.kind() == Error::Kind::unsupported ? error_types.unsupported
                                                                       : error_types.other;
    PyErr_SetString(type.ptr(), error.what());
  }
}

void define(nb::module_& module) {
  import_numpy();
  // A daemon thread may well hold a session when Python exits.
  nb::set_leak_warnings(false);
  module.attr("version") = version();
  module.attr("Error") = nb::steal(PyErr_NewException("nnc.Error", PyExc_RuntimeError, nullptr));
  module.def("set_error_types", set_error_types);
  nb::register_exception_translator(raise_by_kind);
  guard_forks();
  module.def("flag_names", flag_names);
  module.def("save_with_weights", save);

  nb::class_<LayerFact>(module, "Fact")
      .def_ro("element_type", &LayerFact::element_type)
      .def_ro("sizes", &LayerFact::sizes);
  module.def("infer_layer", [](const nb::bytes& layer, const std::vector<LayerFact>& inputs) {
    return infer_layer({layer.c_str(), layer.size()}, inputs);
  });

  nb::class_<Model>(module, "Model")
      .def_static("load", load)
      .def("configure", configure)
      .def("inputs", [](const Model& model) { return describe(model, model.inputs()); })
      .def("outputs", describe_outputs)
      .def("output_names", &Model::output_names)
      .def("states", &Model::states)
      .def("metadata", &Model::metadata)
      .def("notes", &Model::notes)
      .def("default_value", default_value)
      .def("dot", dot)
      .def("generate", generate);

  nb::class_<Caller>(module, "Caller")
      .def(nb::init<Model, bool>())
      .def("run", &Caller::run)
      .def("flush", &Caller::flush)
      .def("delay", &Caller::delay)
      .def("reset", &Caller::reset);
  nb::class_<BatchCaller>(module, "BatchCaller")
      .def(nb::init<Model>())
      .def("run", &BatchCaller::run);
}

}  // namespace
}  // namespace nnc::python

// NOLINTNEXTLINE(performance-unnecessary-value-param)
NB_MODULE(_native, module) { nnc::python::define(module); }
