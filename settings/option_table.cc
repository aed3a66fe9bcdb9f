// The one list of nnc's options.

#include <algorithm>
#include <array>
#include <atomic>
#include <cctype>
#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <set>
#include <sstream>

#include "core/analysis/dot_dump.h"
#include "core/input_binding.h"
#include "core/output_binding.h"
#include "io/files.h"
#include "settings/ranges_file.h"
#include "settings/settings.h"
#include "settings/state_patterns.h"

namespace nnc {

struct Given {
  const Option& option;
  const std::string& text;
  const Model* model;  // for an option about tensors
  const ReadTensor& read;

  [[noreturn]] void refuse(std::string_view expected) const {
    throw UsageError(
        fmt::format("--{}: expected {}, found {}", option.name, expected, quote(text)));
  }
  Assignment assignment() const { return split_assignment(*model, "--" + option.name, text); }
};

namespace {

// ---- Kinds of value ----

std::vector<std::string> split_at(char separator, const std::string& text) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

// Of a unit such as "G", "gb" or "GiB", or 0 if it is none.
std::uint64_t bytes_in(std::string unit) {
  std::erase(unit, ' ');
  for (char& c : unit) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (unit.ends_with('b')) unit.pop_back();
  if (unit.size() == 2 && unit.ends_with('i')) unit.pop_back();
  const std::array units = {"", "k", "m", "g", "t", "p", "e"};
  const auto power = std::ranges::find(units, unit) - units.begin();
  return power == std::ssize(units) ? 0 : std::uint64_t{1} << (10 * power);
}

std::uint64_t parse_number(const Given& given, std::uint64_t least, std::uint64_t most) {
  const bool is_bytes = given.option.form == "BYTES";
  char* rest = nullptr;
  errno = 0;
  const std::uint64_t count = std::strtoull(given.text.c_str(), &rest, 0);
  const bool is_number =
      errno == 0 && rest != given.text.c_str() && given.text.find('-') == std::string::npos;
  const std::uint64_t unit = is_bytes ? bytes_in(rest) : static_cast<std::uint64_t>(*rest == '\0');
  if (is_number && unit > 0 && count >= least && count <= most / unit) return count * unit;
  if (is_bytes) given.refuse("a size such as 4096 or 32G");
  given.refuse(fmt::format("a number from {} {}", least,
                           most < INT64_MAX ? fmt::format("to {}", most) : "up"));
}

// Its place among the words of the option's form.
std::size_t parse_word(const Given& given) {
  const std::vector<std::string> words = split_at('|', given.option.form);
  const auto word = std::ranges::find(words, given.text);
  if (word == words.end()) given.refuse(given.option.form);
  return word - words.begin();
}

std::optional<std::int64_t> parse_size(std::string_view text) {
  std::int64_t size = 0;
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, size);
  const bool is_size =
      result.ec == std::errc() && result.ptr == end && size >= 0 && size < Range::kUnbounded;
  return is_size ? std::optional(size) : std::nullopt;
}

std::optional<Dim> parse_dim(const std::string& text) {
  if (const auto size = parse_size(text)) return *size;
  const auto is_name_part = [](unsigned char c) { return std::isalnum(c) || c == '_' || c > 0x7f; };
  const bool is_name =
      !text.empty() && (text[0] < '0' || text[0] > '9') && std::ranges::all_of(text, is_name_part);
  return is_name ? std::optional(Dim(Symbol{text})) : std::nullopt;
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

// ---- Parsers that do not fit a row ----

// "Bx576", or "max_len,576" where a name has an x in it. Nothing is a scalar.
void set_shape(const Given& given, Options& options) {
  const auto [input, text] = given.assignment();
  const char separator = text.find(',') == std::string::npos ? 'x' : ',';
  Shape& shape = options.shapes[input.name] = {};
  for (const std::string& part : split_at(separator, text)) {
    const std::optional<Dim> dim = parse_dim(part);
    if (!dim || (separator == 'x' && text.ends_with('x'))) {
      given.refuse("sizes or names such as 1x576, Bx576 or B,576");
    }
    shape.push_back(*dim);
  }
}

void set_dim(const Given& given, Options& options) {
  const std::optional<Symbol> symbol = parse_symbol(given.text);
  if (!symbol) given.refuse("NAME=SIZE or NAME=LEAST..MOST");
  options.dims[symbol->name] = symbol->range;
}

void set_state(const Given& given, Options& options) {
  if (given.text.find('=') == std::string::npos) given.refuse("IN=OUT");
  if (is_state_pattern(*given.model, given.text)) {
    std::ranges::move(pair_by_pattern(*given.model, given.text),
                      std::back_inserter(options.states));
    return;
  }
  const auto [input, output] = given.assignment();
  options.states.emplace_back(input.name, output);
}

void set_context(const Given& given, Options& options) {
  const auto [input, length] = given.assignment();
  const std::optional<std::int64_t> samples = parse_size(length);
  if (!samples) given.refuse("NAME=SAMPLES");
  if (*samples > 0) options.contexts[input.name] = *samples;
}

void set_stream(const Given& given, Options& options) {
  if (given.text.empty()) return;
  const std::optional<Symbol> time = parse_symbol(given.text);
  if (!time || time->range.min != time->range.max || time->range.min < 1) {
    given.refuse("SYMBOL=STEPS");
  }
  options.stream = {time->name, time->range.min};
}

void set_stft(const Given& given, Options& options) {
  constexpr std::uint64_t kSmallest = 4, kLargest = 1 << 16;
  options.stft = {.size = static_cast<std::int64_t>(parse_number(given, kSmallest, kLargest))};
}

Options::Stft& stft_of(const Given& given, Options& options) {
  if (!options.stft) throw UsageError(fmt::format("--{} needs --stft", given.option.name));
  return *options.stft;
}

Option::Parser stft_samples(std::int64_t Options::Stft::*field) {
  return [=](const Given& given, Options& options) {
    Options::Stft& stft = stft_of(given, options);
    stft.*field = static_cast<std::int64_t>(parse_number(given, 1, stft.size));
  };
}

void set_window(const Given& given, Options& options) {
  stft_of(given, options).window = static_cast<Options::Stft::Window>(parse_word(given));
}

void set_stft_output(const Given& given, Options& options) {
  stft_of(given, options).gives_mask = parse_word(given) == 0;
}

void set_frozen(const Given& given, Options& options) {
  const auto [input, value] = given.assignment();
  options.frozen[input.name] = given.read(value, as_fed(input, options));
}

void set_output(const Given& given, Options& options) {
  const auto names = given.text == "all" ? all_tensors(*given.model) : std::vector{given.text};
  const std::set<std::string> earlier(options.outputs.begin(), options.outputs.end());
  std::ranges::copy_if(names, std::back_inserter(options.outputs),
                       [&](const std::string& name) { return !earlier.contains(name); });
}

void keep_float(const Given& given, Options& options) {
  const auto is_named = [&](const Node& node) {
    return std::ranges::count(node.origins, given.text, &Origin::name) > 0;
  };
  if (!given.model->graph.any_node(is_named)) given.refuse("the name of a node of the model");
  options.keep_float.push_back(given.text);
}

void set_ranges(const Given& given, Options& options) {
  if (given.text.empty()) given.refuse("a file that `nnc calibrate` wrote");
  if (is_narrow_float(options.weights))
    throw UsageError(
        fmt::format("--ranges stores weights in 8 bits, and not as {}", options.weights));
  if (!options.gradients.of.empty()) throw UsageError("--ranges: integers have no gradients");
  if (options.swappable) throw UsageError("--ranges fit one model's weights, so not --swappable");
  options.weights = DType::int8;
  if (given.model == nullptr) return;
  options.ranges = std::make_shared<const Ranges>(read_ranges(given.text, *given.model));
}

void set_dump(const Given& given, Options& options) {
  options.after_pass = [folder = given.text, count = std::make_shared<std::atomic<int>>(0)](
                           const std::string& pass, const Graph& graph) {
    make_directories(folder);
    write_file(join_path(folder, fmt::format("{:02}_{}.dot", (*count)++, pass)), dump_dot(graph));
  };
}

// ---- The table ----

using enum Option::Topic;

// The meanings are those of the words in the option's form, in order.
template <class T>
Option::Parser one_of(T Options::*field, const std::vector<T>& meanings) {
  return [=](const Given& given, Options& options) {
    options.*field = meanings.at(parse_word(given));
  };
}

template <class T>
Option::Parser number(T Options::*field, std::uint64_t least, std::uint64_t most) {
  return [=](const Given& given, Options& options) {
    options.*field = static_cast<T>(parse_number(given, least, most));
  };
}

Option target() {
  std::vector<const Profile*> profiles;
  profiles.reserve(std::size(kernels::kProfiles));
  for (const Profile& profile : kernels::kProfiles) profiles.push_back(&profile);
  return {execution,
          "target",
          join(kernels::kProfiles, "|", &Profile::name),
          "The machine to generate code for, and to run on in an emulator",
          one_of(&Options::target, profiles),
          kLowers};
}

Option limit(const char* name, const std::string& form, const char* meaning,
             std::int64_t Limits::*field) {
  const std::int64_t usual = Limits{}.*field;
  const std::string shown =
      form == "BYTES" ? fmt::format("{}G", usual >> 30) : std::to_string(usual);
  const auto parse = [field](const Given& given, Options& options) {
    options.limits.*field = static_cast<std::int64_t>(parse_number(given, 0, INT64_MAX));
  };
  return {limits, name, form, fmt::format("{} (default {})", meaning, shown), parse};
}

}  // namespace

// Options are parsed in this order, so --freeze reads its tensor in the shape that those above
// give.
std::span<const Option> option_table() {
  using enum RecurrentForm;
  using enum GemmProvider;
  constexpr int kMostStreams = 1024;
  static const Option kTable[] = {
      {tensors, "shape", "NAME=Bx576", "Pins an input's shape, or names its dimensions", set_shape},
      {tensors, "dim", "T=4|T=1..4000", "Pins a symbol, or bounds it", set_dim},
      {tensors, "state", "IN=OUT", "Feeds an output back to an input. A * in both pairs many",
       set_state},
      {tensors, "context", "NAME=64", "Puts an input's last samples before the next", set_context},
      {tensors, "stream", "T=4", "Rewrites the model to take 4 steps of T a call", set_stream},
      {tensors, "stft", "SIZE", "Makes a model of spectra take and give samples", set_stft},
      {tensors, "hop", "N", "New samples in each frame of --stft",
       stft_samples(&Options::Stft::hop)},
      {tensors, "window", "hann|sqrt-hann|hamming|vorbis|rectangular", "The window of --stft",
       set_window},
      {tensors, "window-length", "N", "For a window that is shorter than --stft",
       stft_samples(&Options::Stft::length)},
      {tensors, "stft-output", "mask|spectrum", "What the model gives (default: a mask if real)",
       set_stft_output},
      {tensors, "freeze", "NAME=FILE", "Makes an input a constant: a file or literal", set_frozen},
      {tensors, "grad", "OUT", "Differentiates an output, and adds the input OUT_grad",
       [](const Given& given, Options& options) { options.gradients.of.push_back(given.text); }},
      {tensors, "wrt", "NAME", "Adds the output NAME_grad, for an input or a weight",
       [](const Given& given, Options& options) { options.gradients.wrt.push_back(given.text); }},
      {tensors, "output", "NAME|all", "Gives any tensor, intermediates too", set_output,
       kAnyUse & ~(kMeasure | kCheck)},
      {tensors, "keep-float", "NODE", "Leaves a node in float32 where others are narrowed",
       keep_float, kOptimizes | kCalibrate},

      {execution, "backend", "interpreter|cpp", "cpp builds generated code with $CXX",
       one_of(&Options::backend, {BackendKind::interpreter, BackendKind::cpp}),
       kMeasure | kCheck | kRun},
      target(),
      {execution, "recurrent", "fused|loop|unrolled|primitive",
       "The form that recurrent operators take",
       one_of(&Options::recurrent, {fused, loop, unrolled, primitive}), kOptimizes},
      {execution, "weights", "f32|f16|bf16|int8", "How weights are stored; results stay float32",
       one_of(&Options::weights, {DType::float32, DType::float16, DType::bfloat16, DType::int8}),
       kOptimizes},
      {execution, "saved-gates", "f32|f16|bf16", "How recurrent gates are kept for gradients",
       one_of(&Options::saved_gates, {DType::float32, DType::float16, DType::bfloat16})},
      {execution, "gemm", "auto|openblas|packed", "What multiplies matrices",
       one_of(&Options::gemm, {automatic, openblas, packed}), kLowers},
      {execution, "isa", "NAME", "A lower instruction set: baseline, avx2, avx512 or neon",
       [](const Given& given, Options& options) { options.isa = given.text; }, kCheck | kRun},
      {execution, "threads", "N", "Threads for one run (default 1)",
       number(&Options::threads, 1, Options::kMostThreads), kLowers},
      {execution, "streams", "N", "The most streams that one call advances together",
       number(&Options::streams, 1, kMostStreams), kGenerate | kTime},
      {execution, "seed", "N", "For random inputs and operators (default 0)",
       number(&Options::seed, 0, UINT64_MAX)},
      {execution, "refuse-nonfinite", "", "Fails a run at a NaN or infinity, and keeps the state",
       [](const Given&, Options& options) { options.refuse_nonfinite = true; }},
      {execution, "swappable", "", "One source for all models that differ only in their weights",
       [](const Given&, Options& options) { options.swappable = true; }, kOptimizes},
      {execution, "dispatch", "", "Generated code picks SSE2, AVX2 or AVX-512 at run time",
       [](const Given&, Options& options) { options.dispatch = true; }, kGenerate},
      {execution, "ranges", "FILE", "Runs layers in integers, by what `nnc calibrate` wrote",
       set_ranges, kOptimizes},
      {execution, "no-optimize", "", "Or -O0: runs no optimization passes",
       [](const Given&, Options& options) { options.optimize = false; }},
      {execution, "dump-passes", "DIR", "Writes a dot file after each pass", set_dump, kOptimizes},

      limit("max-memory", "BYTES", "One tensor, or the arena", &Limits::max_memory),
      limit("max-fold", "BYTES", "What constant folding produces", &Limits::max_fold),
      limit("max-nesting", "N", "Depth of subgraphs and function calls", &Limits::max_nesting),
      limit("max-nodes", "N", "Nodes, once functions and loops are expanded", &Limits::max_nodes),
      limit("max-unroll", "N", "Copies of one loop's body", &Limits::max_unroll),
      limit("max-iterations", "N", "Iterations of a loop at run time", &Limits::max_iterations),
  };
  return kTable;
}

const Option* find_option(std::string_view name) {
  const auto found = std::ranges::find(option_table(), name, &Option::name);
  return found == option_table().end() ? nullptr : &*found;
}

Options parse_options(const Settings& settings, const Model* model, const ReadTensor& read) {
  for (const auto& [name, value] : settings) {
    if (find_option(name)) continue;
    const std::string names = join(option_table(), " ", &Option::name);
    throw UsageError(fmt::format("there is no option {}; they are {}", quote(name), names));
  }
  Options options;
  for (const Option& option : option_table()) {
    for (const auto& [name, value] : settings) {
      if (name != option.name || (option.topic == tensors && model == nullptr)) continue;
      const Given given{option, value, model, read};
      if (option.form.empty() && !value.empty()) given.refuse("no value");
      option.parse(given, options);
    }
  }
  if (options.streams > 0 && options.target != &kernels::kDefaultProfile) {
    throw UsageError(fmt::format("--streams does not go with --target {}", options.target->name));
  }
  // Boards and WebAssembly modules have one thread.
  if (options.target != &kernels::kDefaultProfile) options.threads = 1;
  return options;
}

}  // namespace nnc
