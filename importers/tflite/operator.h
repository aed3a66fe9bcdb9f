// A row of the operator tables, and what its function sees.
#pragma once

#include <functional>

#include "core/ops/any_precision.h"
#include "importers/tflite/file.h"

namespace nnc::tflite {

namespace any = ops::any_precision;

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
  ops::Stored stored(std::size_t input = 0) const;
  // The first output, with the operator's fused activation.
  ops::Wanted result(schema::ActivationFunctionType activation = {}) const;

  Shape dims(std::size_t input) const { return ops::dim_list((*this)[input], place(input)); }
  Extents integers(std::size_t input) const;
  std::int64_t integer(std::size_t input) const {
    return ops::single_integer((*this)[input], place(input));
  }
  static std::string place(std::size_t input) { return fmt::format("input {}", input); }
};

Activation to_activation(schema::ActivationFunctionType activation);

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
