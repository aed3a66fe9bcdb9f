// Runs a model on Python's values, with the GIL released.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <string_view>
#include <vector>

#include "nnc/nnc.h"

namespace nnc::python {

namespace nb = nanobind;

// Lends each call an idle Runner, or a new one, so any number of threads may call at once. The GIL
// guards the idle ones. A model that carries state has just one.
class Caller {
 public:
  Caller(Model model, bool carries_state);
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;
  ~Caller();

  // `names` is a list of the outputs to return, and `feed` a dict.
  nb::list run(const nb::list& names, const nb::dict& feed);
  // Gives a list of what `run` would, for each of the calls that end a sequence.
  nb::list flush(const nb::list& names);
  std::int64_t delay();
  void reset();

 private:
  friend class BatchCaller;
  struct Worker;
  class Loan;
  void bind(Worker& worker, const nb::dict& feed) const;

  Model model_;
  bool carries_state_;
  std::int64_t runs_ = 0;  // begun, by all workers
  std::vector<std::unique_ptr<Worker>> idle_;
};

// Runs the callers of several streams in one call. It too lends each call scratch of its own.
class BatchCaller {
 public:
  explicit BatchCaller(Model model);
  BatchCaller(const BatchCaller&) = delete;
  BatchCaller& operator=(const BatchCaller&) = delete;

  // Gives what each caller's `run` would for its feed. If one fails, `at_fault` gets its place.
  nb::list run(const nb::list& names, const nb::list& callers, const nb::list& feeds,
               nb::list at_fault);

 private:
  void run_bound(const std::vector<Runner*>& runners, int& at_fault);

  Model model_;
  std::vector<Batch> idle_;
};

// An unknown name passes as a plain tensor, and the library refuses it in the command line's words.
const Port& find_port(const std::vector<Port>& ports, std::string_view name);

// Makes fork() wait until no thread is inside nnc, where it might hold a lock that the child would
// need. Python forks with the GIL held, so none can enter meanwhile.
void guard_forks();

// Releases the GIL, and counts this thread as inside nnc.
class WithoutGil {
 public:
  WithoutGil();
  ~WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

 private:
  PyThreadState* state_;
};

}  // namespace nnc::python
