#include "core/input_binding.h"

#include <algorithm>
#include <set>

namespace nnc {
namespace {

std::string list_inputs(const Model& model) {
  std::string text;
  for (const Declaration& input : model.inputs) {
    if (input.default_value) continue;
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", quote(input.name), to_string(input));
  }
  return text.empty() ? "the model has no inputs" : "the model's inputs are " + text;
}

[[noreturn]] void refuse_input(const Model& model, const std::string& name) {
  invalid("there is no input {}; {}", quote(name), list_inputs(model));
}

bool fits(const Shape& found, const Shape& expected) {
  return std::ranges::equal(found, expected, [](const Dim& a, const Dim& b) {
    return !a.is_constant() || !b.is_constant() || a == b;
  });
}

class Binder {
 public:
  Binder(const Model& model, const Bindings& bindings, const Feeds* feeds)
      : model_(model), bindings_(bindings), feeds_(feeds) {}

  BoundInputs bind() {
    check_names();
    bound_.inputs.resize(model_.inputs.size());
    // State that is not given takes its shape from the symbols of the inputs that are.
    for (const bool given : {true, false}) {
      for (std::size_t i = 0; i < model_.inputs.size(); ++i) {
        const Declaration& input = model_.inputs[i];
        if (is_given(input.name) != given) continue;
        try {
          bound_.inputs[i] = bind(input);
        } catch (const Error& error) {
          throw error.within("input " + quote(input.name));
        }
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
        const bool is_added = bindings_.stream && entry.first.starts_with(Streaming::kStatePrefix);
        if (!is_added && !names.contains(entry.first)) refuse_input(model_, entry.first);
      }
    };
    check_keys(bindings_.shapes);
    check_keys(bindings_.frozen);
    check_keys(bindings_.states);
    check_keys(bindings_.contexts);
    if (feeds_) check_keys(*feeds_);
  }

  bool is_fed(const std::string& name) const { return feeds_ && feeds_->contains(name); }
  bool is_given(const std::string& name) const {
    return is_fed(name) || bindings_.frozen.contains(name);
  }
  bool is_state(const std::string& name) const {
    return std::ranges::any_of(bindings_.states, [&](const auto& s) { return s.first == name; });
  }

  BoundInput bind(const Declaration& input) {
    BoundInput bound{.declaration = &input};
    if (const auto context = bindings_.contexts.find(input.name);
        context != bindings_.contexts.end()) {
      bound.context = context->second;
      if (bound.context < 0) invalid("the context is {}, but cannot be negative", bound.context);
    }
    if (const auto frozen = bindings_.frozen.find(input.name); frozen != bindings_.frozen.end()) {
      if (is_fed(input.name) || is_state(input.name) || bound.context > 0) {
        invalid("it is frozen, so it cannot also be given or carried");
      }
      type_of_given(input, frozen->second, 0);
      bound.constant = frozen->second;
    } else if (is_fed(input.name)) {
      bind_feed(input, feeds_->at(input.name), bound);
    } else if (input.default_value && !is_state(input.name)) {
      bound.constant = input.default_value;
    } else if (!feeds_ || is_state(input.name)) {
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
    if (bound.context > 0) {
      if (shape->empty() || shape->back().value() <= bound.context) {
        invalid("its shape {} has no room for a context of {}", *shape, bound.context);
      }
      shape->back() -= bound.context;
    }
    if (is_state(input.name)) *shape = state_shape(input, *shape);
    bound.types = {{*input.dtype, *shape}};
    if (feeds_) bound.samples = {Tensor(*input.dtype, to_extents(*shape))};
  }

  Shape state_shape(const Declaration& input, Shape shape) const {
    for (Dim& dim : shape) {
      const Symbol* symbol = dim.symbol();
      if (symbol && bound_.symbols.contains(symbol->name)) dim = bound_.symbols.at(symbol->name);
    }
    if (feeds_ && !is_constant(shape)) {
      undecided("state needs a fixed shape, but this is {}; add --shape {}=...", shape,
                printable(input.name));
    }
    return shape;
  }

  // The declared shape, narrowed by --shape and --dim.
  std::optional<Shape> expected_shape(const Declaration& input) const {
    std::optional<Shape> shape = input.shape;
    if (const auto pinned = bindings_.shapes.find(input.name); pinned != bindings_.shapes.end()) {
      if (shape && !fits(pinned->second, *shape)) {
        invalid("--shape gives {}, but the model declares {}", pinned->second, *shape);
      }
      shape = pinned->second;
    }
    if (!shape) return std::nullopt;
    for (Dim& dim : *shape) {
      dim = dim.substitute([this](const Symbol& symbol) {
        const auto bound = bindings_.dims.find(symbol.name);
        const Range range = bound != bindings_.dims.end() ? bound->second : Range{.min = 1};
        return range.min == range.max ? Dim(range.min) : Dim(Symbol{symbol.name, range});
      });
    }
    return shape;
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
      if (bindings_.stream && bindings_.stream->symbol == symbol->name) {
        if (extent != bindings_.stream->steps) {
          invalid("a call takes {} steps of {}, but it has {}", bindings_.stream->steps,
                  quote(symbol->name), extent);
        }
        type.shape[axis] = (*expected)[axis];
        continue;
      }
      if (!bindings_.dims.contains(symbol->name)) continue;
      if (!symbol->range.contains(extent)) {
        invalid("{} is {}, but must be in {}..{}", quote(symbol->name), extent, symbol->range.min,
                symbol->range.max);
      }
      if (extent != earlier) invalid("{} is both {} and {}", quote(symbol->name), earlier, extent);
      if (context == 0 && !is_state(input.name)) type.shape[axis] = (*expected)[axis];
    }
    return type;
  }

  const Model& model_;
  const Bindings& bindings_;
  const Feeds* feeds_;
  BoundInputs bound_;
};

}  // namespace

const Declaration& find_input(const Model& model, const std::string& name) {
  const auto found = std::ranges::find(model.inputs, name, &Declaration::name);
  if (found == model.inputs.end()) refuse_input(model, name);
  return *found;
}

BoundInputs bind_inputs(const Model& model, const Bindings& bindings, const Feeds* feeds) {
  return Binder(model, bindings, feeds).bind();
}

}  // namespace nnc
