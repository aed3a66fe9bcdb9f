// Prints a Program as C++ that needs nothing else, and serializes its parameters.
//
// It knows no operator: the steps become calls of the kernels that the interpreter runs, and those
// kernels' headers are written out beside them. The same program and options give the same bytes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/program.h"
#include "soft_backend/serializer.h"

namespace nnc {

// The program in NAME_board.cc, which comes with NAME_board.ld and embeds the parameters.
enum class BoardMain {
  none,
  filter,          // raw inputs to raw outputs
  driven,          // by nnc: it also passes state, and reports what each run took
  counting_steps,  // and what each call took
};

struct CodeOptions {
  std::string name = "model";  // of the namespace and the files
  bool embed_params = false;
  bool with_main = false;
  bool with_c = false;
  bool with_plugin = false;     // adds NAME_plugin.cc; see support/plugin.h
  std::string kernel_folder{};  // for the headers; by default NAME_kernels, which no model shares
  BoardMain board_main = BoardMain::none;
};

struct GeneratedFile {
  std::string path;  // relative to the output folder
  std::string contents;
};

struct GeneratedCode {
  std::string name;
  std::vector<GeneratedFile> sources;
  soft_backend::ParamsFile params;
  std::int64_t scratch_bytes = 0;
  std::int64_t state_bytes = 0;
  std::int64_t stack_bytes = 0;
  std::int64_t tensor_bytes = 0;  // of the inputs and outputs that the caller holds
  std::int64_t code_bytes = 0;    // an estimate, for a Cortex-M

  std::string params_path() const { return name + ".params"; }
  std::int64_t flash_bytes() const { return params.size() + code_bytes; }
  std::int64_t ram_bytes() const {
    constexpr std::int64_t kBookkeeping = 48;  // in Params and Model, and padding
    return scratch_bytes + state_bytes + stack_bytes + tensor_bytes + kBookkeeping;
  }
};

// The program may call only KernelSet::portable(). Steps are numbered from 1, in the order of
// for_each_step.
GeneratedCode generate_code(const Program& program, const CodeOptions& options);

// Code for this target comes with NAME_wasm.cc, NAME.mjs and NAME.d.mts.
inline bool is_wasm(const Profile& target) { return std::string_view(target.name) == "wasm32"; }

// Whether the shape of an output can differ from run to run.
bool outputs_vary(const Program& program);

// Replaces the files of an earlier model of this name, and no others. It changes nothing unless
// all of them can be written.
void write_code(const GeneratedCode& code, const std::string& directory);

// The usable name that is nearest to any text, such as a file's stem.
std::string model_name_from(std::string_view text);

}  // namespace nnc
