// A lowered model: kernel calls, branches and loops over one planned arena and packed constants.
//
// The interpreter runs it and the soft backend prints it. Nothing here knows an operator.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "kernels/profile.h"
#include "runtime/function.h"
#include "runtime/kernel_set.h"
#include "runtime/signature.h"

namespace nnc {

using kernels::Profile;

enum class Space { scratch, input, output, constant };

struct Address {
  Space space = Space::scratch;
  int index = 0;  // which input, output or constant; for scratch, 0 once memory is planned
  Dim offset{};   // in bytes
};

struct Argument {
  using Value = std::variant<Dim, double, Fn, Address>;

  const Field* field;
  std::vector<Value> values;  // one, the first elements of an array, or none; the rest is zero
  bool is_weight = false;     // a number that training chose, such as a zero point
};

struct Step;
using Block = std::vector<Step>;

// Has an argument for each field. Fails if the kernel returns false.
struct Call {
  const Kernel* kernel;
  std::vector<Argument> arguments;
  // A last template argument, which the kernel may do without. With it generated code links less.
  std::string known{};
};

// What reads or makes the text of strings, which no kernel can. It fills `result`, with numbers
// from `strings` if that is of strings too, or throws an Error.
using TextFunction =
    std::function<void(std::span<const Tensor> inputs, Tensor& result, StringTable& strings)>;

// Calls one on dense tensors. It needs a heap, so generated code has none of these.
struct TextCall {
  struct Place {
    Address address;
    Type type;
  };

  std::shared_ptr<const TextFunction> function;
  std::vector<Place> inputs;
  Place result;
};

// Runs one block, by whether an expression is positive or the boolean at an address is true.
struct Branch {
  std::variant<Dim, Address> condition;
  Block then_block;
  Block else_block;
};

// for (counter = 0; counter < count && *condition; ++counter) body
struct Repeat {
  Symbol counter;
  Dim count;
  std::optional<Address> condition;
  Block body;
};

// Runs the body with `part` from 0 to count - 1: at once on threads, or one after another. Parts
// write apart and never wait for each other. The symbols that they assign are their own.
struct Parallel {
  Symbol part;
  Dim count;
  Block body;
};

// Gives a symbol the value of an expression, or of the int64 at an address. Fails outside its
// range. The symbol keeps the value after the enclosing block ends.
struct Assign {
  Symbol symbol;
  std::variant<Dim, Address> source;
};

// Fails if `margin` is negative.
struct Check {
  Dim margin;
};

// A part of an arena that grows. Addresses in it are relative to the symbol for its start.
struct ArenaPiece {
  Symbol start;
  Dim size;                   // in bytes
  std::vector<int> rivals{};  // the earlier pieces that live at the same time
};

// Finds room for some of Program::pieces and some outputs, whose sizes are known by now. Fails if
// they are too large. Only a program that grows has these, so generated code has none.
struct FindRoom {
  struct Output {
    int index;
    Dim size;  // in bytes
  };

  int first = 0;
  int count = 0;
  std::vector<int> survivors{};  // the earlier pieces that still live
  std::vector<Output> outputs{};
};

enum class Fault {
  bad_dimension,
  bad_index,
  bad_branch,     // a branch that is ill-typed for these shapes was taken
  value_changed,  // a value that the program was specialized for is different in this run
  loop_limit,
  nonfinite,
  state_full,  // state that grows would pass its bound
};

// What it means when a step fails.
struct Failure {
  Fault fault = Fault::bad_index;
  std::string message{};  // names the node
};

// Bytes of the arena.
struct ArenaSpan {
  Dim offset;
  Dim size;
};

struct Step {
  std::variant<Call, TextCall, Branch, Repeat, Parallel, Assign, Check, FindRoom> action;
  std::string origin{};  // the model's nodes that it comes from: "Conv 'a' + Relu 'b'"
  std::string shapes{};  // "[1, 129, 4], [128, 129, 3] -> [1, 128, 4]"
  Failure failure{};
  bool can_fail = false;  // in some run it does, or a step inside it
  // Under AddressSanitizer, the tensors that it may touch. A Parallel has those of its body.
  std::vector<ArenaSpan> tensors{};
};

// When a run uses its caller's memory, in times that only compare with each other. A spare is an
// offset into the arena, with room for the tensor where the caller's memory will not do.
struct InputUse {
  int last_read = -1;
  std::optional<std::int64_t> spare{};  // if it may lie in state that changes before then
};

struct OutputUse {
  int first_write = 0;
  std::optional<int> overwrites{};      // an input that it may be written over from the same start
  std::optional<std::int64_t> spare{};  // all have one, but for state that can be updated in place
  bool is_held = false;  // state that grows or never changes, whose memory must be its input's
};

struct Program {
  const Profile* profile =
      &kernels::kDefaultProfile;  // that its weights and memory are laid out for
  Signature signature;
  std::vector<Type> inputs;     // each dimension is a constant, plus at most one of `symbols`
  std::vector<Type> outputs;    // may also use assigned symbols; buffers must hold the maximum
  std::vector<Symbol> symbols;  // the dimensions that the caller supplies
  std::vector<Tensor> constants;
  // Those that its constants stand for. Null if it has no tensor of strings.
  std::shared_ptr<const StringTable> strings;
  std::int64_t arena_size = 0;  // if it grows, for typical sizes
  std::int64_t arena_size_with_spares = 0;
  // Whether it finds room for its arena and outputs as it runs, by their sizes in that run.
  bool grows = false;
  std::int64_t most_bytes = 0;  // that either may then take
  std::vector<ArenaPiece> pieces;
  // An output may overlap the inputs that are last read before it is first written.
  std::vector<InputUse> input_uses;
  std::vector<OutputUse> output_uses;
  int last_failure = -1;            // the last time at which a step can fail
  bool flushes_subnormals = false;  // results, to zero
  bool is_swappable = false;        // other values for its constants make another model of it
  bool dispatches = false;          // its generated code picks an instruction set at run time
  int threads = 1;                  // that its work is cut up for
  Block steps;
  int most_streams = 0;  // under --streams
  // The same for several streams at once, if they can share their steps. It has no state of its
  // own, and each of its tensors has one more axis in front, which its first symbol counts.
  std::shared_ptr<const Program> stacked{};
};

inline Dim byte_size(const Type& type) { return product(type.shape) * element_size(type.dtype); }
// The bytes that a tensor of this type can need. Its symbols must be bounded.
std::int64_t max_byte_size(const Type& type);

// Visits every step, a branch or loop before what it holds.
void for_each_step(std::span<const Step> block, const std::function<void(const Step&)>& visit);

}  // namespace nnc
