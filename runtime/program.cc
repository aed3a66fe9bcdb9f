#include "runtime/program.h"

#include <algorithm>

namespace nnc {

std::int64_t max_byte_size(const Type& type) {
  Dim bytes = element_size(type.dtype);
  for (const Dim& dim : type.shape) {
    const std::int64_t largest = dim.range().max;
    for (const Symbol& symbol : dim.symbols()) {
      // An unbounded symbol does no harm in an expression such as min(T, 8).
      constexpr std::int64_t kSurelyBounded = 1 << 20;
      if (symbol.range.max >= Range::kUnbounded && largest > kSurelyBounded) {
        undecided("the size {0} has no bound; add --dim {1}={2}..N, or pin it with --dim {1}=N",
                  quote(symbol.name), printable(symbol.name), symbol.range.min);
      }
    }
    bytes *= std::max<std::int64_t>(largest, 0);
  }
  return bytes.value();
}

void for_each_step(std::span<const Step> block, const std::function<void(const Step&)>& visit) {
  for (const Step& step : block) {
    visit(step);
    if (const auto* branch = std::get_if<Branch>(&step.action)) {
      for_each_step(branch->then_block, visit);
      for_each_step(branch->else_block, visit);
    } else if (const auto* repeat = std::get_if<Repeat>(&step.action)) {
      for_each_step(repeat->body, visit);
    } else if (const auto* parallel = std::get_if<Parallel>(&step.action)) {
      for_each_step(parallel->body, visit);
    }
  }
}

}  // namespace nnc
