// The public Runner: keeps what the caller has bound, and views of the last run's results.

#include "interpreter/runner.h"

#include <algorithm>

#include "api/boundary.h"
#include "core/input_binding.h"

namespace nnc::v1 {
namespace {

bool is_same_memory(const Tensor& tensor, const TensorView& view) {
  return tensor.data() == view.data && to_public(tensor.dtype()) == view.dtype &&
         tensor.extents() == view.shape;
}

Tensor borrow_input(std::string_view name, const TensorView& view) {
  try {
    return borrow(view);
  } catch (const nnc::Error& error) {
    throw error.within("input " + quote(name));
  }
}

Result::Kind kind_of(Structure structure) {
  if (structure == Structure::none) return Result::Kind::none;
  return structure == Structure::tensor ? Result::Kind::tensor : Result::Kind::sequence;
}

}  // namespace

class Runner::Impl {
 public:
  explicit Impl(std::shared_ptr<const Model::Impl> model)
      : model_(std::move(model)), runner_(model_->session), results_(outputs().size()) {}

  const std::string& place() const { return model_->place; }

  void set_input(std::string_view name, const TensorView& view) {
    const auto feed = feeds_.find(key_ = name);
    if (feed == feeds_.end() || feed->second.structure != Structure::tensor) {
      find_input(*model_->source, key_);
      feeds_[key_] = borrow_input(name, view);
    } else if (Tensor& tensor = feed->second.tensors.front(); !is_same_memory(tensor, view)) {
      tensor = borrow_input(name, view);
    }
  }

  void set_sequence(std::string_view name, const std::vector<TensorView>& views) {
    std::vector<Tensor> tensors;
    tensors.reserve(views.size());
    for (const TensorView& view : views) tensors.push_back(borrow_input(name, view));
    feeds_[find_input(*model_->source, std::string(name)).name] =
        Data::sequence(std::move(tensors));
  }

  void clear_inputs() { feeds_.clear(); }

  void set_output(std::string_view name, void* data, std::size_t byte_size) {
    const std::string& key = outputs()[output_number(name)].name;
    if (data == nullptr) {
      destinations_.erase(key);
    } else {
      destinations_[key] = {static_cast<std::byte*>(data), byte_size};
    }
  }

  void run() {
    has_results_ = false;
    // The model's outputs come first, and then any state that a context adds.
    const std::vector<Data>& all = runner_.run(feeds_, destinations_);
    for (std::size_t number = 0; number < results_.size(); ++number) {
      view_result(outputs()[number].name, all[number], results_[number]);
    }
    forget_given_state();
    has_results_ = true;
  }

  const Result& result(std::string_view name) const {
    const std::size_t number = output_number(name);
    if (!has_results_) invalid("output {} has no value until a run succeeds", quote(name));
    return results_[number];
  }

  void reset() {
    runner_.reset();
    forget_given_state();
  }

 private:
  void forget_given_state() {
    for (const auto& [input, output] : model_->session->bindings().states) feeds_.erase(input);
  }

  const std::vector<Declaration>& outputs() const { return model_->source->outputs; }

  std::size_t output_number(std::string_view name) const {
    const auto found = std::ranges::find(outputs(), name, &Declaration::name);
    if (found != outputs().end()) return found - outputs().begin();
    std::string names;
    for (const Declaration& output : outputs()) {
      names += (names.empty() ? "" : ", ") + quote(output.name);
    }
    invalid("there is no output {}; the model's outputs are {}", quote(name), names);
  }

  void view_result(const std::string& name, const Data& data, Result& result) const {
    const auto destination = destinations_.find(name);
    result.kind = kind_of(data.structure);
    result.tensors.resize(data.tensors.size());
    for (std::size_t i = 0; i < data.tensors.size(); ++i) {
      const Tensor& tensor = data.tensors[i];
      TensorView& view = result.tensors[i];
      view.dtype = to_public(tensor.dtype());
      view.shape = tensor.extents();
      view.data = destination == destinations_.end() ? tensor.data() : destination->second.data();
    }
  }

  std::shared_ptr<const Model::Impl> model_;
  nnc::Runner runner_;
  Feeds feeds_;
  Destinations destinations_;
  std::vector<Result> results_;
  bool has_results_ = false;
  std::string key_;  // kept, so that looking up a long name allocates nothing
};

Runner::Runner(Model model) : impl_(std::make_unique<Impl>(std::move(model.impl_))) {}
Runner::Runner(Runner&&) noexcept = default;
Runner& Runner::operator=(Runner&&) noexcept = default;
Runner::~Runner() = default;

void Runner::set_input(std::string_view name, const TensorView& tensor) {
  guarded(impl_->place(), [&] { impl_->set_input(name, tensor); });
}

void Runner::set_sequence(std::string_view name, const std::vector<TensorView>& tensors) {
  guarded(impl_->place(), [&] { impl_->set_sequence(name, tensors); });
}

void Runner::clear_inputs() { impl_->clear_inputs(); }

void Runner::set_output(std::string_view name, void* data, std::size_t byte_size) {
  guarded(impl_->place(), [&] { impl_->set_output(name, data, byte_size); });
}

void Runner::run() {
  guarded(impl_->place(), [&] { impl_->run(); });
}

const Result& Runner::result(std::string_view name) const {
  return *guarded(impl_->place(), [&] { return &impl_->result(name); });
}

const TensorView& Runner::output(std::string_view name) const {
  return *guarded(impl_->place(), [&] {
    const Result& found = impl_->result(name);
    if (found.kind != Result::Kind::tensor) invalid("output {} is not a tensor", quote(name));
    return &found.tensors.front();
  });
}

void Runner::reset() { impl_->reset(); }

}  // namespace nnc::v1
