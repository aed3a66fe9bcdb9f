// The public Model: loading, drawing and generating code.

#include <fmt/format.h>

#include <algorithm>

#include "api/boundary.h"
#include "api/ports.h"
#include "core/analysis/dot_dump.h"
#include "core/builder/builder.h"
#include "core/input_binding.h"
#include "core/lowering/emitter.h"
#include "importers/load.h"
#include "soft_backend/soft_backend.h"

namespace nnc::v1 {
namespace {

bool is_size(std::int64_t size) { return size >= 0 && size < Range::kUnbounded; }

Bindings to_bindings(const nnc::Model& model, const Options& options) {
  Bindings bindings;
  for (const auto& [name, shape] : options.shapes) {
    if (!std::ranges::all_of(shape, is_size)) {
      invalid("input {} cannot have the shape {}", quote(name), to_string(shape));
    }
    bindings.shapes[find_input(model, name).name] = to_shape(shape);
  }
  for (const auto& [name, range] : options.dims) {
    if (!is_size(range.min) || !is_size(range.max) || range.min > range.max) {
      invalid("dimension {} cannot have the range {}..{}", quote(name), range.min, range.max);
    }
    bindings.dims[name] = {range.min, range.max};
  }
  for (const auto& entry : options.freeze) {
    bindings.frozen[find_input(model, entry.first).name] =
        guarded("input " + quote(entry.first), [&] { return borrow(entry.second).clone(); });
  }
  for (const auto& [input, output] : options.states) {
    bindings.states.emplace_back(find_input(model, input).name, output);
  }
  for (const auto& [input, samples] : options.contexts) {
    if (!is_size(samples)) invalid("input {} cannot have a context of {}", quote(input), samples);
    if (samples > 0) bindings.contexts[find_input(model, input).name] = samples;
  }
  return bindings;
}

Limits to_limits(const Options& options) {
  Limits limits;
  for (const auto& [name, value] : options.limits) {
    const auto* known = std::ranges::find(kLimitNames, name, &LimitName::name);
    if (known == std::end(kLimitNames)) {
      unsupported("there is no limit {}; they are named like 'max-memory'", quote(name));
    }
    if (value < 1) invalid("the limit {} must be at least 1, but is {}", quote(name), value);
    limits.*known->value = value;
  }
  return limits;
}

}  // namespace

Model::Impl::Impl(std::string about, std::shared_ptr<const nnc::Model> model,
                  const Options& options)
    : place(std::move(about)), inputs(describe_inputs(*model)) {
  guarded(place, [&] {
    if (!model->unsupported.empty()) {
      unsupported("{}", fmt::to_string(fmt::join(model->unsupported, "; ")));
    }
    if (options.threads < 1) invalid("threads must be at least 1, but is {}", options.threads);
    session = std::make_shared<const Session>(model, to_bindings(*model, options),
                                              nnc::Options{.optimize = options.optimize,
                                                           .threads = options.threads,
                                                           .limits = to_limits(options)});
  });
  source = std::move(model);
}

Model::Model(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

Model Model::load(const std::string& path, const Options& options) {
  auto model = guarded(
      {}, [&] { return std::make_shared<const nnc::Model>(load_model(path, to_limits(options))); });
  return Model(std::make_shared<const Impl>(printable(path), std::move(model), options));
}

Model Model::from_bytes(const void* bytes, std::size_t size, const Options& options) {
  auto model = guarded({}, [&] {
    if (bytes == nullptr && size > 0) invalid("the model's bytes are a null pointer");
    return std::make_shared<const nnc::Model>(
        load_model_bytes({static_cast<const char*>(bytes), size}, to_limits(options)));
  });
  return Model(std::make_shared<const Impl>("", std::move(model), options));
}

Model Model::with_options(const Options& options) const {
  return Model(std::make_shared<const Impl>(impl_->place, impl_->source, options));
}

const std::vector<Port>& Model::inputs() const { return impl_->inputs; }

const std::vector<Port>& Model::outputs() const {
  std::call_once(impl_->outputs_described, [this] {
    impl_->outputs = guarded(impl_->place, [this] {
      return describe_outputs(*impl_->source, impl_->session->options().limits);
    });
  });
  return impl_->outputs;
}

std::vector<std::string> Model::output_names() const {
  std::vector<std::string> names;
  names.reserve(impl_->source->outputs.size());
  for (const Declaration& output : impl_->source->outputs) names.push_back(output.name);
  return names;
}

const std::map<std::string, std::string>& Model::metadata() const {
  return impl_->source->metadata;
}

std::string Model::dot(Stage stage) const {
  return guarded(impl_->place, [&] {
    const Session& session = *impl_->session;
    Trace trace;
    DotOptions imported{.types = &trace.types};
    try {
      Graph graph =
          specialize(session.model(), session.bindings(), session.options(), nullptr, &trace);
      if (stage == Stage::optimized) return dump_dot(optimize(std::move(graph), session.options()));
    } catch (const nnc::Error& error) {
      imported.failed_node = trace.failed_node;
      imported.failure = error.what();
    }
    return dump_dot(session.model().graph, imported);
  });
}

void Model::generate(const std::string& directory, const CodeOptions& options) const {
  guarded(impl_->place, [&] {
    if (const std::string usable = model_name_from(options.name); usable != options.name) {
      invalid("{} cannot name a C++ namespace, but {} can", quote(options.name), quote(usable));
    }
    const Session& session = *impl_->session;
    const nnc::Options one_thread{.optimize = session.options().optimize,
                                  .limits = session.options().limits};
    const GeneratedCode code = generate_code(
        compile(session.model(), session.bindings(), {KernelSet::portable(), one_thread}),
        {.name = options.name,
         .embed_params = options.embed_params,
         .with_main = options.with_main,
         .with_c = options.with_c});
    write_code(code, directory.empty() ? "." : directory);
  });
}

}  // namespace nnc::v1
