#include "importers/tflite/graph_importer.h"

#include <flatbuffers/minireflect.h>

#include <algorithm>

#include "core/ops/variables.h"
#include "core/ops/while_loop.h"

namespace nnc::tflite {
namespace {

using schema::BuiltinOperator;

// The deepest that subgraphs nest, whatever the limits say, since each level takes stack.
constexpr std::int64_t kDeepestSubgraph = 490;

// Codes up to 127 were once a byte.
BuiltinOperator code_of(const schema::OperatorCode& code) {
  return std::max(code.builtin_code(),
                  static_cast<BuiltinOperator>(code.deprecated_builtin_code()));
}

std::string name_of(const schema::OperatorCode& code) {
  constexpr std::size_t kLongestName = 200;
  if (code_of(code) == BuiltinOperator::CUSTOM && code.custom_code()) {
    return std::string(code.custom_code()->string_view().substr(0, kLongestName));
  }
  const std::string name = schema::EnumNameBuiltinOperator(code_of(code));
  return name.empty() ? fmt::format("builtin {}", static_cast<int>(code_of(code))) : name;
}

template <class Options>
const Options& required(const Options* options) {
  if (!options) invalid("it has no options");
  return *options;
}

// The options that a row reads. It is an error if the file sets any others.
const void* options_for(const schema::Operator& op, const Reader& reader, File& file) {
  alignas(4) static constexpr std::uint8_t kEmptyTable[] = {4, 0, 4, 0, 4, 0, 0, 0};
  const bool is_read = op.builtin_options_type() == reader.options && reader.fields;
  if (!op.builtin_options() || op.builtin_options_type() == schema::BuiltinOptions::NONE)
    return kEmptyTable + 4;
  if (file.sets_fields_from(op.builtin_options(), is_read ? reader.fields->num_elems : 0)) {
    unsupported("it sets an option that nnc does not know");
  }
  return is_read ? op.builtin_options() : kEmptyTable + 4;
}

std::vector<Attribute> drawn(const void* options, const Reader& reader) {
  if (!reader.fields) return {};
  flatbuffers::ToStringVisitor printer(" ");
  flatbuffers::IterateObject(static_cast<const std::uint8_t*>(options), reader.fields, &printer);
  return {{"options", printer.s}};
}

Op composite(std::string name, std::vector<Attribute> attributes, Composite::Expansion expansion) {
  return Composite{std::move(name), std::move(attributes),
                   std::make_shared<const Composite::Expansion>(std::move(expansion))};
}

bool is_resource(const schema::Tensor& tensor) {
  return tensor.type() == schema::TensorType::RESOURCE;
}

}  // namespace

std::vector<BuiltinOperator> structural_operators() {
  using enum BuiltinOperator;
  return {ASSIGN_VARIABLE, CALL_ONCE, IF, READ_VARIABLE, STABLEHLO_COMPOSITE, VAR_HANDLE, WHILE};
}

void GraphImporter::import_main(Model& model) {
  Scope scope = import_subgraph(0);
  for (const auto& [number, values] : scope.variables) {
    model.variables.push_back(variables_[number]);
    scope.graph.inputs.push_back(values.first);
    scope.graph.outputs.push_back(values.second);
  }
  model.graph = std::move(scope.graph);
  model.unsupported.assign(refusals_.begin(), refusals_.end());
}

// ---- Subgraphs

GraphImporter::Scope GraphImporter::import_subgraph(std::int64_t number, const Scope* caller,
                                                    const Extents& arguments) {
  if (depth_ > std::min(limits_.max_nesting, kDeepestSubgraph)) {
    over_limit("subgraphs nest more than {} deep, or call themselves; see --max-nesting",
               depth_ - 1);
  }
  ++depth_;
  Scope scope{entry(file_->model().subgraphs(), number, "subgraph"), number};
  const Extents inputs = integers(scope.source.inputs()),
                outputs = integers(scope.source.outputs());
  file_->charge(sizeof(int) * (inputs.size() + outputs.size()));
  if (caller) ops::expect_count(inputs.size(), arguments.size(), "a subgraph's list of inputs");
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (caller && caller->handles.contains(arguments[i])) {
      scope.handles[inputs[i]] = caller->handles.at(arguments[i]);
    } else {
      scope.graph.inputs.push_back(scope.tensors[inputs[i]] =
                                       scope.graph.add_value(name(scope.tensor(inputs[i]))));
    }
  }

