// From an imported model to a program: specialize, optimize, lower.
#pragma once

#include <map>
#include <string>

#include "core/ir/graph.h"
#include "core/options.h"
#include "runtime/program.h"

namespace nnc {

struct SeenSizes;
struct Target;
struct Trace;

// Actual inputs by name. With them, shapes are concrete (but for symbols that the options give a
// range), and values that decide a shape are read. State and inputs with a default may be absent.
using Feeds = std::map<std::string, Data>;

// Types the model under the options, expands its operators, folds constants and inlines decided
// control flow. The result's signature has the inputs that are not frozen, in the model's order,
// and then any state that a context or streaming adds.
Graph specialize(const Model& model, const Options& options, const Feeds* feeds = nullptr,
                 Trace* trace = nullptr);

// The same for a session, which learns `seen` from it. For a target that grows, it gives a general
// graph instead: over symbols for the sizes that were seen to vary, and guarded as to the rest.
Graph specialize(const Model& model, const Target& target, const Feeds& feeds, SeenSizes& seen);

// Runs the passes that the options ask for.
Graph optimize(Graph graph, const Options& options);

// All three steps.
Program compile(const Model& model, const Target& target, const Feeds* feeds = nullptr,
                SeenSizes* seen = nullptr);

}  // namespace nnc
