// The optimizations. Each is in the file of its name, and core/pipeline.cc gives their order.
#pragma once

#include "core/builder/rewrite.h"

namespace nnc {

// Leaves out the float16 or bfloat16 between one operator and the next, so that the other passes
// see plain float32. Outputs are still rounded, and so is whatever the model casts itself.
Graph keep_floats(const Graph& graph, const Options& options);
bool only_stores_halves(const Node& node);

// Puts products of dequantized 8-bit tensors on the integer kernel, and moves the scale, bias and
// activation that follow an integer product into it.
Graph fuse_quantized(const Graph& graph, const Options& options);

// Leaves out the floats between a Dequantize, or an integer product, and the next Quantize. Sums,
// products, means, movement and functions of a byte then go from integers to integers.
Graph keep_integers(const Graph& graph, const Options& options);

// Turns a product round if its left factor is narrow or will be, since only the right one is
// packed.
Graph move_weights_right(const Graph& graph, const Options& options);
bool has_weights_on_the_left(const Node& node);

// Folds each dequantized constant that no layer reads as its weights. The rest stay narrow.
Graph expand_stray_weights(const Graph& graph, const Options& options);

// Finds LSTM and GRU cells that an exporter spelled out, by their structure, and makes each a Cell.
// It reads plain products, sums and activations, so it runs before the passes that fuse those.
Graph recognize_cells(const Graph& graph, const Options& options);
bool opens_a_gate(const Node& node);

// TensorFlow's loops carry the list of their steps' results, and copy it whole to set one item.
// This makes the item a scanned value, so that time grows with the steps and not with their square.
Graph scan_filled_lists(const Graph& graph, const Options& options);

// Moves work that is the same in every iteration in front of its loop.
// Whatever can fail stays inside a loop that may run no iteration.
Graph hoist_invariants(const Graph& graph, const Options& options);

// Recognizes what exporters spell out in elementwise operators: GELU, Swish, and layer and RMS
// normalization. Each becomes one node, and so one pass over memory.
Graph recognize_functions(const Graph& graph, const Options& options);

// Makes one node of a product, a softmax and a product, with the scales and masks between them, so
// that no matrix of scores exists. A mask that compares positions becomes bounds on the keys.
// A float16 cache is read as it is stored.
Graph recognize_attention(const Graph& graph, const Options& options);
bool may_attend(const Node& node);

// Turns a one-hot vector times a matrix into a look-up of one row.
Graph look_up_one_hots(const Graph& graph, const Options& options);

// Makes a convolution compute only the positions that a following slice keeps. Causal models pad
// both sides and cut the future off, and streaming ones keep just the newest position.
Graph crop_convolutions(const Graph& graph, const Options& options);

// Makes zero padding in front of a convolution the convolution's own.
Graph fuse_padding(const Graph& graph, const Options& options);

// Moves the work that follows a convolution or a fully connected layer into it. Batch norms, scales
// and biases go into its weights, and a residual sum and an activation into its epilogue.
Graph fuse_epilogues(const Graph& graph, const Options& options);
// Only the first of those two.
Graph fuse_scales_and_biases(const Graph& graph, const Options& options);

// Makes one convolution of those that read the same image and have too few columns to fill a
// vector, such as a detector's heads.
Graph join_siblings(const Graph& graph, const Options& options);
bool has_narrow_sibling(const Node& node);

// A streaming model's dilated convolution has one window over a long history. This gives it only
// the positions under its taps, so that no others are padded, rounded or copied.
Graph take_only_taps(const Graph& graph, const Options& options);
bool skips_most_of_its_input(const Node& node);

// A streaming model joins a step to its history, filters the whole, and keeps all but the oldest
// step. This filters the history where it lies, and shifts it with one copy.
Graph shift_histories(const Graph& graph, const Options& options);
bool filters_a_history(const Node& node);

// Makes a layer whose weights are a Fourier basis two small products: see fourier_basis.h.
Graph factor_fourier_bases(const Graph& graph, const Options& options);
bool may_hold_fourier_basis(const Node& node);

// PyTorch exports `x[k][i] = v` as a changed copy of x[k] that is then written back. This makes it
// a change of x itself, which can run in place.
Graph update_items_in_place(const Graph& graph, const Options& options);
bool scatters_a_scatter(const Node& node);

// In a model whose images are channels last, moves the work between convolutions to their side of
// the transposes. Those then cancel, and the layers form one chain.
Graph sink_transposes(const Graph& graph, const Options& options);
bool follows_transposed_layer(const Node& node);

// Makes a small LSTM or GRU over one sequence, with the dense layer and the sum after it, one node
// that goes sample by sample.
Graph fuse_small_layers(const Graph& graph, const Options& options);

}  // namespace nnc
