// The op classes. Each is a family with one shape rule and one loop structure.
//
// Axes are never negative, and whatever decides a shape is an attribute: importers see to both.
// A comment gives the inputs in order; `?` marks one that may be omitted.
#pragma once

#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "core/ir/integer_ops.h"
#include "core/ir/op.h"
#include "core/ir/window.h"
#include "runtime/function.h"
#include "runtime/program.h"

namespace nnc {

// ---- Arithmetic ----

// x
struct Unary {
  Activation function{};
  NNC_OP(Unary, function)
};

// a, b, ... of one type, broadcast together. Sum, Prod, Max, Min and Mean take any number.
struct Elementwise {
  Fn function = Fn::Sum;
  NNC_OP(Elementwise, function)
};

// condition, if_true, if_false, broadcast together.
struct Select {
  NNC_OP(Select)
};

// x
struct Cast {
  enum class Rounding { nearest, up, down };  // only float8e8m0 offers the choice

  DType to = DType::float32;
  bool saturate = true;  // for 8-bit floats: overflow gives the largest finite value
  Rounding rounding = Rounding::nearest;
  bool bitwise = false;  // keeps the bits of a type of the same size
  // To float16 or bfloat16, by an operator of the model. Any other such cast only stores a result.
  bool is_stated = false;
  NNC_OP(Cast, to, saturate, rounding, bitwise, is_stated)
};

// x. Sum, Prod, Max, Min or Mean over sorted axes, which stay with extent 1.
struct Reduce {
  Fn function = Fn::Sum;
  Extents axes{};
  NNC_OP(Reduce, function, axes)
};

// x. The int64 position of the Max or Min along an axis, which stays with extent 1.
struct ArgReduce {
  Fn function = Fn::Max;
  int axis = 0;
  bool last = false;  // which of equal elements wins
  NNC_OP(ArgReduce, function, axis, last)
};

// x
struct Softmax {
  int axis = 0;
  bool log = false;
  NNC_OP(Softmax, axis, log)
};

// x, scale?, bias? (both shaped as x from `axis` on). Layer normalization over the axes from `axis`
// on, or RMS normalization without `center`.
struct Normalize {
  int axis = 0;
  float epsilon = 0;
  bool center = true;
  NNC_OP(Normalize, axis, epsilon, center)
};

// x, scale [C], bias [C]. x * scale + bias, where C is the extent of `axis`.
struct BiasScale {
  int axis = 1;
  NNC_OP(BiasScale, axis)
};

// ---- Products and windows ----

// a [..., M, K], b [..., K, N]. The leading axes broadcast.
struct MatMul {
  NNC_OP(MatMul)
};

// x [..., K], weights [K, N] or [N, K], bias? [N], residual? [..., N].
// activation(x * weights + bias + residual)
struct FullyConnected {
  bool transposed_weights = false;
  Activation activation{};
  NNC_OP(FullyConnected, transposed_weights, activation)
};

// query [..., Q, D], key [..., K, D], value [..., K, E], bias? and mask? [..., Q, K], begin? and
// end? [..., Q, 1] (int64)  ->  [..., Q, E], all float32, or the key and the value float16. The
// leading axes broadcast, and so do the last four inputs.
// softmax(scale * query * key' + bias) * value, where a query sees the keys from `begin` to before
// `end` for which the boolean mask is true. core/ops/attention.cc spells it out.
struct Attention {
  enum Input { kQuery, kKey, kValue, kBias, kMask, kBegin, kEnd, kInputs };

