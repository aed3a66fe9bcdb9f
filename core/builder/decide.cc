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
  const Program program = lower(nodes_apart_from_stream(graph, value), inputs, graph.outputs,
                                {KernelSet::portable(), plain});
  Extents dims;
  for (const Symbol& symbol : program.symbols) dims.push_back(samples.dims.at(symbol.name));
  return execute(program, tensors, dims).front();
}

// A shape is often a few known dimensions joined to a computed one, which alone needs a symbol.
Dim measure_element(const Expr& vector, std::int64_t index, const std::string& name) {
  Builder& builder = vector.builder();
  if (const std::optional<Shape> known = builder.known_dims(vector)) return (*known)[index];
  if (!made_by<Concat>(vector.value()))
    return builder.measure(slice(vector, 0, index, 1), name, {});
  for (Value* part : vector.value()->producer->inputs) {
    const std::int64_t length = part->type.shape[0].value();
    if (index < length) return measure_element({builder, part}, index, name);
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
  append(Assert{0, Fault::value_changed,
                "a value that decides a shape is not the one that the program was made for"},
         {x, constant(value)});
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
  if (context_.samples || x.constant()) return to_shape(decide_integers(x));

  const std::int64_t count = decide_size(x.size());
  if (count > kMaxKnownElements) invalid("{} is too large to be a shape", x.type());
  const std::string name = !x.value()->name.empty() ? x.value()->name
                           : origins_.empty()       ? "size"
                                                    : origins_.back().name + "_size";
  const Expr flat = reshape(cast(x, DType::int64), {count});
  Shape dims;
  for (std::int64_t i = 0; i < count; ++i) {
    dims.push_back(measure_element(flat, i, count == 1 ? name : fmt::format("{}_{}", name, i)));
  }
  return dims;
}

Dim Builder::measure(const Expr& x, const std::string& name, Range range) {
  if (const std::optional<Shape> known = known_dims(x)) return known->at(0);
  const auto [entry, is_new] = measured_.emplace(x.value(), 0);
  if (is_new) {
    const Symbol symbol = context_.new_symbol(name, range);
    append(Measure{symbol}, {x});
    entry->second = Dim(symbol);
  }
  return entry->second;
}

}  // namespace nnc
