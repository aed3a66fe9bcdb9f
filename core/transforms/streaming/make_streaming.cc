// Follows the time axis from node to node. Each value is a stream, or the same in every call, or a
// summary (such as a last state) that is right only once the whole sequence is in.
#include "core/transforms/streaming/make_streaming.h"

#include <algorithm>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "core/builder/match.h"
#include "core/ir/traits.h"
#include "core/transforms/streaming/along_time.h"

namespace nnc {
namespace {

[[noreturn]] void refuse(std::string_view reason) {
  unsupported("cannot stream it, since {}", reason);
}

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

Symbol find_time(const Graph& graph, const Bindings::Stream& stream) {
  if (stream.steps < 1) invalid("a stream needs at least 1 step a call, but has {}", stream.steps);
  std::optional<Symbol> time;
  std::string others;
  for (const Value* input : graph.inputs) {
    for (const Symbol& symbol : product(input->type.shape).symbols()) {
      if (symbol.name == stream.symbol) time = symbol;
      if (symbol.name != stream.symbol)
        others += fmt::format(" --dim {}=N", printable(symbol.name));
    }
  }
  if (!time) {
    invalid("no input has a dimension {0} to stream; name one with --shape, such as x=1x{1}x80",
            quote(stream.symbol), printable(stream.symbol));
  }
  if (!others.empty()) undecided("a stream's other dimensions must be fixed; add{}", others);
  return *time;
}

class StreamRewriter {
 public:
  StreamRewriter(const Graph& graph, const Bindings::Stream& stream, const Options& options)
      : graph_(graph),
        context_{.options = options, .rule = [this](const Site& site) { return convert(site); }},
        plan_{.time = find_time(graph, stream), .steps = stream.steps},
        inputs_(add_inputs()),
        time_(builder_, plan_.time, stream.steps) {
    reserve_symbol_names(graph, context_);
    const Dim length(plan_.time);
    const auto [least, most] = plan_.time.range;
    const std::string bounds = fmt::format("--dim allows {}..{}", least, most);
    plan_.requirements.push_back({length - least, bounds});
    if (most < Range::kUnbounded) plan_.requirements.push_back({most - length, bounds});
  }

  Graph run() {
    Signature signature = graph_.signature;
    if (!signature.states.empty()) {
      unsupported("--stream adds all the state that it needs, so it takes no --state or --context");
    }
    for (std::size_t i = 0; i < inputs_.size(); ++i) follow_input(*graph_.inputs[i], inputs_[i]);
    Exprs outputs = builder_.inline_graph(graph_, inputs_);
    for (const Port& port : signature.outputs) add_output(port, outputs);

    for (const auto& [name, before, after] : time_.states()) {
      signature.states.push_back(
          {static_cast<int>(signature.inputs.size()), static_cast<int>(signature.outputs.size())});
      signature.inputs.push_back({name, Structure::tensor, static_cast<int>(inputs_.size())});
      signature.outputs.push_back({name, Structure::tensor, static_cast<int>(outputs.size())});
      plan_.state_bytes += max_byte_size(before.type());
      inputs_.push_back(before);
      outputs.push_back(after);
    }
    Graph result = builder_.finish(outputs);
    result.signature = std::move(signature);
    result.signature.streaming = plan_;
    return result;
  }

 private:
  // ---- Ports

  Exprs add_inputs() {
    Exprs chunks;
    for (const Value* input : graph_.inputs) {
      if (input->name.starts_with(Streaming::kStatePrefix)) {
        unsupported("cannot stream input {}, since state has such names", quote(input->name));
      }
      Type type = input->type;
      std::ranges::replace(type.shape, Dim(plan_.time), Dim(plan_.steps));
      chunks.push_back(builder_.input(input->name, type));
    }
    return chunks;
  }

  void follow_input(const Value& input, const Expr& chunk) {
    if (const std::optional<int> axis = time_axis(input.type.shape)) {
      streams_[&input] = {chunk, *axis, plan_.steps, 0, Dim(plan_.time)};
    }
  }

  void add_output(const Port& port, Exprs& outputs) {
    try {
      if (port.structure != Structure::tensor) refuse("it is not a tensor");
      const Value* value = graph_.outputs[port.first];
      if (lengths_.contains(value)) refuse("it depends on the length of the whole sequence");
      const Stream* stream = find(value);
      if (!stream) return plan_.outputs.push_back(std::nullopt);
      if (stream->outer != 1) refuse("its shape mixes time with other axes");
      const Stream y = time_.delayed(*stream, std::max<std::int64_t>(stream->delay, 0));
      outputs[port.first] = y.chunk;
      plan_.outputs.push_back(Streaming::Track{y.axis, y.steps, y.delay, y.length});
      await(y);
    } catch (const Error& error) {
      throw error.within("output " + quote(port.name));
    }
  }

