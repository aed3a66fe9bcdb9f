// Adding values and nodes.
#include "core/builder/builder.h"

#include "core/analysis/shape_inference.h"
#include "core/builder/control_flow.h"
#include "core/builder/shortcuts.h"

namespace nnc {
namespace {

// Constants this small are shared, so that the nodes that use them can be too.
constexpr std::int64_t kSmallConstantBytes = 64;
// As in NumPy. A node can double the rank, so some bound is needed.
constexpr std::size_t kMostDimensions = 64;

void check_rank(const Shape& shape) {
  if (shape.size() <= kMostDimensions) return;
  unsupported("a tensor has {} dimensions, and the most is {}", shape.size(), kMostDimensions);
}

// A view or an empty tensor takes no memory, but walking its axes takes time all the same.
void check_size(const Type& type, const Limits& limits) {
  check_rank(type.shape);
  Dim bytes = element_size(type.dtype);
  for (const Dim& dim : type.shape) {
    if (dim.is_constant() && dim != 0) bytes *= dim;
  }
  if (bytes.value() <= limits.max_memory) return;
  over_limit("{} spans {} bytes, and the limit is {}; raise it with --max-memory", type, bytes,
             limits.max_memory);
}

std::vector<Value*> values_of(const Exprs& inputs) {
  std::vector<Value*> values;
  for (const Expr& input : inputs) {
    if (input) input.type();  // refuses a sequence
    values.push_back(input.value());
  }
  while (!values.empty() && !values.back()) values.pop_back();
  return values;
}

void push_element(Value& sequence, const Expr& element) {
  if (element.type().dtype != sequence.type.dtype) {
    invalid("a sequence of {} cannot hold {}", sequence.type.dtype, element.type());
  }
  sequence.elements->push_back(element.value());
  ++sequence.length;
}

// Equal for nodes that compute the same thing.
std::string key_of(const Op& op, const std::vector<Value*>& inputs) {
  std::string key(op.class_name());
  for (const Value* input : inputs) key += input ? " " + std::to_string(input->id) : " -";
  for (const Attribute& attribute : op.attributes()) {
    key += ";" + attribute.name + "=" + attribute.text;
  }
  return key;
}

}  // namespace

Expr Builder::input(std::string name, Type type) {
  check_rank(type.shape);
  Value* value = graph_.add_value(std::move(name));
  value->type = std::move(type);
  graph_.inputs.push_back(value);
  return {*this, value};
}

Expr Builder::constant(Tensor tensor) {
  const bool by_identity = options().swappable;  // equal weights may differ in the next model
  if (!by_identity && (tensor.byte_size() > kSmallConstantBytes || tensor.dtype() == DType::string))
    return {*this, graph_.add_constant(std::move(tensor))};
  std::string key = to_string(tensor);
  key += by_identity
             ? std::to_string(tensor.identity())
             : std::string(reinterpret_cast<const char*>(tensor.data()), tensor.byte_size());
  Value*& value = shared_constants_[key];
  if (!value) value = graph_.add_constant(std::move(tensor));
  return {*this, value};
}

Expr Builder::full(DType dtype, Shape shape, double value) {
  return expand(scalar(dtype, value), std::move(shape));
}

Expr Builder::dim_vector(const Shape& values) {
  return emit(DimValues{DType::int64, {std::ssize(values)}, values}, {});
}

Expr Builder::sequence(DType dtype, const Exprs& elements) {
  context_.count_nodes(std::ssize(elements));  // or a loop could copy a long sequence without end
  Value* value = graph_.add_value();
  value->structure = Structure::sequence;
  value->type.dtype = dtype;
  value->elements = std::make_shared<std::vector<Value*>>();
  for (const Expr& element : elements) push_element(*value, element);
  return {*this, value};
}

Expr appended(const Expr& sequence, const Expr& element) {
  const std::int64_t length = sequence.length();
  const auto list = sequence.value()->elements;
  const bool ends_the_list = length == std::ssize(*list);
  const Expr result =
      sequence.builder().sequence(sequence.dtype(), ends_the_list ? Exprs() : sequence.elements());
  if (ends_the_list) {
    result.value()->elements = list;
    result.value()->length = length;
  }
  push_element(*result.value(), element);
  return result;
}

Expr Builder::none() {
  Value* value = graph_.add_value();
  value->structure = Structure::none;
  return {*this, value};
}

Exprs Builder::emit_all(const Op& op, const Exprs& inputs) {
  if (const auto* composite = op.as<Composite>()) return (*composite->expand)(*this, inputs);
  if (const auto* branch = op.as<If>()) return emit_if(*this, *branch, inputs);
  if (const auto* loop = op.as<Loop>()) return emit_loop(*this, *loop, inputs);
  // The shortcuts must see the inputs that inference sees.
  if (!inputs.empty() && !inputs.back()) return emit_all(op, {inputs.begin(), inputs.end() - 1});

  if (!options().optimize) return emit_anew(op, inputs);
  std::string key = key_of(op, values_of(inputs));
  if (const auto equal = results_by_key_.find(key); equal != results_by_key_.end()) {
    return equal->second;
  }
  Exprs results = emit_anew(op, inputs);
  return results_by_key_[std::move(key)] = std::move(results);
}

Exprs Builder::emit_anew(const Op& op, Exprs inputs) {
  const Inferred inferred = infer_types(op, values_of(inputs));
  for (const Type& type : inferred.types) check_size(type, options().limits);
  assume(inferred.assumptions);
  // A general program holds what it stores to the limit as it runs. These views can be larger.
  if ((op.as<Expand>() || op.as<Windows>()) && has_samples() && context_.samples->are_general()) {
    const Type& type = inferred.types[0];
    require_at_least(options().limits.max_memory, product(type.shape) * element_size(type.dtype),
                     "--max-memory");
  }
  // So only an Expand ever stretches a symbolic size, and no pass or lowering need think of it.
  for (const auto& [i, shape] : inferred.stretched) inputs[i] = expand(inputs[i], shape);
  for (const auto shortcut : {simplify, widen, fold, track_dims}) {
    if (auto results = shortcut({*this, op, inputs, inferred.types})) return *results;
  }
  return add_node(op, inputs, inferred.types);
}

Exprs Builder::append(const Op& op, const Exprs& inputs) {
  const Inferred inferred = infer_types(op, values_of(inputs));
  assume(inferred.assumptions);
  return add_node(op, inputs, inferred.types);
}

Exprs Builder::add_node(const Op& op, const Exprs& inputs, const std::vector<Type>& types) {
  std::vector<Value*> values = values_of(inputs);
  if (op.as<Loop>()) values.resize(inputs.size());  // its body takes an omitted condition too
  const Node* node = graph_.add_node(op, std::move(values), types.size(), origins_);
  Exprs results;
  for (std::size_t i = 0; i < types.size(); ++i) {
    product(types[i].shape);  // refuses a size that overflows
    node->outputs[i]->type = types[i];
    results.emplace_back(*this, node->outputs[i]);
  }
  return results;
}

void Builder::assume(const std::vector<Assert>& assumptions) {
  for (const Assert& assumption : assumptions) {
    // Of two checks of one margin, the second cannot fail.
    const std::string key = key_of(Assert{assumption.margin}, {});
    if (results_by_key_.emplace(key, Exprs()).second) add_node(assumption, {}, {});
  }
}

void Builder::require_equal(const Dim& found, const Dim& expected, std::string_view what) {
  ShapeInference inference({});
  inference.require_equal(found, expected, what);
  assume(inference.take().assumptions);
}

void Builder::require_at_least(const Dim& found, const Dim& least, std::string_view what) {
  ShapeInference inference({});
  inference.require_at_least(found, least, what);
  assume(inference.take().assumptions);
}

Shape Builder::broadcast(const Shape& a, const Shape& b) {
  ShapeInference inference({});
  Shape result = inference.broadcast(a, b);
  assume(inference.take().assumptions);
  return result;
}

void Builder::require(const Expr& all_true, Fault fault, std::string problem) {
  if (all_true.size() == 0) return;
  const Expr holds = reduce(Fn::Min, reshape(all_true, {all_true.size()}), {0});
  if (const Tensor* known = holds.constant()) {
    if (known->to_integers()[0] == 0) invalid("{}", problem);
  } else {
    append(Assert{0, fault, std::move(problem)}, {holds, full(DType::boolean, {1}, 1)});
  }
}

Graph Builder::finish(const Exprs& outputs, Signature signature) {
  graph_.signature = std::move(signature);
  graph_.outputs = values_of(outputs);
  graph_.remove_dead_code();
  return std::move(graph_);
}

}  // namespace nnc
