// What the builders of a graph and of its subgraphs share.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/builder/expr.h"
#include "core/builder/seen_sizes.h"
#include "core/ir/symbol_names.h"
#include "core/options.h"

namespace nnc {

// Gives the replacement of a node that is being copied, or nothing to keep it. See rewrite.h.
struct Site;
using Rule = std::function<std::optional<Exprs>(const Site&)>;

// What specialization learned about the values of the imported graph, even if it failed.
struct Trace {
  std::unordered_map<const Value*, Type> types;
  const Node* failed_node = nullptr;
  std::optional<Symbol> unbounded{};  // that it failed for want of a bound on
};

struct Target;

// Actual inputs, from which a value that decides a shape can be computed.
struct Samples {
  std::vector<Tensor> inputs;                // one for each input of the main graph
  std::map<std::string, std::int64_t> dims;  // the symbols in their shapes
  // What the program is for. Samples then run on its kernels and its packed weights.
  const Target* target = nullptr;
  SeenSizes* seen = nullptr;

  bool are_general() const;  // they are one call of many, which the program is to take too
};

struct BuildContext {
  const Options& options;
  std::map<std::string, Range> dims{};  // the user's bounds, for names that are not the model's
  Rule rule{};
  Trace* trace = nullptr;
  std::optional<Samples> samples{};
  std::function<Dim()> run{};  // gives Random::run, and makes the graph carry it

  SymbolNames symbol_names{};
  std::set<Subgraph> unkept_ifs{};  // by their first branch: those whose condition had to be known
  std::int64_t nesting = 0;
  std::int64_t node_count = 0;
  std::int64_t folded_bytes = 0;
  std::int64_t held_table_bytes = 0;
  std::int64_t random_streams = 0;

  // A symbol that no other has the name of. The user's bound for that name narrows `range`.
  Symbol new_symbol(const std::string& name, Range range);
  void count_nodes(std::int64_t count);  // an error past the limit
};

}  // namespace nnc