  float scale = 1;
  float softcap = 0;  // unless 0, a scaled product p becomes softcap * tanh(p / softcap)
  // The score of a key that is not seen, and whether its product and its bias are added to that.
  float hidden = -std::numeric_limits<float>::infinity();
  bool keeps_product = true;
  bool keeps_bias = true;
  // Which queries have weights of 0 and not NaN: those with -inf added to every product, or all.
  bool zeroes_empty_rows = false;
  bool zeroes_nan_rows = false;
  bool crops = false;  // keys and values before every `begin`, or from every `end` on, count as 0
  DType weights = DType::float32;  // or a type of 16 bits, to which the softmax is rounded
  NNC_OP(Attention, scale, softcap, hidden, keeps_product, keeps_bias, zeroes_empty_rows,
         zeroes_nan_rows, crops, weights)
};

// x [N, C, spatial...], weights [M, C / groups, kernel...], bias? [M], residual? [N, M, ...].
// activation(convolution + bias + residual). A transposed one has weights [C, M / groups, ...], and
// its pads crop the output or, where negative, extend it.
struct Conv {
  Window window{};
  std::int64_t groups = 1;
  bool transposed = false;
  Activation activation{};
  NNC_OP(Conv, window, groups, transposed, activation)
};

// x [N, C, spatial...]. Max, Mean or Sum over each window.
struct Pool {
  Fn function = Fn::Max;
  Window window{};
  bool ceil = false;        // keeps a last, partial window, unless it starts past the input
  bool count_pads = false;  // whether Mean divides by the padding too
  NNC_OP(Pool, function, window, ceil, count_pads)
};

// ---- Quantization ----

inline bool is_quantizable(DType dtype) {
  return is_byte(dtype) || dtype == DType::int16 || dtype == DType::uint16;
}

// x, scale, zero point (both float32, and broadcast to x). round(x / scale) + zero point, saturated
// to an integer of 8 or 16 bits.
struct Quantize {
  DType to = DType::uint8;
  bool halves_away = false;  // from zero, and not to the even neighbour
  NNC_OP(Quantize, to, halves_away)
};

// x (float32)  ->  uint8 values, a float32 scale [] and a uint8 zero point []. They span x's least
// element, its greatest and zero. A NaN in x makes the scale NaN.
struct QuantizeToSpan {
  NNC_OP(QuantizeToSpan)
};

// x (integers of up to 16 bits), scale, zero point (as Quantize's). The float32
// (x - zero point) * scale. Of constants, it is narrow weights: see weights.h.
struct Dequantize {
  // Only for constants: x is uint8, and its last axis holds integers of this type of 2 or 4 bits,
  // from each byte's low bits up. The result has an element for each.
  std::optional<DType> packed{};
  bool rounds_activations = false;  // whether a layer may, to multiply integers by these weights
  NNC_OP(Dequantize, packed, rounds_activations)
};

// ---- Recurrence ----

enum class CellKind { rnn, gru, lstm };

// One step's equations, as ONNX defines them.
struct CellSpec {
  CellKind kind = CellKind::rnn;
  // The order of the gates in the weights and the bias: "i", or a permutation of "zrh" or "iofc".
  std::string gate_order{};
  std::vector<Activation> activations{};  // f; f, g; or f, g, h
  std::optional<float> clip{};
  bool input_forget = false;
  bool linear_before_reset = false;
  std::optional<float> cell_clip{};  // bounds an LSTM's new c

  std::int64_t gates() const { return static_cast<std::int64_t>(gate_order.size()); }
  // Where a gate starts in the weights or the sums.
  Dim gate_offset(char gate, const Dim& hidden) const {
    return hidden * static_cast<std::int64_t>(gate_order.find(gate));
  }
  bool resets_after_product() const { return kind == CellKind::gru && linear_before_reset; }
  // The default activations, without a clip, peepholes or coupled gates.
  bool has_standard_gates(bool has_peepholes) const;
  // Whether a backward pass needs slopes to be saved, since the gates' outputs do not give them.
  bool needs_slopes(bool has_peepholes) const {
    return cell_clip || !has_standard_gates(has_peepholes);
  }
};

// The inputs of Cell and Recurrent, in ONNX's order.
enum RecurrentInput { kX, kW, kR, kBias, kLengths, kInitialH, kInitialC, kPeepholes };

// x [B, I], W [G*H, I], R [G*H, H], bias? [2*G*H], (no lengths), h? [B, H], c? [B, H],
// peepholes? [3*H] in the order i, o, f  ->  h, and c for an LSTM
struct Cell {
  CellSpec spec{};
  NNC_OP(Cell, spec)
};

enum class Direction { forward, reverse, bidirectional };

// x [T, B, I], lengths? [B] (int32 or int64), and a Cell's other inputs with a first axis of D
// directions  ->  y [T, D, B, H], h [D, B, H], and c for an LSTM
struct Recurrent {
  std::vector<CellSpec> cells{};  // one for each direction; only their activations differ
  Direction direction = Direction::forward;
  NNC_OP(Recurrent, cells, direction)
};

// One float32 sequence through an LSTM, or a GRU that resets after its product, with the standard
// gates, and then through a dense head. The table's rows are W's columns, R's and the two biases,
// with the gates in the order "iofc" or "zrh".
// x [T, I], table [I + H + 2, G*H], head? [N, H], its bias? [N], residual? [T, N], h? [H], c? [H]
//   ->  y [T, N] or without a head [T, H], h, and c for an LSTM
struct SmallRecurrent {
  enum Input { kTable = kW, kHead, kHeadBias, kResidual };

