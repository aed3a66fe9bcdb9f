// The command line as it was given. What needs the model to be understood stays text.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/options.h"
#include "driver/checking/comparison.h"

namespace nnc {

inline constexpr int kExitSuccess = 0;
inline constexpr int kExitFailure = 1;  // a bad model, bad data or a failed check
inline constexpr int kExitUsage = 2;    // a wrong call

// A call that is wrong whatever its files hold.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Flags {
  std::string model;
  std::string destination;  // -o: a folder, or the file of a drawing

  // Inputs
  std::vector<std::string> inputs;
  std::string input_dir;
  bool random = false;
  std::optional<int> channel;

  // Bindings
  std::vector<std::string> shapes;
  std::vector<std::string> dims;
  std::vector<std::string> frozen;
  std::vector<std::string> states;
  std::vector<std::string> contexts;
  std::string stream;

  // Execution
  Options options;
  std::string backend = "interpreter";
  std::string isa;
  std::string dump_dir;  // where each pass leaves a drawing

  // info and bench
  bool json = false;
  bool nodes = false;
  bool profile = false;
  double seconds = 1;

  // run and check
  std::string format = "npy";
  std::vector<std::string> outputs;
  std::string expect;
  std::vector<std::string> cases;
  Tolerance tolerance;

  // dot
  std::string stage;
  std::string around;
  int depth = 3;

  // stream
  std::optional<std::int64_t> hop;

  // compile
  std::string name;
  bool embed_params = false;
  bool with_main = false;
  bool with_c = false;
};

}  // namespace nnc
