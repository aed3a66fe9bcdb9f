#include "driver/command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "driver/commands/commands.h"
#include "driver/system/console.h"
#include "nnc/version.h"

namespace nnc {
namespace {

constexpr const char* kVersion = "nnc " NNC_VERSION;
constexpr int kMostThreads = 1024;

constexpr const char* kOverview = R"(Examples:
  nnc info model.onnx
  nnc run model.onnx -i x=x.npy -o results
  nnc check model_folder
  nnc bench model.onnx --dim batch=1 --profile
  nnc compile model.onnx --dim batch=1 -o out

`nnc COMMAND --help` lists a command's flags. The exit status is 0, 1 for a bad model, bad data or a
failed check, and 2 for a wrong call.)";

// ---- Kinds of flag ----

// One flag under one heading of the help.
class FlagGroup {
 public:
  FlagGroup(CLI::App& app, std::string heading) : app_(app), heading_(std::move(heading)) {}

  void toggle(const std::string& name, bool& value, const std::string& help) {
    app_.add_flag(name, value, help)->group(heading_);
  }

  // CLI11's own negated flags show as `--name{false}` in the help.
  void toggle_off(const std::string& name, bool& value, const std::string& help) {
    const auto turn_off = [&value] { value = false; };
    app_.add_flag_callback(name, turn_off, help)->group(heading_);
  }

  template <class T>
  CLI::Option* value(const std::string& name, const std::string& placeholder, T& value,
                     const std::string& help) {
    return app_.add_option(name, value, help)->option_text(placeholder)->group(heading_);
  }

  // Takes one value each time that it is given, and takes it as it is.
  void list(const std::string& name, const std::string& placeholder,
            std::vector<std::string>& values, const std::string& help) {
    value(name, placeholder, values, help)->allow_extra_args(false);
  }

  template <class T>
  CLI::Option* number(const std::string& name, T& number, const std::string& help, double least = 0,
                      double most = std::numeric_limits<double>::max()) {
    return value(name, "N", number, help)->check([=](const std::string& text) -> std::string {
      char* end = nullptr;
      const double parsed = std::strtod(text.c_str(), &end);
      if (!text.empty() && *end == '\0' && parsed >= least && parsed <= most) return {};
      const bool bounded = most < std::numeric_limits<double>::max();
      return fmt::format("expected a number from {}{}, found {}", least,
                         bounded ? fmt::format(" to {}", most) : " up", quote(text));
    });
  }

  template <class T>
  CLI::Option* choice(const std::string& name, T& value,
                      const std::vector<std::pair<std::string, T>>& choices,
                      const std::string& help) {
    std::vector<std::string> words;
    words.reserve(choices.size());
    for (const auto& [word, meaning] : choices) words.push_back(word);
    const auto choose = [=, &value](const std::string& given) {
      const auto found = std::find(words.begin(), words.end(), given);
      if (found == words.end()) {
        throw UsageError(
            fmt::format("{}: expected {}, found {}", name, join(words, "|"), quote(given)));
      }
      value = choices[found - words.begin()].second;
    };
    return app_.add_option_function<std::string>(name, choose, help)
        ->option_text(join(words, "|"))
        ->group(heading_);
  }

  CLI::Option* word(const std::string& name, std::string& value,
                    const std::vector<std::string>& words, const std::string& help) {
    std::vector<std::pair<std::string, std::string>> choices;
    choices.reserve(words.size());
    for (const std::string& word : words) choices.emplace_back(word, word);
    return choice(name, value, choices, help);
  }

