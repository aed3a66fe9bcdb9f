#include "core/input_binding.h"

#include <algorithm>
#include <set>

namespace nnc {
namespace {

[[noreturn]] void refuse_input(const Model& model, const std::string& name) {
  invalid("there is no input {}; {}", quote(name), list_inputs(model));
}

bool fits(const Shape& found, const Shape& expected) {
  return std::ranges::equal(found, expected, [](const Dim& a, const Dim& b) {
    return !a.is_constant() || !b.is_constant() || a == b;
  });
}

// The declared shape, narrowed by --shape and --dim.
std::optional<Shape> narrowed_shape(const Declaration& input, const Options& options) {
  const auto pinned = options.shapes.find(input.name);
  std::optional<Shape> shape = pinned != options.shapes.end() ? pinned->second : input.shape;
  if (!shape) return std::nullopt;
  for (Dim& dim : *shape) {
    dim = dim.substitute([&](const Symbol& symbol) {
      const auto bound = options.dims.find(symbol.name);
      const Range range = bound != options.dims.end() ? bound->second : Range{.min = 1};
      const bool is_time = options.stream && options.stream->symbol == symbol.name;
      return range.min == range.max ? Dim(range.min) : Dim(Symbol{symbol.name, range, is_time});
    });
  }
  return shape;
}

class Binder {
 public:
  Binder(const Model& model, const Options& options, const Feeds* feeds)
      : model_(model), options_(options), feeds_(feeds) {}

  BoundInputs bind() {
    check_names();
    bound_.inputs.resize(model_.inputs.size());
    // State that is not given takes its shape from the symbols of the inputs that are.
    for (const bool given : {true, false}) {
      for (std::size_t i = 0; i < model_.inputs.size(); ++i) {
        const Declaration& input = model_.inputs[i];
        if (is_given(input.name) != given) continue;
        bound_.inputs[i] = about("input " + quote(input.name), [&] { return bind(input); });
      }
    }
    return std::move(bound_);
  }

 private:
  void check_names() const {
    std::set<std::string_view> names;
    for (const Declaration& input : model_.inputs) names.insert(input.name);
    const auto check_keys = [&](const auto& entries) {
      for (const auto& entry : entries) {
        const bool is_added = options_.stream && entry.first.starts_with(Streaming::kStatePrefix);
        if (!is_added && !names.contains(entry.first)) refuse_input(model_, entry.first);
      }
    };
    check_keys(options_.shapes);
    check_keys(options_.frozen);
    check_keys(options_.states);
    check_keys(options_.contexts);
    names.insert(Signature::kGeneratorState);  // which a runner hands on
    if (feeds_) check_keys(*feeds_);
  }

  bool is_fed(const std::string& name) const { return feeds_ && feeds_->contains(name); }
  bool is_given(const std::string& name) const {
    return is_fed(name) || options_.frozen.contains(name);
  }

  BoundInput bind(const Declaration& input) {
    BoundInput bound{.declaration = &input};
    if (const auto context = options_.contexts.find(input.name);
        context != options_.contexts.end()) {
      bound.context = context->second;
      if (bound.context < 0) invalid("the context is {}, but cannot be negative", bound.context);
    }
    if (const auto frozen = options_.frozen.find(input.name); frozen != options_.frozen.end()) {
      if (is_fed(input.name) || is_state(input, options_) || bound.context > 0) {
        invalid("it is frozen, so it cannot also be given or carried");
      }
      type_of_given(input, frozen->second, 0);
      bound.constant = frozen->second;
    } else if (is_fed(input.name)) {
      bind_feed(input, feeds_->at(input.name), bound);
    } else if (input.default_value && !is_state(input, options_)) {
      bound.types = {type_of(*input.default_value)};
      bound.samples = {*input.default_value};
      if (!input.is_variable) bound.constant = input.default_value;
    } else if (!feeds_ || is_state(input, options_)) {
      bind_declared(input, bound);
    } else if (input.optional) {
      bound.structure = Structure::none;
    } else {
      invalid("it was not given; {}", list_inputs(model_));
    }
    return bound;
  }

