#include "driver/command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <cmath>

#include "driver/commands/commands.h"
#include "driver/system/console.h"
#include "nnc/version.h"

namespace nnc {
namespace {

constexpr const char* kVersion = "nnc " NNC_VERSION;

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
  void number(const std::string& name, T& number, const std::string& help, double least = 0) {
    value(name, "N", number, help)->check([=](const std::string& text) -> std::string {
      char* end = nullptr;
      const double parsed = std::strtod(text.c_str(), &end);
      if (!text.empty() && *end == '\0' && parsed >= least && std::isfinite(parsed)) return {};
      return fmt::format("expected a number from {} up, found {}", least, quote(text));
    });
  }

  CLI::Option* word(const std::string& name, std::string& word,
                    const std::vector<std::string>& words, const std::string& help) {
    return value(name, join(words, "|"), word, help)->check([=](const std::string& text) {
      if (std::ranges::count(words, text) > 0) return std::string();
      return fmt::format("expected {}, found {}", join(words, "|"), quote(text));
    });
  }

 private:
  CLI::App& app_;
  std::string heading_;
};

// ---- Flags that commands share ----

void add_input_flags(CLI::App& app, Flags& flags) {
  FlagGroup add(app, "Inputs");
  add.list("-i,--input", "NAME=FILE", flags.inputs,
           "A .npy, .npz, .pb, .json, .csv, .tsv, .bin or audio file, or a literal");
  add.value("--input-dir", "DIR", flags.input_dir, "Holds input_N.pb, or files named after inputs");
  add.toggle("--random", flags.random, "Seeded values for inputs that are not given");
  add.number("--channel", flags.reading.channel, "Which channel of a recording to read, from 0");
  add.number("--header", flags.reading.header_lines,
             "How many lines of a table are above its data");
  add.word("--decimal", flags.reading.decimal, {".", ","}, "The decimal mark of a table");
}

void add_options(CLI::App& app, Settings& settings) {
  constexpr std::array kHeadings = {"Shapes and state", "Execution", "Limits"};  // by topic
  for (const Option& option : option_table()) {
    const std::string flag = "--" + option.name;
    if (app.get_option_no_throw(flag) != nullptr) continue;  // the classic form has its own meaning
    const auto add = [&](const std::string& value) { settings.push_back({option.name, value}); };
    CLI::Option* added = option.form.empty() ? app.add_flag_callback(
                                                   flag, [add] { add(""); }, option.help)
                                             : app.add_option(flag, option.help)
                                                   ->each(add)
                                                   ->type_name("TEXT")
                                                   ->option_text(option.form);
    added->group(kHeadings.at(static_cast<std::size_t>(option.topic)));
    if (option.topic == Option::Topic::tensors) added->take_all();
  }
}

void add_model(FlagGroup& add, Flags& flags) {
  add.value("MODEL", "", flags.model, "An .onnx, .tflite or OpenVINO .xml file")->required();
}

void add_tolerance(FlagGroup& add, Flags& flags) {
  add.number("--rtol", flags.tolerance.relative, "Relative tolerance (default 1e-3)");
  add.number("--atol", flags.tolerance.absolute, "Absolute tolerance (default 1e-4)");
}

// ---- Commands ----

struct Command {
  const char* name;
  int (*run)(const Flags&);
  Use use;
  const char* summary;
  const char* examples;
  void (*add_flags)(FlagGroup&, Flags&);
};

const std::array kCommands = {
    Command{"info", info_command, kMeasure, "Shows a model's inputs, outputs, operators and cost",
            "  nnc info model.onnx --dim batch=1 --nodes",
            [](FlagGroup& add, Flags& flags) {
              add_model(add, flags);
              add.toggle("--nodes", flags.nodes, "Lists each node with its shapes");
              add.toggle("--json", flags.json, "Prints JSON");
            }},
    Command{"run", run_command, kRun, "Runs a model once",
            "  nnc run model.onnx -i x=x.npy -i sr=16000 -o results\n"
            "  nnc run model.onnx --random --output all -O0 -o reference\n"
            "  nnc run model.onnx --random --expect reference",
            [](FlagGroup& add, Flags& flags) {
              add_model(add, flags);
              add.value("-o", "DIR", flags.destination, "Saves the outputs instead of a summary");
              add.word("--format", flags.format, {"npy", "pb", "json"}, "Of the saved outputs");
              add.value("--expect", "DIR", flags.expect,
                        "Names the first node that differs from tensors saved by name");
              add_tolerance(add, flags);
            }},
    Command{"check", check_command, kCheck, "Runs folders in the ONNX test-data layout",
            "  nnc check models/lstm\n  nnc check models --weights f16 --atol 1e-2",
            [](FlagGroup& add, Flags& flags) {
              add.value("CASE", "", flags.cases,
                        "A folder with a model and test_data_set_N, or a folder of them")
                  ->required();
              add_tolerance(add, flags);
            }},
    Command{
        "dot", dot_command, kDraw, "Draws a model's graph",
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
    Command{"bench", bench_command, Use(kRun | kTime),
            "Measures latency, on random values for inputs not given",
            "  nnc bench model.onnx --shape input=1x576 -i sr=16000 --profile",
            [](FlagGroup& add, Flags& flags) {
              add_model(add, flags);
              add.number("--seconds", flags.seconds, "How long to measure (default 1)");
              add.toggle("--profile", flags.profile, "Times each kernel call too");
              add.toggle("--json", flags.json, "Prints JSON");
            }},
    Command{"compile", compile_command, kGenerate,
            "Generates C++ and a parameter file that need nothing else",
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
              add.toggle("--with-board", flags.with_board,
                         "Adds the rest of an image for a Cortex-M --target");
            }},
    Command{
        "stream", stream_command, kRun, "Runs frame by frame over a recording or a long tensor",
        "  nnc stream vad.onnx -i input=talk.wav -i sr=16000 --shape state=2x1x128 \\\n"
        "      --state state=stateN --hop 512 --context input=64\n"
        "  nnc stream denoiser.onnx -i noisy.wav --stft 512 --hop 256 --window hann -o clean.wav",
        [](FlagGroup& add, Flags& flags) {
          add_model(add, flags);
          add.number("--hop", flags.hop, "New samples or steps in each frame", 1);
          add.number("--steps", flags.steps, "Calls to make, for a model that feeds itself", 1);
          add.value("-o", "DIR|FILE.wav", flags.destination,
                    "Saves each output as NAME.npy, or samples as a recording");
        }},
    Command{"calibrate", calibrate_command, kCalibrate,
            "Measures each tensor's range on your data, for --ranges",
            "  nnc calibrate net.onnx -i image=samples.npy -o ranges.json\n"
            "  nnc calibrate vad.onnx -i input=talk.wav --state state=stateN --hop 512 \\\n"
            "      --context input=64 -o ranges.json",
            [](FlagGroup& add, Flags& flags) {
              add_model(add, flags);
              add.number("--hop", flags.hop, "New samples or steps in each frame", 1);
              add.number("--snr", flags.snr,
                         "The decibels that each output should keep (default 30)");
              add.value("-o", "FILE", flags.destination, "Where the ranges go")->required();
            }},
    Command{"compare", compare_command, kRun,
            "Says what --weights or --ranges loses and gains against float32, on your data",
            "  nnc compare net.onnx -i image=samples.npy --ranges ranges.json -o chart.svg\n"
            "  nnc compare vad.onnx -i input=talk.wav --state state=stateN --hop 512 \\\n"
            "      --context input=64 --weights int8",
            [](FlagGroup& add, Flags& flags) {
              add_model(add, flags);
              add.number("--hop", flags.hop, "New samples or steps in each frame", 1);
              add.toggle("--json", flags.json, "Prints JSON");
              add.value("-o", "FILE", flags.destination, "A chart: .svg, .png, .pdf or dot text");
            }},
};

const Command& find_command(const std::string& name) {
  std::vector<std::string> names;
  for (const Command& command : kCommands) {
    if (command.name == name) return command;
    names.emplace_back(command.name);
  }
  if (name.empty()) throw UsageError(fmt::format("expected a command: {}", join(names)));
  throw UsageError(fmt::format("{} is not a command; they are {}", quote(name), join(names)));
}

// ---- Flags that make no difference ----
// Scripts give every command the same flags, so these get a note and are no error.

bool was_given(const CLI::App& parser, const std::string& flag) {
  const CLI::Option* option = parser.get_option_no_throw(flag);
  return option != nullptr && option->count() > 0;
}

void note_lone_flags(const CLI::App& parser) {
  static const std::vector<std::string> kReaders = {"--input", "--input-dir", "--input-data-dir",
                                                    "--freeze", "--expect"};
  // Each flag matters only beside one of the others, where the command has those.
  static const std::vector<std::pair<std::string, std::vector<std::string>>> kCompanions = {
      {"--format", {"-o"}},      {"--rtol", {"--expect"}}, {"--atol", {"--expect"}},
      {"--depth", {"--around"}}, {"--channel", kReaders},  {"--header", kReaders},
      {"--decimal", kReaders},
  };
  for (auto [flag, companions] : kCompanions) {
    std::erase_if(companions,
                  [&](const auto& other) { return !parser.get_option_no_throw(other); });
    const auto is_there = [&](const std::string& other) { return was_given(parser, other); };
    if (!is_there(flag) || companions.empty() || std::ranges::any_of(companions, is_there))
      continue;
    note(fmt::format("{} has no effect without {}", flag, join(companions, " or ")));
  }
}

void drop_idle_options(Settings& settings, Use use, std::string_view command) {
  for (const Option& option : option_table()) {
    const auto is_it = [&](const Setting& setting) { return setting.name == option.name; };
    if ((option.uses & use) != 0 || std::erase_if(settings, is_it) == 0) continue;
    note(fmt::format("--{} has no effect on {}", option.name, command));
  }
  const Options options = parse_options(settings);
  if (options.target != &kernels::kDefaultProfile) {
    if (std::ranges::count(settings, "threads", &Setting::name) == 0) return;
    note(fmt::format("--threads has no effect on --target {}", options.target->name));
  }
}

// ---- Running a command ----

int carry_out(const Command& command, const CLI::App& parser, Flags& flags) {
  // A command that cuts frames has a --hop of its own, which is that of --stft too.
  if (flags.hop && was_given(parser, "--stft")) {
    flags.settings.push_back({"hop", std::to_string(*flags.hop)});
  }
  parse_options(flags.settings);  // A malformed value is an error, even where it would be idle.
  if (flags.stage.empty()) flags.stage = was_given(parser, "--stream") ? "optimized" : "imported";
  if (command.use == kDraw && flags.stage == "imported") {
    drop_idle_options(flags.settings, kDrawImported, "dot --stage imported");
  } else {
    drop_idle_options(flags.settings, command.use, command.name);
  }
  note_lone_flags(parser);
  return command.run(flags);
}

void add_commands(CLI::App& app, Flags& flags) {
  for (const Command& command : kCommands) {
    CLI::App& parser = *app.add_subcommand(command.name, command.summary);
    parser.group("Commands")->footer(fmt::format("Examples:\n{}", command.examples));
    FlagGroup own(parser, "Options");
    command.add_flags(own, flags);
    if (command.use != kCheck && command.use != kGenerate) add_input_flags(parser, flags);
    add_options(parser, flags.settings);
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

int carry_out_classic(const ClassicFlags& classic, const CLI::App& parser, Flags& flags) {
  const std::string folder = flags.destination.empty() ? "." : flags.destination;
  if (classic.dump) flags.settings.push_back({"dump-passes", folder});
  // The two C++ targets are one: the compiler's flags choose the processor.
  const bool runs = classic.target == "interpreter";
  const auto idle = runs ? std::vector{"--output"}
                         : std::vector{"--input", "--input-dir", "--input-data-dir", "--random"};
  for (const char* flag : idle) {
    if (was_given(parser, flag))
      note(fmt::format("{} has no effect on --target={}", flag, classic.target));
  }
  return carry_out(find_command(runs ? "run" : "compile"), parser, flags);
}

// ---- Parsing ----

bool asks_about_nnc(const std::string& argument) {
  return argument == "-h" || argument == "--help" || argument == "--version";
}

}  // namespace

int run_command_line(std::vector<std::string> arguments) {
  Flags flags;
  ClassicFlags classic;
  CLI::App app(
      "Runs ONNX, TFLite and OpenVINO models on the CPU, and compiles them to standalone C++.",
      "nnc");
  app.set_version_flag("--version", kVersion);
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(34);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");

  const bool starts_with_flag = !arguments.empty() && arguments[0].starts_with('-');
  const bool is_classic = starts_with_flag && !asks_about_nnc(arguments[0]);
  if (!starts_with_flag) find_command(arguments.empty() ? "" : arguments[0]);
  if (starts_with_flag) add_classic_flags(app, flags, classic);
  if (is_classic) {
    add_input_flags(app, flags);
    add_options(app, flags.settings);
  } else {
    app.footer(kOverview);
    add_commands(app, flags);
  }

  // CLI11 has no long flags with one dash, and takes its arguments last first.
  std::replace(arguments.begin(), arguments.end(), std::string("-O0"),
               std::string("--no-optimize"));
  std::reverse(arguments.begin(), arguments.end());
  try {
    app.parse(arguments);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw UsageError(printable(error.what()));
  }
  if (is_classic) return carry_out_classic(classic, app, flags);
  const CLI::App& parser = *app.get_subcommands().at(0);
  return carry_out(find_command(parser.get_name()), parser, flags);
}

}  // namespace nnc
