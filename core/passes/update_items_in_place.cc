#include <unordered_map>

#include "core/builder/match.h"
#include "core/passes/passes.h"

namespace nnc {
namespace {

// whole[index], along the first axis.
struct Item {
  const Value* whole;
  std::int64_t index;
};

const Value* before_reshape(const Value* value) {
  return made_by<Reshape>(value) ? value->producer->inputs[0] : value;
}

bool is_fixed_scatter(const Value* value) {
  return made_by<Scatter>(value) && value->producer->inputs[1]->constant;
}

class ItemUpdates {
 public:
  explicit ItemUpdates(const Graph& graph) {
    for (const auto& node : graph.nodes()) {
      if (node->op.as<Scatter>()) find_chain_into(*node);
    }
  }

  std::optional<Exprs> rewrite(const Site& site) {
    if (const auto last = written_back_.find(&site.node); last != written_back_.end()) {
      return Exprs{wholes_.at(last->second)};
    }
    const auto found = items_.find(&site.node);
    if (found == items_.end()) return std::nullopt;
    const auto [whole, index] = found->second;
    const auto earlier = wholes_.find(site.node.inputs[0]->producer);
    const Expr& places = site.inputs[1];
    Shape column = places.shape();
    column.back() = 1;
    const Expr longer_places = concat({expand(site.builder.dim_scalar(index), column), places}, -1);
    const Expr updated = site.builder.emit(
        site.node.op, {earlier == wholes_.end() ? site.mapped(whole) : earlier->second,
                       longer_places, site.inputs[2]});
    wholes_[&site.node] = updated;
    return Exprs{element(updated, 0, index)};
  }

 private:
  void find_chain_into(const Node& outer) {
    const Value* whole = outer.inputs[0];
    const std::optional<Tensor>& place = outer.inputs[1]->constant;
    if (outer.op.as<Scatter>()->reduction != Fn::Identity || !place || place->size() != 1) return;
    const Item item{whole, place->as<std::int64_t>()[0]};
    const Shape item_shape(whole->type.shape.begin() + 1, whole->type.shape.end());

    std::vector<const Node*> chain;
    const Value* version = before_reshape(outer.inputs[2]);
    for (; is_fixed_scatter(version); version = version->producer->inputs[0]) {
      if (items_.contains(version->producer) || written_back_.contains(version->producer)) return;
      chain.push_back(version->producer);
    }
    const Value* source = before_reshape(version);
    const auto* slice = made_by<Slice>(source);
    if (chain.empty() || version->type.shape != item_shape || !slice || slice->axis != 0 ||
        slice->start != item.index || slice->extent != 1 || source->producer->inputs[0] != whole) {
      return;
    }
    for (const Node* inner : chain) items_.emplace(inner, item);
    written_back_[&outer] = chain.front();
  }

  std::unordered_map<const Node*, Item> items_;                // what each inner Scatter changes
  std::unordered_map<const Node*, const Node*> written_back_;  // an outer one's last inner one
  std::unordered_map<const Node*, Expr> wholes_;               // after each inner one
};

}  // namespace

bool scatters_a_scatter(const Node& node) {
  return node.op.as<Scatter>() && is_fixed_scatter(before_reshape(node.inputs[2]));
}

Graph update_items_in_place(const Graph& graph, const Options& options) {
  ItemUpdates updates(graph);
  return rewrite(graph, options, [&](const Site& site) { return updates.rewrite(site); });
}

}  // namespace nnc
