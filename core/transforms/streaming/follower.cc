// Follows the time axis from node to node, and converts each to work on chunks.
//
// A value is a stream, or a summary (such as a last state) that is right only once the whole
// sequence is in, or a length that no call knows. Any other is the same in every call.
#include <algorithm>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "core/builder/match.h"
#include "core/builder/random.h"
#include "core/builder/rewrite.h"
#include "core/ir/traits.h"
#include "core/transforms/streaming/along_time.h"

namespace nnc {
namespace {

constexpr char kNeedsLength[] = "it depends on the length of the whole sequence";
constexpr char kNeedsAll[] = "it needs the whole sequence at once";
constexpr char kMixesAxes[] = "its input's shape mixes time with other axes";

// The one value that all of x's elements have, if that is known.
std::optional<double> uniform_value(const Expr& x) {
  if (made_by<Expand>(x)) return uniform_value(operand(x));
  const std::vector<double> values =
      x.constant() ? x.constant()->to_doubles() : std::vector<double>();
  const bool is_uniform =
      !values.empty() && std::ranges::count(values, values[0]) == std::ssize(values);
  return is_uniform ? std::optional(values[0]) : std::nullopt;
}

// What stands in for garbage in an input where some values would stop the run.
std::optional<double> harmless_value(const Node& node, std::size_t input) {
  if (input != 1) return std::nullopt;
  if (node.op.as<Gather>()) return 0;
  if (divides_integers(node)) return 1;
  return std::nullopt;
}

class Follower {
 public:
  explicit Follower(Timeline& time) : time_(time) {}

  Exprs run(const Graph& graph, const Exprs& chunks) {
    const Streaming& plan = time_.plan();
    for (std::size_t i = 0; i < chunks.size(); ++i) {
      if (const std::optional<int> axis = time_.time_axis(graph.inputs[i]->type.shape)) {
        streams_[graph.inputs[i]] = {chunks[i], *axis, plan.steps, 0, Dim(plan.time)};
      }
    }
    time_.builder().context().rule = [this](const Site& site) { return convert(site); };
    Exprs outputs = time_.builder().inline_graph(graph, chunks);
    for (const Port& port : graph.signature.outputs) {
      about("output " + quote(port.name), [&] {
        if (port.structure != Structure::tensor) cannot_stream("it is not a tensor");
        time_.plan().outputs.push_back(track(graph.outputs[port.first], outputs[port.first]));
      });
    }
    return outputs;
  }

 private:
  // ---- Values

  // Gives an output its last delay. One without a time axis has no track.
  std::optional<Streaming::Track> track(const Value* output, Expr& chunk) {
    if (lengths_.contains(output)) cannot_stream(kNeedsLength);
    const Stream* x = find(output);
    if (!x) return std::nullopt;
    if (x->outer != 1) cannot_stream("its shape mixes time with other axes");
    const Stream y = time_.shown(*x);
    time_.await(y);
    chunk = time_.checkable(y);
    return Streaming::Track{y.axis, y.steps, y.delay, y.length};
  }

  const Stream* find(const Value* value) const {
    const auto found = streams_.find(value);
    return found == streams_.end() ? nullptr : &found->second;
  }

  int result_axis(const Value* result) const {
    const std::optional<int> axis = time_.time_axis(result->type.shape);
    if (!axis) cannot_stream(kNeedsAll);
    return *axis;
  }

  Expr define(const Value* result, Stream stream) {
    if (stream.chunk.dim(stream.axis) != stream.outer * stream.steps ||
        stream.steps != time_.steps_per_call(stream.length)) {
      cannot_stream("it does not keep pace with its input");
    }
    // A step that the end of the sequence may yet crop has to wait.
    const std::int64_t least = time_.least_delay(stream.length);
    if (least > stream.delay) stream = time_.delayed(stream, not_negative(least));
    return (streams_[result] = stream).chunk;
  }

  Expr define_summary(const Value* result, const Expr& so_far) {
    summaries_.insert(result);
    return so_far;
  }

  bool has_full_lengths(const Node& node) const {
    const Value* lengths = node.op.as<Recurrent>() ? node.input(kLengths) : nullptr;
    if (!lengths_.contains(lengths)) return false;
    const Shape& values = lengths->producer->op.as<DimValues>()->values;
    return std::ranges::count(values, node.inputs[kX]->type.shape[0]) == std::ssize(values);
  }

  bool mentions_time(const Node& node) const {
    Shape dims;
    for (const Symbol& symbol : node.op.symbols()) dims.emplace_back(symbol);
    for (const Value* output : node.outputs) {
      dims.insert(dims.end(), output->type.shape.begin(), output->type.shape.end());
    }
    return std::ranges::any_of(dims, [&](const Dim& dim) { return time_.depends_on_time(dim); });
  }

  // ---- Nodes

