#include "cpp_backend/plugin_cache.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <future>
#include <set>
#include <thread>

#include "io/files.h"
#include "kernels/float_mode.h"

namespace nnc {
namespace {

namespace fs = std::filesystem;

// Each batch compiles the kernels again, and a compiler's memory grows with the batch.
constexpr std::size_t kSmallestBatch = 64;
constexpr std::size_t kLargestBatch = 512;
constexpr std::size_t kMostCompilers = 8;

std::size_t divide_up(std::size_t a, std::size_t b) { return (a + b - 1) / b; }

}  // namespace

std::string PluginCache::name_for(const std::vector<GeneratedFile>& sources) const {
  return BuildCache::name_for(compiler_.identity(), sources);
}

std::string PluginCache::path_of(const std::string& name) const {
  return join_path(cache_.folder(), name + ".so");
}

bool PluginCache::has(const std::string& name) const {
  return queue_.contains(name) || exists(path_of(name));
}

void PluginCache::enqueue(const std::string& name, std::vector<GeneratedFile>&& sources) {
  for (GeneratedFile& file : sources) {
    queue_[name].push_back(file.path);
    texts_.try_emplace(file.path, std::move(file.contents));
  }
}

std::shared_ptr<const Plugin> PluginCache::load(const std::string& name) {
  const std::string path = path_of(name);
  if (queue_.contains(name)) {
    cache_.remove_unused();
    if (queue_.size() > 1 && batches_work_) build_queue();
    // A model whose batch failed is built alone, so that an error is its own.
    if (!exists(path)) build({&name, 1});
    std::erase_if(queue_, [&](const auto& model) { return exists(path_of(model.first)); });
    if (queue_.empty()) texts_.clear();
  }

  BuildCache::mark_used(path);
  const kernels::FlushToZero mode(false);  // loading what -ffast-math linked changes the mode
  void* const library = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  const void* const plugin = library ? ::dlsym(library, (name + "_plugin").c_str()) : nullptr;
  if (plugin == nullptr) {
    const std::string cause = printable(::dlerror());
    if (library != nullptr) ::dlclose(library);
    std::error_code ignored;
    fs::remove(path, ignored);
    invalid("cannot load what $CXX built, so it will be built again next time: {}", cause);
  }
  return {static_cast<const Plugin*>(plugin), [library](const Plugin*) { ::dlclose(library); }};
}

void PluginCache::build_queue() {
  std::vector<std::string> names;
  for (const auto& model : queue_) names.push_back(model.first);
  const std::size_t cores = std::max(1u, std::thread::hardware_concurrency());
  const std::size_t workers =
      std::min({cores, kMostCompilers, divide_up(names.size(), kSmallestBatch)});
  const std::size_t batches = workers * divide_up(names.size(), workers * kLargestBatch);
  const std::size_t batch_size = divide_up(names.size(), batches);

  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    bool all_built = true;
    for (std::size_t first; (first = next.fetch_add(batch_size)) < names.size();) {
      try {
        build(std::span(names).subspan(first, std::min(batch_size, names.size() - first)));
      } catch (const Error&) {
        all_built = false;
      }
    }
    return all_built;
  };
  std::vector<std::future<bool>> results;
  for (std::size_t i = 0; i < workers; ++i) results.push_back(std::async(std::launch::async, work));
  for (std::future<bool>& result : results) batches_work_ &= result.get();
}

void PluginCache::build(std::span<const std::string> names) const {
  const WorkFolder work(cache_.folder());
  std::string unit;
  std::set<std::string> files;
  for (const std::string& name : names) {
    unit += fmt::format("#include \"{0}.cc\"\n#include \"{0}_plugin.cc\"\n", name);
    files.insert(queue_.at(name).begin(), queue_.at(name).end());
  }
  for (const std::string& file : files) work.write(file, texts_.at(file));
  const std::string source = join_path(work.path(), "all.cc");
  const std::string result = join_path(work.path(), "all.so");
  write_file(source, unit);
  compiler_.build_shared_object(source, result);

  // An entry appears whole or not at all, also to another nnc that builds the same one.
  for (const std::string& name : names) {
    const std::string entry = join_path(work.path(), name + ".so");
    std::error_code error;
    fs::create_hard_link(result, entry, error);
    if (error) fs::copy_file(result, entry, error);
    if (!error) fs::rename(entry, path_of(name), error);
    if (error) invalid("cannot write {}: {}", quote(path_of(name)), error.message());
  }
}

}  // namespace nnc
