// How a specialized graph, and the program lowered from it, meet their caller.
#pragma once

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
};

// An output port that feeds an input port on the next run. Both are tensors of one constant shape,
// and the state starts at zero.
struct StatePair {
  int input = 0;
  int output = 0;
};

struct Signature {
  std::vector<Port> inputs{};
  std::vector<Port> outputs{};
  std::vector<StatePair> states{};

  bool is_state_input(int port) const;
  bool is_state_output(int port) const;
};

}  // namespace nnc

template <>
struct fmt::formatter<nnc::Type> : nnc::ToStringFormatter {};