  // Makes the caller go on until all of x has come by.
  void await(const Stream& x) {
    const std::int64_t delay = std::max<std::int64_t>(x.delay, 0);
    plan_.calls.push_back(ceil_div(x.length + delay, x.steps));
    plan_.delay = std::max(plan_.delay, ceil_div(delay * plan_.steps, x.steps).value());
  }

  // ---- Values

  const Stream* find(const Value* value) const {
    const auto found = streams_.find(value);
    return found == streams_.end() ? nullptr : &found->second;
  }

  std::optional<int> time_axis(const Shape& shape) const {
    std::optional<int> found;
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (!time_.depends_on_time(shape[axis])) continue;
      if (found) refuse(fmt::format("the shape {} relates every step to every other", shape));
      found = axis;
    }
    return found;
  }

  int result_axis(const Value* result) const {
    const std::optional<int> axis = time_axis(result->type.shape);
    if (!axis) refuse("it needs the whole sequence at once");
    return *axis;
  }

  Expr define(const Value* result, Stream stream) {
    if (stream.chunk.dim(stream.axis) != stream.outer * stream.steps ||
        stream.steps != time_.steps_per_call(stream.length)) {
      refuse("it does not keep pace with its input");
    }
    // A step that the end of the sequence may yet crop has to wait.
    const std::int64_t least = time_.least_delay(stream.length);
    if (least > stream.delay) stream = time_.delayed(stream, std::max<std::int64_t>(least, 0));
    return (streams_[result] = stream).chunk;
  }

  Expr define_summary(const Value* result, const Expr& so_far) {
    summaries_.insert(result);
    return so_far;
  }

  // ---- Nodes

  std::optional<Exprs> convert(const Site& site) {
    const Node& node = site.node;
    const auto is_in = [&](const auto& values) {
      return std::ranges::any_of(node.inputs, [&](const Value* x) { return values.contains(x); });
    };
    if (is_in(lengths_) && !has_full_lengths(node)) {
      refuse("it depends on the length of the whole sequence");
    }
    if (is_in(summaries_)) {
      if (is_in(streams_) || mentions_time(node) || traits_of(node.op).conduct.has_effect) {
        refuse("its input is known only once the sequence has ended");
      }
      summaries_.insert(node.outputs.begin(), node.outputs.end());
      return std::nullopt;
    }
    if (is_in(streams_)) return convert_streamed(site);
    return mentions_time(node) ? std::optional(convert_source(site)) : std::nullopt;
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

  // A node that has no stream among its inputs, but knows the length.
  Exprs convert_source(const Site& site) {
    const Op& op = site.node.op;
    if (&site.builder != &builder_) refuse("it depends on the length of the whole sequence");
    if (const auto* check = op.as<Assert>()) {
      if (time_.when_long(check->margin) < 0) refuse("it limits the length: " + check->message);
      plan_.requirements.push_back(
          {check->margin, to_string(site.node.origins) + ": " + check->message});
      return {};
    }
    const Value* result = site.node.outputs[0];
    if (op.as<DimValues>()) {
      lengths_.insert(result);  // an error only if it is used
      return {builder_.full(result->type.dtype, result->type.shape, 0)};
    }
    if (!op.as<Iota>() && !op.as<Expand>())
      refuse("it depends on the length of the whole sequence");

    const int axis = result_axis(result);
    Shape shape = result->type.shape;
    const Dim length = shape[axis];
    const std::int64_t steps = time_.steps_per_call(length);
    shape[axis] = steps;
    const Expr chunk = op.as<Iota>() ? time_.position(steps, 0) + builder_.iota(steps)
                                     : expand(site.inputs[0], shape);
    if (op.as<Expand>()) steady_.insert(result);
    return {define(result, {chunk, axis, steps, 0, length})};
  }

  Exprs convert_streamed(const Site& site) {
    const Node& node = site.node;
    if (node.outputs.empty()) refuse("its input decides a shape");
    std::size_t streamed = 0;
    bool is_stepwise = true;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const Stream* x = find(node.inputs[i]);
      streamed += x != nullptr;
      is_stepwise &= !x || traits_of(node.op).keeps_apart({i, x->axis, x->chunk.rank()});
    }
    if (is_stepwise) return convert_stepwise(site);
    if (streamed > 1) refuse("it relates the steps of several sequences");
    if (const auto* op = node.op.as<Concat>()) return {convert_concat(site, *op)};

    const Stream* x = find(node.inputs[0]);
    const Value* result = node.outputs[0];
    if (!x) refuse("it needs the whole sequence at once");
    if (const auto* op = node.op.as<Reshape>()) {
      return {define(result, stream_reshape(time_, *op, *x, result_axis(result)))};
    }
    if (x->outer != 1) refuse("its input's shape mixes time with other axes");
    if (const auto* op = node.op.as<Recurrent>(); op && x->axis == 0) {
      return convert_recurrent(site, *op, *x);
    }
    if (const auto* op = node.op.as<Slice>();
        op && op->extent.is_constant() && op->step == 1 && (x->length - op->start).is_constant()) {
      await(*x);
      const Expr last = last_steps(time_, *x, (x->length - op->start).value());
      return {define_summary(result, slice(last, x->axis, 0, op->extent))};
    }
    return {define(result, convert_along_time(site, *x))};
  }

