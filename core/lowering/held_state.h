// Lowers state that grows or never changes, which stays in its caller's memory.
//
// A Concat of the past and new positions writes those behind the past, where a run that fails does
// no harm. Any other next state is copied over the old one, once no step can fail any more.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/ir/graph.h"
#include "core/lowering/graph_lowering.h"

namespace nnc {

class HeldState {
 public:
  // `lowering` has bound the graph's inputs, and those that grow are bound anew.
  HeldState(Signature& signature, const std::vector<Value*>& inputs,
            const std::vector<Value*>& outputs, Emitter& emitter, GraphLowering& lowering);

  // Lowers any node, as an append if it is one.
  void lower(const Node& node);
  // The memory for an output of the graph, if it is such state.
  const View* memory_of(std::size_t output) const;
  // Comes after all other steps. Records in the signature which state only appends.
  void finish();

 private:
  struct Held {
    Growth* growth;
    const Value* next;
    View memory;
    std::string name;

    const Dim& next_length() const { return next->type.shape[growth->axis]; }
    View first(const Dim& count) const { return memory.sliced(growth->axis, 0, count); }
  };

  // A Concat whose result ends up in a state's memory, at `place`.
  struct Join {
    const Held* held;
    View place;
    bool appends;  // it is along the axis that grows
  };

  void find_joins(const Value* value, const View& place, const Held& held);
  bool try_in_place(const Node& node, const Join& join);
  void check_room(const Held& held);
  void check_room_early();

  Emitter& emit_;
  GraphLowering& lowering_;
  std::vector<Held> held_;
  std::map<const Node*, Join> joins_;
  std::map<std::size_t, View> memories_;  // by output
  std::set<std::string> known_symbols_;
  std::set<std::string> checked_lengths_;
};

}  // namespace nnc
