#include "importers/tflite/graph_importer.h"

#include <flatbuffers/minireflect.h>

#include <algorithm>
#include <list>

#include "core/ops/while_loop.h"
#include "importers/variables.h"

namespace nnc::tflite {
namespace {

using Values = std::vector<Value*>;
using Subgraphs = std::vector<Subgraph>;

template <class Options>
const Options& required(const Options* options) {
  if (!options) invalid("it has no options");
  return *options;
}

Op composite(std::string name, std::vector<Attribute> attributes, Composite::Expansion expansion) {
  return Composite{std::move(name), std::move(attributes),
                   std::make_shared<const Composite::Expansion>(std::move(expansion))};
}

Op make_if(const Subgraphs& graphs) { return If{graphs[0], graphs[1]}; }

Op make_while(const Subgraphs& graphs) {
  return composite(
      "WHILE", {{"condition", {}, graphs[0]}, {"body", {}, graphs[1]}},
      [=](Builder&, const Exprs& in) { return ops::while_loop(graphs[0], graphs[1], in); });
}

Op make_call(const Subgraphs& graphs) {
  return composite(
      "STABLEHLO_COMPOSITE", {{"decomposition", {}, graphs[0]}},
      [=](Builder& builder, const Exprs& in) { return builder.inline_graph(*graphs[0], in); });
}

// What the subgraphs of a model share.
struct Shared {
  std::shared_ptr<File> file;
  Limits limits;
  importer::Variables variables{};
  std::set<std::string> refusals{};
  std::set<std::int64_t> initializers{};  // that have run
  std::int64_t nodes = 0;
};

class SubgraphImporter : public importer::GraphWithVariables {
 public:
  // `arguments` are tensors of the caller.
  SubgraphImporter(Shared& shared, std::int64_t number, const SubgraphImporter* caller = nullptr,
                   const Extents& arguments = {})
      : shared_(shared),
        file_(*shared.file),
        source_(entry(file_.model().subgraphs(), number, "subgraph")),
        number_(number),
        depth_(caller ? caller->depth_ + 1 : 0) {
    constexpr std::int64_t kDeepest = 490;  // whatever the limits say, since each level takes stack
    if (depth_ > std::min(shared.limits.max_nesting, kDeepest)) {
      over_limit("subgraphs nest more than {} deep, or call themselves; see --max-nesting",
                 depth_ - 1);
    }
    const Extents inputs = file_.list(source_.inputs()), outputs = file_.list(source_.outputs());
    if (caller) ops::expect_count(inputs.size(), arguments.size(), "a subgraph's list of inputs");
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (caller && caller->handles_.contains(arguments[i])) {
        handles_[inputs[i]] = caller->handles_.at(arguments[i]);
      } else {
        graph.inputs.push_back(values_[inputs[i]] = graph.add_value(name(inputs[i])));
      }
    }
    for (std::size_t i = 0; i < count(source_.operators()); ++i) import_or_refuse(i);
    // A resource passes through a subgraph only in its own place.
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const bool passes =
          handles_.contains(outputs[i]) && i < inputs.size() && outputs[i] == inputs[i];
      if (!passes) graph.outputs.push_back(value(outputs[i]));
    }
  }

 private:
  void import_or_refuse(std::size_t index) {
    const schema::Operator& op = *source_.operators()->Get(index);
    const schema::OperatorCode& code =
        entry(file_.model().operator_codes(), op.opcode_index(), "operator code");
    // Codes up to 127 were once a byte.
    code_ = std::max(code.builtin_code(), schema::BuiltinOperator{code.deprecated_builtin_code()});
    name_ = code_ == schema::BuiltinOperator::CUSTOM ? file_.text(code.custom_code())
                                                     : schema::EnumNameBuiltinOperator(code_);
    if (name_.empty()) name_ = fmt::format("operator {}", static_cast<int>(code_));
    inputs_ = file_.list(op.inputs());
    outputs_ = file_.list(op.outputs());
    if (++shared_.nodes > shared_.limits.max_nodes) {
      over_limit("the model has more than {} nodes; see --max-nodes", shared_.limits.max_nodes);
    }
    try {
      import_operator(op);
    } catch (const Error& error) {
      if (error.kind() == Error::Kind::limit) throw;
      if (error.kind() != Error::Kind::unsupported) {
        throw error.within(
            fmt::format("operator {} of subgraph {}, {}", index, number_, printable(name_)));
      }
      shared_.refusals.insert(fmt::format("{}: {}", printable(name_), error.what()));
      Values known;
      for (const std::int64_t input : inputs_)
        known.push_back(values_.contains(input) ? values_[input] : nullptr);
      add(composite(name_, {}, [error](Builder&, const Exprs&) -> Exprs { throw error; }), known);
    }
  }

