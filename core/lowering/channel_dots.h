// A depthwise convolution with one window, whose taps lie side by side in each channel.
#pragma once

#include "core/ir/ops.h"
#include "core/lowering/emitter.h"

namespace nnc {

// Whether the node is a float32 depthwise Conv whose one window is all of its input.
bool filters_whole_channels(const Node& node);

// For such a node. False, with nothing emitted, if the channels are better read side by side.
bool emit_channel_dots(Emitter& emit, const Conv& op, std::vector<std::optional<View>> inputs,
                       const View& out);

}  // namespace nnc