 private:
  CLI::App& app_;
  std::string heading_;
};

// ---- Flags that commands share ----

void add_input_flags(CLI::App& app, Flags& flags) {
  FlagGroup add(app, "Inputs");
  add.list("-i,--input", "NAME=FILE", flags.inputs,
           "A .npy, .pb, .json, .wav, .bin or .dat file, or a literal");
  add.value("--input-dir", "DIR", flags.input_dir, "Holds input_N.pb, or files named after inputs");
  add.toggle("--random", flags.random, "Seeded values for inputs that are not given");
  add.number("--channel", flags.channel, "Which channel of a WAV file to read, from 0");
}

void add_binding_flags(CLI::App& app, Flags& flags) {
  FlagGroup add(app, "Shapes and state");
  add.list("--shape", "NAME=Bx576", flags.shapes, "Pins an input's shape, or names its dimensions");
  add.list("--dim", "T=4|T=1..4000", flags.dims, "Pins a symbol, or bounds it");
  add.list("--freeze", "NAME=FILE", flags.frozen, "Makes an input a constant: a file or a literal");
  add.list("--state", "IN=OUT", flags.states, "Feeds an output back to an input on the next step");
  add.list("--context", "NAME=64", flags.contexts, "Puts an input's last samples before the next");
  add.value("--stream", "T=4", flags.stream, "Rewrites the model to take 4 steps of T a call");
}

void add_execution_flags(CLI::App& app, Flags& flags) {
  Options& options = flags.options;
  FlagGroup add(app, "Execution");
  add.word("--backend", flags.backend, {"interpreter", "cpp"},
           "cpp builds generated code with $CXX");
  add.choice("--recurrent", options.recurrent,
             {{"fused", RecurrentForm::fused},
              {"loop", RecurrentForm::loop},
              {"unrolled", RecurrentForm::unrolled},
              {"primitive", RecurrentForm::primitive}},
             "The form that recurrent operators take");
  add.choice("--weights", options.weights,
             {{"f32", DType::float32}, {"f16", DType::float16}, {"bf16", DType::bfloat16}},
             "How weights are stored; sums stay float32");
  add.choice("--gemm", options.gemm,
             {{"auto", GemmProvider::automatic},
              {"openblas", GemmProvider::openblas},
              {"packed", GemmProvider::packed}},
             "What multiplies matrices");
  add.value("--isa", "NAME", flags.isa, "A lower instruction set: baseline, avx2, avx512 or neon");
  add.number("--threads", options.threads, "Threads for one run (default 1)", 1, kMostThreads);
  add.number("--seed", options.seed, "For random inputs and operators (default 0)");
  add.toggle_off("--no-optimize", options.optimize, "Or -O0: runs no optimization passes");
}

void add_limit_flags(CLI::App& app, Limits& limits) {
  FlagGroup add(app, "Limits");
  for (const auto& [name, member, is_bytes, meaning] : kLimitNames) {
    const std::string flag = fmt::format("--{}", name);
    std::int64_t& limit = limits.*member;
    if (is_bytes) {
      add.value(flag, "BYTES", limit, fmt::format("{} (default {}G)", meaning, limit >> 30))
          ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false));
    } else {
      add.number(flag, limit, fmt::format("{} (default {})", meaning, limit));
    }
  }
}

void add_common_flags(CLI::App& app, Flags& flags) {
  add_binding_flags(app, flags);
  add_execution_flags(app, flags);
  add_limit_flags(app, flags.options.limits);
}

void add_model(FlagGroup& add, Flags& flags) {
  add.value("MODEL", "", flags.model, "An ONNX file")->required();
}

void add_tolerance(FlagGroup& add, Flags& flags) {
  add.number("--rtol", flags.tolerance.relative, "Relative tolerance (default 1e-3)");
  add.number("--atol", flags.tolerance.absolute, "Absolute tolerance (default 1e-4)");
}

// ---- Commands ----

struct Command {
  const char* name;
  int (*run)(const Flags&);
  const char* summary;
  const char* examples;
  void (*add_flags)(FlagGroup&, Flags&);
  bool takes_inputs = true;
};