  std::optional<Exprs> convert(const Site& site) {
    const Node& node = site.node;
    const auto is_in = [&](const auto& values) {
      return std::ranges::any_of(node.inputs, [&](const Value* x) { return values.contains(x); });
    };
    if (is_in(lengths_) && !has_full_lengths(node)) cannot_stream(kNeedsLength);
    if (is_in(summaries_)) {
      if (is_in(streams_) || mentions_time(node) || traits_of(node.op).conduct.has_effect) {
        cannot_stream("its input is known only once the sequence has ended");
      }
      summaries_.insert(node.outputs.begin(), node.outputs.end());
      return std::nullopt;
    }
    if (is_in(streams_)) return convert_streamed(site);
    return mentions_time(node) ? std::optional(convert_source(site)) : std::nullopt;
  }

  // A node that has no stream among its inputs, but knows the length.
  Exprs convert_source(const Site& site) {
    const Op& op = site.node.op;
    if (&site.builder != &time_.builder()) cannot_stream(kNeedsLength);
    if (const auto* check = op.as<Assert>()) {
      // A size that data decides, and that meets time in a broadcast, must be 1 in every call.
      if (const Dim margin = time_.in_long_sequence(check->margin); !margin.is_constant()) {
        return site.builder.append(Assert{margin, check->fault, check->message}, {});
      }
      if (time_.when_long(check->margin) < 0)
        cannot_stream("it limits the length: {}", check->message);
      time_.plan().requirements.push_back(
          {check->margin, to_string(site.node.origins) + ": " + check->message});
      return {};
    }
    const Value* result = site.node.outputs[0];
    if (op.as<DimValues>()) {
      lengths_.insert(result);  // an error only if it is used
      return {site.builder.full(result->type.dtype, result->type.shape, 0)};
    }
    if (!op.as<Iota>() && !op.as<Random>() && !op.as<Expand>()) cannot_stream(kNeedsLength);

    const int axis = result_axis(result);
    Shape shape = result->type.shape;
    const Dim length = shape[axis];
    const std::int64_t steps = time_.steps_per_call(length);
    shape[axis] = steps;
    Expr chunk;
    if (op.as<Iota>()) {
      chunk = time_.position(steps, 0) + site.builder.iota(steps);
    } else if (const auto* noise = op.as<Random>()) {
      const Dim call = measure_run(time_.position(1, 0));
      chunk = site.builder.emit(Random{shape, noise->seed, noise->stream, call}, {});
    } else {
      chunk = expand(site.inputs[0], shape);
      steady_.insert(result);
    }
    return {define(result, {chunk, axis, steps, 0, length})};
  }

  Exprs convert_streamed(const Site& site) {
    const Node& node = site.node;
    if (node.outputs.empty()) cannot_stream("its input decides a shape");
    std::size_t streamed = 0;
    bool is_stepwise = true;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const Stream* x = find(node.inputs[i]);
      streamed += x != nullptr;
      is_stepwise &= !x || traits_of(node.op).keeps_apart({i, x->axis, x->chunk.rank()});
    }
    if (is_stepwise) return convert_stepwise(site);
    if (streamed > 1) cannot_stream("it relates the steps of several sequences");
    if (const auto* op = node.op.as<Concat>()) return {convert_concat(site, *op)};

    const Stream* x = find(node.inputs[0]);
    const Value* result = node.outputs[0];
    if (!x) cannot_stream(kNeedsAll);
    if (const auto* op = node.op.as<Reshape>()) {
      return {define(result, stream_reshape(time_, *op, *x, result_axis(result)))};
    }
    if (x->outer != 1) cannot_stream(kMixesAxes);
    if (const auto* op = node.op.as<Recurrent>(); op && x->axis == 0) {
      return convert_recurrent(site, *op, *x);
    }
    if (const auto* op = node.op.as<Slice>();
        op && op->extent.is_constant() && op->step == 1 && (x->length - op->start).is_constant()) {
      time_.await(*x);
      const Expr last = last_steps(time_, *x, (x->length - op->start).value());
      return {define_summary(result, slice(last, x->axis, 0, op->extent))};
    }
    return {define(result, convert_along_time(site, *x))};
  }

  // The op stays as it is, once its inputs are lined up with the latest of them.
  Exprs convert_stepwise(const Site& site) {
    const Node& node = site.node;
    const Value* latest = std::ranges::max(node.inputs, {}, [&](const Value* input) {
      const Stream* x = find(input);
      return std::tuple(x != nullptr, !steady_.contains(input), x ? x->delay : 0);
    });
    if (steady_.contains(latest)) steady_.insert(node.outputs.begin(), node.outputs.end());
    Stream y = *find(latest);
    Exprs inputs = site.inputs;
    if (!node.op.as<Transpose>()) {
      y.delay = not_negative(y.delay);
      y.padding = {};
      for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = lined_up(site, i, y);
    }
    if (has_full_lengths(node)) inputs[kLengths] = {};

    Op op = node.op;
    if (op.as<Expand>()) {
      Shape shape = op.as<Expand>()->shape;
      shape[result_axis(node.outputs[0])] = y.outer * y.steps;
      op = Expand{shape};
    }
    if (std::ranges::any_of(op.symbols(), &Symbol::is_streamed)) cannot_stream(kNeedsLength);
    Exprs outputs = site.builder.emit_all(op, inputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      y.chunk = outputs[i];
      y.axis = result_axis(node.outputs[i]);
      y.length = node.outputs[i]->type.shape[y.axis] / y.outer;
      outputs[i] = define(node.outputs[i], y);
    }
    return outputs;
  }