  Stream convert_along_time(const Site& site, const Stream& x) {
    const Op& op = site.node.op;
    const Value* result = site.node.outputs[0];
    const Dim& length = result->type.shape[result_axis(result)];
    if (op.as<Conv>() && x.axis > 1)
      return stream_conv(time_, *op.as<Conv>(), x, site.inputs, length);
    if (op.as<Pool>() && x.axis > 1) return stream_pool(time_, *op.as<Pool>(), x, length);
    if (op.as<Windows>()) return stream_windows(time_, *op.as<Windows>(), x, length);
    if (op.as<Slice>()) return stream_slice(time_, *op.as<Slice>(), x);
    if (op.as<Pad>()) return stream_pad(time_, *op.as<Pad>(), x, site.mapped(site.node.input(1)));
    if (op.as<Cumulative>() && op.as<Cumulative>()->function == Fn::Sum) {
      return stream_running_sum(time_, x);
    }
    refuse("it needs the whole sequence at once");
  }

  Exprs convert_recurrent(const Site& site, const Recurrent& op, const Stream& x) {
    const std::vector<Value*>& results = site.node.outputs;
    if (site.node.input(kLengths) && !has_full_lengths(site.node)) {
      refuse("it takes the lengths of whole sequences as an input");
    }
    const bool stops = std::any_of(results.begin() + 1, results.end(),
                                   [](const Value* state) { return state->uses > 0; });
    if (stops) await(x);
    const auto [y, states] = stream_recurrent(time_, op, x, site.inputs, stops);
    Exprs outputs{define(results[0], y)};
    for (std::size_t i = 0; i < states.size(); ++i) {
      outputs.push_back(define_summary(results[1 + i], states[i]));
    }
    return outputs;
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
      if (!part || (value && value != part)) refuse("it joins more than padding to the sequence");
      value = part;
      (x ? pad.end : pad.begin)[op.axis] += site.inputs[i].dim(op.axis);
    }
    if (x->outer != 1) refuse("its input's shape mixes time with other axes");
    return define(site.node.outputs[0], stream_pad(time_, pad, *x, scalar_like(x->chunk, *value)));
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
      y.delay = std::max<std::int64_t>(y.delay, 0);
      y.padding = {};
      for (std::size_t i = 0; i < inputs.size(); ++i) line_up(node, i, y, inputs[i]);
    }
    if (has_full_lengths(node)) inputs[kLengths] = {};

    Op op = node.op;
    if (op.as<Expand>()) {
      Shape shape = op.as<Expand>()->shape;
      shape[result_axis(node.outputs[0])] = y.outer * y.steps;
      op = Expand{shape};
    }
    if (!op.symbols().empty()) refuse("it depends on the length of the whole sequence");
    Exprs outputs = builder_.emit_all(op, inputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      y.chunk = outputs[i];
      y.axis = result_axis(node.outputs[i]);
      y.length = node.outputs[i]->type.shape[y.axis] / y.outer;
      outputs[i] = define(node.outputs[i], y);
    }
    return outputs;
  }

  void line_up(const Node& node, std::size_t index, const Stream& with, Expr& input) {
    const Stream* x = find(node.inputs[index]);
    if (!x || steady_.contains(node.inputs[index])) return;
    if (x->steps != with.steps || x->outer != with.outer) refuse("its inputs differ in pace");
    const std::optional<double> filler = harmless_value(node, index);
    const Padding valid = filler ? Padding{0, x->length, scalar_like(input, *filler)} : Padding{};
    input = time_.frames(*x, -with.delay, x->steps, valid);
  }

  const Graph& graph_;
  BuildContext context_;
  Builder builder_{context_};
  Streaming plan_;
  Exprs inputs_;
  Timeline time_;
  std::unordered_map<const Value*, Stream> streams_;
  std::unordered_set<const Value*> steady_;  // streams whose steps are all the same
  std::unordered_set<const Value*> summaries_;
  std::unordered_set<const Value*> lengths_;  // dimensions as data, which no call knows
};

}  // namespace

Graph make_streaming(const Graph& graph, const Bindings::Stream& stream, const Options& options) {
  return StreamRewriter(graph, stream, options).run();
}

}  // namespace nnc