  for (std::size_t i = 0; i < count(scope.source.operators()); ++i) {
    const schema::Operator& op = *scope.source.operators()->Get(i);
    const schema::OperatorCode& code =
        entry(file_->model().operator_codes(), op.opcode_index(), "operator code");
    if (++nodes_ > limits_.max_nodes) {
      over_limit("the model has more than {} nodes; raise the limit with --max-nodes",
                 limits_.max_nodes);
    }
    file_->charge(sizeof(int) *
                  (count(op.inputs()) + count(op.outputs()) + count(op.intermediates()) + 8));
    try {
      operator_name_ = name_of(code);
      import_operator(scope, op, code_of(code));
    } catch (const Error& error) {
      operator_name_ = name_of(code);
      if (error.kind() == Error::Kind::limit) throw;
      if (error.kind() != Error::Kind::unsupported) {
        throw error.within(
            fmt::format("operator {} of subgraph {}, {}", i, number, printable(operator_name_)));
      }
      refuse(scope, op, error.what());
    }
  }

  // A resource passes through a subgraph only in its own place.
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const auto handle = scope.handles.find(outputs[i]);
    if (handle == scope.handles.end()) {
      scope.graph.outputs.push_back(value(scope, outputs[i]));
    } else if (i >= inputs.size() || outputs[i] != inputs[i]) {
      unsupported("a subgraph gives a resource that it did not take");
    }
  }
  --depth_;
  return scope;
}

Subgraph GraphImporter::finish(Scope& scope, const std::set<int>& variables) {
  for (const int number : variables) {
    scope.graph.outputs.push_back(current(scope, number));
    scope.graph.inputs.push_back(scope.variables[number].first);
  }
  return std::make_shared<const Graph>(std::move(scope.graph));
}

// All of `subgraphs` take the operator's inputs from `first_argument` on.
void GraphImporter::import_call(Scope& scope, const schema::Operator& op, const Extents& subgraphs,
                                std::size_t first_argument,
                                const std::function<Op(const std::vector<Subgraph>&)>& make) {
  const Extents given = integers(op.inputs()), results = integers(op.outputs());
  if (given.size() < first_argument) invalid("it has no condition");
  const Extents arguments(given.begin() + static_cast<std::ptrdiff_t>(first_argument), given.end());
  const std::string own_name = operator_name_;
  std::vector<Scope> inner;
  std::set<int> touched;
  for (const std::int64_t number : subgraphs) {
    const std::int64_t depth = depth_;
    try {
      inner.push_back(import_subgraph(number, &scope, arguments));
    } catch (const Error&) {
      depth_ = depth;
      throw;
    }
    for (const auto& variable : inner.back().variables) touched.insert(variable.first);
  }
  operator_name_ = own_name;
  file_->charge(sizeof(Value) * touched.size());

  Values inputs;
  for (const std::int64_t tensor : given) {
    if (!scope.handles.contains(tensor)) inputs.push_back(value(scope, tensor));
  }
  for (std::size_t i = 0; i < std::min(results.size(), arguments.size()); ++i) {
    if (is_resource(scope.tensor(results[i])) && scope.handles.contains(arguments[i])) {
      scope.handles[results[i]] = scope.handles[arguments[i]];
    }
  }
  const auto gives = std::ranges::count_if(
      results, [&](std::int64_t tensor) { return !scope.handles.contains(tensor); });
  ops::expect_count(inner.back().graph.outputs.size(), gives, "a subgraph's list of outputs");
  for (const int number : touched) inputs.push_back(current(scope, number));
  std::vector<Subgraph> graphs;
  for (Scope& each : inner) graphs.push_back(finish(each, touched));
  const Values next = add_node(scope, op, make(graphs), inputs, touched.size());
  for (std::size_t i = 0; const int number : touched) current(scope, number) = next[i++];
}

