// Symbols are told apart by name, and a model may call its dimensions anything. So nnc names no
// symbol outright: it enters all that exist in this table, and asks it for a name that is free.
#pragma once

#include <map>
#include <string>

#include "core/ir/graph.h"

namespace nnc {

class SymbolNames {
 public:
  // Each enters all the symbols that its argument mentions.
  void enter(const Shape& shape);
  void enter(const Node& node);
  void enter(const Graph& graph);

  // `hint` if it is free, or else the first free one of hint_2, hint_3, ...
  std::string take(const std::string& hint);

  bool contains(const std::string& name) const { return takers_.contains(name); }
  std::string list() const;  // each in quotes, after a space

 private:
  std::map<std::string, int> takers_;  // how many have asked for each name
};

}  // namespace nnc
