// Runs a session's model on one thread, and carries its state from run to run.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "interpreter/growing_stores.h"
#include "interpreter/session.h"

namespace nnc {

// The caller's memory for outputs, by name.
using Destinations = std::map<std::string, std::span<std::byte>>;

// A step of the program stopped the run.
struct RunFailure : Error {
  explicit RunFailure(const Failure& failure)
      : Error(is_limit(failure.fault) ? Kind::limit : Kind::invalid, failure.message),
        fault(failure.fault) {}

  static bool is_limit(Fault f) { return f == Fault::loop_limit || f == Fault::state_full; }

  Fault fault;
};

// The value of a size, where `dims` are those of the program's symbols, and it has no others.
std::int64_t extent_in(const Program& program, const Extents& dims, const Dim& size);

class Runner {
 public:
  explicit Runner(std::shared_ptr<const Session> session);
  ~Runner();

  // Gives one result for each output port of program(), state included. They stay valid until the
  // next run, so clone what must last. State that is among the feeds replaces the carried one.
  // A run with the shapes of the one before allocates nothing, and a failed run changes no state.
  // An output with a destination is found there, and its result gives only its type.
  const std::vector<Data>& run(const Feeds& feeds, const Destinations& destinations = {});
  // The same, but the result for state that grows, which takes a copy, is none until it is `read`.
  const std::vector<Data>& step(const Feeds& feeds, const Destinations& destinations = {});
  const Data& read(int port);

  // A run in two parts, so that a Batch changes the state of all its runners or of none.
  void compute(const Feeds& feeds, const Destinations& destinations);
  void commit();
  // In place of `compute`, a Batch may fill the outputs of this frame, which has no arena, as
  // program() would. The runner then accepts them.
  Frame bind(const Feeds& feeds);
  void accept();
  // Copy out results that were made without their destinations. Only the first can fail.
  void expect_room(const Destinations& destinations);
  void deliver(const Destinations& destinations);

  const Session& session() const { return *session_; }
  // Those of the last run.
  const std::vector<Data>& results() const;
  const Program& program() const;
  Executable& executable();

  // Returns the state to zero.
  void reset();
  // From now on, state that grows stays as long as each run finds it, so that one can be repeated.
  void hold_lengths() { growing_.hold_lengths(); }
  // Makes random operators go on as they would after that many runs.
  void seek_random(std::int64_t runs);

 private:
  class Plan;
  void choose_and_run(const Feeds& feeds, const Destinations& destinations);
  void compile_and_run(const Feeds& feeds, const Destinations& destinations);
  bool is_worth_trying(Plan& plan, const Feeds& feeds) const;
  void forget_replaced_plans();
  bool try_run(Plan& plan, const Feeds& feeds, const Destinations& destinations);
  Plan& likeliest_plan(const Feeds& feeds);
  Plan& adopt(std::shared_ptr<const Program> program, const Feeds& feeds);
  Feeds with_state(Feeds feeds) const;

  std::shared_ptr<const Session> session_;
  std::vector<std::unique_ptr<Plan>> plans_;   // most recently used first
  std::vector<const Program*> wrong_guesses_;  // in this run
  bool has_new_general_plan_ = false;
  std::map<std::string, Tensor> state_;
  GrowingStores growing_;
  Tensor arena_;
};

}  // namespace nnc
