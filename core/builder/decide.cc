// Values that decide shapes: known now, read from the samples, or measured at run time.
#include <algorithm>
#include <unordered_set>

#include "core/builder/builder.h"
#include "core/ir/traits.h"
#include "core/lowering/lowering.h"
#include "runtime/executor.h"

namespace nnc {
namespace {

// No shape, list of axes or split has more elements, and an index tensor is not worth converting.
constexpr std::int64_t kMaxKnownElements = 1 << 16;
constexpr char kValueChanged[] =
    "a value that decides a shape is not the one that the program was made for";

// Which flags would settle a value.
std::string advice(const Graph& graph, Value* value) {
  std::vector<const Value*> sources = {value};
  for (const Node* node : graph.nodes_needed_for({value})) {
    if (traits_of(node->op).conduct.has_effect) continue;
    sources.insert(sources.end(), node->inputs.begin(), node->inputs.end());
  }
  std::string flags;
  for (const Value* input : graph.inputs) {
    if (std::ranges::find(sources, input) == sources.end() || input->name.empty()) continue;
    flags += fmt::format(" --freeze {}=VALUE", printable(input->name));
  }
  return flags.empty() ? "pin the inputs' shapes with --shape or --dim" : "add" + flags;
}

// Samples hold one call of a stream, which says nothing of what its steps or its length reach.
std::vector<const Node*> nodes_apart_from_stream(const Graph& graph, Value* value) {
  std::unordered_set<const Value*> reached;
  for (const Value* input : graph.inputs) {
    if (std::ranges::any_of(input->type.shape, is_streamed)) reached.insert(input);
  }
  const auto is_reached = [&](const Value* input) { return reached.contains(input); };
  std::vector<const Node*> nodes;
  for (const Node* node : graph.nodes_needed_for({value})) {
    if (std::ranges::any_of(node->inputs, is_reached) ||
        std::ranges::any_of(node->op.symbols(), &Symbol::is_streamed)) {
      reached.insert(node->outputs.begin(), node->outputs.end());
    } else {
      nodes.push_back(node);
    }
  }
  if (is_reached(value)) unsupported("cannot stream it, since the sequence decides a shape");
  return nodes;
}

// A value of a graph that is still being built, on the samples.
Tensor sampled_value(Graph& graph, Value* value, const BuildContext& context) {
  const Samples& samples = *context.samples;
  const auto input = std::ranges::find(graph.inputs, value);
  if (input != graph.inputs.end()) return samples.inputs[input - graph.inputs.begin()].clone();

  graph.outputs = {value};
  graph.count_uses();
  Options plain = context.options;
  plain.gemm = GemmProvider::automatic;
  std::vector<Value*> inputs;
  std::vector<Tensor> tensors;
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
    if (std::ranges::any_of(graph.inputs[i]->type.shape, is_streamed)) continue;
    inputs.push_back(graph.inputs[i]);
    tensors.push_back(samples.inputs[i]);
  }
  const Target target = samples.target ? Target{samples.target->kernels, plain,
                                                samples.target->weights, samples.target->grows}
                                       : Target{KernelSet::portable(), plain};
  const Program program =
      lower(nodes_apart_from_stream(graph, value), inputs, graph.outputs, target);
  Extents dims;
  for (const Symbol& symbol : program.symbols) dims.push_back(samples.dims.at(symbol.name));
  return execute(program, tensors, dims).front();
}

// Widens what has been seen at one place. Values of different lengths say nothing of each other.
void note_values(std::vector<Range>& seen, const Extents& values) {
  if (seen.size() != values.size()) seen.clear();
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (i == seen.size()) seen.push_back({values[i], values[i]});
    seen[i] = {std::min(seen[i].min, values[i]), std::max(seen[i].max, values[i])};
  }
}

bool is_computed_from_floats(const Value* value) {
  std::vector<const Value*> pending = {value};
  std::unordered_set<const Value*> met;
  while (!pending.empty()) {
    const Value* next = pending.back();
    pending.pop_back();
    if (!next || !next->producer || !met.insert(next).second) continue;
    if (is_float(next->type.dtype) || !next->producer->op.subgraphs().empty()) return true;
    pending.insert(pending.end(), next->producer->inputs.begin(), next->producer->inputs.end());
  }
  return false;
}

