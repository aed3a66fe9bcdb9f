// The public Model: loading, drawing and generating code.

#include <fmt/format.h>

#include <algorithm>

#include "api/boundary.h"
#include "core/analysis/dot_dump.h"
#include "core/builder/builder.h"
#include "core/input_binding.h"
#include "core/output_binding.h"
#include "cpp_backend/wasm_builder.h"
#include "importers/load.h"
#include "settings/settings.h"
#include "soft_backend/soft_backend.h"

namespace nnc::v1 {
namespace {

// Typed options are spelled out, so that they meet the same checks as any other.
Settings to_settings(const Options& options, const Flags& flags) {
  Settings settings = {
      {"threads", std::to_string(std::min(options.threads, nnc::Options::kMostThreads))}};
  const auto assign = [&](const char* option, const std::string& name, const auto& value) {
    settings.push_back({option, fmt::format("{}={}", name, value)});
  };
  for (const auto& [input, shape] : options.shapes) {
    assign("shape", input, fmt::to_string(fmt::join(shape, "x")));
  }
  for (const auto& [name, range] : options.dims) {
    assign("dim", name, fmt::format("{}..{}", range.min, range.max));
  }
  for (const auto& [input, tensor] : options.freeze) assign("freeze", input, "");
  for (const auto& [input, output] : options.states) assign("state", input, output);
  for (const auto& [input, samples] : options.contexts) assign("context", input, samples);
  if (!options.optimize) settings.push_back({"no-optimize"});
  for (const auto& [name, value] : options.limits) {
    if (!name.starts_with("max-")) {
      unsupported("there is no limit {}; they are named like 'max-memory'", quote(name));
    }
    settings.push_back({name, std::to_string(value)});
  }
  for (const Flag& flag : flags) settings.push_back({flag.name, flag.value});
  return settings;
}

Tensor frozen_tensor(const Options& options, const std::string& text, const std::string& input) {
  if (!text.empty() || !options.freeze.contains(input)) {
    invalid("--freeze: the libraries take a tensor for input {}, not text", quote(input));
  }
  return guarded("input " + quote(input), [&] { return borrow(options.freeze.at(input)).clone(); });
}

}  // namespace

std::vector<std::string> flag_names() {
  std::vector<std::string> names;
  for (const Option& option : option_table()) names.push_back(option.name);
  return names;
}

Model::Impl::Impl(std::string about, std::shared_ptr<const nnc::Model> model,
                  const Options& options, const Flags& flags)
    : place(std::move(about)), source(std::move(model)) {
  guarded(place, [&] {
    if (!source->unsupported.empty()) {
      unsupported("{}", join(source->unsupported, "; "));
    }
    const auto read = [&](const std::string& text, const Declaration& input) {
      return frozen_tensor(options, text, input.name);
    };
    session = open_session(source, to_settings(options, flags), read);
    inputs = describe_inputs(session->model());
    output_names = nnc::output_names(session->model(), session->options());
  });
  for (const Declaration& output : source->outputs) {
    if (output.keys) view_tensor(*output.keys, keys[output.name].view, keys[output.name].strings);
  }
  for (const Declaration& input : session->model().inputs) {
    if (!input.default_value || input.default_value->source()) continue;
    auto& [view, strings] = defaults[input.name];
    view_tensor(*input.default_value, view, strings);
  }
}

Model::Model(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

Model Model::load(const std::string& path, const Options& options, const Flags& flags) {
  auto model = guarded({}, [&] {
    const Limits limits = parse_options(to_settings(options, flags)).limits;
    return std::make_shared<const nnc::Model>(load_model(path, limits));
  });
  return Model(std::make_shared<const Impl>(printable(path), std::move(model), options, flags));
}

Model Model::from_bytes(const void* bytes, std::size_t size, const Options& options,
                        const Flags& flags) {
  auto model = guarded({}, [&] {
    if (bytes == nullptr && size > 0) invalid("the model's bytes are a null pointer");
    const Limits limits = parse_options(to_settings(options, flags)).limits;
    return std::make_shared<const nnc::Model>(
        load_model_bytes({static_cast<const char*>(bytes), size}, limits));
  });
  return Model(std::make_shared<const Impl>("", std::move(model), options, flags));
}

Model Model::with_options(const Options& options, const Flags& flags) const {
  return Model(std::make_shared<const Impl>(impl_->place, impl_->source, options, flags));
}

// These are overloads rather than default arguments, since built programs call their symbols.
Model Model::load(const std::string& path, const Options& options) {
  return load(path, options, {});
}
Model Model::from_bytes(const void* bytes, std::size_t size, const Options& options) {
  return from_bytes(bytes, size, options, {});
}
Model Model::with_options(const Options& options) const { return with_options(options, {}); }

const std::vector<Port>& Model::inputs() const { return impl_->inputs; }

const std::vector<Port>& Model::outputs() const {
  std::call_once(impl_->outputs_described, [this] {
    impl_->outputs = guarded(impl_->place, [this] {
      return describe_outputs(impl_->session->model(), impl_->session->options());
    });
  });
  return impl_->outputs;
}

std::vector<std::string> Model::output_names() const { return impl_->output_names; }

std::map<std::string, std::string> Model::states() const {
  const auto& pairs = impl_->session->options().states;
  return {pairs.begin(), pairs.end()};
}

const std::map<std::string, std::string>& Model::metadata() const {
  return impl_->source->metadata;
}

const std::vector<std::string>& Model::notes() const { return impl_->source->notes; }
bool Model::has_variables() const { return !impl_->source->variables.empty(); }

const TensorView* Model::keys(std::string_view output) const {
  const auto found = impl_->keys.find(output);
  return found == impl_->keys.end() ? nullptr : &found->second.view;
}

std::optional<TensorView> Model::default_value(std::string_view input) const {
  return guarded(impl_->place, [&]() -> std::optional<TensorView> {
    const auto& value = find_input(impl_->session->model(), std::string(input)).default_value;
    if (!value) return std::nullopt;
    if (!value->source()) return impl_->defaults.find(input)->second.view;
    Impl::Constant deferred;  // It takes memory only once somebody asks for it.
    view_tensor(*value, deferred.view, deferred.strings);
    return deferred.view;
  });
}

std::string Model::dot(Stage stage) const {
  return guarded(impl_->place, [&] {
    const Session& session = *impl_->session;
    Trace trace;
    DotOptions imported{.types = &trace.types};
    try {
      Graph graph = specialize(session.model(), session.options(), nullptr, &trace);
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
    const GeneratedCode code = generate_and_build(compile_for_generation(*impl_->session),
                                                  {.name = options.name,
                                                   .embed_params = options.embed_params,
                                                   .with_main = options.with_main,
                                                   .with_c = options.with_c});
    write_code(code, directory.empty() ? "." : directory);
  });
}

}  // namespace nnc::v1
