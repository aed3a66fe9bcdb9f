#include "driver/setup.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "core/analysis/dot_dump.h"
#include "core/input_binding.h"
#include "driver/cpp_backend/cpp_backend.h"
#include "driver/system/console.h"
#include "driver/tensors/tensor_file.h"
#include "importers/load.h"
#include "io/files.h"

namespace nnc {
namespace {

[[noreturn]] void malformed(std::string_view flag, std::string_view form, std::string_view text) {
  throw UsageError(fmt::format("{}: expected {}, found {}", flag, form, quote(text)));
}

std::optional<std::int64_t> parse_size(std::string_view text) {
  std::int64_t size = 0;
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, size);
  const bool is_size =
      result.ec == std::errc() && result.ptr == end && size >= 0 && size < Range::kUnbounded;
  return is_size ? std::optional(size) : std::nullopt;
}

std::optional<Dim> parse_dim(std::string_view text) {
  if (const auto size = parse_size(text)) return *size;
  const auto is_name_part = [](unsigned char c) { return std::isalnum(c) || c == '_' || c > 0x7f; };
  if (text.empty() || (text[0] >= '0' && text[0] <= '9') ||
      !std::ranges::all_of(text, is_name_part)) {
    return std::nullopt;
  }
  return Dim(Symbol{std::string(text)});
}

// "Bx576", or "max_len,576" where a name has an x in it. Nothing is a scalar.
Shape parse_shape(const std::string& text) {
  const char separator = text.find(',') == std::string::npos ? 'x' : ',';
  Shape shape;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    const std::optional<Dim> dim = parse_dim(std::string_view(text).substr(start, end - start));
    if (!dim || (separator == 'x' && text.ends_with('x'))) {
      malformed("--shape", "sizes or names such as 1x576, Bx576 or B,576", text);
    }
    shape.push_back(*dim);
    start = end + 1;
  }
  return shape;
}

// "T=4" or "T=1..4000"
std::optional<Symbol> parse_symbol(const std::string& text) {
  const std::size_t equals = text.rfind('=');
  if (equals == std::string::npos || equals == 0) return std::nullopt;
  const std::string sizes = text.substr(equals + 1);
  const std::size_t dots = sizes.find("..");
  const auto least = parse_size(sizes.substr(0, dots));
  const auto most = dots == std::string::npos ? least : parse_size(sizes.substr(dots + 2));
  if (!least || !most || *least > *most) return std::nullopt;
  return Symbol{text.substr(0, equals), {*least, *most}};
}

void bind_shapes(const Model& model, const Flags& flags, Bindings& bindings) {
  for (const std::string& text : flags.shapes) {
    const auto [input, shape] = split_assignment(model, "--shape", text);
    bindings.shapes[input.name] = parse_shape(shape);
  }
  for (const std::string& text : flags.dims) {
    const std::optional<Symbol> symbol = parse_symbol(text);
    if (!symbol) malformed("--dim", "NAME=SIZE or NAME=LEAST..MOST", text);
    bindings.dims[symbol->name] = symbol->range;
  }
}

void bind_state(const Model& model, const Flags& flags, Bindings& bindings) {
  for (const std::string& text : flags.states) {
    if (text.find('=') == std::string::npos) malformed("--state", "IN=OUT", text);
    const auto [input, output] = split_assignment(model, "--state", text);
    bindings.states.emplace_back(input.name, output);
  }
  for (const std::string& text : flags.contexts) {
    const auto [input, length] = split_assignment(model, "--context", text);
    const std::optional<std::int64_t> samples = parse_size(length);
    if (!samples) malformed("--context", "NAME=SAMPLES", text);
    if (*samples > 0) bindings.contexts[input.name] = *samples;
  }
  if (!flags.stream.empty()) {
    const std::optional<Symbol> time = parse_symbol(flags.stream);
    if (!time || time->range.min != time->range.max || time->range.min < 1) {
      malformed("--stream", "SYMBOL=STEPS", flags.stream);
    }
    bindings.stream = {time->name, time->range.min};
  }
}

void bind_frozen(const Flags& flags, Setup& setup) {
  for (const std::string& text : flags.frozen) {
    const auto [input, value] = split_assignment(*setup.model, "--freeze", text);
    const Data data = read_input(value, setup.as_fed(input), {flags.options.limits, flags.channel});
    setup.bindings.frozen[input.name] = data.tensor();
  }
}

void dump_passes(const std::string& directory, Options& options) {
  make_directories(directory);
  options.after_pass = [directory, count = std::make_shared<int>(0)](const std::string& pass,
                                                                     const Graph& graph) {
    const std::string name = fmt::format("{:02}_{}.dot", (*count)++, safe_file_name(pass));
    write_file(join_path(directory, name), dump_dot(graph));
  };
}

}  // namespace

