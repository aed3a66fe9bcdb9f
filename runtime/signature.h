// How a specialized graph, and the program lowered from it, meet their caller.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/tensor.h"

namespace nnc {

struct Type {
  DType dtype = DType::float32;
  Shape shape{};
  bool operator==(const Type&) const = default;
};

Type type_of(const Tensor& tensor);
std::string to_string(const Type& type);  // "float32[batch, 576]"

// An input or output as the model names it. It stands for `count` tensors from number `first` on:
// one, unless it is a sequence or an empty optional.
struct Port {
  std::string name;
  Structure structure = Structure::tensor;
  int first = 0;
  int count = 1;
  std::optional<Tensor> default_value{};  // of an input that a caller may leave out
};

// An output port that feeds an input port on the next run. Both are tensors of one constant shape,
// and the state starts at zero.
struct StatePair {
  int input = 0;
  int output = 0;
};

// State that grows along an axis. It is stored at its capacity, beside a count of the positions in
// use, and what lies past those means nothing. A graph gives only the positions in use. A program
// has one memory for its input and its output, whose positions in use no failed run changes.
struct Growth {
  StatePair tensor{};
  StatePair length{};  // an int64, which all state with this symbol shares
  int axis = 0;
  Symbol symbol{};       // the length at the start of a run. Its largest value is the capacity
  bool appends = false;  // a program leaves the past alone even in a run that succeeds
};

// How a model that was rewritten to take a few steps a call relates to the whole sequence. Its
// dimensions are functions of `time`, the length of the whole input.
struct Streaming {
  static constexpr char kStatePrefix[] = "stream.";
  // A state that stays zero until the caller, who knows where the sequence ends, sets it to `time`.
  static constexpr char kLengthState[] = "stream.length";

  // Call number k gives an output's positions from k * steps - delay on. Those in [0, length)
  // count.
  struct Track {
    int axis = 0;
    std::int64_t steps = 1;
    std::int64_t delay = 0;
    Dim length{};
  };
  // The model refuses a length that makes `margin` negative.
  struct Requirement {
    Dim margin;
    std::string message;
  };

  Symbol time{};
  std::int64_t steps = 1;  // of the inputs, in each call
  std::int64_t delay = 0;  // of the latest output, in steps of the inputs
  std::int64_t state_bytes = 0;
  // For each output that is not state. One without a time axis is right after the last call.
  std::vector<std::optional<Track>> outputs{};
  Shape calls{};  // all outputs are complete after the largest of these numbers of calls
  std::vector<Requirement> requirements{};
};

std::string to_string(const Streaming& streaming);  // "4 steps of T a call, a delay of ..."

struct Signature {
  // The last state of a model that draws random numbers: an int64 count of its runs.
  static constexpr char kGeneratorState[] = "random.runs";

  std::vector<Port> inputs{};
  std::vector<Port> outputs{};
  std::vector<StatePair> states{};
  std::vector<Growth> growths{};  // their pairs are among `states`
  std::optional<Streaming> streaming{};
  std::optional<std::int64_t> stft_delay{};  // in samples, under --stft

  // Adds a last input and a last output, which feeds it.
  void add_state(const std::string& name);
  bool is_state_input(int port) const;
  bool is_state_output(int port) const;
  bool gives_only_state() const;
  // Of the tensor at that port, or null.
  const Growth* growth_of_input(int port) const;
  const Growth* growth_of_output(int port) const;
};

}  // namespace nnc

template <>
struct fmt::formatter<nnc::Type> : nnc::ToStringFormatter {};
