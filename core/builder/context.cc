#include "core/builder/context.h"

#include <algorithm>

#include "core/lowering/emitter.h"

namespace nnc {

bool Samples::are_general() const { return target && target->grows; }

Symbol BuildContext::new_symbol(const std::string& name, Range range) {
  const std::string unique = symbol_names.take(name);
  for (const std::string& key : {name, unique}) {
    if (const auto bound = dims.find(key); bound != dims.end()) {
      range = {std::max(range.min, bound->second.min), std::min(range.max, bound->second.max)};
    }
  }
  if (!samples || !samples->are_general()) return {unique, range};
  // What data decides tends to go with the size of the data.
  std::int64_t typical = SeenSizes::kLeast;
  for (const auto& [symbol, value] : samples->dims) typical = std::max(typical, value);
  return {.name = unique, .range = range, .typical = std::min(typical, range.max)};
}

void BuildContext::count_nodes(std::int64_t count) {
  node_count += count;
  if (node_count <= options.limits.max_nodes) return;
  over_limit("the model expands to more than {} nodes; raise the limit with --max-nodes",
             options.limits.max_nodes);
}

}  // namespace nnc
