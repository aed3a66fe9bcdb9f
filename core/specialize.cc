// Copies an imported graph through a Builder, between ports that the options describe.
#include <algorithm>

#include "core/builder/random.h"
#include "core/input_binding.h"
#include "core/output_binding.h"
#include "core/pipeline.h"
#include "core/transforms/transforms.h"

namespace nnc {
namespace {

int port_number(const std::vector<Port>& ports, const std::string& name) {
  return static_cast<int>(std::ranges::find(ports, name, &Port::name) - ports.begin());
}

class Specializer {
 public:
  Specializer(const Model& model, const Options& options, Trace* trace)
      : model_(model),
        options_(options),
        context_{.options = options, .trace = trace, .keeps_quantized_weights = options.optimize} {
    // The model's names come first, and --dim means nnc's own symbols only by the others.
    SymbolNames& names = context_.symbol_names;
    for (const Declaration& input : model.inputs) names.enter(input.shape.value_or(Shape()));
    for (const auto& [input, shape] : options.shapes) names.enter(shape);
    for (const auto& bound : options.dims) {
      if (!names.contains(bound.first)) context_.dims.insert(bound);
    }
  }

  Graph run(const Feeds* feeds) {
    const BoundInputs bound = bind_inputs(model_, options_, feeds);
    Exprs inputs;
    for (const BoundInput& input : bound.inputs) inputs.push_back(add_input(input));
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (bound.inputs[i].context > 0) inputs[i] = prepend_context(bound.inputs[i], inputs[i]);
    }
    if (feeds) context_.samples = {samples_, bound.symbols};
    // A stream counts its own calls.
    if (!options_.stream) context_.run = [&] { return run_ ? *run_ : add_generator(feeds); };

    const std::vector<std::string> names = port_names();
    const Exprs results = builder_.inline_graph(model_.graph, inputs, find_tensors(model_, names));
    for (std::size_t i = 0; i < names.size(); ++i) add_output(names[i], results[i]);
    for (const auto& [input, output] : options_.states) pair_state(input, output);
    for (const auto& [name, next] : carried_) {
      add_output(name, next);
      pair_state(name, name);
    }
    if (!feeds) check_dim_names();
    return differentiate(builder_.finish(outputs_, std::move(signature_)), options_,
                         context_.samples);
  }

 private:
  Expr add_input(const BoundInput& input) {
    if (input.constant) return builder_.constant(*input.constant);
    const Exprs tensors = add_port(input.declaration->name, input.structure, input.types);
    const std::optional<Tensor>& stored = input.declaration->default_value;
    if (input.declaration->is_variable && stored && input.types == std::vector{type_of(*stored)} &&
        !is_state(*input.declaration, options_)) {
      signature_.inputs.back().default_value = stored;
    }
    samples_.insert(samples_.end(), input.samples.begin(), input.samples.end());
    if (input.structure == Structure::none) return builder_.none();
    if (input.structure == Structure::tensor) return tensors[0];
    return builder_.sequence(*input.declaration->dtype, tensors);
  }

  Exprs add_port(const std::string& name, Structure structure, const std::vector<Type>& types) {
    signature_.inputs.push_back(
        {name, structure, static_cast<int>(inputs_.size()), static_cast<int>(types.size())});
    Exprs tensors;
    for (const Type& type : types) {
      tensors.push_back(inputs_.emplace_back(builder_.input(name, type)));
    }
    return tensors;
  }

  // The context is state: the end of what the model saw last time.
  Expr prepend_context(const BoundInput& input, const Expr& frame) {
    std::string name = input.declaration->name + ".context";
    while (port_number(signature_.inputs, name) < std::ssize(signature_.inputs)) name += "_";
    Type type = frame.type();
    type.shape.back() = input.context;
    const Expr history = add_port(name, Structure::tensor, {type})[0];
    if (!input.samples.empty()) samples_.emplace_back(type.dtype, to_extents(type.shape));
    const Expr whole = concat({history, frame}, -1);
    carried_.emplace_back(name, slice(whole, -1, frame.dim(-1), input.context));
    return whole;
  }

