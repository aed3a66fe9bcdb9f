// How a graph, and the ops in it that work along the time axis, compute one chunk of their result.
#pragma once

#include "core/transforms/streaming/timeline.h"

namespace nnc {

// Copies the graph's nodes, with `chunks` for its inputs, and notes its outputs in the plan.
Exprs follow_time(Timeline& time, const Graph& graph, const Exprs& chunks);

// These take the stream of the op's first input, and the length of the result where it changes.
Stream stream_conv(Timeline& time, const Conv& op, const Stream& x, Exprs inputs,
                   const Dim& length);
Stream stream_conv(Timeline& time, const IntegerConv& op, const Stream& x, Exprs inputs,
                   const Dim& length);
Stream stream_pool(Timeline& time, const Pool& op, const Stream& x, const Dim& length);
Stream stream_windows(Timeline& time, const Windows& op, const Stream& x, const Dim& length);
Stream stream_slice(Timeline& time, const Slice& op, const Stream& x);

Stream stream_pad(Timeline& time, const Pad& op, const Stream& x, const Expr& value);
// `axis` is where time is in the new shape.
Stream stream_reshape(Timeline& time, const Reshape& op, const Stream& x, int axis);

Stream stream_running_sum(Timeline& time, const Stream& x);
// The last `count` steps that have arrived.
Expr last_steps(Timeline& time, const Stream& x, std::int64_t count);

struct StreamedRecurrent {
  Stream y;
  Exprs states;  // after the steps so far; with `stops`, they stay once the sequence has ended
};
StreamedRecurrent stream_recurrent(Timeline& time, const Recurrent& op, const Stream& x,
                                   Exprs inputs, bool stops);

}  // namespace nnc
