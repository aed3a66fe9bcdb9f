// nnc compile: writes a model as C++ and a parameter file.

#include "cpp_backend/wasm_builder.h"
#include "driver/commands/commands.h"
#include "driver/commands/reports.h"
#include "driver/feeds.h"
#include "driver/system/console.h"
#include "io/files.h"
#include "soft_backend/soft_backend.h"

namespace nnc {
namespace {

std::string choose_name(const Flags& flags) {
  if (flags.name.empty()) {
    const std::string file = base_name(flags.model);
    return model_name_from(file.substr(0, file.rfind('.')));
  }
  std::string usable = model_name_from(flags.name);
  if (usable != flags.name) {
    note(fmt::format("{} cannot name a C++ namespace, so the model is named {}", quote(flags.name),
                     quote(usable)));
  }
  return usable;
}

void print_summary(const GeneratedCode& code, const std::string& destination) {
  std::vector<std::string> written;  // what lies directly in the folder
  for (const GeneratedFile& file : code.sources) {
    const std::size_t slash = file.path.find('/');
    const std::string entry = file.path.substr(0, slash == std::string::npos ? slash : slash + 1);
    if (written.empty() || written.back() != entry) written.push_back(entry);
  }
  written.push_back(code.params_path());
  fmt::print("Wrote {} in {}\n", join(written), printable(destination));
  fmt::print("Parameters {}, scratch {}, state {}, stack {}\n", format_bytes(code.params.size()),
             format_bytes(code.scratch_bytes), format_bytes(code.state_bytes),
             format_bytes(code.stack_bytes));
}

}  // namespace

int compile_command(const Flags& flags) {
  const CodeOptions options{.name = choose_name(flags),
                            .embed_params = flags.embed_params,
                            .with_main = flags.with_main,
                            .with_c = flags.with_c,
                            .board_main = flags.with_board ? BoardMain::filter : BoardMain::none};
  const auto session = load_session(flags.model, flags);
  std::optional<Streaming> streaming;
  const GeneratedCode code = about(printable(flags.model), [&] {
    const Program program = compile_for_generation(*session);
    streaming = program.signature.streaming;
    if (program.most_streams > 1 && !program.stacked) note(kStreamsTakeTurns);
    return generate_and_build(program, options);
  });
  const std::string destination = flags.destination.empty() ? "." : flags.destination;
  write_code(code, destination);
  print_summary(code, destination);
  if (streaming) fmt::print("Streams {}\n", to_string(*streaming));
  if (const auto& stft = session->options().stft) fmt::print("{}\n", stft_summary(*stft));
  return kExitSuccess;
}

}  // namespace nnc
