// Specialization's part in state that grows: it turns such an input into storage for its capacity
// and a length, and shows the model the positions in use. See Growth in runtime/signature.h.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/builder/builder.h"
#include "core/followers.h"
#include "core/input_binding.h"

namespace nnc {

class GrowingState {
 public:
  // What all state with one symbol shares.
  struct Length {
    Symbol symbol;
    std::int64_t sample = 0;
    bool is_also_given = false;  // an input that is no state has the symbol too
    int port = 0;                // its input
    Expr stored{};
    std::optional<Dim> next{};
  };

  // Gives the inputs in `bound` the types that they have as ports. Without samples, the followers
  // are those that are `known`.
  GrowingState(Builder& builder, BoundInputs& bound, bool has_samples, const Followers& known);

  // Each needs a state of its own, which the caller adds.
  std::vector<Length>& lengths() { return lengths_; }
  // Replaces the ports, one for each of the model's inputs, by what the model sees.
  void show(Exprs& inputs);

  bool grows(const std::string& input) const { return tensors_.contains(input); }
  // Checks that `next` can follow the state, and gives it the state's fixed dimensions.
  Expr follow(const std::string& input, const std::string& output, const Expr& next);
  // All of it but the output of its length.
  Growth growth(const std::string& input, StatePair ports) const;

 private:
  struct Stored {
    std::size_t input;  // among the model's
    int axis;
    std::size_t length;
    Type type;  // at its capacity
  };

  const Options& options() const { return builder_.options(); }
  void store(BoundInput& input, std::size_t number, int axis);
  void pin_shared_dimensions(BoundInputs& bound) const;
  void open_follower(BoundInput& input, const Follower& follower);
  void measure(const Length& length);
  Expr tie(const Expr& input, const Follower& follower);

  Builder& builder_;
  bool has_samples_;
  std::vector<Length> lengths_;
  std::map<std::string, Stored> tensors_;
  Followers followers_;
};

// If `next` is longer than a state that was not said to grow, an error that says how to.
void refuse_unbounded_growth(const BoundInput& state, const std::string& output, const Type& next,
                             const Options& options);

}  // namespace nnc
