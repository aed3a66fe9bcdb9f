#include "core/lowering/sliding_depthwise.h"

#include <algorithm>

#include "core/ir/weights.h"
#include "core/lowering/sharing.h"

namespace nnc {

bool suits_sliding_depthwise(const Node& node, const Options& options) {
  // The taps and the stride of each kernel, along the last axis.
  constexpr std::pair<std::int64_t, std::int64_t> kWindows[] = {
      {3, 1}, {3, 2}, {5, 1}, {5, 2}, {7, 1}};
  constexpr std::int64_t kShortestRow = 5;
  const Conv* conv = node.op.as<Conv>();
  if (!conv || !options.optimize || !options.target->is_desktop()) return false;
  const Window& window = conv->window;
  const auto& [dtype, result] = node.outputs[0]->type;
  const bool is_depthwise = result[1] == conv->groups && node.inputs[1]->type.shape[1] == 1;
  const Value* weights = node.inputs[1];
  const bool has_floats =
      weights->constant || (is_narrow_constant(weights) && made_by<Cast>(weights));
  return is_depthwise && dtype == DType::float32 && !conv->transposed && has_floats &&
         window.kernel.size() <= 2 && window.dilations.back() == 1 &&
         result.back().typical() >= kShortestRow &&
         std::ranges::count(kWindows, std::pair(window.kernel.back(), window.strides.back())) > 0;
}

void emit_sliding_depthwise(Emitter& emit, const ImageConvolution& convolution) {
  const Window& window = convolution.op.window;
  const ArrangedConvolution whole(emit, convolution, static_cast<int>(window.kernel.size()) - 1);
  const std::string kernel =
      fmt::format("sliding_depthwise<{}, {}>", window.kernel.back(), window.strides.back());
  const int axis = whole.outermost_long_axis();
  const Dim cost = convolution.out.size() * (product(window.kernel) + kElementCost);
  const Dim& extent = convolution.out.shape[axis];
  share_in_pieces(emit, extent, 1, cost, /*most_pieces=*/extent,
                  [&](const Dim& first, const Dim& count) {
                    emit.call(kernel, whole.sliced(axis, first, count).operands());
                  });
}

}  // namespace nnc
