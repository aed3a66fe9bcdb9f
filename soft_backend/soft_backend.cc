#include "soft_backend/soft_backend.h"

#include <algorithm>
#include <cctype>

#include "soft_backend/batch.h"
#include "soft_backend/boards.h"
#include "soft_backend/code_size.h"
#include "soft_backend/interface.h"
#include "soft_backend/javascript.h"
#include "soft_backend/names.h"
#include "soft_backend/serializer.h"
#include "soft_backend/shipped.h"
#include "soft_backend/step_printer.h"
#include "soft_backend/template.h"
#include "soft_backend/wide_builds.h"

namespace nnc {
namespace soft_backend {
namespace {

constexpr std::int64_t kStackRounding = 1 << 10;

// Users store these values, so a new one goes at the end.
constexpr std::pair<const char*, const char*> kStatuses[] = {
    {"ok", "success"},
    {"not_bound", "the parameters were neither loaded nor bound"},
    {"cannot_read", "the parameter file cannot be read"},
    {"out_of_memory", "there is no memory to read the parameter file into"},
    {"misaligned", "the parameters are not aligned to 64 bytes"},
    {"bad_magic", "this is not a parameter file"},
    {"bad_version", "the parameter file is in another version of the format"},
    {"truncated", "the parameter file is cut short"},
    {"damaged", "the parameter file is damaged"},
    {"wrong_model", "the parameter file was generated with other code"},
    {"null_input", "an input is a null pointer"},
    {"bad_dimension", "a dimension is out of range"},
    {"bad_index", "an index or another value in the data is out of range"},
    {"bad_branch", "the model took a branch that is invalid for these shapes"},
    {"value_changed", "a value differs from the one that the code was generated for"},
    {"loop_limit", "a loop reached its limit of iterations"},
    {"nonfinite", "a tensor holds a NaN or an infinity"},
    {"state_full", "the state would grow past its bound"},
};

std::string flag(bool is_set) { return is_set ? "yes" : ""; }

bool embeds(const CodeOptions& options) {
  return options.embed_params || options.board_main != BoardMain::none;
}

std::string upper_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return text;
}

std::int64_t stack_bound(const Program& program, const PrintedSteps& steps, const Scope& scope) {
  // Model::run holds a word for each tensor and symbol. So may its C wrapper, and each may hold the
  // tensors' shapes.
  std::int64_t words = scope.lists.at("symbols").size();
  const std::int64_t words_per_tensor = 2 + std::stoi(scope.texts.at("max_rank"));
  words += words_per_tensor * (program.inputs.size() + program.outputs.size());
  // A part has a copy of them.
  const std::int64_t copies = program.threads > 1 ? 3 : 2;
  const std::int64_t bytes = program.profile->kernel_stack + steps.stack_bytes + copies * 8 * words;
  return (bytes + kStackRounding - 1) / kStackRounding * kStackRounding;
}

void add_options(const CodeOptions& options, Scope& scope) {
  scope.texts["name"] = options.name;
  scope.texts["macro"] = upper_case(options.name);
  scope.texts["folder"] =
      options.kernel_folder.empty() ? options.name + "_kernels" : options.kernel_folder;
  scope.texts["embedded"] = flag(embeds(options));
  scope.texts["params_optional"] = embeds(options) ? "true" : "false";
  scope.texts["with_c"] = flag(options.with_c);
  scope.texts["with_plugin"] = flag(options.with_plugin);
  scope.texts["with_main"] = flag(options.with_main);
  for (const auto& [status, meaning] : kStatuses) {
    scope.lists["statuses"].push_back({{{"status", status}, {"meaning", meaning}}});
  }
}

void add_board(const Program& program, BoardMain main, Scope& scope) {
  const Board* const board = board_for(*program.profile);
  if (board == nullptr) {
    invalid("--with-board needs the --target of a board: {}", join(kBoards, ", ", &Board::core));
  }
  int steps = 0;
  for_each_step(program.steps, [&](const Step&) { ++steps; });
  scope.texts["machine"] = board->machine;
  scope.texts["flash_start"] = fmt::format("{:#x}", board->flash_start);
  scope.texts["ram_start"] = fmt::format("{:#x}", board->ram_start);
  scope.texts["flash_length"] = fmt::format("{}K", Board::kFlashBytes >> 10);
  scope.texts["ram_length"] = fmt::format("{}K", Board::kRamBytes >> 10);
  scope.texts["driven"] = flag(main != BoardMain::filter);
  scope.texts["counts_steps"] = flag(main == BoardMain::counting_steps);
  scope.texts["step_count"] = std::to_string(std::max(steps, 1));
  scope.texts["outputs_vary"] = flag(outputs_vary(program));
}

std::int64_t callers_tensor_bytes(const Program& program) {
  std::int64_t bytes = 0;
  for (const Type& type : program.inputs) bytes += max_byte_size(type);
  for (const Type& type : program.outputs) bytes += max_byte_size(type);
  for (const StatePair& pair : program.signature.states) {
    bytes -= 2 * max_byte_size(program.inputs[program.signature.inputs[pair.input].first]);
  }
  return bytes;
}

// What each step that refuses a NaN or an infinity says.
void add_refusals(const Program& program, Scope& scope) {
  int number = 0;
  std::vector<Scope>& refusals = scope.lists["refusals"];
  for_each_step(program.steps, [&](const Step& step) {
    ++number;
    if (step.failure.fault != Fault::nonfinite) return;
    std::string literal = as_string_literals(step.failure.message);
    literal.pop_back();  // its newline
    refusals.push_back({{{"step", std::to_string(number)},
                         {"literal", literal},
                         {"js_text", js_string(step.failure.message)}}});
  });
}

// All that gives a swappable file its meaning. The kernels say how its weights are laid out.
std::string architecture_of(const PrintedSteps& steps, const Scope& interface) {
  std::string text = steps.source + to_string(interface);
  for (const auto& [name, header] : flatten_headers(steps.headers)) text += header;
  return text;
}

// Ties NAME.mjs to its NAME.wasm. The header holds the fingerprint and the whole interface.
std::string build_number(std::string_view header) {
  const Digest digest = Tensor::borrow(DType::uint8, {std::ssize(header)}, header.data()).digest();
  return std::to_string(digest[0] & INT32_MAX);
}

// `headers` are those that NAME.cc includes.
std::vector<GeneratedFile> write_sources(const CodeOptions& options, const Profile& target,
                                         Scope scope, std::set<std::string> headers) {
  std::vector<GeneratedFile> wide_builds;
  if (!scope.texts["dispatches"].empty()) {
    wide_builds = write_wide_builds(headers, scope);
    headers.insert("soft_backend/support/dispatch.h");
  }
  for (const std::string& header : headers) {
    scope.lists["headers"].push_back({{{"header", flat_name(header)}}});
  }
  for (const std::string& header : standard_headers(headers)) {
    scope.lists["standard_headers"].push_back({{{"header", header}}});
  }
  headers.insert(
      {"soft_backend/support/exact_math_begin.h", "soft_backend/support/exact_math_end.h"});
  std::vector<std::string> suffixes = {".h", ".cc", ".cmake"};
  if (options.with_c) suffixes.push_back("_c.h");
  if (options.with_main) {
    suffixes.push_back("_main.cc");
    headers.insert("soft_backend/support/raw_files.h");
  }
  if (options.board_main != BoardMain::none) {
    suffixes.insert(suffixes.end(), {"_board.cc", "_board.ld"});
    headers.insert("soft_backend/support/board.h");
    if (options.board_main != BoardMain::filter) {
      headers.insert("soft_backend/support/board_report.h");
    }
  }
  if (options.with_plugin) {
    suffixes.push_back("_plugin.cc");
    headers.insert("soft_backend/support/plugin.h");
  }

  std::vector<GeneratedFile> files;
  const auto write = [&](const std::string& suffix) {
    const std::string_view text = shipped_text("soft_backend/templates/model" + suffix + ".in");
    files.push_back({options.name + suffix, fill_template(text, scope)});
  };
  std::ranges::for_each(suffixes, write);
  if (is_wasm(target)) {
    scope.texts["build"] = build_number(files.front().contents);
    for (const char* suffix : {"_wasm.cc", ".mjs", ".d.mts"}) write(suffix);
  }
  for (auto& [name, text] : flatten_headers(headers)) {
    files.push_back({scope.texts["folder"] + "/" + name, std::move(text)});
  }
  std::ranges::move(wide_builds, std::back_inserter(files));
  return files;
}

// Adds what the templates know beyond the interface.
void complete_scope(const Program& program, const CodeOptions& options, const ParamsFile& params,
                    std::int64_t stack_bytes, PrintedSteps& steps, Scope& scope) {
  add_options(options, scope);
  add_refusals(program, scope);
  if (options.board_main != BoardMain::none) add_board(program, options.board_main, scope);
  scope.texts["for_board"] = flag(board_for(*program.profile) != nullptr);
  scope.texts["target"] = program.profile->name;
  scope.texts["target_number"] = std::to_string(program.profile - kernels::kProfiles);
  scope.texts["steps"] = std::move(steps.source);
  scope.texts["flushes"] = flag(program.flushes_subnormals);
  scope.texts["flushes_subnormals"] = program.flushes_subnormals ? "true" : "false";
  scope.texts["dispatches"] = flag(program.dispatches);
  scope.texts["threads"] = program.threads > 1 ? std::to_string(program.threads) : "";
  scope.texts["swappable"] = flag(program.is_swappable);
  scope.texts["needs_64_bits"] = flag(steps.needs_64_bits);
  scope.texts["stack_bytes"] = std::to_string(stack_bytes);
  scope.texts["params_bytes"] = std::to_string(params.size());
  scope.texts["fingerprint"] = fmt::format("{:#018x}", params.fingerprint);
  scope.texts["checksum"] = fmt::format("{:#018x}", params.checksum);
  scope.texts["defines_dso_handle"] = flag(board_for(*program.profile) == nullptr);
  for (const char* key : {"batch", "batch_class", "batch_for_c", "batch_source"}) scope.texts[key];
  steps.headers.insert({"soft_backend/support/params.h", "soft_backend/support/ports.h"});
}

// Program::stacked, as a model of its own on the other's parameters: see batch.h.
class StackedModel {
 public:
  StackedModel(const Program& program, Serializer& serializer)
      : program_(program),
        interface_(program, serializer),
        steps_(print_steps(program, interface_, serializer, /*marks_calls=*/false)),
        scope_(interface_.scope()) {}

