#include "settings/settings.h"

#include <algorithm>

#include "core/gradient_model.h"
#include "core/input_binding.h"
#include "core/lowering/emitter.h"
#include "core/missing_bounds.h"
#include "core/stft_model.h"
#include "cpp_backend/board_backend.h"
#include "cpp_backend/cpp_backend.h"
#include "cpp_backend/node_backend.h"
#include "io/files.h"
#include "soft_backend/boards.h"
#include "soft_backend/soft_backend.h"

namespace nnc {
namespace {

void refuse_openblas(const Options& options) {
  if (options.gemm != GemmProvider::openblas) return;
  throw UsageError("--gemm openblas: generated code uses no library");
}

// The other options may name what --grad and --wrt add to the model, so those two come first.
Options::Gradients gradients_of(Settings settings, const Model& model) {
  std::erase_if(settings, [](const Setting& s) { return s.name != "grad" && s.name != "wrt"; });
  return parse_options(settings, &model).gradients;
}

}  // namespace

std::shared_ptr<const Session> open_session(std::shared_ptr<const Model> model,
                                            const Settings& settings, const ReadTensor& read,
                                            std::shared_ptr<const Backend> backend) {
  std::shared_ptr<Model> extended;
  if (const auto request = gradients_of(settings, *model);
      !request.of.empty() || !request.wrt.empty()) {
    model = extended = std::make_shared<Model>(with_gradients(*model, request));
  }
  Options options = parse_options(settings, model.get(), read);
  if (options.stft) {
    model = std::make_shared<Model>(about("--stft", [&] { return with_stft(*model, options); }));
  }
  if (extended) settle_seeds(*extended, options);
  return std::make_shared<const Session>(std::move(model), std::move(options),
                                         backend ? std::move(backend) : choose_backend(settings));
}

std::shared_ptr<const Backend> choose_backend(const Settings& settings) {
  const Options options = parse_options(settings);
  const std::vector<std::string> isas = available_isas();
  if (!options.isa.empty() && std::ranges::find(isas, options.isa) == isas.end()) {
    throw UsageError(fmt::format("--isa: expected one that this machine has ({}), found {}",
                                 join(isas), quote(options.isa)));
  }
  const bool is_for_host = options.target == &kernels::kDefaultProfile;
  if (is_for_host && options.backend == BackendKind::interpreter) {
    return interpreter_backend(options.isa);
  }
  refuse_openblas(options);
  // `--backend cpp` builds any target's code for this machine.
  if (options.backend != BackendKind::cpp && board_for(*options.target)) return board_backend();
  if (options.backend != BackendKind::cpp && is_wasm(*options.target)) return node_backend();
  return std::make_shared<const CppBackend>(options.isa);
}

Program compile_for_generation(const Session& session) {
  const Options& options = session.options();
  refuse_openblas(options);
  try {
    return compile(session.model(), {KernelSet::portable(), options});
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::undecided) throw;
    const std::vector<Symbol> missing = missing_bounds(session.model(), options);
    if (missing.size() < 2) throw;
    undecided("{} sizes have no bound; add {}, each with the most that it can be for its N",
              missing.size(), bounding_flags(missing));
  }
}

Assignment split_assignment(const Model& model, std::string_view flag, const std::string& text) {
  const Declaration* named = nullptr;
  for (const Declaration& input : model.inputs) {
    const bool is_longer = named == nullptr || input.name.size() > named->name.size();
    if (is_longer && text.starts_with(input.name + "=")) named = &input;
  }
  if (named != nullptr) return {*named, text.substr(named->name.size() + 1)};
  for (const Declaration& input : model.inputs) {
    if (input.alias.empty() || !text.starts_with(input.alias + "=")) continue;
    return {input, text.substr(input.alias.size() + 1)};
  }

  const std::size_t equals = text.find('=');
  if (equals != std::string::npos && !exists(text)) {
    invalid("{}: there is no input {}; {}", flag, quote(text.substr(0, equals)),
            list_inputs(model));
  }
  // Inputs with a default come last.
  if (model.inputs.empty() || (model.inputs.size() > 1 && !model.inputs[1].default_value)) {
    invalid("{}: say which input {} is for, as NAME=VALUE; {}", flag, quote(text),
            list_inputs(model));
  }
  return {model.inputs[0], text};
}

}  // namespace nnc
