// The C interface, written over the public C++ one. No exception leaves this file.

#include <cstring>
#include <list>
#include <mutex>
#include <span>

#include "nnc/nnc.h"
#include "nnc/nnc_c.h"

using namespace nnc::v1;

namespace {

thread_local std::string last_error;

nnc_status fail(nnc_status status, const char* message) noexcept {
  try {
    last_error = message;
  } catch (const std::bad_alloc&) {
    last_error.clear();
  }
  return status;
}

nnc_status status_of(Error::Kind kind) {
  switch (kind) {
    case Error::Kind::invalid: return NNC_INVALID;
    case Error::Kind::unsupported: return NNC_UNSUPPORTED;
    case Error::Kind::limit: return NNC_LIMIT;
    case Error::Kind::internal: break;
  }
  return NNC_INTERNAL;
}

template <class Action>
nnc_status attempt(const Action& action) noexcept {
  try {
    action();
    return NNC_OK;
  } catch (const Error& error) {
    return fail(status_of(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    return fail(NNC_LIMIT, "out of memory");
  } catch (const std::exception& exception) {
    return fail(NNC_INTERNAL, exception.what());
  }
}

template <class T>
T* required(T* pointer, const char* name) {
  if (pointer == nullptr) throw Error(Error::Kind::invalid, std::string(name) + " is null");
  return pointer;
}

#define REQUIRED(argument) required(argument, "the argument `" #argument "`")

void read_shape(int rank, const int64_t* shape, std::vector<int64_t>& extents) {
  if (rank < 0) throw Error(Error::Kind::invalid, "a rank cannot be negative");
  if (rank > 0) REQUIRED(shape);
  extents.assign(shape, shape + rank);
}

void read_tensor(const nnc_tensor& tensor, TensorView& view) {
  view.dtype = static_cast<DType>(tensor.dtype);
  read_shape(tensor.rank, tensor.shape, view.shape);
  view.data = tensor.data;
}

nnc_tensor tensor_of(const TensorView& view) {
  return {static_cast<int>(view.dtype), static_cast<int>(view.shape.size()), view.shape.data(),
          view.data};
}

static_assert(sizeof(nnc_string) == sizeof(String) &&
              offsetof(nnc_string, size) == offsetof(String, size));

// Points strings at copies of their text.
void keep_text(std::vector<char>& elements, std::list<std::string>& texts) {
  for (String& text :
       std::span(reinterpret_cast<String*>(elements.data()), elements.size() / sizeof(String))) {
    if (text.size > 0) REQUIRED(text.data);
    text = texts.emplace_back(text);
  }
}

}  // namespace

// Ports as C sees them, made on first use.
class NncPortList {
 public:
  void get(const std::vector<Port>& source, const nnc_port** ports, size_t* count) {
    std::call_once(filled_, [&] {
      for (const Port& port : source) add(port);
    });
    *REQUIRED(ports) = ports_.data();
    *REQUIRED(count) = ports_.size();
  }

 private:
  void add(const Port& port) {
    std::vector<int64_t>& sizes = sizes_.emplace_back();
    std::vector<const char*>& names = names_.emplace_back();
    for (std::size_t axis = 0; port.shape && axis < port.shape->size(); ++axis) {
      sizes.push_back((*port.shape)[axis].size);
      names.push_back((*port.shape)[axis].name.c_str());
    }
    ports_.push_back({.name = port.name.c_str(),
                      .dtype = static_cast<int>(port.dtype),
                      .rank = port.shape ? static_cast<int>(sizes.size()) : -1,
                      .shape = sizes.data(),
                      .dim_names = names.data(),
                      .is_sequence = port.is_sequence,
                      .is_optional = port.is_optional,
                      .has_default = port.has_default});
  }

  std::once_flag filled_;
  std::vector<nnc_port> ports_;
  std::vector<std::vector<int64_t>> sizes_;
  std::vector<std::vector<const char*>> names_;
};

struct nnc_options {
  Options options{};
  Flags flags{};
  std::map<std::string, std::vector<char>> frozen_data{};
  std::list<std::string> frozen_text{};
};

struct nnc_model {
  Model model;
  mutable NncPortList inputs{};
  mutable NncPortList outputs{};
};

struct nnc_runner {
  Runner runner;
  TensorView argument{};  // kept, so that setting an input again allocates nothing
};

struct nnc_batch {
  Batch batch;
  std::vector<Runner*> runners{};  // kept, so that a call allocates nothing
};

const char* nnc_version(void) { return version(); }
const char* nnc_last_error(void) { return last_error.c_str(); }

nnc_status nnc_options_create(nnc_options** options) {
  return attempt([&] {
    *REQUIRED(options) = nullptr;
    *options = new nnc_options;
  });
}

nnc_status nnc_options_shape(nnc_options* options, const char* input, int rank,
                             const int64_t* shape) {
  return attempt([&] {
    std::vector<int64_t> extents;
    read_shape(rank, shape, extents);
    REQUIRED(options)->options.shapes[REQUIRED(input)] = extents;
  });
}

nnc_status nnc_options_dim(nnc_options* options, const char* name, int64_t min, int64_t max) {
  return attempt([&] { REQUIRED(options)->options.dims[REQUIRED(name)] = {min, max}; });
}

nnc_status nnc_options_freeze(nnc_options* options, const char* input, const nnc_tensor* value) {
  return attempt([&] {
    TensorView view;
    read_tensor(*REQUIRED(value), view);
    const std::size_t size = view.byte_size();
    const auto* bytes = static_cast<const char*>(size > 0 ? REQUIRED(value->data) : nullptr);
    std::vector<char>& copy = REQUIRED(options)->frozen_data[REQUIRED(input)];
    copy.assign(bytes, bytes + size);
    if (view.dtype == DType::string) keep_text(copy, options->frozen_text);
    view.data = copy.data();
    options->options.freeze[input] = view;
  });
}

nnc_status nnc_options_state(nnc_options* options, const char* input, const char* output) {
  return attempt([&] { REQUIRED(options)->options.states[REQUIRED(input)] = REQUIRED(output); });
}

nnc_status nnc_options_context(nnc_options* options, const char* input, int64_t samples) {
  return attempt([&] { REQUIRED(options)->options.contexts[REQUIRED(input)] = samples; });
}

nnc_status nnc_options_threads(nnc_options* options, int threads) {
  return attempt([&] { REQUIRED(options)->options.threads = threads; });
}

nnc_status nnc_options_optimize(nnc_options* options, bool optimize) {
  return attempt([&] { REQUIRED(options)->options.optimize = optimize; });
}

nnc_status nnc_options_limit(nnc_options* options, const char* name, int64_t value) {
  return attempt([&] { REQUIRED(options)->options.limits[REQUIRED(name)] = value; });
}

nnc_status nnc_options_set(nnc_options* options, const char* name, const char* value) {
  return attempt([&] { REQUIRED(options)->flags.emplace_back(REQUIRED(name), REQUIRED(value)); });
}

void nnc_options_free(nnc_options* options) { delete options; }

nnc_status nnc_model_load(const char* path, const nnc_options* options, nnc_model** model) {
  return attempt([&] {
    *REQUIRED(model) = nullptr;
    const nnc_options given = options ? *options : nnc_options();
    *model = new nnc_model{Model::load(REQUIRED(path), given.options, given.flags)};
  });
}

nnc_status nnc_model_from_bytes(const void* bytes, size_t size, const nnc_options* options,
                                nnc_model** model) {
  return attempt([&] {
    *REQUIRED(model) = nullptr;
    const nnc_options given = options ? *options : nnc_options();
    *model = new nnc_model{Model::from_bytes(bytes, size, given.options, given.flags)};
  });
}

nnc_status nnc_model_inputs(const nnc_model* model, const nnc_port** ports, size_t* count) {
  return attempt([&] { REQUIRED(model)->inputs.get(model->model.inputs(), ports, count); });
}

nnc_status nnc_model_outputs(const nnc_model* model, const nnc_port** ports, size_t* count) {
  return attempt([&] { REQUIRED(model)->outputs.get(model->model.outputs(), ports, count); });
}

nnc_status nnc_model_metadata(const nnc_model* model, const char* key, const char** value) {
  return attempt([&] {
    const auto& metadata = REQUIRED(model)->model.metadata();
    const auto found = metadata.find(REQUIRED(key));
    *REQUIRED(value) = found == metadata.end() ? nullptr : found->second.c_str();
  });
}

nnc_status nnc_model_note(const nnc_model* model, size_t index, const char** text) {
  return attempt([&] {
    const auto& notes = REQUIRED(model)->model.notes();
    *REQUIRED(text) = index < notes.size() ? notes[index].c_str() : nullptr;
  });
}

nnc_status nnc_model_keys(const nnc_model* model, const char* output, nnc_tensor* keys) {
  return attempt([&] {
    const TensorView* view = REQUIRED(model)->model.keys(REQUIRED(output));
    *REQUIRED(keys) = view != nullptr ? tensor_of(*view) : nnc_tensor{};
  });
}

nnc_status nnc_model_dot(const nnc_model* model, bool optimized, char** text) {
  return attempt([&] {
    *REQUIRED(text) = nullptr;
    const Stage stage = optimized ? Stage::optimized : Stage::imported;
    *text = strdup(REQUIRED(model)->model.dot(stage).c_str());
    if (*text == nullptr) throw std::bad_alloc();
  });
}

nnc_status nnc_model_generate(const nnc_model* model, const char* directory, const char* name,
                              unsigned flags) {
  return attempt([&] {
    const CodeOptions options{.name = REQUIRED(name),
                              .embed_params = (flags & NNC_EMBED_PARAMS) != 0,
                              .with_main = (flags & NNC_WITH_MAIN) != 0,
                              .with_c = (flags & NNC_WITH_C) != 0};
    REQUIRED(model)->model.generate(REQUIRED(directory), options);
  });
}

void nnc_model_free(nnc_model* model) { delete model; }

nnc_status nnc_runner_create(const nnc_model* model, nnc_runner** runner) {
  return attempt([&] {
    *REQUIRED(runner) = nullptr;
    *runner = new nnc_runner{Runner(REQUIRED(model)->model)};
  });
}

nnc_status nnc_runner_set_input(nnc_runner* runner, const char* name, const nnc_tensor* tensor) {
  return attempt([&] {
    read_tensor(*REQUIRED(tensor), REQUIRED(runner)->argument);
    runner->runner.set_input(REQUIRED(name), runner->argument);
  });
}

nnc_status nnc_runner_set_output(nnc_runner* runner, const char* name, void* data,
                                 size_t byte_size) {
  return attempt([&] { REQUIRED(runner)->runner.set_output(REQUIRED(name), data, byte_size); });
}

nnc_status nnc_runner_run(nnc_runner* runner) {
  return attempt([&] { REQUIRED(runner)->runner.run(); });
}

nnc_status nnc_runner_output(const nnc_runner* runner, const char* name, nnc_tensor* tensor) {
  return attempt([&] {
    const TensorView& view = REQUIRED(runner)->runner.output(REQUIRED(name));
    *REQUIRED(tensor) = tensor_of(view);
  });
}

nnc_status nnc_runner_clear_inputs(nnc_runner* runner) {
  return attempt([&] { REQUIRED(runner)->runner.clear_inputs(); });
}

nnc_status nnc_runner_flush(nnc_runner* runner, bool* more) {
  return attempt([&] {
    *REQUIRED(more) = false;
    *more = REQUIRED(runner)->runner.flush();
  });
}

nnc_status nnc_runner_delay(const nnc_runner* runner, int64_t* steps) {
  return attempt([&] { *REQUIRED(steps) = REQUIRED(runner)->runner.delay(); });
}

nnc_status nnc_runner_reset(nnc_runner* runner) {
  return attempt([&] { REQUIRED(runner)->runner.reset(); });
}

void nnc_runner_free(nnc_runner* runner) { delete runner; }

nnc_status nnc_batch_create(const nnc_model* model, nnc_batch** batch) {
  return attempt([&] {
    *REQUIRED(batch) = nullptr;
    *batch = new nnc_batch{Batch(REQUIRED(model)->model)};
  });
}

nnc_status nnc_batch_run(nnc_batch* batch, nnc_runner* const* runners, size_t count, int* failed) {
  bool has_run = false;
  const nnc_status status = attempt([&] {
    REQUIRED(batch)->runners.resize(count);
    for (size_t i = 0; i < count; ++i) {
      batch->runners[i] = REQUIRED(runners)[i] != nullptr ? &runners[i]->runner : nullptr;
    }
    has_run = true;
    batch->batch.run(batch->runners);
  });
  if (failed != nullptr) *failed = has_run ? batch->batch.failed_stream() : -1;
  return status;
}

void nnc_batch_free(nnc_batch* batch) { delete batch; }