// The subgraph runs now, and what it assigns is where its variables start.
void GraphImporter::initialize(const Scope& caller, std::int64_t subgraph) {
  if (depth_ > 1) unsupported("it must be in the first subgraph");
  if (!initializers_.insert(subgraph).second) return;
  const std::size_t refused = refusals_.size();
  Scope scope = import_subgraph(subgraph, &caller);
  if (refusals_.size() > refused) unsupported("its subgraph has operators that nnc refuses");
  std::set<int> touched;
  for (const auto& [number, values] : scope.variables) {
    if (caller.variables.contains(number))
      unsupported("it must come before its variables are used");
    touched.insert(number);
  }
  scope.graph.outputs.clear();

  const Options options{.limits = limits_};
  BuildContext context{.options = options, .samples = Samples{}};
  Builder builder(context);
  Exprs before;
  for (const int number : touched)
    before.push_back(ops::initial_value(builder, variables_[number]));
  const Exprs after = builder.inline_graph(*finish(scope, touched), before);
  for (std::size_t i = 0; const int number : touched) {
    variables_[number].type = after[i].type();
    variables_[number].initial = builder.decide(after[i++]);
  }
}

// ---- Operators

void GraphImporter::import_operator(Scope& scope, const schema::Operator& op,
                                    BuiltinOperator code) {
  const Extents inputs = integers(op.inputs()), outputs = integers(op.outputs());
  const auto expect_counts = [&](std::size_t takes, std::size_t gives) {
    ops::expect_count(inputs.size(), takes, "the list of inputs");
    ops::expect_count(outputs.size(), gives, "the list of outputs");
  };
  switch (code) {
    case BuiltinOperator::VAR_HANDLE: {
      expect_counts(0, 1);
      const auto& options = required(op.builtin_options_as_VarHandleOptions());
      const std::string shared = text(options.shared_name());
      scope.handles[outputs[0]] = variable(quote(text(options.container())) + shared, shared);
      return;
    }
    case BuiltinOperator::READ_VARIABLE:
      expect_counts(1, 1);
      scope.tensors[outputs[0]] = resource(scope, inputs[0], outputs[0]);
      return;
    case BuiltinOperator::ASSIGN_VARIABLE:
      expect_counts(2, 0);
      resource(scope, inputs[0], inputs[1]) = value(scope, inputs[1]);
      return;
    case BuiltinOperator::CALL_ONCE:
      expect_counts(0, 0);
      return initialize(scope,
                        required(op.builtin_options_as_CallOnceOptions()).init_subgraph_index());
    case BuiltinOperator::IF: {
      const auto& options = required(op.builtin_options_as_IfOptions());
      return import_call(scope, op, {options.then_subgraph_index(), options.else_subgraph_index()},
                         1, [](const std::vector<Subgraph>& graphs) {
                           ops::expect_count(graphs[0]->outputs.size(), graphs[1]->outputs.size(),
                                             "a branch's list of outputs");
                           return Op(If{graphs[0], graphs[1]});
                         });
    }
    case BuiltinOperator::WHILE: {
      const auto& options = required(op.builtin_options_as_WhileOptions());
      return import_call(
          scope, op, {options.cond_subgraph_index(), options.body_subgraph_index()}, 0,
          [](const std::vector<Subgraph>& graphs) {
            const Values &given = graphs[0]->outputs, &taken = graphs[0]->inputs;
            if (given.empty() || given.size() > taken.size() + 1 ||
                !std::equal(given.rbegin(), given.rend() - 1, taken.rbegin())) {
              unsupported("its condition must give one value, and assign no variable");
            }
            return composite("WHILE", {{"condition", {}, graphs[0]}, {"body", {}, graphs[1]}},
                             [graphs](Builder&, const Exprs& in) {
                               return ops::while_loop(graphs[0], graphs[1], in);
                             });
          });
    }
    case BuiltinOperator::STABLEHLO_COMPOSITE: {
      const auto& options = required(op.builtin_options_2_as_StableHLOCompositeOptions());
      return import_call(scope, op, {options.decomposition_subgraph_index()}, 0,
                         [](const std::vector<Subgraph>& graphs) {
                           return composite("STABLEHLO_COMPOSITE",
                                            {{"decomposition", {}, graphs[0]}},
                                            [graphs](Builder& builder, const Exprs& in) {
                                              return builder.inline_graph(*graphs[0], in);
                                            });
                         });
    }
    case BuiltinOperator::CUSTOM:
      unsupported("{}", operator_name_.starts_with("Flex")
                            ? "Flex operators need TensorFlow, and are not supported"
                            : "custom operators are not supported");
    default: break;
  }
  const auto row = all_operators().find(code);
  if (row == all_operators().end()) unsupported("the operator is not supported");
  import_row(scope, op, row->second);
}

