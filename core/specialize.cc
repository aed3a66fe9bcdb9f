// Copies an imported graph through a Builder, between ports that the options describe.
#include <algorithm>
#include <set>

#include "core/builder/random.h"
#include "core/growing_state.h"
#include "core/input_binding.h"
#include "core/lowering/emitter.h"
#include "core/ops/variables.h"
#include "core/output_binding.h"
#include "core/pipeline.h"
#include "core/transforms/transforms.h"

namespace nnc {
namespace {

int port_number(const std::vector<Port>& ports, const std::string& name) {
  return static_cast<int>(std::ranges::find(ports, name, &Port::name) - ports.begin());
}

// State that is no input or output of the model. Its ports come after those.
struct HiddenState {
  std::string name;
  int input_port;
  Expr next{};
};

// A merged decoder gives a constant with a batch of 0 for the state that its branch leaves alone.
bool means_no_change(const Expr& next, const Expr& state) {
  return next.constant() && next.dtype() == state.dtype() && next.rank() == state.rank() &&
         next.rank() > 0 && next.dim(0) == 0 && provably_lt(0, state.dim(0));
}

class Specializer {
 public:
  Specializer(const Model& model, const Options& options, Trace* trace)
      : model_(model), options_(options), context_{.options = options, .trace = trace} {
    // The model's names come first, and --dim means nnc's own symbols only by the others.
    SymbolNames& names = context_.symbol_names;
    for (const Declaration& input : model.inputs) names.enter(input.shape.value_or(Shape()));
    for (const auto& [input, shape] : options.shapes) names.enter(shape);
    for (const auto& bound : options.dims) {
      if (!names.contains(bound.first)) context_.dims.insert(bound);
    }
  }

  Graph run(const Feeds* feeds, const Target* target, SeenSizes* seen,
            const Followers& followers = {}) {
    BoundInputs bound = bind_inputs(model_, options_, feeds);
    if (target && target->grows) generalize(bound, seen->inputs);
    has_samples_ = feeds != nullptr;
    GrowingState growing(builder_, bound, has_samples_, followers);
    for (const Declaration& input : model_.inputs) port_names_.insert(input.name);
    const std::vector<std::string> names = port_names();
    port_names_.insert(names.begin(), names.end());
    Exprs inputs;
    for (const BoundInput& input : bound.inputs) inputs.push_back(add_input(input));
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (bound.inputs[i].context > 0) inputs[i] = prepend_context(bound.inputs[i], inputs[i]);
    }
    const std::size_t first_length = hidden_.size();
    for (GrowingState::Length& length : growing.lengths()) add_length(length);
    growing.show(inputs);
    const std::size_t first_variable = hidden_.size();
    std::ranges::copy(add_variables(), std::back_inserter(inputs));
    if (feeds) context_.samples = {samples_, bound.symbols, target, seen};
    // A stream counts its own calls.
    if (!options_.stream) context_.run = [&] { return run_ ? *run_ : add_generator(feeds); };

    std::vector<Value*> wanted = find_tensors(model_, names);
    const std::vector<Value*>& all = model_.graph.outputs;
    wanted.insert(wanted.end(), all.end() - std::ssize(model_.variables), all.end());
    const Exprs results = builder_.inline_graph(model_.graph, inputs, wanted);
    for (std::size_t i = 0; i < model_.variables.size(); ++i) {
      hidden_[first_variable + i].next = results[names.size() + i];
    }
    for (std::size_t i = 0; i < names.size(); ++i) add_output(names[i], results[i]);
    pair_named_states(bound, inputs, growing);
    for (std::size_t i = first_length; const GrowingState::Length& length : growing.lengths()) {
      hidden_[i++].next = builder_.dim_scalar(*length.next);
    }
    for (const auto& [name, port, next] : hidden_) {
      add_output(name, next);
      pair_state({port, static_cast<int>(signature_.outputs.size()) - 1});
    }
    for (Growth& growth : signature_.growths) {
      growth.length = *std::ranges::find(signature_.states, growth.length.input, &StatePair::input);
    }
    if (!feeds) check_dim_names();
    if (options_.stft) signature_.stft_delay = options_.stft->delay();
    return differentiate(builder_.finish(outputs_, std::move(signature_)), options_,
                         context_.samples);
  }

 private:
  // Sizes that the options bound are symbols already.
  void generalize(BoundInputs& bound, const std::map<std::string, Shape>& general) {
    for (BoundInput& input : bound.inputs) {
      const auto sizes = general.find(input.declaration->name);
      if (sizes == general.end()) continue;
      context_.symbol_names.enter(sizes->second);
      for (std::size_t axis = 0; Dim & dim : input.types.at(0).shape) {
        const Dim& size = sizes->second.at(axis++);
        if (!dim.is_constant() || size.is_constant()) continue;
        const Symbol symbol = size.symbols().front();
        bound.symbols[symbol.name] = (dim - (size - Dim(symbol))).value();
        dim = size;
      }
    }
  }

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

  // It starts at zero. Gives its value from the run before.
  Expr add_hidden_state(std::string name, const Type& type) {
    while (!port_names_.insert(name).second) name += fmt::format("_{}", hidden_.size());
    hidden_.push_back({name, static_cast<int>(signature_.inputs.size())});
    builder_.full(type.dtype, type.shape, 0);  // refuses a size past the limit, and takes no memory
    if (has_samples_) samples_.emplace_back(type.dtype, to_extents(type.shape));
    return add_port(name, Structure::tensor, {type})[0];
  }

  // The context is state: the end of what the model saw last time.
  Expr prepend_context(const BoundInput& input, const Expr& frame) {
    Type type = frame.type();
    type.shape.back() = input.context;
    const Expr whole =
        concat({add_hidden_state(input.declaration->name + ".context", type), frame}, -1);
    hidden_.back().next = slice(whole, -1, frame.dim(-1), input.context);
    return whole;
  }

