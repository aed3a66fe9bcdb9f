#include "cpp_backend/compiler.h"

#include <algorithm>
#include <cstdlib>
#include <iomanip>
#include <sstream>

#include "cpp_backend/tool.h"
#include "io/files.h"
#include "io/process.h"
#include "runtime/error.h"
#include "runtime/kernel_set.h"

namespace nnc {
namespace {

// Splits at spaces, except inside a word that is in double quotes.
std::vector<std::string> words_in_variable(const char* name) {
  const char* const value = std::getenv(name);
  if (value == nullptr) return {};
  if (exists(value)) return {value};  // a path with spaces
  std::vector<std::string> words;
  std::istringstream text(value);
  for (std::string word; text >> std::quoted(word);) words.push_back(word);
  return words;
}

std::vector<std::string> default_flags(std::string_view isa) {
  std::vector<std::string> flags = {"-std=c++17", "-O2", "-fPIC", "-fvisibility=hidden"};
  if (isa.empty()) {
    flags.emplace_back("-march=native");
  } else {
    const KernelSet kernels(isa);  // refuses what this machine cannot run
    for (const std::string& feature : kernels.features()) flags.push_back("-m" + feature);
  }
  return flags;
}

}  // namespace

Compiler::Compiler(std::string_view isa) : command_(words_in_variable("CXX")) {
  if (command_.empty()) command_ = {"c++"};
  // The defaults go before the user's flags, which then win, and after a launcher such as ccache.
  const auto first_flag = std::find_if(command_.begin() + 1, command_.end(),
                                       [](const std::string& word) { return word[0] == '-'; });
  const std::vector<std::string> defaults = default_flags(isa);
  command_.insert(first_flag, defaults.begin(), defaults.end());
  for (const std::string& flag : words_in_variable("CXXFLAGS")) command_.push_back(flag);

  // The predefined macros hold the compiler's version, and what -march=native stands for here.
  identity_ = join(command_, "\n") + run({"-dM", "-E", "-x", "c++", "-"});
}

void Compiler::build_shared_object(const std::string& source, const std::string& result) const {
  run({"-shared", source, "-o", result});
}

std::string Compiler::run(const std::vector<std::string>& arguments) const {
  std::vector<std::string> command = command_;
  command.insert(command.end(), arguments.begin(), arguments.end());
  const ProcessResult result =
      about("--backend cpp needs a C++ compiler; set $CXX", [&] { return run_process(command); });
  if (result.status != 0) {
    invalid("the C++ compiler {} failed with status {}:{}", quote(join(command_, " ")),
            result.status, first_lines(result.errors));
  }
  return result.output;
}

}  // namespace nnc
