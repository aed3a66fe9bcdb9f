// The command line: the options, which the libraries have too, and each command's own arguments.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "driver/checking/comparison.h"
#include "driver/tensors/file_hints.h"
#include "settings/settings.h"

namespace nnc {

inline constexpr int kExitSuccess = 0;
inline constexpr int kExitFailure = 1;  // a bad model, bad data or a failed check
inline constexpr int kExitUsage = 2;    // a wrong call

struct Flags {
  std::string model;
  std::string destination;  // -o: a folder, or the file of a drawing
  Settings settings;

  // Inputs
  std::vector<std::string> inputs;
  std::string input_dir;
  bool random = false;
  FileHints reading;

  // info and bench
  bool json = false;
  bool nodes = false;
  bool profile = false;
  double seconds = 1;

  // run and check
  std::string format = "npy";
  std::string expect;
  std::vector<std::string> cases;
  Tolerance tolerance;

  // dot
  std::string stage;
  std::string around;
  int depth = 3;

  // stream
  std::optional<std::int64_t> hop;
  std::optional<std::int64_t> steps;

  // calibrate
  double snr = 30;  // in dB

  // compile
  std::string name;
  bool embed_params = false;
  bool with_main = false;
  bool with_c = false;
  bool with_board = false;
};

}  // namespace nnc