  void add_length(GrowingState::Length& length) {
    length.stored = add_hidden_state(length.symbol.name + ".length", {DType::int64, {}});
    length.port = hidden_.back().input_port;
    if (has_samples_)
      samples_.back() = Tensor::from_integers(DType::int64, {}, {&length.sample, 1});
  }

  Exprs add_variables() {
    Exprs stored;
    for (const Variable& variable : model_.variables) {
      stored.push_back(
          add_hidden_state(variable.name.empty() ? "state" : variable.name, variable.type));
    }
    const auto starts_at_zero = [&](const Variable& v) { return ops::starts_at_zero(v, options_); };
    if (std::ranges::all_of(model_.variables, starts_at_zero)) return stored;
    const Expr has_run = add_hidden_state("has_run", {DType::boolean, {}});
    hidden_.back().next = builder_.scalar(DType::boolean, 1);
    return ops::stored_or_initial(model_.variables, stored, has_run);
  }

  // Only a model that draws gets this state, after all others, so that theirs keep their places.
  Dim add_generator(const Feeds* feeds) {
    const std::string name = Signature::kGeneratorState;
    if (port_number(signature_.inputs, name) < std::ssize(signature_.inputs)) {
      unsupported("an input is named {}, as the state of the random operators is", quote(name));
    }
    port_names_.erase(name);  // an output may have it
    run_ = measure_run(add_hidden_state(name, {DType::int64, {}}));
    if (feeds) {
      context_.samples->inputs.push_back(feeds->contains(name) ? feeds->at(name).tensor()
                                                               : Tensor(DType::int64, {}));
    }
    hidden_.back().next = builder_.dim_scalar(*run_ + 1);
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

  void pair_named_states(const BoundInputs& bound, const Exprs& inputs, GrowingState& growing) {
    for (const auto& [input, output] : options_.states) {
      StatePair pair{port_number(signature_.inputs, input),
                     port_number(signature_.outputs, output)};
      check_ports(pair);
      const auto number = &find_input(model_, input) - model_.inputs.data();
      Expr& given = outputs_[signature_.outputs[pair.output].first];
      if (means_no_change(given, inputs[number])) given = inputs[number];
      const Expr next = given;
      if (!growing.grows(input)) {
        refuse_unbounded_growth(bound.inputs[number], output, next.type(), options_);
        pair_state(pair);
        continue;
      }
      // Its port is its memory, which no other state can share.
      const auto is_fed_by_it = [&name = output](const auto& state) {
        return state.second == name;
      };
      if (std::ranges::count_if(options_.states, is_fed_by_it) > 1) {
        pair.output = static_cast<int>(signature_.outputs.size());
        add_output(output, next);
      }
      outputs_[signature_.outputs[pair.output].first] = growing.follow(input, output, next);
      signature_.states.push_back(pair);
      signature_.growths.push_back(growing.growth(input, pair));
    }
  }

  void check_ports(const StatePair& pair) const {
    const Port& from = signature_.outputs[pair.output];
    const Port& to = signature_.inputs[pair.input];
    if (signature_.is_state_input(pair.input)) invalid("the state {} is fed twice", quote(to.name));
    if (from.structure != Structure::tensor || to.structure != Structure::tensor) {
      unsupported("the state {} must be a tensor, and so must {}", quote(to.name),
                  quote(from.name));
    }
  }

  void pair_state(const StatePair& pair) {
    const Port& from = signature_.outputs[pair.output];
    const Port& to = signature_.inputs[pair.input];
    const std::string &input = to.name, &output = from.name;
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
  bool has_samples_ = false;
  std::vector<Tensor> samples_;
  std::vector<HiddenState> hidden_;
  std::set<std::string> port_names_;
  std::optional<Dim> run_;
};

// A symbol that the caller's inputs set and no run changes, such as a batch from 0 up, only looked
// as if it grew. Gives the options under which it does not.
std::optional<Options> without_false_growth(const Graph& graph, const Options& options) {
  for (const Growth& growth : graph.signature.growths) {
    const Dim length(growth.symbol);
    const Value* next = graph.outputs[graph.signature.outputs[growth.tensor.output].first];
    const auto sets_it = [&](const Value* input) {
      return std::ranges::count(input->type.shape, length) > 0;
    };
    if (next->type.shape[growth.axis] == length && std::ranges::any_of(graph.inputs, sets_it)) {
      Options fixed = options;
      fixed.dims.at(growth.symbol.name).min = 1;
      return fixed;
    }
  }
  return std::nullopt;
}

Graph specialize_with(const Model& model, const Options& options, const Feeds* feeds, Trace* trace,
                      const Target* target, SeenSizes* seen) {
  Graph graph = Specializer(model, options, trace).run(feeds, target, seen);
  if (const std::optional<Options> fixed = without_false_growth(graph, options)) {
    return specialize_with(model, *fixed, feeds, trace, target, seen);
  }
  const Followers followers = feeds ? Followers() : find_followers(graph, model);
  if (!followers.empty()) {
    graph = Graph();  // and with it what was folded
    graph = Specializer(model, options, trace).run(feeds, target, seen, followers);
  }
  return options.stream ? make_streaming(graph, *options.stream, options) : std::move(graph);
}

}  // namespace

Graph specialize(const Model& model, const Options& options, const Feeds* feeds, Trace* trace) {
  return specialize_with(model, options, feeds, trace, nullptr, nullptr);
}

Graph specialize(const Model& model, const Target& target, const Feeds& feeds, SeenSizes& seen) {
  return specialize_with(model, target.options, &feeds, nullptr, &target, &seen);
}

}  // namespace nnc
