// The public Runner, which keeps what the caller has bound and views of the last run's results, and
// the Batch that runs several.

#include <algorithm>

#include "api/boundary.h"
#include "core/input_binding.h"
#include "interpreter/streamer.h"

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

// `strings` has a list for each tensor.
void view_result(const Data& data, Result& result, std::vector<std::vector<String>>& strings) {
  result.kind = data.structure == Structure::tensor     ? Result::Kind::tensor
                : data.structure == Structure::sequence ? Result::Kind::sequence
                                                        : Result::Kind::none;
  result.tensors.resize(data.tensors.size());
  strings.resize(data.tensors.size());
  for (std::size_t i = 0; i < data.tensors.size(); ++i) {
    view_tensor(data.tensors[i], result.tensors[i], strings[i]);
  }
}

}  // namespace

class Runner::Impl {
 public:
  explicit Impl(std::shared_ptr<const Model::Impl> shared) : model(std::move(shared)) {
    if (model->session->options().stream) streamer.emplace(model->session);
  }

  std::size_t output_number(std::string_view name) const {
    const std::vector<std::string>& names = model->output_names;
    const auto found = std::ranges::find(names, name);
    if (found != names.end()) return found - names.begin();
    invalid("there is no output {}; the model's outputs are {}", quote(name),
            join(names, ", ", quote));
  }

  // The outputs come first, and then any state that the options add.
  void view_results(const std::vector<Data>& all) {
    results.resize(model->output_names.size());
    result_strings.resize(results.size());
    is_unread.resize(results.size());
    for (std::size_t i = 0; i < results.size(); ++i) {
      is_unread[i] = all[i].tensors.empty() && !streamer &&
                     runner.program().signature.growth_of_output(static_cast<int>(i));
      if (is_unread[i]) continue;
      const auto destination = destinations.find(model->output_names[i]);
      view_result(all[i], results[i], result_strings[i]);
      if (destination != destinations.end())
        results[i].tensors[0].data = destination->second.data();
    }
    has_results = true;
  }

  const Result& result(std::size_t number) {
    if (is_unread[number]) {
      view_result(runner.read(static_cast<int>(number)), results[number], result_strings[number]);
      is_unread[number] = false;
    }
    return results[number];
  }

  // Strings cannot be read in place, so each run copies them, and sees what the caller has changed.
  void copy_strings() {
    for (const auto& [name, views] : string_inputs) {
      const auto feed = feeds.find(name);
      for (std::size_t i = 0; feed != feeds.end() && i < views.size(); ++i) {
        feed->second.tensors[i] = borrow_input(name, views[i]);
      }
    }
  }

  void forget_given_state() {
    for (const auto& [input, output] : model->session->options().states) feeds.erase(input);
  }

  // A run is these two, with that of the turn between them.
  Turn begin_run() {
    copy_strings();
    return streamer ? streamer->begin_push(feeds) : Turn{&runner, &feeds, &destinations};
  }
  void end_run() {
    view_results(streamer ? pieces = streamer->end_push() : runner.results());
    forget_given_state();
  }

  const std::shared_ptr<const Model::Impl> model;
  nnc::Runner runner{model->session};
  std::optional<Streamer> streamer;  // runs in its place under --stream
  Streamer::Pieces pieces;
  Feeds feeds;
  std::map<std::string, std::vector<TensorView>> string_inputs;
  Destinations destinations;
  std::vector<Result> results;
  std::vector<std::vector<std::vector<String>>> result_strings;
  std::vector<bool> is_unread;  // state that grows, which is copied out only on request
  bool has_results = false;
  std::string key;  // kept, so that looking up a long name allocates nothing
};

Runner::Runner(Model model) : impl_(std::make_unique<Impl>(std::move(model.impl_))) {}
Runner::Runner(Runner&&) noexcept = default;
Runner& Runner::operator=(Runner&&) noexcept = default;
Runner::~Runner() = default;

void Runner::set_input(std::string_view name, const TensorView& tensor) {
  guarded(impl_->model->place, [&] {
    const auto feed = impl_->feeds.find(impl_->key = name);
    if (impl_->string_inputs.erase(impl_->key) > 0 && feed != impl_->feeds.end()) feed->second = {};
    if (tensor.dtype == DType::string) {
      impl_->feeds[find_input(impl_->model->session->model(), impl_->key).name] = Tensor();
      impl_->string_inputs[impl_->key] = {tensor};
    } else if (feed == impl_->feeds.end() || feed->second.structure != Structure::tensor) {
      const Declaration& input = find_input(impl_->model->session->model(), impl_->key);
      impl_->feeds[input.name] = borrow_input(name, tensor);
    } else if (Tensor& last = feed->second.tensors.front(); !is_same_memory(last, tensor)) {
      last = borrow_input(name, tensor);
    }
  });
}

