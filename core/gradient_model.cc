#include "core/gradient_model.h"

#include <algorithm>
#include <set>

#include "core/builder/builder.h"
#include "core/output_binding.h"
#include "core/pipeline.h"
#include "core/transforms/gradients/lift_weight.h"

namespace nnc {
namespace {

std::size_t input_number(const Model& model, const std::string& name) {
  return std::ranges::find(model.inputs, name, &Declaration::name) - model.inputs.begin();
}

// A graph may have inputs and outputs of its own after those that the model declares.
void declare_input(Model& model, Declaration declaration, Value* value) {
  model.graph.inputs.insert(model.graph.inputs.begin() + std::ssize(model.inputs), value);
  model.inputs.push_back(std::move(declaration));
}

void declare_output(Model& model, Declaration declaration, Value* value) {
  value->name = declaration.name;
  model.graph.outputs.insert(model.graph.outputs.begin() + std::ssize(model.outputs), value);
  model.outputs.push_back(std::move(declaration));
}

void put_defaults_last(Model& model) {
  std::vector<std::pair<Declaration, Value*>> inputs;
  for (std::size_t i = 0; i < model.inputs.size(); ++i) {
    inputs.emplace_back(model.inputs[i], model.graph.inputs[i]);
  }
  std::stable_partition(inputs.begin(), inputs.end(),
                        [](const auto& in) { return !in.first.default_value; });
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    std::tie(model.inputs[i], model.graph.inputs[i]) = inputs[i];
  }
}

void check_names(const Model& model, const Options::Gradients& request) {
  if (request.of.empty()) invalid("--wrt needs a --grad, which names the output to differentiate");
  if (request.wrt.empty()) invalid("--grad needs a --wrt, which names an input or a weight");
  std::set<std::string> taken;
  for (const std::string& name : all_tensors(model)) taken.insert(name);
  for (const Declaration& input : model.inputs) taken.insert(input.name);
  for (const auto& value : model.graph.values()) taken.insert(value->name);

  for (const std::string& name : request.of) {
    if (std::ranges::count(request.wrt, gradient_name(name)) == 0) continue;
    invalid("--wrt: {} is an arriving gradient, not one of the model's own inputs",
            quote(gradient_name(name)));
  }
  std::set<std::string> named;
  const auto check = [&](std::string_view flag, const std::string& name) {
    if (!named.insert(name).second) {
      invalid("{}: {} is named twice, but only one tensor can be {}", flag, quote(name),
              quote(gradient_name(name)));
    }
    if (taken.contains(gradient_name(name))) {
      invalid("{}: the gradient of {} would be {}, but the model has a tensor of that name", flag,
              quote(name), quote(gradient_name(name)));
    }
  };
  for (const std::string& name : request.of) check("--grad", name);
  for (const std::string& name : request.wrt) check("--wrt", name);
}

[[noreturn]] void refuse_unknown(const Model& model, const std::string& name) {
  constexpr std::size_t kMostListed = 40;
  std::vector<std::string> names;
  for (const Declaration& input : model.inputs) {
    if (is_float(*input.dtype)) names.push_back(input.name);
  }
  std::ranges::copy(float_weights(model.graph), std::back_inserter(names));
  std::string listed;
  for (std::size_t i = 0; i < std::min(names.size(), kMostListed); ++i) {
    listed += (i == 0 ? "" : ", ") + quote(names[i]);
  }
  if (names.size() > kMostListed) listed += fmt::format(" and {} more", names.size() - kMostListed);
  invalid("there is no input or weight {}; those that hold floats are {}", quote(name),
          names.empty() ? "none" : listed);
}

// Makes an input or a weight one that stays an input, and gives its number.
std::size_t make_variable(Model& model, const Model& original, const std::string& name) {
  const std::size_t number = input_number(model, name);
  if (number == model.inputs.size()) {
    Value* value = model.graph.add_value(name);
    const std::optional<Tensor> stored = lift_weight(model.graph, name, value);
    if (!stored) refuse_unknown(original, name);
    const auto [dtype, shape] = type_of(*stored);
    declare_input(model, {.name = name, .dtype = dtype, .shape = shape, .default_value = stored},
                  value);
  }
  Declaration& input = model.inputs[number];
  if (input.structure != Structure::tensor || !is_float(*input.dtype)) {
    invalid("{} is {}, and only a tensor of floats has a gradient", quote(name), to_string(input));
  }
  input.is_variable = true;
  return number;
}

// The shape of a seed may use the symbols of the inputs, which its caller knows.
Shape in_terms_of_inputs(Shape shape, const std::string& seed, const std::set<std::string>& known) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const auto is_known = [&](const Symbol& symbol) { return known.contains(symbol.name); };
    if (std::ranges::all_of(shape[axis].symbols(), is_known)) continue;
    shape[axis] = Dim(Symbol{fmt::format("{}_dim{}", seed, axis)});
  }
  return shape;
}

