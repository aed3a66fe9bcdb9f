// Loops, for the passes and recipes that make or rewrite them.
#pragma once

#include <set>
#include <string>

#include "core/builder/builder.h"

namespace nnc {

// The symbols that get their value inside a specialized body.
std::set<std::string> local_symbols(const Graph& body);

// Adds a loop of `trips` iterations. `body` gets the iteration and what is carried and captured,
// and gives what is carried on, then what is scanned.
using CountedBody =
    std::function<Exprs(const Dim& iteration, const Exprs& carried, const Exprs& captures)>;
Exprs counted_loop(Builder& builder, const Dim& trips, const Exprs& carried, const Exprs& captures,
                   const CountedBody& body);

}  // namespace nnc