  Expr lined_up(const Site& site, std::size_t input, const Stream& with) {
    const Stream* x = find(site.node.inputs[input]);
    if (!x || steady_.contains(site.node.inputs[input])) return site.inputs[input];
    if (x->steps != with.steps || x->outer != with.outer)
      cannot_stream("its inputs differ in pace");
    Padding filler;
    if (const std::optional<double> value = harmless_value(site.node, input)) {
      filler = {0, x->length, scalar_like(x->chunk, *value)};
    }
    return time_.frames(*x, -with.delay, x->steps, filler);
  }

  // Joining constants to a sequence is a way to spell padding.
  Expr convert_concat(const Site& site, const Concat& op) {
    const int rank = site.inputs[0].rank();
    Pad pad{Shape(rank, 0), Shape(rank, 0)};
    const Stream* x = nullptr;
    std::optional<double> value;
    for (std::size_t i = 0; i < site.inputs.size(); ++i) {
      if (const Stream* stream = find(site.node.inputs[i])) {
        x = stream;
        continue;
      }
      const std::optional<double> part = uniform_value(site.inputs[i]);
      if (!part || (value && value != part))
        cannot_stream("it joins more than padding to the sequence");
      value = part;
      (x ? pad.end : pad.begin)[op.axis] += site.inputs[i].dim(op.axis);
    }
    if (x->outer != 1) cannot_stream(kMixesAxes);
    return define(site.node.outputs[0], stream_pad(time_, pad, *x, scalar_like(x->chunk, *value)));
  }

  Exprs convert_recurrent(const Site& site, const Recurrent& op, const Stream& x) {
    const std::vector<Value*>& results = site.node.outputs;
    if (site.node.input(kLengths) && !has_full_lengths(site.node)) {
      cannot_stream("it takes the lengths of whole sequences as an input");
    }
    const bool stops = std::any_of(results.begin() + 1, results.end(),
                                   [](const Value* state) { return state->uses > 0; });
    if (stops) time_.await(x);
    const auto [y, states] = stream_recurrent(time_, op, x, site.inputs, stops);
    Exprs outputs{define(results[0], y)};
    for (std::size_t i = 0; i < states.size(); ++i) {
      outputs.push_back(define_summary(results[1 + i], states[i]));
    }
    return outputs;
  }

  Stream convert_along_time(const Site& site, const Stream& x) {
    const Op& op = site.node.op;
    const Value* result = site.node.outputs[0];
    const Dim& length = result->type.shape[result_axis(result)];
    if (op.as<Conv>() && x.axis > 1) {
      Stream y = stream_conv(time_, *op.as<Conv>(), x, site.inputs, length);
      // The frames that it reads are still a part of its input, and --ranges knows that by name.
      Value* frames = made_by<Conv>(y.chunk) ? operand(y.chunk).value() : nullptr;
      if (frames && frames->name.empty()) frames->name = site.node.inputs[0]->name;
      return y;
    }
    if (op.as<IntegerConv>() && x.axis > 1) {
      return stream_conv(time_, *op.as<IntegerConv>(), x, site.inputs, length);
    }
    if (op.as<Pool>() && x.axis > 1) return stream_pool(time_, *op.as<Pool>(), x, length);
    if (op.as<Windows>()) return stream_windows(time_, *op.as<Windows>(), x, length);
    if (op.as<Slice>()) return stream_slice(time_, *op.as<Slice>(), x);
    if (op.as<Pad>()) return stream_pad(time_, *op.as<Pad>(), x, site.mapped(site.node.input(1)));
    if (op.as<Cumulative>() && op.as<Cumulative>()->function == Fn::Sum) {
      return stream_running_sum(time_, x);
    }
    cannot_stream(kNeedsAll);
  }

  Timeline& time_;
  std::unordered_map<const Value*, Stream> streams_;
  std::unordered_set<const Value*> steady_;  // streams whose steps are all the same
  std::unordered_set<const Value*> summaries_;
  std::unordered_set<const Value*> lengths_;
};

}  // namespace

Exprs follow_time(Timeline& time, const Graph& graph, const Exprs& chunks) {
  return Follower(time).run(graph, chunks);
}

}  // namespace nnc
