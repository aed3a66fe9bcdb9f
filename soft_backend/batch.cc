#include "soft_backend/batch.h"

#include <algorithm>

#include "soft_backend/shipped.h"

namespace nnc::soft_backend {
namespace {

constexpr std::string_view kOwnFolder = "./";

// Bounds the size of Batch::Room, without its states.
std::int64_t batch_room_bytes(const Program& program) {
  constexpr std::int64_t kBookkeeping = 8 * kAlignment;  // in Params and Model, and padding
  if (!program.stacked) return kBookkeeping;
  std::int64_t bytes = kBookkeeping + program.stacked->arena_size_with_spares;
  for (const std::vector<Type>* types : {&program.inputs, &program.outputs}) {
    for (const Type& type : *types) {
      const std::int64_t of_one = std::max(max_byte_size(type), element_size(type.dtype));
      bytes += program.most_streams * of_one + kAlignment;
    }
  }
  return bytes;
}

}  // namespace

CodeOptions stacked_options(const CodeOptions& options) {
  return {.name = options.name + "_stacked", .kernel_folder = "."};
}

void add_batch(const Program& program, const CodeOptions& options, Scope& scope) {
  scope.texts["batch"] = "Batch";
  scope.texts["most_streams"] = std::to_string(program.most_streams);
  scope.texts["room_bytes"] = std::to_string(batch_room_bytes(program));
  scope.texts["stacked"] = program.stacked ? stacked_options(options).name : "";
  const auto filled = [&](const std::string& file) {
    return fill_template(shipped_text("soft_backend/templates/" + file), scope);
  };
  scope.texts["batch_class"] = filled("batch.h.in");
  scope.texts["batch_for_c"] = filled("batch_c.h.in");
  scope.texts["batch_source"] = filled("batch.cc.in");
}

void add_stacked_sources(std::vector<GeneratedFile> stacked, const std::string& folder,
                         std::vector<GeneratedFile>& sources) {
  for (GeneratedFile& file : stacked) {
    std::string& path = file.path;
    if (path.ends_with(".cmake")) continue;
    if (path.starts_with(kOwnFolder)) path.erase(0, kOwnFolder.size());
    // As a header, so that no build takes it for a source of its own.
    if (path.ends_with(".cc")) path.replace(path.rfind('.'), std::string::npos, "_steps.h");
    path = fmt::format("{}/{}", folder, path);
    if (std::ranges::count(sources, path, &GeneratedFile::path) > 0) continue;
    sources.push_back(std::move(file));
  }
}

}  // namespace nnc::soft_backend
