// Advances several runners of one session in one call, so that they read the weights together.
//
// Their tensors are copied side by side into those of Program::stacked, and its results back.
// Runners that cannot share a program take turns instead, and nobody can tell but by the time.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "interpreter/runner.h"

namespace nnc {

inline const Destinations kNoDestinations;

// One runner's part in a call.
struct Turn {
  Runner* runner = nullptr;
  const Feeds* feeds = nullptr;
  const Destinations* destinations = &kNoDestinations;
};

// Calls `action`, and puts the number of the stream in front of its error.
template <class Action>
void about_stream(int stream, const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    throw error.within(fmt::format("stream {}", stream));
  }
}

class Batch {
 public:
  explicit Batch(std::shared_ptr<const Session> session);
  ~Batch();

  // Leaves each runner as its own run would, with its results(). A failure changes no state.
  // A call with the shapes of the one before allocates nothing.
  void run(std::span<const Turn> turns);
  // The place of the turn that failed the last call, or -1.
  int failed_stream() const { return failed_stream_; }

  // What ran the last streams that went together. Null if all took turns in the last call.
  Executable* executable();

 private:
  class Stack;
  void check(std::span<const Turn> turns);
  void compute_group(std::span<const Turn> turns);
  Stack& stack_for(const std::shared_ptr<const Program>& stacked);
  template <class Action>
  void for_stream(int stream, const Action& action);

  std::shared_ptr<const Session> session_;
  std::vector<std::unique_ptr<Stack>> stacks_;  // most recently used first
  std::vector<Frame> frames_;                   // of each turn
  std::vector<int> waiting_, group_;            // places of turns
  int failed_stream_ = -1;
  bool went_together_ = false;
};

}  // namespace nnc
