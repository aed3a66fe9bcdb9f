// A row of the operator tables, and what its function sees.
#pragma once

#include <functional>
#include <span>

#include "importers/tflite/file.h"

namespace nnc::tflite {

using Tensors = std::vector<const schema::Tensor*>;  // null where one is omitted

// One use of an operator, with its inputs typed.
struct Operation {
  Builder& builder;
  Exprs inputs;
  Tensors input_tensors, output_tensors, intermediates;
  // The next value of each input that is a variable, by the input's number.
  mutable std::map<std::size_t, Expr> updates{};

  Expr operator[](std::size_t input) const {
    return input < inputs.size() ? inputs[input] : Expr();
  }
  const schema::Tensor& tensor(std::size_t input) const;
  DType result_type() const { return element_type(output_tensors[0]->type()); }

  bool is_quantized(std::size_t input = 0) const;
  ops::Coded coded(std::size_t input = 0) const {
    return {(*this)[input], coding_of(tensor(input))};
  }
  Expr decoded(std::size_t input) const;  // in float32, if it is quantized
  Expr zero() const;                      // what stands for it in the first input
  // The first output's, within the bounds of a fused activation.
  ops::Coding result(schema::ActivationFunctionType activation = {}) const;

  Shape dims(std::size_t input, std::string_view what) const {
    return ops::dim_list((*this)[input], what);
  }
  Extents integers(std::size_t input, std::string_view what) const;
  std::int64_t integer(std::size_t input, std::string_view what) const {
    return ops::single_integer((*this)[input], what);
  }
};

Activation to_activation(schema::ActivationFunctionType activation);
Expr activate(const Expr& x, schema::ActivationFunctionType activation);

// A function of an Operation and, if the operator has options, of their table. It gives an Expr or
// several.
struct Reader {
  template <class Result>
  Reader(Result (*function)(const Operation&))
      : read([function](const Operation& op, const void*) { return Exprs{function(op)}; }) {}
  template <class Result, class Options>
  Reader(Result (*function)(const Operation&, const Options&))
      : read([function](const Operation& op, const void* options) {
          return Exprs{function(op, *static_cast<const Options*>(options))};
        }),
        options(schema::BuiltinOptionsTraits<Options>::enum_value),
        fields(Options::MiniReflectTypeTable()) {}

  std::function<Exprs(const Operation&, const void* options)> read;
  schema::BuiltinOptions options = schema::BuiltinOptions::NONE;
  const flatbuffers::TypeTable* fields = nullptr;
};

// What becomes of quantized tensors.
enum class Integers {
  moved,    // the function treats them as any others, and the two parts of complex numbers alike
  handled,  // the function computes on them in integers
  table,    // a table stands for the function of 8 bits, and 16 go through float32
  pieces,   // the same, but 16 bits are interpolated
  floats,   // they go through float32
};

struct Operator {
  static constexpr std::size_t kAny = SIZE_MAX;

  schema::BuiltinOperator code;
  std::pair<std::size_t, std::size_t> inputs;  // the fewest and the most
  Integers integers;
  Reader reader;
  std::string_view notes{};  // for the manual

  Exprs apply(const Operation& op, const void* options) const;
};

using Operators = std::vector<Operator>;
Operators math_operators();
Operators movement_operators();
Operators layer_operators();
Operators recurrent_operators();

const std::map<schema::BuiltinOperator, Operator>& all_operators();

}  // namespace nnc::tflite
