// The visitor that turns each node into kernel calls. Its cases are in lower_*.cc, by family.
#pragma once

#include <optional>
#include <vector>

#include "core/ir/graph.h"
#include "core/ir/ops.h"
#include "core/lowering/emitter.h"

namespace nnc {

// Lowers a specialized graph. Every symbol that sizes a buffer must be bounded.
Program lower(const Graph& graph, const Target& target);

// Lowers only `nodes`, which compute `outputs` from `inputs` and constants.
Program lower(const std::vector<const Node*>& nodes, const std::vector<Value*>& inputs,
              const std::vector<Value*>& outputs, const Target& target);

class GraphLowering;

// Lowers one node.
class Lowering final : public OpVisitor {
 public:
  Lowering(Emitter& emitter, GraphLowering& graph, const Node& node);
  // On other views than those of its inputs. The result may go to `destination`, whose channels
  // are adjacent, or else anywhere.
  Lowering(Emitter& emitter, GraphLowering& graph, const Node& node,
           std::vector<std::optional<View>> inputs, std::optional<View> destination);
  NNC_VISIT_ALL_OPS
  std::vector<View> lower() &&;  // gives the results

 private:
  const View& input(std::size_t index) const;
  std::optional<View> optional_input(std::size_t index) const;
  std::vector<View> inputs_from(std::size_t first) const;
  // The input as a dense view that this node may write over, if it can have that without a copy.
  // Other inputs may move to make way, so their earlier views are void.
  std::optional<View> take_input(std::size_t index);
  View writable_input(std::size_t index);  // taken, or else copied

  const Type& result_type(std::size_t index = 0) const { return node_.outputs[index]->type; }
  bool is_used(std::size_t result) const { return node_.outputs[result]->uses > 0; }
  View allocate_result(std::size_t index = 0);     // dense
  View allocate_image(const Extents& axis_order);  // the destination, if there is one
  // One for each output, in order and in any layout. An unused one may be View{}.
  void result(View view) { results_.push_back(std::move(view)); }

  // Lowers a branch or a body in place. It may write over the inputs that are `owned`.
  std::vector<View> lower_subgraph(const Graph& graph, const std::vector<View>& inputs,
                                   const std::vector<std::size_t>& owned);
  void find_inputs();

  Emitter& emit_;
  GraphLowering& graph_;
  const Node& node_;
  std::vector<std::optional<View>> inputs_;
  std::optional<View> destination_;
  std::vector<View> results_;
};

}  // namespace nnc
