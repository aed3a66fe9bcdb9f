// A model with the programs that it has been specialized into. Any number of threads share one,
// each through a Runner of its own.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/pipeline.h"
#include "interpreter/size_history.h"
#include "runtime/executor.h"

namespace nnc {

class WeightStore;

// What runs programs.
class Backend {
 public:
  virtual ~Backend() = default;
  virtual const KernelSet& kernels() const = 0;
  // `program` outlives the result.
  virtual std::unique_ptr<Executable> load(const Program& program) const = 0;
  virtual bool can_grow() const { return false; }  // see Program::grows
};

// nnc's kernels for an instruction set (by default the best one), and OpenBLAS.
std::shared_ptr<const Backend> interpreter_backend(std::string_view isa = {});

class Session {
 public:
  explicit Session(std::shared_ptr<const Model> model, Options options = {},
                   std::shared_ptr<const Backend> backend = interpreter_backend());
  ~Session();

  const Model& model() const { return *model_; }
  const Options& options() const { return options_; }
  const Backend& backend() const { return *backend_; }
  // The same model on the same backend. The two share their packed weights.
  std::shared_ptr<const Session> with_options(Options options) const;

  using Programs = std::vector<std::shared_ptr<const Program>>;
  // The cached programs, most recently made first.
  Programs programs() const;
  // Makes a program for these inputs, and caches it.
  std::shared_ptr<const Program> specialize_for(const Feeds& feeds) const;
  // The same for inputs that no program took. After the first few, that is a general program, if
  // the model has one. It may still fail on what a specialized one takes.
  std::shared_ptr<const Program> program_for(const Feeds& feeds) const;
  // For inputs that their specialized program did not take: see SeenSizes::need_leeway.
  std::shared_ptr<const Program> specialize_with_leeway(const Feeds& feeds) const;
  // Whether a program that is specialized for these inputs' shapes would serve any values too.
  bool has_steady_sizes(const Feeds& feeds) const;
  // Frees the packed weights that no program holds any more.
  void release_unused_weights() const;

 private:
  struct Cached {
    std::shared_ptr<const Program> program;
    std::string kind;  // of the call that it was made for
  };

  enum class Wanted { any, specialized, with_leeway };

  SizeHistory history_of(const std::string& kind) const;
  std::shared_ptr<const Program> make(const Feeds& feeds, Wanted wanted) const;
  void remember(const Cached& made, SizeHistory history) const;

  std::shared_ptr<const Model> model_;
  Options options_;
  std::shared_ptr<const Backend> backend_;
  std::shared_ptr<WeightStore> weights_;
  mutable std::mutex mutex_;
  mutable std::vector<Cached> programs_;
  mutable std::map<std::string, SizeHistory> histories_;  // by kind
};

}  // namespace nnc