const std::array kCommands = {
    Command{"info", info_command, "Shows a model's inputs, outputs, operators and cost",
            "  nnc info model.onnx --dim batch=1 --nodes",
            [](FlagGroup& add, Flags& flags) {
              add_model(add, flags);
              add.toggle("--nodes", flags.nodes, "Lists each node with its shapes");
              add.toggle("--json", flags.json, "Prints JSON");
            }},
    Command{"run", run_command, "Runs a model once",
            "  nnc run model.onnx -i x=x.npy -i sr=16000 -o results\n"
            "  nnc run model.onnx --random --output all -O0 -o reference\n"
            "  nnc run model.onnx --random --expect reference",
            [](FlagGroup& add, Flags& flags) {
              add_model(add, flags);
              add.value("-o", "DIR", flags.destination, "Saves the outputs instead of a summary");
              add.word("--format", flags.format, {"npy", "pb", "json"}, "Of the saved outputs");
              add.list("--output", "NAME|all", flags.outputs, "Any tensor, intermediates too");
              add.value("--expect", "DIR", flags.expect,
                        "Names the first node that differs from tensors saved by name");
              add_tolerance(add, flags);
            }},
    Command{"check", check_command, "Runs folders in the ONNX test-data layout",
            "  nnc check models/lstm\n  nnc check models --weights f16 --atol 1e-2",
            [](FlagGroup& add, Flags& flags) {
              add.value("CASE", "", flags.cases,
                        "A folder with model.onnx and test_data_set_N, or a folder of them")
                  ->required();
              add_tolerance(add, flags);
            },
            /*takes_inputs=*/false},
    Command{
        "dot", dot_command, "Draws a model's graph",
        "  nnc dot model.onnx -o model.svg\n"
        "  nnc dot model.onnx --stage optimized --around lstm_1 --depth 2 -o part.png",
        [](FlagGroup& add, Flags& flags) {
          add_model(add, flags);
          add.value("-o", "FILE", flags.destination, "Dot text, or .svg, .png or .pdf");
          add.word("--stage", flags.stage, {"imported", "optimized"},
                   "Which graph to draw: by default the imported one, unless --stream rewrites it");
          add.value("--around", "NAME", flags.around, "Draws only what is near a node or tensor");
          add.number("--depth", flags.depth, "How many edges away is near (default 3)");
        }},
    Command{"bench", bench_command, "Measures latency, on random values for inputs not given",
            "  nnc bench model.onnx --shape input=1x576 -i sr=16000 --profile",
            [](FlagGroup& add, Flags& flags) {
              add_model(add, flags);
              add.number("--seconds", flags.seconds, "How long to measure (default 1)");
              add.toggle("--profile", flags.profile, "Times each kernel call too");
              add.toggle("--json", flags.json, "Prints JSON");
            }},
    Command{"compile", compile_command, "Generates C++ and a parameter file that need nothing else",
            "  nnc compile model.onnx -o out --dim batch=1 --dim T=1..4000\n"
            "  nnc compile vad.onnx --name vad -o out --shape input=1x576 --freeze sr=16000 \\\n"
            "      --shape state=2x1x128 --state state=stateN",
            [](FlagGroup& add, Flags& flags) {
              add_model(add, flags);
              add.value("-o", "DIR", flags.destination, "Where the files go")->required();
              add.value("--name", "NAME", flags.name,
                        "Of the namespace and the files (default: the model file's)");
              add.toggle("--embed-params", flags.embed_params, "Compiles the weights in");
              add.toggle("--with-main", flags.with_main, "Adds a main() that runs over raw files");
              add.toggle("--with-c", flags.with_c, "Adds a C interface");
            },
            /*takes_inputs=*/false},
    Command{"stream", stream_command, "Runs frame by frame over a WAV file or a long tensor",
            "  nnc stream vad.onnx -i input=talk.wav -i sr=16000 --shape state=2x1x128 \\\n"
            "      --state state=stateN --hop 512 --context input=64",
            [](FlagGroup& add, Flags& flags) {
              add_model(add, flags);
              add.number("--hop", flags.hop, "New samples or steps in each frame", 1);
              add.value("-o", "DIR", flags.destination, "Saves each output as NAME.npy");
            }},
};