  CellKind kind = CellKind::lstm;
  int gates() const { return kind == CellKind::lstm ? 4 : 3; }
  NNC_OP(SmallRecurrent, kind)
};

// What is left of one forward direction of a float32 Recurrent after its input product, for a
// backward pass. Of the bias, it adds only the part that a reset gate multiplies.
// sums [T, B, G*H], (no W), R, bias?, lengths? (int64), h, c?, peepholes? (shaped as a Cell's)
//   ->  saved gates (see kernels/gate_places.h), y [T, B, H], h, and c for an LSTM
struct ForwardSteps {
  enum Output { kSaved, kY, kH, kC };

  CellSpec spec{};
  DType saved = DType::float32;
  NNC_OP(ForwardSteps, spec, saved)
};

// saved gates, a GRU's h before each step? [T, B, H], R, y's gradient?, lengths?, h's gradient?,
// c's gradient?, peepholes?  ->  the gradients of the sums, h and c, and a fourth result:
// - the gradient of the peepholes, if there are any;
// - for a GRU that resets after its product, that product's gradient [T, B, G*H];
// - for another GRU, what that product multiplies: r * h [T, B, H].
// A result that a cell does not have is empty.
struct BackwardSteps {
  enum Input { kSaved = kX, kPrevious = kW, kToY = kBias, kToH = kInitialH, kToC = kInitialC };
  enum Output { kToSums, kToInitialH, kToInitialC, kBeside };

  CellSpec spec{};
  NNC_OP(BackwardSteps, spec)
};

// ---- Movement ----

// x
struct Reshape {
  Shape shape{};
  NNC_OP(Reshape, shape)
};

// x. Output axis i is input axis permutation[i].
struct Transpose {
  Extents permutation{};
  NNC_OP(Transpose, permutation)
};

// x. `extent` elements along an axis: start, start + step, ... All of them lie inside x.
struct Slice {
  int axis = 0;
  Dim start{};
  Dim extent{};
  std::int64_t step = 1;
  NNC_OP(Slice, axis, start, extent, step)
};

// x, broadcast to `shape`.
struct Expand {
  Shape shape{};
  NNC_OP(Expand, shape)
};

// x. Every whole window along an axis: that axis counts the windows, and a new last one their taps.
struct Windows {
  int axis = 0;
  Dim size{};
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  NNC_OP(Windows, axis, size, stride, dilation)
};

// a, b, ...
struct Concat {
  int axis = 0;
  NNC_OP(Concat, axis)
};

// x, value? (a scalar, zero by default). No amount is negative.
struct Pad {
  enum class Mode { constant, reflect, edge, wrap };

  Shape begin{};
  Shape end{};
  Mode mode = Mode::constant;
  NNC_OP(Pad, begin, end, mode)
};

// x, indices (int64; negative ones count from the end). The indices' axes replace `axis`. With a
// `depth`, their last axis instead holds coordinates for that many axes from `axis` on.
struct Gather {
  int axis = 0;
  std::optional<int> depth{};
  NNC_OP(Gather, axis, depth)
};

// x, indices [..., depth] (int64), updates [..., x's axes after the first `depth`]. Each update
// replaces its place in x or, with Sum, Prod, Max or Min, is combined with it.
struct Scatter {
  Fn reduction = Fn::Identity;
  NNC_OP(Scatter, reduction)
};

// x  ->  sorted values, int64 positions. Equal elements keep their order.
struct TopK {
  int axis = 0;
  Dim k{};
  bool largest = true;
  NNC_OP(TopK, axis, k, largest)
};

// ---- Algorithms ----

// x. The running Sum or Prod along an axis, each element included.
struct Cumulative {
  Fn function = Fn::Sum;
  int axis = 0;
  NNC_OP(Cumulative, function, axis)
};

// x [..., n, 1 (real) or 2 (complex)]  ->  [..., bins, 2], the first bins of its forward transform.
// It is quick where n has only small prime factors.
struct Fourier {
  Dim bins{};
  bool sums_in_float32 = false;  // and not in float64; only for a real x and an even n
  NNC_OP(Fourier, bins, sums_in_float32)
};

// x [N, C, H, W], regions [R, 4] (left, top, width, height), their images [R] (int64)
//   ->  [R, C, rows, columns], the Mean or Max of each bin of each region
struct RegionPool {
  Fn function = Fn::Mean;
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  // Interpolated samples along each side of a bin, or 0 for one a pixel. Without them, Max takes
  // the pixels that a bin touches.
  std::optional<std::int64_t> samples{};
  NNC_OP(RegionPool, function, rows, columns, samples)
};

// A selection whose size depends on the data  ->  positions [candidates], count [] (both int64).
// Only the first `count` positions mean anything.
struct Pick {
  enum class Rule {
    // mask. Its true elements, flattened.
    nonzero,
    // x [rows, width]. Where each distinct row first occurs, in ascending order of the rows. A
    // third result says which of them each row equals.
    distinct,
    // scores [N, classes, B], boxes [N, B, 4] (low corner, high corner), most boxes per class,
    // most overlap, score to beat?. The flattened scores that non-maximum suppression keeps.
    best_boxes,
  };