void Runner::set_sequence(std::string_view name, const std::vector<TensorView>& tensors) {
  guarded(impl_->model->place, [&] {
    Data sequence = Data::sequence({});
    for (const TensorView& view : tensors) sequence.tensors.push_back(borrow_input(name, view));
    impl_->feeds[find_input(impl_->model->session->model(), std::string(name)).name] =
        std::move(sequence);
    impl_->string_inputs.erase(std::string(name));
    if (!tensors.empty() && tensors[0].dtype == DType::string) {
      impl_->string_inputs.emplace(name, tensors);
    }
  });
}

void Runner::clear_inputs() { impl_->feeds.clear(); }

void Runner::set_output(std::string_view name, void* data, std::size_t byte_size) {
  guarded(impl_->model->place, [&] {
    const std::string& key = impl_->model->output_names[impl_->output_number(name)];
    if (data == nullptr) {
      impl_->destinations.erase(key);
    } else if (impl_->streamer) {
      unsupported("under --stream, output {} varies in length, so it takes no buffer", quote(name));
    } else {
      impl_->destinations[key] = {static_cast<std::byte*>(data), byte_size};
    }
  });
}

void Runner::run() {
  guarded(impl_->model->place, [&self = *impl_] {
    self.has_results = false;
    const Turn turn = self.begin_run();
    turn.runner->step(*turn.feeds, *turn.destinations);
    self.end_run();
  });
}

bool Runner::flush() {
  return guarded(impl_->model->place, [&self = *impl_] {
    auto pieces = self.streamer ? self.streamer->flush() : std::nullopt;
    if (pieces) self.view_results(self.pieces = std::move(*pieces));
    return pieces.has_value();
  });
}

std::int64_t Runner::delay() const {
  if (const auto& stft = impl_->model->session->options().stft) return stft->delay();
  return guarded(impl_->model->place,
                 [&] { return impl_->streamer ? impl_->streamer->delay() : 0; });
}

const Result& Runner::result(std::string_view name) const {
  return *guarded(impl_->model->place, [&] {
    const std::size_t number = impl_->output_number(name);
    if (!impl_->has_results) invalid("output {} has no value until a run succeeds", quote(name));
    return &impl_->result(number);
  });
}

const TensorView& Runner::output(std::string_view name) const {
  const Result& found = result(name);
  guarded(impl_->model->place, [&] {
    if (found.kind == Result::Kind::tensor) return;
    invalid("output {} {}", quote(name),
            impl_->streamer ? "comes with the last flush" : "is not a tensor");
  });
  return found.tensors.front();
}

void Runner::reset() {
  impl_->runner.reset();
  if (impl_->streamer) impl_->streamer->reset();
  impl_->forget_given_state();
}

void Runner::seek_random(std::int64_t runs) {
  guarded(impl_->model->place, [&] { impl_->runner.seek_random(runs); });
}

struct Batch::Impl {
  explicit Impl(std::shared_ptr<const Model::Impl> shared) : model(std::move(shared)) {
    turns.reserve(model->session->options().streams);
  }

  const std::shared_ptr<const Model::Impl> model;
  nnc::Batch batch{model->session};
  std::vector<Turn> turns;
  std::optional<int> unready_stream;  // that failed before the batch saw it
};

Batch::Batch(Model model)
    : impl_(guarded(model.impl_->place, [&] { return std::make_unique<Impl>(model.impl_); })) {}
Batch::Batch(Batch&&) noexcept = default;
Batch& Batch::operator=(Batch&&) noexcept = default;
Batch::~Batch() = default;

void Batch::run(Runner* const* runners, std::size_t count) {
  guarded(impl_->model->place, [&, &self = *impl_] {
    self.unready_stream = -1;
    if (runners == nullptr && count > 0) invalid("the runners are a null pointer");
    const std::span all(runners, count);
    const auto exists = [](const Runner* runner) { return runner != nullptr && runner->impl_; };
    for (Runner* runner : all) {
      if (exists(runner)) runner->impl_->has_results = false;
    }
    self.turns.clear();
    for (Runner* runner : all) {
      self.unready_stream = static_cast<int>(self.turns.size());
      about_stream(*self.unready_stream, [&] {
        if (!exists(runner)) invalid("it is null");
        self.turns.push_back(runner->impl_->begin_run());
      });
    }
    self.unready_stream.reset();
    self.batch.run(self.turns);
    for (Runner* runner : all) runner->impl_->end_run();
  });
}

int Batch::failed_stream() const noexcept {
  return impl_->unready_stream.value_or(impl_->batch.failed_stream());
}

}  // namespace nnc::v1