Dim guarded_size(const Expr& x, std::int64_t size) {
  Builder& builder = x.builder();
  const Tensor expected = Tensor::from_integers(DType::int64, {1}, {&size, 1});
  builder.append(Assert{0, Fault::value_changed, kValueChanged}, {x, builder.constant(expected)});
  return size;
}

// Memory is planned for the top of the range, so that is the nearer end.
Dim size_near(const Expr& x, const std::string& name, std::int64_t sampled) {
  constexpr std::int64_t kLeastLeeway = 8;
  if (sampled < 0 || sampled > SeenSizes::kLargest) return guarded_size(x, sampled);
  Builder& builder = x.builder();
  const Range range{sampled / 2, sampled + sampled / 4 + kLeastLeeway};
  const auto require_le = [&](const Expr& a, const Expr& b) {
    builder.require(binary(Fn::LessOrEqual, a, b), Fault::value_changed, kValueChanged);
  };
  require_le(builder.dim_scalar(range.min), x);
  require_le(x, builder.dim_scalar(range.max));
  return builder.measure(x, name, range);
}

// A size of a general program stays a constant unless it was seen to vary.
Dim general_size(const Expr& x, const std::string& name, const Range* seen) {
  Builder& builder = x.builder();
  if (!seen) return builder.measure(x, name, {0, SeenSizes::kLargest});
  if (seen->min == seen->max) return guarded_size(x, seen->min);
  const std::int64_t least = std::clamp<std::int64_t>(seen->min, 0, SeenSizes::kLeast);
  return builder.measure(x, name, {least, SeenSizes::kLargest}, std::max(seen->max, least));
}

// A shape is often a few known dimensions joined to a computed one, which alone needs a symbol.
Dim measure_element(const Expr& vector, std::int64_t index,
                    const std::function<Dim(const Expr&)>& measure) {
  Builder& builder = vector.builder();
  if (const std::optional<Shape> known = builder.known_dims(vector)) return (*known)[index];
  if (!made_by<Concat>(vector.value())) return measure(slice(vector, 0, index, 1));
  for (Value* part : vector.value()->producer->inputs) {
    const std::int64_t length = part->type.shape[0].value();
    if (index < length) return measure_element({builder, part}, index, measure);
    index -= length;
  }
  internal_error("an element lies outside its Concat");
}

}  // namespace

std::optional<Shape> Builder::known_dims(const Expr& x) const {
  if (is_float(x.type().dtype) || x.dtype() == DType::string) return std::nullopt;
  if (const Tensor* tensor = x.constant(); tensor && tensor->size() <= kMaxKnownElements) {
    return to_shape(tensor->to_integers());
  }
  const auto* values = made_by<DimValues>(x.value());
  return values ? std::optional(values->values) : std::nullopt;
}

Tensor Builder::decide(const Expr& x) {
  x.type();  // refuses a sequence
  if (const Tensor* tensor = x.constant()) return *tensor;
  if (const auto found = decided_.find(x.value()); found != decided_.end()) return found->second;
  if (!has_samples()) {
    const std::string& name = x.value()->name;
    undecided("{} decides a shape, but is known only at run time; {}",
              name.empty() ? "a computed value" : "the value of " + quote(name),
              advice(graph_, x.value()));
  }
  if (!is_constant(x.shape())) {
    Shape shape;
    for (const Dim& size : x.shape()) shape.emplace_back(decide_size(size));
    return decide(reshape(x, shape));
  }
  const Tensor value = sampled_value(graph_, x.value(), context_);
  append(Assert{0, Fault::value_changed, kValueChanged}, {x, constant(value)});
  return decided_[x.value()] = value;
}

std::int64_t Builder::decide_size(const Dim& size) {
  if (size.is_constant() || is_streamed(size)) return size.value();
  if (has_samples()) return decide_integers(dim_scalar(size)).at(0);
  if (context_.samples || !is_at_most_one(size)) return size.value();
  require_equal(size, 1, "a size that decides a rank or a shape");
  return 1;
}