void GraphImporter::import_row(Scope& scope, const schema::Operator& op, const Operator& row) {
  const void* options = options_for(op, row.reader, *file_);
  const auto tensors_of = [&](const flatbuffers::Vector<int>* list, bool are_optional) {
    Tensors tensors;
    for (const std::int64_t index : integers(list)) {
      tensors.push_back(are_optional && index == -1 ? nullptr : &scope.tensor(index));
      if (!tensors.back()) continue;
      element_type(tensors.back()->type());
      file_->charge(sizeof(float) * scales_of(*tensors.back()).scales.size());
    }
    return tensors;
  };
  const Tensors inputs = tensors_of(op.inputs(), true), outputs = tensors_of(op.outputs(), false),
                intermediates = tensors_of(op.intermediates(), false);
  if (inputs.size() < row.inputs.first || inputs.size() > row.inputs.second || !inputs[0] ||
      outputs.empty()) {
    invalid("it cannot have {} inputs and {} outputs", inputs.size(), outputs.size());
  }

  Values values;
  std::vector<std::size_t> states;
  for (const std::int64_t tensor : integers(op.inputs())) {
    if (tensor != -1 && scope.tensor(tensor).is_variable() && !scope.tensors.contains(tensor))
      states.push_back(values.size());
    values.push_back(tensor == -1 ? nullptr : value(scope, tensor));
  }
  // The tensors and the options lie in the file, which the expansion keeps alive.
  const auto expand = [=, &row, file = file_](Builder& builder, const Exprs& in) {
    const Operation operation{builder, in, inputs, outputs, intermediates};
    Exprs results = row.apply(operation, options);
    for (const std::size_t input : states) {
      results.push_back(operation.updates.contains(input) ? operation.updates[input] : in[input]);
    }
    ops::expect_count(outputs.size() + states.size(), results.size(), "the list of outputs");
    return results;
  };
  const std::vector<Attribute> attributes = drawn(options, row.reader);
  if (!attributes.empty()) file_->charge(attributes[0].text.size());
  const Values next =
      add_node(scope, op, composite(operator_name_, attributes, expand), values, states.size());
  for (std::size_t i = 0; i < states.size(); ++i) {
    current(scope, variable_tensor(scope, op.inputs()->Get(states[i]))) = next[i];
  }
}

