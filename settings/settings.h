// From a user's words to a session. The command and the libraries all come through here, so they
// have the same options, checks and messages. To add an option, give it a field in core/options.h
// and a row in option_table.cc.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "interpreter/session.h"

namespace nnc {

// A call that is wrong whatever its files hold.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// An option as the command spells it, without the dashes: {"dim", "T=1..4000"}.
struct Setting {
  std::string name;
  std::string value{};
};
using Settings = std::vector<Setting>;

// Gives the tensor that a file's name or a literal stands for.
using ReadTensor = std::function<Tensor(const std::string& text, const Declaration& input)>;

// What can be done with a model.
enum Use : unsigned {
  kDrawImported = 1,  // which runs no pass
  kDraw = 2,
  kMeasure = 4,
  kGenerate = 8,
  kCheck = 16,
  kRun = 32,
  kCalibrate = 64,  // which runs in float32, and in the interpreter
  kTime = 128,      // which also runs
  kLowers = kMeasure | kGenerate | kCheck | kRun,
  kOptimizes = kLowers | kDraw,
  kAnyUse = kOptimizes | kDrawImported | kCalibrate,
};

// The text that was given for an option.
struct Given;

struct Option {
  // One about tensors repeats, and is parsed once there is a model.
  enum class Topic { tensors, execution, limits };
  using Parser = std::function<void(const Given&, Options&)>;

  Topic topic;
  std::string name;
  std::string form;  // of its value, which a switch lacks
  std::string help;
  Parser parse;
  unsigned uses = kAnyUse;  // that it makes a difference to
};

std::span<const Option> option_table();
const Option* find_option(std::string_view name);  // null if there is none

// Without a model it leaves out the options about tensors. Throws UsageError.
Options parse_options(const Settings& settings, const Model* model = nullptr,
                      const ReadTensor& read = {});

// The backend is the one that the settings ask for, unless there is one to share.
std::shared_ptr<const Session> open_session(std::shared_ptr<const Model> model,
                                            const Settings& settings, const ReadTensor& read,
                                            std::shared_ptr<const Backend> backend = nullptr);
std::shared_ptr<const Backend> choose_backend(const Settings& settings);

// The program to print as C++, which has no library.
Program compile_for_generation(const Session& session);

// Splits NAME=VALUE, where either side may hold `=` too. An unknown name is an error.
struct Assignment {
  const Declaration& input;
  std::string value;
};
Assignment split_assignment(const Model& model, std::string_view flag, const std::string& text);

}  // namespace nnc