// The types of the model's values, as far as they are known without its inputs' values.
Trace trace_forward(const Model& model, Options options) {
  options.outputs = options.gradients.of;
  options.gradients.wrt.clear();
  options.states.clear();
  options.stream.reset();
  for (const std::string& name : options.gradients.of) {
    options.shapes.emplace(gradient_name(name), Shape());
  }
  Trace trace;
  try {
    specialize(model, options, nullptr, &trace);
  } catch (const Error&) {
    // The seeds themselves do not fit yet. A run reports whatever else is wrong.
  }
  return trace;
}

}  // namespace

Model with_gradients(const Model& original, const Options::Gradients& request) {
  check_names(original, request);
  Model model = original;
  std::vector<Value*> operands = about("--grad", [&] { return find_tensors(model, request.of); });
  for (const std::string& name : request.of) {
    const auto output = std::ranges::find(model.outputs, name, &Declaration::name);
    const bool is_typed = output != model.outputs.end() && output->dtype;
    operands.push_back(model.graph.add_value(gradient_name(name)));
    declare_input(
        model, {.name = gradient_name(name), .dtype = is_typed ? *output->dtype : DType::float32},
        operands.back());
  }
  std::vector<Declaration> results;
  for (const std::string& name : request.wrt) {
    const std::size_t number = about("--wrt", [&] { return make_variable(model, original, name); });
    const Declaration& input = model.inputs[number];
    operands.push_back(model.graph.inputs[number]);
    results.push_back({.name = gradient_name(name), .dtype = input.dtype, .shape = input.shape});
  }
  const Node* node = model.graph.add_node(Gradient{request.of}, operands, results.size(), {});
  for (std::size_t i = 0; i < results.size(); ++i) {
    declare_output(model, results[i], node->outputs[i]);
  }
  model.graph.count_uses();
  put_defaults_last(model);
  return model;
}

void settle_seeds(Model& model, const Options& options) {
  for (const std::string& name : options.gradients.wrt) {
    if (!options.frozen.contains(name)) continue;
    invalid("--wrt: {} is frozen, and a constant has no gradient", quote(name));
  }
  const Trace trace = trace_forward(model, options);
  std::set<std::string> input_symbols;
  for (const Value* input : model.graph.inputs) {
    if (!trace.types.contains(input)) continue;
    for (const Dim& dim : trace.types.at(input).shape) {
      for (const Symbol& symbol : dim.symbols()) input_symbols.insert(symbol.name);
    }
  }

  for (const std::string& name : options.gradients.of) {
    Declaration& seed = model.inputs[input_number(model, gradient_name(name))];
    const auto inferred = trace.types.find(find_tensors(model, {name})[0]);
    const auto declared = std::ranges::find(model.outputs, name, &Declaration::name);
    if (inferred != trace.types.end()) {
      seed.dtype = inferred->second.dtype;
      seed.shape = in_terms_of_inputs(inferred->second.shape, seed.name, input_symbols);
    } else if (declared != model.outputs.end() && declared->shape &&
               product(*declared->shape) == 1) {
      seed.shape = declared->shape;
    }
    if (!is_float(*seed.dtype)) {
      invalid("--grad: {} is {}, and only a tensor of floats has a gradient", quote(name),
              *seed.dtype);
    }
    if (seed.shape && product(*seed.shape) == 1) {
      seed.default_value = Tensor::scalar(*seed.dtype, 1).reshaped(to_extents(*seed.shape));
      seed.is_variable = true;
    }
  }
  put_defaults_last(model);
}

}  // namespace nnc