  // Only a model that draws gets this state, after all others, so that theirs keep their places.
  Dim add_generator(const Feeds* feeds) {
    const std::string name = Signature::kGeneratorState;
    if (port_number(signature_.inputs, name) < std::ssize(signature_.inputs)) {
      unsupported("an input is named {}, as the state of the random operators is", quote(name));
    }
    const Expr runs = add_port(name, Structure::tensor, {{DType::int64, {}}})[0];
    if (feeds) {
      context_.samples->inputs.push_back(feeds->contains(name) ? feeds->at(name).tensor()
                                                               : Tensor(DType::int64, {}));
    }
    run_ = measure_run(runs);
    carried_.emplace_back(name, builder_.dim_scalar(*run_ + 1));
    return *run_;
  }

  std::vector<std::string> port_names() const {
    std::vector<std::string> names = output_names(model_, options_);
    for (const auto& [input, output] : options_.states) {
      if (std::ranges::find(names, output) == names.end()) names.push_back(output);
    }
    return names;
  }

  void add_output(const std::string& name, const Expr& result) {
    Exprs tensors;
    if (result.structure() == Structure::tensor) tensors = {result};
    if (result.structure() == Structure::sequence) tensors = result.elements();
    signature_.outputs.push_back({name, result.structure(), static_cast<int>(outputs_.size()),
                                  static_cast<int>(tensors.size())});
    outputs_.insert(outputs_.end(), tensors.begin(), tensors.end());
  }

  void pair_state(const std::string& input, const std::string& output) {
    const StatePair pair{port_number(signature_.inputs, input),
                         port_number(signature_.outputs, output)};
    const Port& from = signature_.outputs[pair.output];
    const Port& to = signature_.inputs[pair.input];
    if (signature_.is_state_input(pair.input)) invalid("the state {} is fed twice", quote(input));
    if (from.structure != Structure::tensor || to.structure != Structure::tensor) {
      unsupported("the state {} must be a tensor, and so must {}", quote(input), quote(output));
    }
    const Type& before = inputs_[to.first].type();
    Expr& after = outputs_[from.first];
    if (!is_constant(before.shape)) {
      undecided("state needs a fixed shape, but {} is {}; add --shape {}=...", quote(input), before,
                printable(input));
    }
    if (after.dtype() != before.dtype || after.shape().size() != before.shape.size() ||
        (is_constant(after.shape()) && after.type() != before)) {
      invalid("the state {} is {}, but {}, which feeds it, is {}", quote(input), before,
              quote(output), after.type());
    }
    for (int axis = 0; axis < after.rank(); ++axis) {
      builder_.require_equal(after.dim(axis), before.shape[axis],
                             fmt::format("dimension {} of the state {}", axis, quote(output)));
    }
    after = reshape(after, before.shape);
    signature_.states.push_back(pair);
  }

  // A misspelled --dim would otherwise pass in silence.
  void check_dim_names() {
    for (const auto& [name, range] : context_.dims) {
      if (context_.symbol_names.contains(name)) continue;
      const std::string names = context_.symbol_names.list();
      invalid("there is no dimension {}; the model has{}", quote(name),
              names.empty() ? " none that is symbolic" : names);
    }
  }

  const Model& model_;
  const Options& options_;
  BuildContext context_;
  Builder builder_{context_};
  Signature signature_;
  Exprs inputs_;
  Exprs outputs_;
  std::vector<Tensor> samples_;
  std::vector<std::pair<std::string, Expr>> carried_;  // added state's names and next values
  std::optional<Dim> run_;
};

}  // namespace

Graph specialize(const Model& model, const Options& options, const Feeds* feeds, Trace* trace) {
  Graph graph = Specializer(model, options, trace).run(feeds);
  return options.stream ? make_streaming(graph, *options.stream, options) : std::move(graph);
}

}  // namespace nnc
