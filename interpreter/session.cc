#include "interpreter/session.h"

#include "core/lowering/emitter.h"
#include "core/lowering/weight_store.h"
#include "interpreter/openblas.h"

namespace nnc {
namespace {

constexpr std::size_t kMaxCachedPrograms = 16;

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
      weights_(std::make_unique<WeightStore>()) {}

Session::~Session() = default;

std::shared_ptr<const Session> Session::with_options(Options options) const {
  return std::make_shared<const Session>(model_, std::move(options), backend_);
}

Session::Programs Session::programs() const {
  const std::scoped_lock lock(mutex_);
  return programs_;
}

std::shared_ptr<const Program> Session::specialize_for(const Feeds& feeds) const {
  auto program = std::make_shared<const Program>(
      compile(*model_, {backend_->kernels(), options_, weights_.get()}, &feeds));
  const std::scoped_lock lock(mutex_);
  programs_.insert(programs_.begin(), program);
  if (programs_.size() > kMaxCachedPrograms) programs_.pop_back();
  weights_->release_unused();
  return program;
}

}  // namespace nnc
