// Lets a node of a loop's body write over a carried value that nothing needs afterwards. A loop
// that changes one row a trip then costs a row a trip, and not two copies of the whole.
#pragma once

#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "core/ir/graph.h"
#include "core/ir/ops.h"
#include "core/lowering/view.h"

namespace nnc {

// Which input of both branches result `index` of an If is an update of, if one is.
std::optional<std::size_t> updated_input(const If& op, std::size_t index);

// A graph's nodes in an order that puts off updates of `owned` inputs until the others have read
// them.
std::vector<const Node*> reads_first(const Graph& graph, const std::vector<const Value*>& owned);

// Who still needs what is in the buffers that a subgraph may overwrite.
class Ownership {
 public:
  Ownership() = default;  // of nothing
  Ownership(const std::vector<const Node*>& order, const std::vector<Value*>& outputs,
            const std::vector<View>& owned);

  void note(const Value* value, const View& view);
  // Nothing if `node` may not write over `view`, its input `target`. Otherwise the values that lie
  // in the same buffer and must first be copied out of it.
  std::optional<std::vector<const Value*>> release(const Node& node, const Value* target,
                                                   const View& view);

 private:
  std::unordered_map<const Node*, std::size_t> times_;
  std::unordered_map<const Value*, std::size_t> last_reads_;
  std::map<int, std::vector<const Value*>> tenants_;  // by buffer
};

}  // namespace nnc
