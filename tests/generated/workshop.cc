#include "tests/generated/workshop.h"

#include <stdexcept>

#include "driver/system/console.h"
#include "io/files.h"
#include "tests/support/models.h"

namespace nnc::test {

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Words strict_flags() {
  return {"-std=c++17", "-Wall",           "-Wextra",  "-Wpedantic",
          "-Werror",    "-fno-exceptions", "-fno-rtti"};
}

Words silero_flags() {
  return {"--freeze",      "sr=16000", "--shape",      "input=1x576", "--shape",
          "state=2x1x128", "--state",  "state=stateN", "--context",   "input=64"};
}

std::string must_run(const Words& command) {
  const ProcessResult result = run_process(command);
  if (result.status != 0) {
    throw std::runtime_error(fmt::format("{}\nended with status {}:\n{:.4000}{:.4000}",
                                         join(command, " "), result.status, result.output,
                                         result.errors));
  }
  return result.output;
}

std::string Workshop::save_model(const std::string& name, const std::string& graph) const {
  return write_model(*this / (name + ".onnx"), graph);
}

void Workshop::generate(const std::string& model, const std::string& name,
                        const Words& flags) const {
  must_run(Words{nnc_binary(), "compile", model, "--name", name, "-o", path()} + flags);
}

void Workshop::generate_from_text(const std::string& name, const std::string& graph,
                                  const Words& flags) const {
  generate(save_model(name, graph), name, flags);
}

void Workshop::write_main(const Words& models, const std::string& body,
                          const std::string& preamble) const {
  std::string source = R"(
    #include <cmath>
    #include <cstdio>
    #include <cstring>
    #include <string>
    #define CHECK(...) if (!(__VA_ARGS__)) return std::puts("false: " #__VA_ARGS__), 1
  )";
  for (const std::string& model : models) source += fmt::format("#include \"{}.h\"\n", model);
  source += fmt::format("const std::string dir = \"{}/\";\n{}\nint main() {{\n{}\n}}\n", path(),
                        preamble, body);
  write_file(*this / "main.cc", source);
}

std::string Workshop::build(const Words& compiler, const Words& files,
                            const std::string& result) const {
  Words command = compiler;
  for (const std::string& file : files) command.push_back(file[0] == '-' ? file : *this / file);
  must_run(command + Words{"-o", *this / result});
  return *this / result;
}

std::string Workshop::run_main(const Words& models, const std::string& body,
                               const std::string& preamble) const {
  write_main(models, body, preamble);
  Words files = {"main.cc"};
  for (const std::string& model : models) files.push_back(model + ".cc");
  return must_run({build(Words{"g++", "-O1"} + strict_flags(), files)});
}

}  // namespace nnc::test