Shape Builder::dims(const Expr& x) {
  if (!is_integer(x.type().dtype))
    invalid("{} must hold integers, but is {}", quote(x.value()->name), x.type());
  if (std::optional<Shape> known = known_dims(x)) return *known;
  SeenSizes* const seen = has_samples() ? context_.samples->seen : nullptr;
  const std::string place = to_string(origins_) + x.value()->name;
  const bool is_general = seen && context_.samples->are_general();
  const bool has_leeway =
      seen && seen->need_leeway && !is_general && is_computed_from_floats(x.value());
  if ((context_.samples && !is_general && !has_leeway) || x.constant()) {
    const Extents values = decide_integers(x);
    if (seen) note_values(seen->computed[place], values);
    return to_shape(values);
  }

  const std::int64_t count = decide_size(x.size());
  if (count > kMaxKnownElements) invalid("{} is too large to be a shape", x.type());
  const std::string name = !x.value()->name.empty() ? x.value()->name
                           : origins_.empty()       ? "size"
                                                    : origins_.back().name + "_size";
  const Expr flat = reshape(cast(x, DType::int64), {count});
  const Extents sampled =
      has_leeway ? sampled_value(graph_, flat.value(), context_).to_integers() : Extents();
  if (has_leeway) note_values(seen->computed[place], sampled);
  const bool was_seen =
      is_general && seen->computed.contains(place) && std::ssize(seen->computed[place]) == count;
  Shape dims;
  for (std::int64_t i = 0; i < count; ++i) {
    const std::string own = count == 1 ? name : fmt::format("{}_{}", name, i);
    dims.push_back(measure_element(flat, i, [&](const Expr& element) {
      if (has_leeway) return size_near(element, own, sampled[i]);
      if (!is_general) return measure(element, own, {});
      return general_size(element, own, was_seen ? &seen->computed[place][i] : nullptr);
    }));
  }
  return dims;
}

bool Builder::is_input_size(const Dim& size) const {
  return std::ranges::any_of(graph_.inputs, [&](const Value* input) {
    return std::ranges::count(input->type.shape, size) > 0;
  });
}

bool Builder::loosen_rank(const Expr& x, const Error& why) {
  if (context_.samples || is_inner_) return false;
  loose_ranks_.emplace(x.value(), why.within(to_string(origins_)));
  return true;
}

void Builder::follow_loose_ranks(const Exprs& inputs, std::size_t first_node,
                                 const Exprs& outputs) {
  const auto is_loose = [&](const Expr& x) { return loose_ranks_.contains(x.value()); };
  const Expr loose = *std::ranges::find_if(inputs, is_loose);
  const Error why = loose_ranks_.at(loose.value());
  const auto is_alike = [&](const Expr& x) {
    return x && x.structure() == Structure::tensor && x.shape() == loose.shape();
  };
  const auto adds_no_axis = [&](const Expr& x) {
    return !x || (is_loose(x) ? is_alike(x) : x.structure() == Structure::tensor && x.rank() == 0);
  };
  const auto maps_elements = [](const auto& node) { return is_elementwise(node->op); };
  if (!std::ranges::all_of(inputs, adds_no_axis) || !std::ranges::all_of(outputs, is_alike) ||
      !std::all_of(graph_.nodes().begin() + first_node, graph_.nodes().end(), maps_elements)) {
    throw Error(why);
  }
  for (const Expr& output : outputs) loose_ranks_.emplace(output.value(), why);
}

Dim Builder::measure(const Expr& x, const std::string& name, Range range,
                     std::optional<std::int64_t> typical) {
  if (const std::optional<Shape> known = known_dims(x)) return known->at(0);
  const auto [entry, is_new] = measured_.emplace(x.value(), 0);
  if (is_new) {
    Symbol symbol = context_.new_symbol(name, range);
    if (typical) symbol.typical = typical;
    append(Measure{symbol}, {x});
    entry->second = Dim(symbol);
  }
  return entry->second;
}

}  // namespace nnc