  std::string architecture() const { return architecture_of(steps_, scope_); }
  std::int64_t stack_bytes() const { return stack_bound(program_, steps_, scope_); }

  std::vector<GeneratedFile> write(const CodeOptions& other, const ParamsFile& params) && {
    const CodeOptions options = stacked_options(other);
    complete_scope(program_, options, params, stack_bytes(), steps_, scope_);
    scope_.texts["batch"] = fmt::format("::{}::Batch", other.name);
    scope_.texts["defines_dso_handle"] = "";
    return write_sources(options, *program_.profile, std::move(scope_), std::move(steps_.headers));
  }

 private:
  const Program& program_;
  Interface interface_;
  PrintedSteps steps_;
  Scope scope_;
};

}  // namespace
}  // namespace soft_backend

GeneratedCode generate_code(const Program& program, const CodeOptions& options) {
  using namespace soft_backend;
  if (const std::string usable = global_name(options.name); usable != options.name) {
    invalid("{} cannot name a C++ namespace and its files; try {}", quote(options.name),
            quote(usable));
  }
  Serializer serializer(program.is_swappable);
  const Interface interface(program, serializer);
  PrintedSteps steps =
      print_steps(program, interface, serializer, options.board_main == BoardMain::counting_steps);
  Scope scope = interface.scope();
  const bool is_default = program.profile == &kernels::kDefaultProfile;
  if (program.dispatches && !is_default) {
    invalid("--dispatch chooses among desktop instruction sets, so it cannot go with --target {}",
            program.profile->name);
  }
  // Under --backend cpp, the interpreter's batch loads both programs.
  const bool has_batch = program.most_streams > 0 && !options.with_plugin;
  std::optional<StackedModel> stacked;
  if (has_batch && program.stacked) stacked.emplace(*program.stacked, serializer);
  ParamsFile params =
      std::move(serializer)
          .finish((is_default ? "" : program.profile->name) +
                  (program.is_swappable ? architecture_of(steps, scope) : steps.source) +
                  (stacked ? stacked->architecture() : ""));

  GeneratedCode code;
  code.name = options.name;
  code.scratch_bytes = interface.scratch_bytes();
  code.state_bytes = interface.state_bytes();
  code.code_bytes = estimate_code_bytes(program);
  code.tensor_bytes = callers_tensor_bytes(program);
  code.stack_bytes = stack_bound(program, steps, scope);
  if (stacked) code.stack_bytes = std::max(code.stack_bytes, stacked->stack_bytes());
  if (has_batch) code.stack_bytes += kStackRounding;  // for its own frames

  complete_scope(program, options, params, code.stack_bytes, steps, scope);
  if (has_batch) {
    add_batch(program, options, scope);
    steps.headers.insert("soft_backend/support/streams.h");
  }
  const std::string folder = scope.texts["folder"];
  code.sources =
      write_sources(options, *program.profile, std::move(scope), std::move(steps.headers));
  if (stacked)
    add_stacked_sources(std::move(*stacked).write(options, params), folder, code.sources);
  if (embeds(options)) {
    code.sources.push_back({options.name + "_params.inc", as_string_literals(params.bytes())});
  }
  code.params = std::move(params);
  return code;
}

bool outputs_vary(const Program& program) {
  return !std::ranges::all_of(program.outputs,
                              [](const Type& type) { return is_constant(type.shape); });
}

std::string model_name_from(std::string_view text) { return soft_backend::global_name(text); }

}  // namespace nnc
