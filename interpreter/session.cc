#include "interpreter/session.h"

#include <algorithm>

#include "core/lowering/emitter.h"
#include "core/lowering/weight_store.h"
#include "interpreter/openblas.h"

namespace nnc {
namespace {

constexpr std::size_t kMaxCachedPrograms = 16;
constexpr std::size_t kMaxKinds = 64;

class Interpreter final : public Backend {
 public:
  explicit Interpreter(std::string_view isa) : kernels_(isa, std::array{openblas_kernels()}) {}

  const KernelSet& kernels() const override { return kernels_; }
  std::unique_ptr<Executable> load(const Program& program) const override {
    if (program.profile != &kernels::kDefaultProfile) {
      unsupported("the interpreter cannot run what is packed for {}", program.profile->name);
    }
    return make_executor(program);
  }
  bool can_grow() const override { return true; }

 private:
  KernelSet kernels_;
};

}  // namespace

std::shared_ptr<const Backend> interpreter_backend(std::string_view isa) {
  if (!isa.empty()) return std::make_shared<const Interpreter>(isa);
  static const auto best = std::make_shared<const Interpreter>(isa);
  return best;
}

Session::Session(std::shared_ptr<const Model> model, Options options,
                 std::shared_ptr<const Backend> backend)
    : model_(std::move(model)),
      options_(std::move(options)),
      backend_(std::move(backend)),
      weights_(std::make_shared<WeightStore>()) {}

Session::~Session() = default;

std::shared_ptr<const Session> Session::with_options(Options options) const {
  auto other = std::make_shared<Session>(model_, std::move(options), backend_);
  other->weights_ = weights_;
  return other;
}

Session::Programs Session::programs() const {
  const std::scoped_lock lock(mutex_);
  Programs programs(programs_.size());
  std::ranges::transform(programs_, programs.begin(), &Cached::program);
  return programs;
}

std::shared_ptr<const Program> Session::specialize_for(const Feeds& feeds) const {
  return make(feeds, Wanted::specialized);
}

std::shared_ptr<const Program> Session::program_for(const Feeds& feeds) const {
  const bool may_generalize = backend_->can_grow() && !options_.stream && options_.streams == 0;
  return make(feeds, may_generalize ? Wanted::any : Wanted::specialized);
}

std::shared_ptr<const Program> Session::specialize_with_leeway(const Feeds& feeds) const {
  return make(feeds, Wanted::with_leeway);
}

bool Session::has_steady_sizes(const Feeds& feeds) const {
  return !history_of(kind_of_call(feeds, options_)).has_varying_data();
}

void Session::release_unused_weights() const { weights_->release_unused(); }

SizeHistory Session::history_of(const std::string& kind) const {
  const std::scoped_lock lock(mutex_);
  const auto found = histories_.find(kind);
  return found == histories_.end() ? SizeHistory() : found->second;
}

// It works on a copy of the history, so that inputs that are refused teach nothing.
std::shared_ptr<const Program> Session::make(const Feeds& feeds, Wanted wanted) const {
  Cached made{nullptr, kind_of_call(feeds, options_)};
  SizeHistory history = history_of(made.kind);
  history.add(feeds, *model_, options_);
  const auto compiled = [&](bool grows) {
    const Target target{backend_->kernels(), options_, weights_.get(), grows};
    return std::make_shared<const Program>(compile(*model_, target, &feeds, &history.seen()));
  };
  // It needs some size to be known, or else specializing reports the same in actual sizes.
  const auto compiled_or_null = [&](bool grows) -> std::shared_ptr<const Program> {
    try {
      return compiled(grows);
    } catch (const Error&) {
      return nullptr;
    }
  };
  if (wanted == Wanted::any && history.takes_general_turn()) made.program = compiled_or_null(true);
  bool& need_leeway = history.seen().need_leeway;
  need_leeway |= wanted == Wanted::with_leeway;
  if (!made.program && need_leeway) made.program = compiled_or_null(false);
  if (!made.program) {
    need_leeway = false;
    made.program = compiled(false);
  }
  remember(made, std::move(history));
  return made.program;
}

// A general program replaces the others of its kind.
void Session::remember(const Cached& made, SizeHistory history) const {
  const std::scoped_lock lock(mutex_);
  if (histories_.size() == kMaxKinds && !histories_.contains(made.kind)) histories_.clear();
  histories_[made.kind] = std::move(history);
  if (made.program->grows) {
    std::erase_if(programs_, [&](const Cached& other) { return other.kind == made.kind; });
  }
  programs_.insert(programs_.begin(), made);
  if (programs_.size() > kMaxCachedPrograms) programs_.pop_back();
  release_unused_weights();
}

}  // namespace nnc
