// nnc._native: the public C++ interface, for the Python package to dress up. See _native.pyi.

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "api/python/arrays.h"
#include "api/python/caller.h"

namespace nnc::python {
namespace {

template <class T>
using ByName = std::map<std::string, T>;

std::string type_name(const Port& port) {
  std::string name = std::string("tensor(") + onnx_name(port.dtype) + ")";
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

nb::list describe(const std::vector<Port>& ports) {
  nb::list rows;
  for (const Port& port : ports) {
    rows.append(nb::make_tuple(port.name, type_name(port), shape_of(port), port.has_default));
  }
  return rows;
}

nb::list describe_outputs(const Model& model) {
  {
    const WithoutGil released;
    model.outputs();
  }
  return describe(model.outputs());
}

Model configure(const Model& model, const ByName<std::vector<std::int64_t>>& shapes,
                const ByName<std::pair<std::int64_t, std::int64_t>>& dims, const nb::dict& freeze,
                const ByName<std::string>& states, const ByName<std::int64_t>& contexts,
                int threads, bool optimize, const ByName<std::int64_t>& limits) {
  Options options{.shapes = shapes,
                  .states = states,
                  .contexts = contexts,
                  .threads = threads,
                  .optimize = optimize,
                  .limits = limits};
  for (const auto& [name, range] : dims) options.dims[name] = {range.first, range.second};
  std::vector<nb::object> arrays;
  for (const auto& [key, value] : freeze) {
    const auto name = nb::cast<std::string>(key);
    DType dtype = DType::undefined;
    for (const Port& port : model.inputs()) {
      if (port.name == name) dtype = port.dtype;
    }
    arrays.push_back(view_array(value, name, dtype, options.freeze[name]));
  }
  return model.with_options(options);
}

std::string string_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

Model load(const nb::bytes& path, const ByName<std::int64_t>& limits) {
  const std::string text = string_of(path);
  const WithoutGil released;
  return Model::load(text, {.limits = limits});
}

Model from_bytes(const nb::bytes& bytes, const ByName<std::int64_t>& limits) {
  const void* data = bytes.data();
  const std::size_t size = bytes.size();
  const WithoutGil released;
  return Model::from_bytes(data, size, {.limits = limits});
}

std::string dot(const Model& model, bool optimized) {
  const WithoutGil released;
  return model.dot(optimized ? Stage::optimized : Stage::imported);
}

void generate(const Model& model, const nb::bytes& directory, const std::string& name,
              bool embed_params, bool with_main, bool with_c) {
  const std::string path = string_of(directory);
  const WithoutGil released;
  model.generate(path, {name, embed_params, with_main, with_c});
}

void define(nb::module_& module) {
  import_numpy();
  // A daemon thread may well hold a session when Python exits.
  nb::set_leak_warnings(false);
  module.attr("version") = version();
  const nb::exception<Error> error(module, "Error", PyExc_RuntimeError);
  guard_forks();

  nb::class_<Model>(module, "Model")
      .def_static("load", load)
      .def_static("from_bytes", from_bytes)
      .def("configure", configure)
      .def("inputs", [](const Model& model) { return describe(model.inputs()); })
      .def("outputs", describe_outputs)
      .def("output_names", &Model::output_names)
      .def("metadata", &Model::metadata)
      .def("dot", dot)
      .def("generate", generate);

  nb::class_<Caller>(module, "Caller")
      .def(nb::init<Model, bool>())
      .def("run", &Caller::run)
      .def("reset", &Caller::reset);
}

}  // namespace
}  // namespace nnc::python

// NOLINTNEXTLINE(performance-unnecessary-value-param)
NB_MODULE(_native, module) { nnc::python::define(module); }