bool Setup::is_state(const std::string& input) const {
  return std::ranges::any_of(bindings.states,
                             [&](const auto& pair) { return pair.first == input; });
}

std::optional<std::size_t> Setup::streamed_axis(const std::string& input) const {
  if (!bindings.stream) return std::nullopt;
  const Shape shape = bindings.shapes.contains(input)
                          ? bindings.shapes.at(input)
                          : find_input(*model, input).shape.value_or(Shape{});
  const auto time = std::ranges::find_if(shape, [&](const Dim& dim) {
    return dim.symbol() && dim.symbol()->name == bindings.stream->symbol;
  });
  if (time == shape.end()) return std::nullopt;
  return time - shape.begin();
}

Declaration Setup::as_fed(const Declaration& input) const {
  Declaration fed = input;
  if (bindings.shapes.contains(input.name)) fed.shape = bindings.shapes.at(input.name);
  if (!fed.shape) return fed;

  const auto bind = [&](const Symbol& symbol) -> Dim {
    if (bindings.stream && bindings.stream->symbol == symbol.name) return bindings.stream->steps;
    if (!bindings.dims.contains(symbol.name)) return Dim(symbol);
    const Range range = bindings.dims.at(symbol.name);
    return range.min == range.max ? Dim(range.min) : Dim(Symbol{symbol.name, range});
  };
  for (Dim& dim : *fed.shape) dim = dim.substitute(bind);

  if (bindings.contexts.contains(input.name) && !fed.shape->empty()) {
    const std::int64_t context = bindings.contexts.at(input.name);
    Dim& length = fed.shape->back();
    if (provably_le(length, context)) {
      invalid("--context is {}, which leaves input {} of shape {} no room for new samples", context,
              quote(input.name), *fed.shape);
    }
    length -= context;
  }
  return fed;
}

Setup load_setup(const std::string& model_path, const Flags& flags) {
  Setup setup{std::make_shared<const Model>(load_model(model_path, flags.options.limits)),
              {},
              flags.options};
  bind_shapes(*setup.model, flags, setup.bindings);
  bind_state(*setup.model, flags, setup.bindings);
  bind_frozen(flags, setup);
  if (!flags.dump_dir.empty()) dump_passes(flags.dump_dir, setup.options);
  return setup;
}

void check_options_for_generation(const Options& options) {
  if (options.gemm == GemmProvider::openblas) {
    throw UsageError("--gemm openblas: generated code uses no library");
  }
  if (options.threads > 1) note("--threads: generated code runs on its caller's thread alone");
}

std::shared_ptr<const Backend> make_backend(const Flags& flags) {
  const std::vector<std::string> isas = available_isas();
  if (!flags.isa.empty() && std::ranges::find(isas, flags.isa) == isas.end()) {
    malformed("--isa", fmt::format("one that this machine has ({})", join(isas)), flags.isa);
  }
  if (flags.backend == "interpreter") return interpreter_backend(flags.isa);
  check_options_for_generation(flags.options);
  return std::make_shared<const CppBackend>(flags.isa);
}

std::shared_ptr<const Session> make_session(const Setup& setup,
                                            std::shared_ptr<const Backend> backend) {
  return std::make_shared<const Session>(setup.model, setup.bindings, setup.options,
                                         std::move(backend));
}

Assignment split_assignment(const Model& model, std::string_view flag, const std::string& text) {
  const Declaration* named = nullptr;
  for (const Declaration& input : model.inputs) {
    const bool is_longer = named == nullptr || input.name.size() > named->name.size();
    if (is_longer && text.starts_with(input.name + "=")) named = &input;
  }
  if (named != nullptr) return {*named, text.substr(named->name.size() + 1)};

  const std::size_t equals = text.find('=');
  if (equals != std::string::npos && !exists(text)) {
    invalid("{}: the model has no input {}; its inputs are {}", flag, quote(text.substr(0, equals)),
            list_inputs(model));
  }
  // Inputs with a default come last.
  if (model.inputs.empty() || (model.inputs.size() > 1 && !model.inputs[1].default_value)) {
    invalid("{}: say which input {} is for, as NAME=VALUE; the model's inputs are {}", flag,
            quote(text), list_inputs(model));
  }
  return {model.inputs[0], text};
}

std::string list_inputs(const Model& model) {
  std::vector<std::string> parts;
  for (const Declaration& input : model.inputs) {
    if (input.default_value) continue;
    parts.push_back(fmt::format("{} {}", quote(input.name), printable(to_string(input))));
  }
  if (const std::size_t rest = model.inputs.size() - parts.size(); rest > 0) {
    parts.push_back(fmt::format("{} with a default value", rest));
  }
  return parts.empty() ? "none" : join(parts);
}

}  // namespace nnc
