#include "core/stacked_program.h"

#include "core/lowering/lowering.h"
#include "core/transforms/transforms.h"

namespace nnc {
namespace {

// Streams share their weights and the setting up of each call. But their tensors are copied in and
// out, and large ones that would each stay in the cache do not all fit there.
bool pays_to_stack(const Program& alone) {
  constexpr std::int64_t kSmallTensorBytes = 32 << 10, kWeightsPerTensor = 8;
  std::int64_t tensors = 0, weights = 0;
  for (const Type& type : alone.inputs) tensors += max_byte_size(type);
  for (const Type& type : alone.outputs) tensors += max_byte_size(type);
  for (const Tensor& constant : alone.constants) weights += constant.byte_size();
  return tensors <= kSmallTensorBytes || tensors <= weights / kWeightsPerTensor;
}

}  // namespace

std::shared_ptr<const Program> lower_stacked(const Graph& graph, const Program& alone,
                                             const Target& target) {
  const Options& options = target.options;
  if (options.streams < 2 || (options.optimize && !pays_to_stack(alone))) return {};
  try {
    const Graph stacked = stack_streams(graph, options);
    if (options.after_pass) options.after_pass("stack_streams", stacked);
    auto program = std::make_shared<Program>(lower(stacked, target));
    program->flushes_subnormals = alone.flushes_subnormals;
    return program;
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::unsupported || error.kind() == Error::Kind::undecided)
      return {};
    throw error.within("--streams");
  }
}

}  // namespace nnc