// Defines the operator's outputs, and gives the extra ones. A node is named after its first output.
GraphImporter::Values GraphImporter::add_node(Scope& scope, const schema::Operator& op,
                                              const Op& what, Values inputs,
                                              std::size_t extra_outputs) {
  Extents outputs = integers(op.outputs());
  std::erase_if(outputs, [&](std::int64_t tensor) { return scope.handles.contains(tensor); });
  const Origin origin{operator_name_, outputs.empty() ? "" : name(scope.tensor(outputs[0]))};
  const Values& made =
      scope.graph.add_node(what, std::move(inputs), outputs.size() + extra_outputs, {origin})
          ->outputs;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    made[i]->name = name(scope.tensor(outputs[i]));
    const bool is_state = scope.tensor(outputs[i]).is_variable();
    (is_state ? current(scope, variable_tensor(scope, outputs[i])) : scope.tensors[outputs[i]]) =
        made[i];
  }
  return {made.end() - static_cast<std::ptrdiff_t>(extra_outputs), made.end()};
}

void GraphImporter::refuse(Scope& scope, const schema::Operator& op, const std::string& message) {
  refusals_.insert(fmt::format("{}: {}", printable(operator_name_), message));
  Values inputs;
  for (const std::int64_t tensor : integers(op.inputs())) {
    if (scope.tensors.contains(tensor)) inputs.push_back(scope.tensors[tensor]);
  }
  const auto fail = [message](Builder&, const Exprs&) -> Exprs { unsupported("{}", message); };
  add_node(scope, op, composite(operator_name_, {}, fail), inputs, 0);
}

// ---- Tensors and variables

Value* GraphImporter::value(Scope& scope, std::int64_t index) {
  if (const auto known = scope.tensors.find(index); known != scope.tensors.end())
    return known->second;
  const schema::Tensor& tensor = scope.tensor(index);
  if (tensor.is_variable()) return current(scope, variable_tensor(scope, index));
  const std::string label = name(tensor);
  const std::string place = fmt::format("tensor {} {}", index, quote(label));
  const std::optional<Tensor> constant = about(place, [&] { return file_->constant(tensor); });
  if (!constant) invalid("{} has no data, and nothing before computes it", place);
  return scope.tensors[index] = scope.graph.add_constant(*constant, label);
}

std::string GraphImporter::name(const schema::Tensor& tensor) {
  file_->charge(count(tensor.name()));
  return text(tensor.name());
}

int GraphImporter::variable(const std::string& key, const std::string& name) {
  file_->charge(key.size() + name.size());
  const auto [known, is_new] = variable_numbers_.emplace(key, variables_.size());
  if (is_new) variables_.push_back({name.empty() ? "state" : name});
  return known->second;
}

// It starts as its data or, without any, as zero: for int8 that is its zero point.
int GraphImporter::variable_tensor(const Scope& scope, std::int64_t index) {
  const schema::Tensor& tensor = scope.tensor(index);
  const int number = variable(fmt::format("{} {}", scope.number, index), text(tensor.name()));
  if (!typed_.insert(number).second) return number;
  Variable& made = variables_[number];
  made.type = declared_type(tensor);
  made.initial = file_->constant(tensor);
  if (!made.initial && made.type.dtype == DType::int8 && is_quantized(tensor)) {
    made.initial = Tensor::scalar(DType::int8, static_cast<double>(coding_of(tensor).zero));
  }
  return number;
}

Value*& GraphImporter::current(Scope& scope, int variable) {
  auto& [on_entry, now] = scope.variables[variable];
  if (!on_entry) now = on_entry = scope.graph.add_value(variables_[variable].name);
  return now;
}

// `contents` is a tensor of the variable's type.
Value*& GraphImporter::resource(Scope& scope, std::int64_t handle, std::int64_t contents) {
  if (!scope.handles.contains(handle)) unsupported("its resource does not come from a VAR_HANDLE");
  const int number = scope.handles[handle];
  if (typed_.insert(number).second) variables_[number].type = declared_type(scope.tensor(contents));
  return current(scope, number);
}

}  // namespace nnc::tflite