void add_commands(CLI::App& app, Invocation& invocation) {
  for (const Command& command : kCommands) {
    CLI::App& parser = *app.add_subcommand(command.name, command.summary);
    parser.group("Commands")->footer(fmt::format("Examples:\n{}", command.examples));
    parser.callback([&] { invocation.command = command.run; });
    FlagGroup own(parser, "Options");
    command.add_flags(own, invocation.flags);
    if (command.takes_inputs) add_input_flags(parser, invocation.flags);
    add_common_flags(parser, invocation.flags);
  }
}

// ---- The classic form ----

struct ClassicFlags {
  std::string target;
  bool dump = false;
  bool implied = false;  // for flags that ask for what nnc does anyway
};

void add_classic_flags(CLI::App& app, Flags& flags, ClassicFlags& classic) {
  FlagGroup add(app, "The classic form, without a command");
  add.toggle("--onnx", classic.implied, "The model is ONNX");
  add.value("-m,--nnmodel", "MODEL", flags.model, "An ONNX file")->required();
  add.word("--target", classic.target, {"interpreter", "x86-c++", "arm-c++"},
           "Runs the model, or generates C++")
      ->required();
  add.value("-o,--output", "NAME", flags.name, "The name of the generated code");
  add.value("-d,--output-dir", "DIR", flags.destination, "Where results go");
  add.value("--input-data-dir", "DIR", flags.input_dir, "Holds a raw NAME.dat for each input");
  add.toggle("-O", classic.implied, "Optimizes, which is the default");
  add.toggle("-D,--dump", classic.dump, "Writes a dot file after each pass");
}

void choose_classic_command(const ClassicFlags& classic, Invocation& invocation) {
  Flags& flags = invocation.flags;
  if (classic.dump) flags.dump_dir = flags.destination.empty() ? "." : flags.destination;
  // The two C++ targets are one: the compiler's flags choose the processor.
  invocation.command = classic.target == "interpreter" ? run_command : compile_command;
}

// ---- Parsing ----

bool asks_about_nnc(const std::string& argument) {
  return argument == "-h" || argument == "--help" || argument == "--version";
}

void require_command(const std::vector<std::string>& arguments) {
  std::vector<std::string> names;
  names.reserve(kCommands.size());
  for (const Command& command : kCommands) names.emplace_back(command.name);
  if (arguments.empty()) throw UsageError(fmt::format("expected a command: {}", join(names)));
  if (std::find(names.begin(), names.end(), arguments[0]) == names.end()) {
    throw UsageError(
        fmt::format("{} is not a command; they are {}", quote(arguments[0]), join(names)));
  }
}

}  // namespace

std::optional<Invocation> parse_command_line(std::vector<std::string> arguments) {
  Invocation invocation;
  ClassicFlags classic;
  CLI::App app("Runs ONNX models on the CPU, and compiles them to standalone C++.", "nnc");
  app.set_version_flag("--version", kVersion);
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(34);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");

  const bool starts_with_flag = !arguments.empty() && arguments[0].starts_with('-');
  const bool is_classic = starts_with_flag && !asks_about_nnc(arguments[0]);
  if (!starts_with_flag) require_command(arguments);
  if (starts_with_flag) add_classic_flags(app, invocation.flags, classic);
  if (is_classic) {
    add_input_flags(app, invocation.flags);
    add_common_flags(app, invocation.flags);
  } else {
    app.footer(kOverview);
    add_commands(app, invocation);
  }

  // CLI11 has no long flags with one dash, and takes its arguments last first.
  std::replace(arguments.begin(), arguments.end(), std::string("-O0"),
               std::string("--no-optimize"));
  std::reverse(arguments.begin(), arguments.end());
  try {
    app.parse(arguments);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw UsageError(printable(error.what()));
  }
  if (is_classic) choose_classic_command(classic, invocation);
  return invocation;
}

}  // namespace nnc