  Rule rule = Rule::nonzero;
  NNC_OP(Pick, rule)
};

// Uniform float64 numbers in [0, 1). They differ with the seed, the stream, the run, and the
// iteration of each loop around the node, so it must stay in its loop.
struct Random {
  Shape shape{};
  std::int64_t seed = 0;
  std::int64_t stream = 0;  // no two nodes have the same
  Dim run{};                // how many came before this one
  NNC_OP(Random, shape, seed, stream, run)
};

// x, keys (a constant vector), both integers or both strings. The int64 position of each element's
// last occurrence among the keys, or -1.
struct Search {
  NNC_OP(Search)
};

// Inputs of one shape. A function that reads or makes the text of strings. Its result has their
// shape, and with a `width` one more axis of that length.
struct Text {
  std::string name{};  // equal names are equal functions
  DType to = DType::string;
  std::optional<Dim> width{};
  std::shared_ptr<const TextFunction> function{};
  NNC_OP(Text, name, to, width)
};

// ---- Dimensions as data ----

// The int64 values 0, 1, ..., count - 1.
struct Iota {
  Dim count{};
  NNC_OP(Iota, count)
};

// A small integer tensor whose elements are dimensions. Shape arithmetic dissolves into these.
struct DimValues {
  DType dtype = DType::int64;
  Extents extents{};
  Shape values{};
  NNC_OP(DimValues, dtype, extents, values)
};

// x (one int64). Gives a symbol that value at run time.
struct Measure {
  Symbol symbol{};
  NNC_OP(Measure, symbol)
};

// Stops the run if `margin` is negative or, with inputs x and expected, if they differ.
struct Assert {
  Dim margin{};
  Fault fault = Fault::bad_dimension;
  std::string message{};
  NNC_OP(Assert, margin, message)
};

// x (floats). Stops the run at a NaN or an infinity.
struct AssertFinite {
  std::string what{};  // "input 'x'"
  NNC_OP(AssertFinite, what)
};

// ---- Control flow ----

// condition (one boolean), captures... Both branches take the captures as their inputs.
struct If {
  Subgraph then_branch{};
  Subgraph else_branch{};
  // Known once the branches are specialized. A dimension in which they differ is a new symbol.
  std::vector<Type> results{};
  NNC_OP(If, then_branch, else_branch)
};

// trip_count? (one int64), condition? (one boolean), carried..., captures...
//   ->  carried..., scanned... (each stacked on a new first axis)
// body: iteration, condition, carried..., captures...  ->  condition, carried..., scanned...
// Without a condition input, the body's condition is ignored.
struct Loop {
  Subgraph body{};
  int carried = 0;
  // How often the body runs: known once it is specialized, and a new symbol if data decides.
  Dim trips{};
  NNC_OP(Loop, body, carried, trips)
};

// outputs..., the gradient that arrives at each..., variables...  ->  the gradient of each variable
// It is a request: `differentiate` replaces it with the backward pass, straight after specializing.
struct Gradient {
  std::vector<std::string> outputs{};  // their names
  NNC_OP(Gradient, outputs)
};

// ---- Before specialization ----

class Builder;
class Expr;

// An operator of the source model. What it becomes may depend on the types, shapes and constant
// values of its inputs, so specialization expands it, and no later stage sees one.
struct Composite {
  using Expansion = std::function<std::vector<Expr>(Builder&, const std::vector<Expr>& inputs)>;
  using Recapture = std::function<Composite(const std::vector<Subgraph>&)>;

  std::string name{};
  std::vector<Attribute> source_attributes{};  // only drawn
  std::shared_ptr<const Expansion> expand{};
  // If it has subgraphs: the same operator over others, which take one more capture.
  Recapture with_capture{};
  NNC_OP(Composite, source_attributes)
};

}  // namespace nnc