  void bind_feed(const Declaration& input, const Data& data, BoundInput& bound) {
    if (data.structure != input.structure &&
        !(input.optional && data.structure == Structure::none)) {
      invalid("expected {}, but found {}", to_string(input),
              data.structure == Structure::tensor     ? "a tensor"
              : data.structure == Structure::sequence ? "a sequence"
                                                      : "nothing");
    }
    bound.structure = data.structure;
    bound.samples = data.tensors;
    for (const Tensor& tensor : data.tensors) {
      bound.types.push_back(type_of_given(input, tensor, bound.context));
    }
  }

  void bind_declared(const Declaration& input, BoundInput& bound) {
    if (input.structure == Structure::sequence) {
      undecided("it is a sequence, whose length only an actual input can tell");
    }
    std::optional<Shape> shape = expected_shape(input);
    if (!shape) undecided("its rank is unknown; add --shape {}=...", printable(input.name));
    // A caller supplies symbols. A formula of them, such as a gradient's shape has, is checked
    // later.
    for (std::size_t axis = 0; axis < shape->size(); ++axis) {
      Dim& dim = (*shape)[axis];
      if (dim.is_constant() || dim.symbol()) continue;
      const Range range{std::max<std::int64_t>(dim.range().min, 0),
                        std::min(dim.range().max, Range::kUnbounded)};
      dim = Dim(Symbol{fmt::format("{}_dim{}", input.name, axis), range});
    }
    if (bound.context > 0) {
      if (shape->empty() || shape->back().value() <= bound.context) {
        invalid("its shape {} has no room for a context of {}", *shape, bound.context);
      }
      shape->back() -= bound.context;
    }
    if (is_state(input, options_)) *shape = state_shape(input, *shape);
    bound.types = {{*input.dtype, *shape}};
    if (const std::optional<int> axis = growing_axis(input, options_)) (*shape)[*axis] = 0;
    if (feeds_) bound.samples = {Tensor(*input.dtype, to_extents(*shape))};
  }

  Shape state_shape(const Declaration& input, Shape shape) const {
    const std::optional<int> growing = growing_axis(input, options_);
    std::optional<std::string> open;
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      const Symbol* symbol = shape[axis].symbol();
      if (!symbol || axis == growing) continue;
      if (bound_.symbols.contains(symbol->name)) {
        shape[axis] = bound_.symbols.at(symbol->name);
      } else {
        open = symbol->name;
      }
    }
    if (feeds_ && open && growing) {
      undecided("no input settles its dimension {}; give it, or add --dim {}=N", quote(*open),
                printable(*open));
    }
    if (feeds_ && open) {
      undecided(
          "state needs a fixed shape, but this is {}; add --shape {}=..., or --dim {}=0..N if it "
          "grows",
          shape, printable(input.name), printable(*open));
    }
    return shape;
  }

  std::optional<Shape> expected_shape(const Declaration& input) const {
    const auto pinned = options_.shapes.find(input.name);
    if (pinned != options_.shapes.end() && input.shape && !fits(pinned->second, *input.shape)) {
      invalid("--shape gives {}, but the model declares {}", pinned->second, *input.shape);
    }
    return narrowed_shape(input, options_);
  }

  // Real models give one name to dimensions that differ, so a name ties them together only where
  // the user has bounded it.
  Type type_of_given(const Declaration& input, const Tensor& tensor, std::int64_t context) {
    Type type = type_of(tensor);
    Shape whole = type.shape;
    if (context > 0) {
      if (whole.empty()) invalid("a scalar cannot have a context");
      whole.back() += context;
    }
    const std::optional<Shape> expected = expected_shape(input);
    if (type.dtype != input.dtype || (expected && !fits(whole, *expected))) {
      invalid("expected {}{}, but found {}{}{}", *input.dtype,
              expected ? to_string(*expected) : "[...]", type.dtype, whole,
              context > 0 ? " with its context" : "");
    }
    for (std::size_t axis = 0; expected && axis < whole.size(); ++axis) {
      const Symbol* symbol = (*expected)[axis].symbol();
      if (!symbol) continue;
      const std::int64_t extent = whole[axis].value();
      const std::int64_t earlier = bound_.symbols.emplace(symbol->name, extent).first->second;
      if (options_.stream && options_.stream->symbol == symbol->name) {
        if (extent != options_.stream->steps) {
          invalid("a call takes {} steps of {}, but it has {}", options_.stream->steps,
                  quote(symbol->name), extent);
        }
        type.shape[axis] = (*expected)[axis];
        continue;
      }
      if (!options_.dims.contains(symbol->name)) continue;
      if (!symbol->range.contains(extent)) {
        invalid("{} is {}, but must be in {}..{}", quote(symbol->name), extent, symbol->range.min,
                symbol->range.max);
      }
      if (extent != earlier) invalid("{} is both {} and {}", quote(symbol->name), earlier, extent);
      const bool varies = !is_state(input, options_) || symbol->range.min == 0;
      if (context == 0 && varies) type.shape[axis] = (*expected)[axis];
    }
    return type;
  }