  void import_operator(const schema::Operator& op) {
    using enum schema::BuiltinOperator;
    if (code_ == VAR_HANDLE && outputs_.size() == 1) {
      handles_[outputs_[0]] = &required(op.builtin_options_as_VarHandleOptions());
    } else if (code_ == READ_VARIABLE && inputs_.size() == 1 && outputs_.size() == 1) {
      values_[outputs_[0]] = resource(inputs_[0], outputs_[0]);
    } else if (code_ == ASSIGN_VARIABLE && inputs_.size() == 2) {
      resource(inputs_[0], inputs_[1]) = value(inputs_[1]);
    } else if (code_ == CALL_ONCE) {
      initialize(required(op.builtin_options_as_CallOnceOptions()).init_subgraph_index());
    } else if (code_ == IF && !inputs_.empty()) {
      const auto& o = required(op.builtin_options_as_IfOptions());
      import_call({o.then_subgraph_index(), o.else_subgraph_index()}, make_if);
    } else if (code_ == WHILE) {
      const auto& o = required(op.builtin_options_as_WhileOptions());
      import_call({o.cond_subgraph_index(), o.body_subgraph_index()}, make_while);
    } else if (code_ == STABLEHLO_COMPOSITE) {
      const auto& o = required(op.builtin_options_2_as_StableHLOCompositeOptions());
      import_call({o.decomposition_subgraph_index()}, make_call);
    } else if (all_operators().contains(code_)) {
      import_row(op, all_operators().at(code_));
    } else {
      unsupported("{}", code_ != CUSTOM ? "the operator is not supported"
                        : name_.starts_with("Flex")
                            ? "Flex operators need TensorFlow, and are not supported"
                            : "custom operators are not supported");
    }
  }

  void import_call(const Extents& numbers, Op (*make)(const Subgraphs&)) {
    const Extents arguments(inputs_.begin() + (make == make_if ? 1 : 0), inputs_.end());
    std::list<SubgraphImporter> callees;
    importer::VariableKeys keys;
    for (const std::int64_t number : numbers)
      keys.merge(callees.emplace_back(shared_, number, this, arguments).touched());
    Values inputs;
    for (const std::int64_t input : inputs_) {
      if (!handles_.contains(input)) inputs.push_back(value(input));
    }
    for (const std::string& key : keys) inputs.push_back(current(file_.charged(key)));
    for (std::size_t i = 0; i < std::min(outputs_.size(), arguments.size()); ++i) {
      const bool is_resource = tensor(outputs_[i]).type() == schema::TensorType::RESOURCE;
      if (is_resource && handles_.contains(arguments[i]))
        handles_[outputs_[i]] = handles_[arguments[i]];
    }
    std::erase_if(outputs_, [&](std::int64_t output) { return handles_.contains(output); });
    Subgraphs graphs;
    for (SubgraphImporter& callee : callees) {
      const bool is_condition = make == make_while && graphs.empty();
      ops::expect_count(callee.graph.outputs.size(), is_condition ? 1 : outputs_.size(),
                        "a subgraph's list of outputs");
      graphs.push_back(callee.finish(keys));
    }
    add(make(graphs), inputs, {keys.begin(), keys.end()});
  }

  void initialize(std::int64_t number) {
    if (!shared_.initializers.insert(number).second) return;
    SubgraphImporter callee(shared_, number, this);
    const auto is_used = [&](const std::string& key) { return touches(key); };
    if (depth_ > 0 || std::ranges::any_of(callee.touched(), is_used)) {
      unsupported("it must be in the first subgraph, before its variables are used");
    }
    callee.finish_as_initializer(shared_.variables, shared_.limits);
  }

  Tensors tensors(const Extents& indices, bool are_optional = false) {
    Tensors found;
    for (const std::int64_t index : indices) {
      found.push_back(are_optional && index == -1 ? nullptr : &tensor(index));
      if (found.back()) file_.charge(sizeof(float) * scales_of(*found.back()).scales.size());
    }
    return found;
  }

