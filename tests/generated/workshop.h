// A folder in which a test does what a user of generated code does: compile a model, write a
// program, build it and run it. What goes wrong throws, with the tool's own messages.
#pragma once

#include <string>
#include <vector>

#include "io/process.h"
#include "tests/support/paths.h"

namespace nnc::test {

using Words = std::vector<std::string>;

Words operator+(Words first, const Words& second);

// What generated code promises to build under.
Words strict_flags();

// The flags that make Silero VAD a stateful model of 512 samples a frame.
Words silero_flags();

// Returns its standard output.
std::string must_run(const Words& command);

class Workshop {
 public:
  std::string operator/(const std::string& name) const { return folder_ / name; }
  const std::string& path() const { return folder_.path(); }

  // Saves a graph in ONNX's text syntax, and returns the path.
  std::string save_model(const std::string& name, const std::string& graph) const;
  // Runs `nnc compile` into this folder.
  void generate(const std::string& model, const std::string& name, const Words& flags = {}) const;
  void generate_from_text(const std::string& name, const std::string& graph,
                          const Words& flags = {}) const;

  // Writes main.cc, which includes the headers of `models` and has `body` as its main(). There,
  // CHECK(condition) ends the program if it is false, and `dir` is this folder and a slash.
  void write_main(const Words& models, const std::string& body,
                  const std::string& preamble = {}) const;
  // `files` are in this folder. Returns the path of the result.
  std::string build(const Words& compiler, const Words& files,
                    const std::string& result = "a.out") const;
  // Builds main.cc with the models under the strict flags, runs it, and returns what it prints.
  std::string run_main(const Words& models, const std::string& body,
                       const std::string& preamble = {}) const;

 private:
  TempDir folder_;
};

}  // namespace nnc::test
