// The public ways to change a model's weights: in a session, and in its file.
#include <filesystem>

#include "api/boundary.h"
#include "core/gradient_model.h"
#include "importers/load.h"
#include "io/files.h"

namespace nnc::v1 {
namespace {

std::map<std::string, Tensor> borrow_weights(const Weights& views) {
  std::map<std::string, Tensor> tensors;
  for (const auto& entry : views) {
    tensors[entry.first] =
        about("weight " + quote(entry.first), [&] { return borrow(entry.second); });
  }
  return tensors;
}

Flags with_gradient_flags(Flags flags, const std::vector<std::string>& grad,
                          const std::vector<std::string>& wrt) {
  for (const std::string& name : grad) flags.emplace_back("grad", name);
  for (const std::string& name : wrt) flags.emplace_back("wrt", name);
  return flags;
}

}  // namespace

void save_with_weights(const std::string& model_path, const Weights& weights,
                       const std::string& path) {
  guarded({}, [&] { write_file(path, with_weights(model_path, borrow_weights(weights))); });
}

void save_with_weights(const void* bytes, std::size_t size, const Weights& weights,
                       const std::string& path) {
  guarded({}, [&] {
    if (bytes == nullptr && size > 0) invalid("the model's bytes are a null pointer");
    const std::string_view model(static_cast<const char*>(bytes), size);
    write_file(path, bytes_with_weights(model, borrow_weights(weights)));
  });
}

GradientSession::GradientSession(const std::string& path, const std::vector<std::string>& grad,
                                 const std::vector<std::string>& wrt, const Options& options,
                                 const Flags& flags)
    : GradientSession(Model::load(path, options, with_gradient_flags(flags, grad, wrt)), path,
                      wrt) {}

GradientSession::GradientSession(const Model& model, const std::string& path,
                                 const std::vector<std::string>& wrt)
    : Runner(model), source_(std::filesystem::absolute(path)) {
  for (const std::string& name : wrt) {
    gradient_names_[name] = gradient_name(name);
    const std::optional<TensorView> stored = model.default_value(name);
    if (!stored) continue;
    const auto copy = std::make_shared<Tensor>(borrow(*stored).clone());
    weights_.push_back(
        {name, stored->dtype, stored->shape, static_cast<std::size_t>(copy->size()), copy->data()});
    storage_.push_back(copy);
  }
  clear_inputs();
}

GradientSession::GradientSession(GradientSession&&) noexcept = default;
GradientSession& GradientSession::operator=(GradientSession&&) noexcept = default;
GradientSession::~GradientSession() = default;

const TensorView& GradientSession::gradient(std::string_view name) const {
  for (const auto& [variable, output_name] : gradient_names_) {
    if (variable == name) return output(output_name);
  }
  throw Error(Error::Kind::invalid, fmt::format("{} is not among wrt", quote(name)));
}

void GradientSession::clear_inputs() {
  Runner::clear_inputs();
  for (const Weight& weight : weights_) {
    set_input(weight.name, {weight.dtype, weight.shape, weight.data});
  }
}

void GradientSession::save(const std::string& path) const {
  Weights views;
  for (const Weight& weight : weights_)
    views[weight.name] = {weight.dtype, weight.shape, weight.data};
  save_with_weights(source_, views, path);
}

}  // namespace nnc::v1
