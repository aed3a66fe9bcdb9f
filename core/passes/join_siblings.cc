#include <map>

#include "core/builder/match.h"
#include "core/passes/passes.h"

namespace nnc {
namespace {

constexpr std::size_t kWeights = 1, kBias = 2, kResidual = 3;
// Over fewer positions, a result with gaps costs its readers more than the layers save.
constexpr std::int64_t kFewestPositions = 64;

std::int64_t columns_of(const Node& node) { return node.inputs[kWeights]->type.shape[0].value(); }

bool leaves_lanes_empty(const Node& node, const kernels::Profile& profile) {
  const Conv* conv = node.op.as<Conv>();
  if (!conv || conv->transposed || conv->groups != 1 || node.input(kResidual)) return false;
  const Value &weights = *node.inputs[kWeights], *bias = node.input(kBias);
  return weights.constant && weights.type.dtype == DType::float32 && (!bias || bias->constant) &&
         columns_of(node) < profile.panel_width &&
         product(node.outputs[0]->type.shape).typical() >= kFewestPositions * columns_of(node);
}

// Layers that differ only in their weights.
struct Family {
  std::vector<const Node*> members;
  Expr joined{};
};

Expr join(const Family& family, const Site& site) {
  Builder& builder = site.builder;
  Exprs weights, biases;
  for (const Node* member : family.members) {
    const Value* bias = member->input(kBias);
    weights.push_back(builder.constant(*member->inputs[kWeights]->constant));
    biases.push_back(bias ? builder.constant(*bias->constant)
                          : expand(scalar_like(weights.back(), 0), {columns_of(*member)}));
    if (member != &site.node) builder.absorb(*member);
  }
  return builder.emit(site.node.op, {site.inputs[0], concat(weights, 0), concat(biases, 0)});
}

}  // namespace

Graph join_siblings(const Graph& graph, const Options& options) {
  std::map<const Value*, std::vector<Family>> families;  // by the image that they read
  const auto family_of = [&](const Node& node) -> Family& {
    std::vector<Family>& readers = families[node.inputs[0]];
    const auto is_alike = [&](const Family& family) {
      return std::ranges::equal(family.members[0]->op.attributes(), node.op.attributes(), {},
                                &Attribute::text, &Attribute::text);
    };
    const auto found = std::ranges::find_if(readers, is_alike);
    return found != readers.end() ? *found : readers.emplace_back();
  };
  for (const auto& node : graph.nodes()) {
    if (leaves_lanes_empty(*node, *options.target)) family_of(*node).members.push_back(node.get());
  }
  return rewrite(graph, options, [&](const Site& site) -> std::optional<Exprs> {
    const bool is_listed =
        leaves_lanes_empty(site.node, *options.target) && families.contains(site.node.inputs[0]);
    if (!is_listed) return std::nullopt;
    Family& family = family_of(site.node);
    if (family.members.size() < 2) return std::nullopt;
    if (!family.joined) family.joined = join(family, site);
    std::int64_t first = 0;
    for (const Node* member : family.members) {
      if (member == &site.node) break;
      first += columns_of(*member);
    }
    return Exprs{slice(family.joined, 1, first, columns_of(site.node))};
  });
}

bool has_narrow_sibling(const Node& node) {
  return node.op.as<Conv>() && node.inputs[0]->uses > 1 &&
         leaves_lanes_empty(node, kernels::kDefaultProfile);
}

}  // namespace nnc