  void import_row(const schema::Operator& op, const Operator& row) {
    const void* options = file_.options(op, row.reader.options, row.reader.fields);
    const Tensors in = tensors(inputs_, true), out = tensors(outputs_),
                  between = tensors(file_.list(op.intermediates()));
    if (in.size() < row.inputs.first || in.size() > row.inputs.second || !in[0] || out.empty()) {
      invalid("it cannot have {} inputs and {} outputs", in.size(), out.size());
    }
    // An SVDF lays its memory out in its own way.
    const bool has_memory = code_ == schema::BuiltinOperator::SVDF;
    if (has_memory &&
        (!in.back() || !in.back()->is_variable() || values_.contains(inputs_.back()) ||
         shared_.variables.contains(key_of(inputs_.back())))) {
      unsupported("its state must be a variable of its own");
    }
    Values inputs;
    std::vector<std::size_t> states;
    std::vector<std::string> keys;
    for (std::size_t i = 0; i < in.size(); ++i) {
      inputs.push_back(in[i] ? value(inputs_[i]) : nullptr);
      if (!in[i] || values_.contains(inputs_[i])) continue;
      states.push_back(i);
      keys.push_back(variable_tensor(inputs_[i]));
    }
    if (has_memory) memories_.insert(inputs_.back());
    // The tensors and the options lie in the file, which this keeps alive.
    const auto expand = [=, &row, file = shared_.file](Builder& builder, const Exprs& given) {
      const Operation operation{builder, given, in, out, between};
      Exprs results = row.apply(operation, options);
      ops::expect_count(out.size(), results.size(), "the list of outputs");
      for (const std::size_t i : states)
        results.push_back(operation.updates.emplace(i, given[i]).first->second);
      return results;
    };
    flatbuffers::ToStringVisitor drawn(" ");
    if (row.reader.fields)
      IterateObject(static_cast<const std::uint8_t*>(options), row.reader.fields, &drawn);
    add(composite(
            name_,
            std::vector<Attribute>(drawn.s.empty() ? 0 : 1, {"options", file_.charged(drawn.s)}),
            expand),
        inputs, keys);
  }

  // A node is named after its first output.
  void add(const Op& op, const Values& inputs, const std::vector<std::string>& keys = {}) {
    const Values made = add_node(op, inputs, outputs_.size(),
                                 {name_, outputs_.empty() ? "" : name(outputs_[0])}, keys);
    for (std::size_t i = 0; const std::int64_t output : outputs_) {
      made[i]->name = name(output);
      (tensor(output).is_variable() ? current(variable_tensor(output)) : values_[output]) = made[i];
      ++i;
    }
  }

  // ---- Tensors and variables

  const schema::Tensor& tensor(std::int64_t index) const {
    return entry(source_.tensors(), index, "tensor");
  }
  std::string name(std::int64_t index) { return file_.text(tensor(index).name()); }

  Value* value(std::int64_t index) {
    if (values_.contains(index)) return values_[index];
    if (tensor(index).is_variable()) return current(variable_tensor(index));
    const std::string place = fmt::format("tensor {} {}", index, quote(name(index)));
    const std::optional<Tensor> constant =
        about(place, [&] { return file_.constant(tensor(index)); });
    if (!constant) invalid("{} has no data, and nothing before computes it", place);
    return values_[index] = graph.add_constant(*constant, name(index));
  }

  std::string key_of(std::int64_t index) const { return fmt::format("{} {:10}", number_, index); }

  // Gives its key. It starts as zero, which for int8 is its zero point.
  std::string variable_tensor(std::int64_t index) {
    if (memories_.contains(index)) unsupported("it uses the state of an SVDF");
    std::string key = key_of(index);
    if (shared_.variables.contains(key)) return key;
    Variable made{name(index), declared_type(tensor(index))};
    const Extents zeros = scales_of(tensor(index)).zeros;
    if (made.type.dtype == DType::int8 && !zeros.empty()) {
      made.initial = Tensor::from_integers(DType::int8, {}, {zeros.data(), 1});
    }
    return shared_.variables.emplace(key, made).first->first;
  }

  // `contents` is a tensor of the variable's type.
  Value*& resource(std::int64_t handle, std::int64_t contents) {
    if (!handles_.contains(handle)) unsupported("its resource does not come from a VAR_HANDLE");
    const std::string shared_name = file_.text(handles_[handle]->shared_name());
    const std::string key = quote(file_.text(handles_[handle]->container())) + shared_name;
    shared_.variables.emplace(key, Variable{shared_name, declared_type(tensor(contents))});
    return current(key);
  }

  Shared& shared_;
  File& file_;
  const schema::SubGraph& source_;
  const std::int64_t number_, depth_;
  std::map<std::int64_t, Value*> values_;  // of the tensors that are no variables
  std::map<std::int64_t, const schema::VarHandleOptions*> handles_;
  std::set<std::int64_t> memories_;

  // Of the operator that is being imported.
  schema::BuiltinOperator code_{};
  std::string name_;
  Extents inputs_, outputs_;
};

}  // namespace

std::vector<schema::BuiltinOperator> structural_operators() {
  using enum schema::BuiltinOperator;
  return {ASSIGN_VARIABLE, CALL_ONCE, IF, READ_VARIABLE, STABLEHLO_COMPOSITE, VAR_HANDLE, WHILE};
}

void import_graph(const std::shared_ptr<File>& file, const Limits& limits, Model& model) {
  Shared shared{file, limits};
  SubgraphImporter(shared, 0).finish_as_main(shared.variables, model);
  model.unsupported.assign(shared.refusals.begin(), shared.refusals.end());
}

}  // namespace nnc::tflite
