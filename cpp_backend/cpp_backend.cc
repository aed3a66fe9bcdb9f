#include "cpp_backend/cpp_backend.h"

#include "cpp_backend/plugin_cache.h"
#include "runtime/thread_pool.h"
#include "soft_backend/soft_backend.h"

namespace nnc {
namespace {

// Returns the name of the program's plug-in, and its parameters.
std::pair<std::string, soft_backend::ParamsFile> enqueue(const Program& program,
                                                         PluginCache& cache) {
  // The name is a hash of the code, so the code is first generated without it.
  CodeOptions options{.with_plugin = true, .kernel_folder = "kernels"};
  GeneratedCode code = generate_code(program, options);
  options.name = cache.name_for(code.sources);
  if (!cache.has(options.name))
    cache.enqueue(options.name, generate_code(program, options).sources);
  return {options.name, std::move(code.params)};
}

Tensor joined(const soft_backend::ParamsFile& params) {
  Tensor bytes(DType::uint8, {params.size()});
  char* next = bytes.as<char>().data();
  params.for_each_piece([&](std::string_view piece) { next += piece.copy(next, piece.size()); });
  return bytes;
}

void run_on_pool(void*, int count, void (*part)(void*, int), void* work) {
  run_in_parallel(count, [=](int index) { part(work, index); });
}

class GeneratedExecutable final : public Executable {
 public:
  GeneratedExecutable(const Program& program, std::shared_ptr<const Plugin> plugin,
                      std::shared_ptr<const Tensor> params)
      : plugin_(std::move(plugin)),
        params_(std::move(params)),
        instance_(plugin_->create(params_->data(), params_->size()), plugin_->destroy) {
    if (!instance_) over_limit("there is no memory for the generated model");
    for_each_step(program.steps, [&](const Step& step) { failures_.push_back(&step.failure); });
    for (const Type& type : program.outputs) extents_.emplace_back(type.shape.size());
    for (Extents& extents : extents_) extent_pointers_.push_back(extents.data());
  }

  const Failure* run(const Frame& frame) override {
    Plugin::Run run{
        frame.inputs.data(), frame.outputs.data(), frame.dims.data(), extent_pointers_.data(), 0,
        run_on_pool};
    const char* const problem = plugin_->run(instance_.get(), run);
    if (problem == nullptr) return nullptr;
    if (run.failed_step == 0) internal_error("generated code refused a run: {}", problem);
    return failures_.at(run.failed_step - 1);
  }

  std::int64_t output_extent(int output, int axis) const override { return extents_[output][axis]; }

 private:
  std::shared_ptr<const Plugin> plugin_;
  std::shared_ptr<const Tensor> params_;  // a copy, which is aligned
  std::unique_ptr<void, void (*)(void*)> instance_;
  std::vector<const Failure*> failures_;  // by step
  std::vector<Extents> extents_;
  std::vector<std::int64_t*> extent_pointers_;
};

}  // namespace

CppBackend::CppBackend(std::string_view isa)
    : cache_(std::make_unique<PluginCache>(Compiler(isa))) {}

CppBackend::~CppBackend() = default;

void CppBackend::expect(const Program& program) const {
  const std::scoped_lock lock(mutex_);
  enqueue(program, *cache_);
}

std::unique_ptr<Executable> CppBackend::load(const Program& program) const {
  const std::scoped_lock lock(mutex_);
  const auto [name, params] = enqueue(program, *cache_);
  Tensor bytes = joined(params);
  std::shared_ptr<const Tensor> shared = params_[name].lock();
  if (!shared || !same_contents(*shared, bytes)) {
    params_[name] = shared = std::make_shared<const Tensor>(std::move(bytes));
  }
  return std::make_unique<GeneratedExecutable>(program, cache_->load(name), std::move(shared));
}

}  // namespace nnc
