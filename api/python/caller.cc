#include "api/python/caller.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <deque>

#include "api/python/arrays.h"

namespace nnc::python {
namespace {

std::atomic<int> threads_inside = 0;

void wait_until_idle() {
  constexpr useconds_t kPollMicroseconds = 100;
  while (threads_inside > 0) usleep(kPollMicroseconds);
}

std::string_view text_of(nb::handle name) {
  if (!PyUnicode_Check(name.ptr())) throw nb::type_error("inputs and outputs are named by str");
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(name.ptr(), &size);
  if (text == nullptr) throw nb::python_error();
  return {text, static_cast<std::size_t>(size)};
}

// ONNX Runtime lets [16000] pass for a scalar, and its clients count on that.
void fit_scalar(const Port& port, TensorView& view) {
  const bool is_single = std::ranges::count(view.shape, 1) == std::ssize(view.shape);
  if (port.shape && port.shape->empty() && is_single) view.shape.clear();
}

nb::object to_python(const Result& result, const TensorView* keys) {
  if (result.kind == Result::Kind::none) return nb::none();
  if (keys != nullptr) return to_maps(*keys, result.tensors.front());
  if (result.kind == Result::Kind::tensor) return to_array(result.tensors.front());
  nb::list elements;
  for (const TensorView& tensor : result.tensors) elements.append(to_array(tensor));
  return elements;
}

}  // namespace

const Port& find_port(const std::vector<Port>& ports, std::string_view name) {
  static const Port unknown;
  const auto port = std::ranges::find(ports, name, &Port::name);
  return port == ports.end() ? unknown : *port;
}

WithoutGil::WithoutGil() {
  ++threads_inside;
  state_ = PyEval_SaveThread();
}

WithoutGil::~WithoutGil() {
  --threads_inside;
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    // Python is exiting, and ends a daemon thread by unwinding it, which would abort from here.
    for (;;) pause();
  }
}

void guard_forks() {
  pthread_atfork(wait_until_idle, nullptr, [] { threads_inside = 0; });
}

struct Caller::Worker {
  // Forgets the last call's inputs, unless this feed is about to replace every one of them.
  void prepare_for(const nb::dict& feed) {
    std::size_t same = 0;
    for (const auto& [key, value] : feed) {
      if (same == keys.size() || !keys[same].is(key) || value.is_none()) break;
      ++same;
    }
    if (same == keys.size() && same == feed.size()) return;
    runner.clear_inputs();
    keys.clear();
    for (const auto& [key, value] : feed) keys.push_back(nb::borrow(key));
  }

  // A wrong name must be refused before a run moves the state on.
  void check_names(const nb::list& names) {
    for (const nb::handle name : names) runner.set_output(text_of(name), nullptr, 0);
  }

  nb::list results(const Model& model, const nb::list& names) const {
    nb::list values;
    for (const nb::handle name : names) {
      values.append(to_python(runner.result(text_of(name)), model.keys(text_of(name))));
    }
    return values;
  }

  Runner runner;
  std::int64_t runs = 0;  // where its random operators are
  std::vector<nb::object> keys{};
  TensorView view{};
  std::vector<nb::object> arrays{};  // what the runner reads, for the length of a call
};

class Caller::Loan {
 public:
  explicit Loan(Caller& caller) : idle_(caller.idle_) {
    if (!idle_.empty()) {
      worker_ = std::move(idle_.back());
      idle_.pop_back();
    } else if (caller.carries_state_) {
      throw Error(Error::Kind::invalid, "another thread is using this stream");
    } else {
      worker_ = std::make_unique<Worker>(Worker{Runner(caller.model_)});
    }
  }
  ~Loan() {
    worker_->arrays.clear();
    idle_.push_back(std::move(worker_));
  }
  Worker& worker() { return *worker_; }

 private:
  std::vector<std::unique_ptr<Worker>>& idle_;
  std::unique_ptr<Worker> worker_;
};

