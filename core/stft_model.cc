#include "core/stft_model.h"

#include <algorithm>

#include "core/input_binding.h"
#include "core/transforms/stft.h"

namespace nnc {
namespace {

std::string spectrum_name(const std::string& port) { return port + ".spectrum"; }

void move_range(Ranges& ranges, const std::string& from, const std::string& to) {
  auto moved = ranges.tensors.extract(from);
  ranges.tensors.erase(to);
  if (moved) ranges.tensors[to] = moved.mapped();
}

void check_stft_options(const Options& options) {
  const Options::Stft& stft = options.stft.value();
  // Any guess would run, and only sound worse.
  if (stft.hop == 0 || !stft.window) {
    invalid("it needs the --hop and --window that the model was trained with");
  }
  if (options.stream) unsupported("it takes a model of one frame, and so no --stream");
  if (!options.gradients.of.empty()) unsupported("it does not combine with --grad");
  check_invertible(stft);
}

std::string quoted_names(const std::vector<Declaration>& ports, const std::vector<int>& numbers) {
  return join(numbers, ", ", [&](int number) { return quote(ports[number].name); });
}

int find_spectrum_input(const Model& model, const Options& options) {
  const std::int64_t bins = options.stft->bins();
  std::vector<int> found;
  for (int number = 0; number < std::ssize(model.inputs); ++number) {
    const Declaration input = as_fed(model.inputs[number], options);
    const bool is_fed =
        !is_state(input, options) && !input.default_value && !options.frozen.contains(input.name);
    const bool is_floats = input.structure == Structure::tensor && is_float(*input.dtype);
    if (is_fed && is_floats && input.shape && spectrum_layout(*input.shape, bins)) {
      found.push_back(number);
    }
  }
  if (found.empty()) {
    unsupported(
        "no input takes one frame of {} bins as floats: magnitudes, or real and imaginary parts on "
        "an axis of 2; {}",
        bins, list_inputs(model));
  }
  if (found.size() > 1) {
    unsupported("it feeds one input, but each of {} has {} bins and is no --state",
                quoted_names(model.inputs, found), bins);
  }
  return found[0];
}

// Declared shapes are only hints, so they are asked only to choose among several.
int find_spectrum_output(const Model& model, const Options& options) {
  std::vector<int> all, found;
  for (int number = 0; number < std::ssize(model.outputs); ++number) {
    const Declaration& output = model.outputs[number];
    const auto is_fed_by_it = [&](const auto& state) { return state.second == output.name; };
    if (std::ranges::any_of(options.states, is_fed_by_it)) continue;
    all.push_back(number);
    if (output.shape && spectrum_layout(*output.shape, options.stft->bins())) {
      found.push_back(number);
    }
  }
  if (all.size() == 1) return all[0];
  if (found.size() == 1) return found[0];
  unsupported("it needs one output of {} bins that is no --state, but finds {} among {}",
              options.stft->bins(), found.size(), quoted_names(model.outputs, all));
}

// What the spectrum's input leaves open, such as a batch or a number of frames, is 1.
Type take_spectrum_type(const Model& model, const Declaration& input, Options& options) {
  if (options.contexts.contains(input.name)) unsupported("it does not combine with --context");
  Type type{*input.dtype, *as_fed(input, options).shape};
  std::ranges::replace_if(type.shape, std::not_fn(&Dim::is_constant), Dim(1));

  const auto pinned = options.shapes.extract(input.name);
  SymbolNames own, others;
  own.enter(pinned ? pinned.mapped() : *input.shape);
  for (const auto& [name, shape] : options.shapes) others.enter(shape);
  for (const Declaration& other : model.inputs) {
    if (&other != &input) others.enter(other.shape.value_or(Shape()));
  }
  std::erase_if(options.dims, [&](const auto& bound) {
    return own.contains(bound.first) && !others.contains(bound.first);
  });
  return type;
}

// Gives a value that takes a port's place and name, and declares the port as samples.
Value* samples_in_place_of(Value*& port, Declaration& declaration, Graph& graph, std::int64_t hop) {
  declaration = {.name = declaration.name,
                 .dtype = DType::float32,
                 .shape = Shape{hop},
                 .alias = declaration.alias};
  port->name = spectrum_name(declaration.name);
  return port = graph.add_value(declaration.name);
}

// Gives a new variable's value from the call before, and for the next.
std::pair<Value*, Value*> add_carried_samples(Model& model, const std::string& name,
                                              std::int64_t count) {
  model.variables.push_back({name, {DType::float32, {count}}});
  return {model.graph.inputs.emplace_back(model.graph.add_value(name)),
          model.graph.outputs.emplace_back(model.graph.add_value())};
}

Node* add_composite(Graph& graph, const std::string& name, const std::vector<Value*>& inputs,
                    const std::vector<Value*>& outputs, Composite::Expansion expand) {
  const Composite op{name, {}, std::make_shared<const Composite::Expansion>(std::move(expand))};
  Node* node = graph.add_node(op, inputs, 0, {{name, "--stft"}});
  node->outputs = outputs;
  for (Value* output : outputs) output->producer = node;
  return node;
}

}  // namespace

Model with_stft(const Model& original, Options& options) {
  check_stft_options(options);
  const int input = find_spectrum_input(original, options);
  const int output = find_spectrum_output(original, options);
  const Type type = take_spectrum_type(original, original.inputs[input], options);
  Options::Stft& stft = options.stft.value();
  stft.input = original.inputs[input].name;
  stft.output = original.outputs[output].name;
  if (options.ranges) {
    Ranges ranges = *options.ranges;
    for (const std::string& port : {stft.input, stft.output})
      move_range(ranges, port, spectrum_name(port));
    options.ranges = std::make_shared<const Ranges>(std::move(ranges));
  }

  Model model = original;
  Graph& graph = model.graph;
  Value* const features = graph.inputs[input];
  Value* const result = graph.outputs[output];
  Value* const spectrum = graph.add_value();
  Value* const in = samples_in_place_of(graph.inputs[input], model.inputs[input], graph, stft.hop);
  Value* const out =
      samples_in_place_of(graph.outputs[output], model.outputs[output], graph, stft.hop);
  const auto [history, next_history] = add_carried_samples(model, "stft.history", stft.delay());
  const auto [overlap, next_overlap] = add_carried_samples(model, "stft.overlap", stft.delay());

  graph.move_to_front(add_composite(graph, "Analysis", {in, history},
                                    {features, spectrum, next_history},
                                    [stft, type](Builder&, const Exprs& x) -> Exprs {
                                      const Analysis made = analyze(x[0], x[1], type, stft);
                                      return {made.features, made.spectrum, made.history};
                                    }));
  add_composite(graph, "Synthesis", {result, spectrum, overlap}, {out, next_overlap},
                [stft](Builder&, const Exprs& x) -> Exprs {
                  const Synthesis made = synthesize(x[0], x[1], x[2], stft);
                  return {made.samples, made.overlap};
                });
  graph.count_uses();
  return model;
}

Ranges without_stft(Ranges ranges, const Options::Stft& stft) {
  for (const std::string& port : {stft.input, stft.output})
    move_range(ranges, spectrum_name(port), port);
  return ranges;
}

}  // namespace nnc
