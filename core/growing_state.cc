#include "core/growing_state.h"

#include <algorithm>
#include <set>

#include "runtime/capacity.h"

namespace nnc {
namespace {

bool has_symbol(const Type& type, const std::string& name) {
  return std::ranges::any_of(
      type.shape, [&](const Dim& dim) { return dim.symbol() && dim.symbol()->name == name; });
}

}  // namespace

GrowingState::GrowingState(Builder& builder, BoundInputs& bound, bool has_samples,
                           const Followers& known)
    : builder_(builder), has_samples_(has_samples), followers_(known) {
  for (std::size_t i = 0; i < bound.inputs.size(); ++i) {
    BoundInput& input = bound.inputs[i];
    const std::optional<int> axis = growing_axis(*input.declaration, builder.options());
    if (!axis) continue;
    about("the state " + quote(input.declaration->name), [&] { store(input, i, *axis); });
  }
  if (lengths_.empty()) return;
  for (Length& length : lengths_) {
    for (const BoundInput& input : bound.inputs) {
      for (const Type& type : input.types) {
        length.is_also_given |= has_symbol(type, length.symbol.name);
      }
    }
  }
  if (has_samples) {
    pin_shared_dimensions(bound);
    followers_ = guess_followers(bound, lengths_[0].symbol, lengths_[0].sample, builder.options());
  }
  for (const Follower& follower : followers_) {
    BoundInput& input = bound.inputs[follower.input];
    open_follower(input, follower);
    if (!has_samples) continue;
    bound.symbols[input.types[0].shape[follower.axis].symbol()->name] =
        input.samples[0].extents()[follower.axis];
  }
}

void GrowingState::store(BoundInput& input, std::size_t number, int axis) {
  if (input.structure != Structure::tensor) unsupported("it must be a tensor");
  Type& type = input.types[0];
  if (type.dtype == DType::string) unsupported("strings cannot grow");
  const Symbol symbol = *type.shape[axis].symbol();
  type.shape[axis] = symbol.range.max;
  for (const Dim& dim : type.shape) {
    if (dim.is_constant()) continue;
    undecided("it grows along {}, and its other dimensions must be fixed; add --dim {}=N",
              quote(symbol.name), printable(to_string(dim)));
  }
  builder_.full(type.dtype, type.shape, 0);  // refuses a size past the limit, and takes no memory

  auto length =
      std::ranges::find(lengths_, symbol.name, [](const Length& l) { return l.symbol.name; });
  if (length == lengths_.end()) length = lengths_.insert(length, Length{symbol});
  tensors_[input.declaration->name] = {number, axis,
                                       static_cast<std::size_t>(length - lengths_.begin()), type};
  if (!has_samples_) return;
  const Tensor given =
      std::exchange(input.samples[0], reserve_pages(type.dtype, to_extents(type.shape)));
  copy_positions(given, input.samples[0], axis, given.extents()[axis]);
  length->sample = std::max(length->sample, given.extents()[axis]);
}

// The state is laid out for one batch, so the program takes no other.
void GrowingState::pin_shared_dimensions(BoundInputs& bound) const {
  std::set<std::string> names;
  for (const auto& [name, stored] : tensors_) {
    const std::vector<std::string> own = names_of_axes(bound.inputs[stored.input], options());
    for (int axis = 0; axis < std::ssize(own); ++axis) {
      if (axis != stored.axis && !own[axis].empty()) names.insert(own[axis]);
    }
  }
  for (BoundInput& input : bound.inputs) {
    const std::vector<std::string> own = names_of_axes(input, options());
    for (std::size_t axis = 0; axis < own.size(); ++axis) {
      if (!names.contains(own[axis])) continue;
      input.types[0].shape[axis] = input.samples[0].extents()[axis];
    }
  }
}

// Its port takes any extent that the formula can have, unless the user has bounded it.
void GrowingState::open_follower(BoundInput& input, const Follower& follower) {
  Dim& dim = input.types[0].shape[follower.axis];
  const std::string name = names_of_axes(input, options())[follower.axis];
  if (options().dims.contains(name)) return;
  Range range = follower.extent.range();
  if (has_samples_) {
    Symbol symbol{builder_.context().symbol_names.take(name), range};
    if (is_open(follower.extent)) symbol.typical = follower.extent.typical();
    dim = Dim(symbol);
    return;
  }
  // What lacks a bound is then the count of new positions alone, and an error says so.
  if (range.max >= Range::kUnbounded) range.max = lengths_[0].symbol.range.max;
  dim = Dim(Symbol{name, range});
}

void GrowingState::show(Exprs& inputs) {
  for (const Length& length : lengths_) measure(length);
  for (const auto& [name, stored] : tensors_) {
    Expr& input = inputs[stored.input];
    input.value()->name += ".stored";  // so that the name means the positions in use
    input = slice(input, stored.axis, 0, Dim(lengths_[stored.length].symbol));
  }
  for (const Follower& follower : followers_) {
    inputs[follower.input] = tie(inputs[follower.input], follower);
  }
}

void GrowingState::measure(const Length& length) {
  const Symbol& symbol = length.symbol;
  if (!length.is_also_given) {
    builder_.append(Measure{symbol}, {length.stored});
    return;
  }
  const Dim held = builder_.measure(length.stored, symbol.name + ".held", symbol.range);
  const std::string problem =
      fmt::format("the inputs and the state differ in their length along {}", quote(symbol.name));
  for (const Dim& margin : {held - Dim(symbol), Dim(symbol) - held}) {
    builder_.append(Assert{margin, Fault::bad_dimension, problem}, {});
  }
}

// A guess that a run proves wrong only costs another program.
Expr GrowingState::tie(const Expr& input, const Follower& follower) {
  const Dim& given = input.dim(follower.axis);
  const Fault fault = has_samples_ ? Fault::value_changed : Fault::bad_dimension;
  const std::string problem = fmt::format("axis {} of input {} must be {}", follower.axis,
                                          quote(input.value()->name), follower.extent);
  for (const Dim& margin : {given - follower.extent, follower.extent - given}) {
    builder_.append(Assert{margin, fault, problem}, {});
  }
  Shape shape = input.shape();
  shape[follower.axis] = follower.extent;
  return reshape(input, shape);
}

Expr GrowingState::follow(const std::string& input, const std::string& output, const Expr& next) {
  const Stored& stored = tensors_.at(input);
  Length& length = lengths_[stored.length];
  Type expected = stored.type;
  expected.shape[stored.axis] = Dim(length.symbol);
  if (next.dtype() != expected.dtype || next.shape().size() != expected.shape.size()) {
    invalid("the state {} is {}, but {}, which feeds it, is {}", quote(input), expected,
            quote(output), next.type());
  }
  if (!length.next) length.next = next.dim(stored.axis);
  expected.shape[stored.axis] = *length.next;
  for (int axis = 0; axis < next.rank(); ++axis) {
    builder_.require_equal(next.dim(axis), expected.shape[axis],
                           fmt::format("dimension {} of the state {}", axis, quote(output)));
  }
  return reshape(next, expected.shape);
}

Growth GrowingState::growth(const std::string& input, StatePair ports) const {
  const Stored& stored = tensors_.at(input);
  const Length& length = lengths_[stored.length];
  return {ports, {.input = length.port}, stored.axis, length.symbol};
}

void refuse_unbounded_growth(const BoundInput& state, const std::string& output, const Type& next,
                             const Options& options) {
  const std::vector<std::string> names = names_of_axes(state, options);
  const Type& past = state.types[0];
  if (names.size() != next.shape.size()) return;
  for (std::size_t axis = 0; axis < names.size(); ++axis) {
    if (names[axis].empty() || !provably_lt(past.shape[axis], next.shape[axis])) continue;
    const Error::Kind kind =
        is_constant(past.shape) ? Error::Kind::invalid : Error::Kind::undecided;
    throw Error(kind, fmt::format("the state {} is {}, but {}, which feeds it, is {}; to let it "
                                  "grow, add --dim {}=0..N",
                                  quote(state.declaration->name), past, quote(output), next,
                                  printable(names[axis])));
  }
}

}  // namespace nnc