Caller::Caller(Model model, bool carries_state)
    : model_(std::move(model)), carries_state_(carries_state) {
  idle_.push_back(std::make_unique<Worker>(Worker{Runner(model_)}));
}

Caller::~Caller() = default;

void Caller::bind(Worker& worker, const nb::dict& feed) const {
  worker.prepare_for(feed);
  std::size_t bound = 0;
  for (const auto& [key, value] : feed) {
    ++bound;
    const std::string_view name = text_of(key);
    const Port& port = find_port(model_.inputs(), name);
    if (value.is_none()) continue;
    if (port.is_sequence && !is_array(value)) {
      std::vector<TensorView> views;
      for (const nb::handle element : value) {
        worker.arrays.push_back(view_array(element, name, port.dtype, views.emplace_back()));
      }
      worker.runner.set_sequence(name, views);
    } else {
      worker.arrays.push_back(view_array(value, name, port.dtype, worker.view));
      fit_scalar(port, worker.view);
      worker.runner.set_input(name, worker.view);
    }
  }
  // Converting a value can run Python code, and an input left from the last call would dangle.
  if (bound != worker.keys.size()) throw nb::value_error("input_feed changed during the call");
}

nb::list Caller::run(const nb::list& names, const nb::dict& feed) {
  Loan loan(*this);
  Worker& worker = loan.worker();
  if (carries_state_) worker.check_names(names);
  if (!carries_state_ && model_.has_variables()) {
    worker.runner.reset();
    worker.runs = 0;
  }
  bind(worker, feed);
  // Workers share one sequence of random numbers, or two threads would draw the same.
  if (!carries_state_ && worker.runs != runs_) worker.runner.seek_random(runs_);
  worker.runs = ++runs_;
  {
    const WithoutGil released;
    worker.runner.run();
  }
  return worker.results(model_, names);
}

nb::list Caller::flush(const nb::list& names) {
  Loan loan(*this);
  Worker& worker = loan.worker();
  worker.check_names(names);
  const auto advance = [&] {
    const WithoutGil released;
    return worker.runner.flush();
  };
  nb::list calls;
  while (advance()) calls.append(worker.results(model_, names));
  return calls;
}

std::int64_t Caller::delay() { return Loan(*this).worker().runner.delay(); }
void Caller::reset() { Loan(*this).worker().runner.reset(); }

BatchCaller::BatchCaller(Model model) : model_(std::move(model)) { idle_.emplace_back(model_); }

nb::list BatchCaller::run(const nb::list& names, const nb::list& callers, const nb::list& feeds,
                          nb::list at_fault) {
  std::deque<Caller::Loan> loans;
  std::vector<Runner*> runners;
  int stream = -1;
  try {
    for (const nb::handle object : callers) {
      auto& caller = nb::cast<Caller&>(object);
      stream = static_cast<int>(runners.size());
      Caller::Worker& worker = loans.emplace_back(caller).worker();
      caller.bind(worker, nb::cast<nb::dict>(feeds[stream]));
      runners.push_back(&worker.runner);
    }
    stream = -1;
    if (!loans.empty()) loans.front().worker().check_names(names);
    run_bound(runners, stream);
  } catch (...) {
    if (stream >= 0) at_fault.append(stream);
    throw;
  }
  nb::list results;
  for (Caller::Loan& loan : loans) results.append(loan.worker().results(model_, names));
  return results;
}

void BatchCaller::run_bound(const std::vector<Runner*>& runners, int& at_fault) {
  if (idle_.empty()) idle_.emplace_back(model_);
  Batch batch = std::move(idle_.back());
  idle_.pop_back();
  std::exception_ptr failure;
  {
    const WithoutGil released;
    try {
      batch.run(runners);
    } catch (const Error&) {
      failure = std::current_exception();
    }
  }
  at_fault = batch.failed_stream();
  idle_.push_back(std::move(batch));
  if (failure) std::rethrow_exception(failure);
}

}  // namespace nnc::python
