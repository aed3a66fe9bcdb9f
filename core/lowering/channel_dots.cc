#include "core/lowering/channel_dots.h"

#include "core/lowering/arithmetic.h"
#include "core/lowering/panels.h"

namespace nnc {

bool filters_whole_channels(const Node& node) {
  const Conv* op = node.op.as<Conv>();
  if (!op || op->transposed || op->groups == 1) return false;
  const auto& [dtype, x] = node.inputs[0]->type;
  const Window& window = op->window;
  for (std::size_t i = 0; i < window.kernel.size(); ++i) {
    if (window.pads_begin[i] != 0 || window.pads_end[i] != 0) return false;
    if (x[kFirstSpatialAxis + i] != window.kernel[i]) return false;
  }
  return dtype == DType::float32 && x[1] == op->groups &&
         node.outputs[0]->type.shape[1] == op->groups;
}

bool emit_channel_dots(Emitter& emit, const Conv& op, std::vector<std::optional<View>> inputs,
                       const View& out) {
  constexpr std::int64_t kFewestTaps = 4;
  inputs.resize(4);
  const Dim taps = product(op.window.kernel);
  const Shape results{out.shape[0], op.groups};
  const std::optional<View> x = inputs[0]->reshaped({results[0], results[1], taps});
  const std::optional<View> y = out.reshaped(results);
  if (!emit.options().optimize || !emit.profile().is_desktop()) return false;
  if (taps.value() < kFewestTaps || !x || !x->is_adjacent(2) || !y || !y->is_adjacent(1)) {
    return false;
  }

  std::optional<View> bias = inputs[2], residual = inputs[3];
  if (bias) bias = emit.dense(*bias);
  if (residual) residual = with_adjacent_columns(emit, emit.reshape(*residual, results));
  emit.call("channel_dots",
            {{"x", *x},
             {"weights", prepare_dense(emit, emit.widened(*inputs[1]), {op.groups, taps})},
             {"bias", bias},
             {"residual", residual},
             {"out", *y},
             {"rows", results[0]},
             {"channels", results[1]},
             {"taps", taps},
             {"x_strides", outer_strides(x)},
             {"residual_stride", outer_strides(residual)},
             {"out_stride", outer_strides(y)}});
  if (op.activation.fn != Fn::Identity) emit_unary(emit, op.activation, *y, *y);
  return true;
}

}  // namespace nnc
