// What the compiler asks of an op, besides its shape rule and its lowering.
//
// Widening, folding, hoisting, streaming, the cost model and the treatment of subnormal numbers
// read these answers, and keep no list of ops. Every class gives all four, in traits.cc.
#pragma once

#include <functional>

#include "core/ir/graph.h"
#include "runtime/function.h"

namespace nnc {

// What it does with elements.
enum class Role {
  arithmetic,  // computes on them; narrow types such as float16 are widened around it
  movement,    // rearranges those of its first input (Concat: of all), whatever their type
  plain,       // neither
};

// What limits where and when it may run.
struct Conduct {
  Fn applies = Fn::Identity;  // to its results; some functions fail or magnify a subnormal number
  bool can_fail = false;      // on some data, such as an index that is out of range
  bool recurs = false;        // it is, or repeats, a step that feeds the next
  bool varies = false;        // equal inputs do not give equal results
  bool has_effect = false;    // checks something or gives a symbol its value, so it always stays
};

struct Work {
  Dim multiply_adds{};
  Dim others{};  // where they far outnumber the elements that it reads and writes
};

struct InputAxis {
  std::size_t input;
  int axis;
  int rank;
};

struct Traits {
  using Cost = std::function<Work(const Node&)>;
  using Axes = std::function<bool(const InputAxis&)>;

  Traits(Role role, Conduct conduct, Cost work, Axes keeps_apart)
      : role(role), conduct(conduct), work(std::move(work)), keeps_apart(std::move(keeps_apart)) {}

  Role role;
  Conduct conduct;
  Cost work;
  // Whether each position on that axis is treated on its own, if the axis reaches the result.
  Axes keeps_apart;
};

// They may refer to `op`.
Traits traits_of(const Op& op);

// Whether each element of its result comes from those at that position of its broadcast inputs.
bool is_elementwise(const Op& op);

// Whether a zero in its second input stops the run.
bool divides_integers(const Node& node);

// Those of its products, convolutions and cells. An `If` counts as its dearer branch.
Dim count_multiply_adds(const Graph& graph);

}  // namespace nnc
