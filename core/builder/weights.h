// What an optimization may learn from the values of weights. Under --swappable one program serves
// every model of an architecture, so it may learn nothing.
//
// Expr::constant() is for the values that are a part of the architecture: sizes, indices, exponents
// and the numbers in a formula. Folding and packing compute on weights, and choose nothing by them.
#pragma once

#include "core/builder/builder.h"

namespace nnc {

// x's elements, for a choice that is right either way. Null if they are not known, or may change.
inline const Tensor* inspected(const Expr& x) {
  return x.constant() && !x.builder().options().swappable ? x.constant() : nullptr;
}

// Whether to take a shortcut that any trained weights allow, and that these do if `holds`. A
// swappable program always takes it, so it refuses weights that have this `problem`.
inline bool can_rely_on(const Options& options, bool holds, std::string_view problem) {
  if (!holds && options.swappable) {
    unsupported("--swappable cannot take these weights, since {}; add -O0 for every model",
                problem);
  }
  return holds;
}

// x, but as a weight of its own. Exporters store equal weights once, and other models' differ.
inline Expr untied(const Expr& x) {
  const bool may_differ = x.constant() && x.builder().options().swappable;
  return may_differ ? x.builder().constant(x.constant()->twin()) : x;
}

}  // namespace nnc
