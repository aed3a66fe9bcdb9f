// What the function of an operator takes and gives, once its attributes are read.
#pragma once

#include <concepts>
#include <functional>

#include "core/ops/basics.h"

namespace nnc::importer {

// An operator's inputs, once they are typed.
struct TypedInputs {
  Builder& builder;
  const Exprs& all;

  Expr operator[](std::size_t input) const { return input < all.size() ? all[input] : Expr(); }
  Shape dims(std::size_t input, std::string_view what) const {
    return ops::dim_list((*this)[input], what);
  }
  std::int64_t integer(std::size_t input, std::string_view what) const {
    return ops::single_integer((*this)[input], what);
  }
  Extents integers(std::size_t input, std::string_view what) const {
    ops::expect_integer((*this)[input], what);
    return builder.decide_integers(all[input]);
  }
  float real(std::size_t input, std::string_view what) const {
    return static_cast<float>(builder.decide(ops::as_scalar((*this)[input], what)).to_doubles()[0]);
  }
};

// A function of the inputs that gives an Expr or several.
struct TypedTranslation {
  template <std::invocable<const TypedInputs&> Function>
  TypedTranslation(Function function)
      : build([function](const TypedInputs& in) { return Exprs{function(in)}; }) {}

  std::function<Exprs(const TypedInputs&)> build;
};

}  // namespace nnc::importer