  const Model& model_;
  const Options& options_;
  const Feeds* feeds_;
  BoundInputs bound_;
};

}  // namespace

std::string list_inputs(const Model& model) {
  std::string text;
  for (const Declaration& input : model.inputs) {
    if (input.default_value) continue;
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", quote(input.name),
                        printable(to_string(input)));
  }
  return text.empty() ? "the model has no inputs" : "the model's inputs are " + text;
}

const Declaration& find_input(const Model& model, const std::string& name) {
  auto found = std::ranges::find(model.inputs, name, &Declaration::name);
  if (found == model.inputs.end() && !name.empty()) {
    found = std::ranges::find(model.inputs, name, &Declaration::alias);
  }
  if (found == model.inputs.end()) refuse_input(model, name);
  return *found;
}

bool is_state(const Declaration& input, const Options& options) {
  return std::ranges::any_of(options.states, [&](const auto& s) { return s.first == input.name; });
}

std::optional<int> growing_axis(const Declaration& input, const Options& options) {
  if (options.dims.empty() || !is_state(input, options)) return std::nullopt;
  const Shape shape = narrowed_shape(input, options).value_or(Shape{});
  const auto starts_empty = [](const Dim& dim) { return dim.symbol() && dim.range().min == 0; };
  const auto axis = std::ranges::find_if(shape, starts_empty);
  if (axis == shape.end()) return std::nullopt;
  if (std::any_of(axis + 1, shape.end(), starts_empty) || options.contexts.contains(input.name)) {
    unsupported("the state {} is {}, but can grow along one axis only, and with no context",
                quote(input.name), shape);
  }
  return static_cast<int>(axis - shape.begin());
}

std::vector<std::string> names_of_axes(const BoundInput& input, const Options& options) {
  if (input.constant || input.structure != Structure::tensor || input.context > 0) return {};
  const Shape shape = narrowed_shape(*input.declaration, options).value_or(Shape{});
  std::vector<std::string> names(input.types[0].shape.size());
  for (std::size_t axis = 0; axis < std::min(names.size(), shape.size()); ++axis) {
    if (const Symbol* symbol = shape[axis].symbol()) names[axis] = symbol->name;
  }
  return names;
}

std::optional<std::size_t> streamed_axis(const Declaration& input, const Options& options) {
  if (!options.stream) return std::nullopt;
  const Shape shape = narrowed_shape(input, options).value_or(Shape{});
  const auto time = std::ranges::find_if(shape, [&](const Dim& dim) {
    return dim.symbol() && dim.symbol()->name == options.stream->symbol;
  });
  if (time == shape.end()) return std::nullopt;
  return time - shape.begin();
}

Declaration as_fed(const Declaration& input, const Options& options) {
  Declaration fed = input;
  fed.shape = narrowed_shape(input, options);
  if (!fed.shape) return fed;
  for (Dim& dim : *fed.shape) {
    const Symbol* symbol = options.stream ? dim.symbol() : nullptr;
    if (symbol && symbol->name == options.stream->symbol) dim = options.stream->steps;
  }
  if (options.contexts.contains(input.name) && !fed.shape->empty()) {
    const std::int64_t context = options.contexts.at(input.name);
    if (provably_le(fed.shape->back(), context)) {
      invalid("--context is {}, which leaves input {} of shape {} no room for new samples", context,
              quote(input.name), *fed.shape);
    }
    fed.shape->back() -= context;
  }
  return fed;
}

BoundInputs bind_inputs(const Model& model, const Options& options, const Feeds* feeds) {
  return Binder(model, options, feeds).bind();
}

}  // namespace nnc
