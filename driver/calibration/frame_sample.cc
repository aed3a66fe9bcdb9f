#include "driver/calibration/frame_sample.h"

#include <algorithm>

#include "core/ir/traits.h"

namespace nnc {
namespace {

constexpr std::int64_t kSampleCost = std::int64_t{1} << 29;
constexpr std::int64_t kStretches = 8;

}  // namespace

FrameSample::FrameSample(std::int64_t frame_cost, bool has_state) {
  const std::int64_t each = std::max<std::int64_t>(kSampleCost / frame_cost / kStretches, 1);
  stretch_ = has_state ? each : 1;
  capacity_ = each * kStretches;
}

void FrameSample::offer(const Feeds& frame) {
  if (offered_++ / stretch_ % spacing_ != 0) return;
  if (std::ssize(frames_) == capacity_) thin_out();
  for (auto& [name, data] : frames_.emplace_back(frame)) {
    for (Tensor& tensor : data.tensors) tensor = tensor.clone();
  }
}

void FrameSample::thin_out() {
  std::vector<Feeds> kept;
  for (std::int64_t i = 0; i < capacity_; ++i) {
    if (i / stretch_ % 2 == 0) kept.push_back(std::move(frames_[i]));
  }
  frames_ = std::move(kept);
  spacing_ *= 2;
}

FrameSample sample_for(const Graph& graph) {
  // In multiply-adds. An element is dear because a trial keeps it.
  constexpr std::int64_t kRunCost = 1 << 16;
  constexpr std::int64_t kElementCost = 32;
  Dim cost = count_multiply_adds(graph) + kRunCost;
  for (const auto& ports : {graph.inputs, graph.outputs}) {
    for (const Value* port : ports) cost += product(port->type.shape) * kElementCost;
  }
  return {std::max(cost.range().min, kRunCost), !graph.signature.states.empty()};
}

}  // namespace nnc
