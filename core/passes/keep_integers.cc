// Works back from each Quantize, and computes its result from the integers that its input was made
// from. Each rule gives nothing where it does not apply, and the floats then stay.
#include <algorithm>
#include <cmath>

#include "core/builder/match.h"
#include "core/ops/integer_functions.h"
#include "core/passes/dequantized.h"
#include "core/passes/passes.h"
#include "core/passes/rounding.h"

namespace nnc {
namespace {

using ops::Coded;
using ops::Coding;

constexpr int kLongestChain = 16;
// No sum or product may be more steps of its result than this, so that it fits 32 bits.
constexpr double kMostSteps = 1 << 28;
// A sum's terms are exact to about 2^-15 of their steps, which must be little of the result's.
constexpr float kMostStepRatio = 256;

bool is_unclipped(const Coding& coding) {
  const Range all = range_of(coding.dtype);
  return coding.range.min == all.min && coding.range.max == all.max;
}

// In steps, from its zero.
double reach(const Coding& coding) {
  const Range all = range_of(coding.dtype);
  return static_cast<double>(std::max(all.max - coding.zero, coding.zero - all.min));
}

bool fits(double largest_real, const Coding& to) { return largest_real / to.scale < kMostSteps; }

Coding within(Coding coding, const std::pair<float, float>& bounds) {
  const auto nearest = [&](float real) {
    const double value = std::nearbyint(real / coding.scale) + static_cast<double>(coding.zero);
    return static_cast<std::int64_t>(std::clamp<double>(value, coding.range.min, coding.range.max));
  };
  coding.range = {nearest(bounds.first), nearest(bounds.second)};
  return coding;
}

Expr quantized(const Expr& x, const Coding& to) {
  const Expr zero = scalar_like(x, static_cast<double>(to.zero));
  const Expr y = ops::quantize(x, scalar_like(x, to.scale), zero, to.dtype);
  if (is_unclipped(to)) return y;
  return ops::requantize({.narrowing = {to.dtype, {}, 0, to.range.min, to.range.max}}, y);
}

class IntegerForms {
 public:
  explicit IntegerForms(const Site& site) : site_(site), builder_(site.builder) {}

  // x, rounded to a coding. `after` are the nodes that this has taken in since, such as a ReLU.
  Expr of(const Value* x, const Coding& to, std::vector<Origin> after = {}, int depth = 0) {
    if (const std::optional<Coded> integers = coded(x)) return recoded(*integers, to);
    if (!x->producer || x->uses > 1 || depth > kLongestChain) return {};
    const Node& node = *x->producer;
    after.insert(after.begin(), node.origins.begin(), node.origins.end());
    after.erase(std::unique(after.begin(), after.end()), after.end());
    Expr y;
    builder_.on_behalf_of(after, [&] {
      y = tabulated(x, to);
      if (!y) y = computed(node, to);
      if (y) return;
      const auto* function = node.op.as<Unary>();
      const auto bounds = function ? clip_bounds(function->function) : std::nullopt;
      y = bounds ? of(node.inputs[0], within(to, *bounds), after, depth + 1)
                 : moved(node, to, depth + 1);
    });
    return y;
  }

 private:
  std::optional<Coded> coded(const Value* x) const {
    const std::optional<ops::Quantized> found = dequantized(site_, x);
    if (!found) return std::nullopt;
    const auto coding = constant_coding(found->values.dtype(), found->scale, found->zero);
    return coding ? std::optional(Coded{found->values, *coding}) : std::nullopt;
  }

  static Expr recoded(const Coded& x, const Coding& to) {
    const Coding& from = x.coding;
    if (from.dtype == to.dtype && from.scale == to.scale && from.zero == to.zero &&
        is_unclipped(to))
      return x.values;
    if (is_byte(from.dtype)) return looked_up(x, to, [](const Expr& real) { return real; });
    if (!fits(reach(from) * from.scale, to)) return {};
    return ops::recode(x, to, 1, Rounding::half_even);
  }

  // ---- Functions of one byte

  static Expr looked_up(const Coded& x, const Coding& to, const ops::Formula& formula) {
    const Expr table = quantized(formula(ops::decode({ops::every_byte(x.values), x.coding})), to);
    return x.values.builder().emit(LookUp{}, {x.values, table});
  }

  Expr tabulated(const Value* x, const Coding& to) const {
    std::vector<const Node*> chain;
    while (x->producer && x->uses == 1 && std::ssize(chain) < kLongestChain) {
      const Value* argument = argument_of_function(*x->producer);
      if (!argument) break;
      chain.insert(chain.begin(), x->producer);
      x = argument;
    }
    const std::optional<Coded> source = chain.empty() ? std::nullopt : coded(x);
    if (!source || !is_byte(source->coding.dtype)) return {};
    return looked_up(*source, to, [&](Expr y) {
      for (const Node* node : chain) {
        Exprs inputs;
        for (const Value* input : node->inputs)
          inputs.push_back(input->constant ? reshape(site_.mapped(input), {}) : y);
        y = builder_.emit(node->op, inputs);
      }
      return y;
    });
  }

  // ---- Arithmetic

  Expr computed(const Node& node, const Coding& to) const {
    if (const auto* op = node.op.as<IntegerMatMul>()) return narrowed(*op, node, to);
    if (const auto* op = node.op.as<IntegerConv>()) return narrowed(*op, node, to);
    if (combines_two(node)) return combined(node, to);
    const std::optional<Window> window = averaging_window(node);
    const std::optional<Coded> x = window ? coded(node.inputs[0]) : std::nullopt;
    return x ? ops::integer_window_mean(*x, *window, to) : Expr();
  }

  template <class Product>
  Expr narrowed(Product op, const Node& node, const Coding& to) const {
    const auto bounds = clip_bounds(std::exchange(op.activation, {}));
    if (!bounds) return {};
    op.narrowing = within(to, *bounds).narrowing();
    Exprs inputs;
    for (const Value* input : node.inputs) inputs.push_back(site_.mapped(input));
    inputs.resize(Product::kShift + 1);
    for (Expr* in_steps : {&inputs[Product::kScale], &inputs[Product::kShift]}) {
      if (!*in_steps) continue;
      *in_steps = *in_steps / to.scale;
      if (in_steps->constant() && !is_finite_constant(*in_steps)) return {};
    }
    return builder_.emit(op, inputs);
  }

  Expr combined(const Node& node, const Coding& to) const {
    const std::optional<Coded> a = coded(node.inputs[0]), b = coded(node.inputs[1]);
    const Fn function = node.op.as<Elementwise>()->function;
    if (function == Fn::Sum && a.has_value() != b.has_value())
      return with_addend(a ? *a : *b, site_.mapped(node.inputs[a ? 1 : 0]), to);
    if (!a || !b) return {};
    if (function != Fn::Prod) {
      if (std::max(a->coding.scale, b->coding.scale) > to.scale * kMostStepRatio) return {};
      return ops::integer_sum(function, *a, *b, to, Rounding::half_even);
    }
    const double most = reach(a->coding) * reach(b->coding);
    const float step = a->coding.scale * b->coding.scale;
    if (most > INT32_MAX || !std::isnormal(step) || !fits(most * step, to)) return {};
    return ops::integer_product(*a, *b, to, Rounding::half_even);
  }

  // A constant is taken in small fractions of x's step.
  static Expr with_addend(const Coded& x, const Expr& addend, const Coding& to) {
    const int headroom = is_byte(x.coding.dtype) ? 18 : 12;
    const float unit = std::ldexp(x.coding.scale, -headroom);
    if (!is_finite_constant(addend) || !std::isnormal(unit) ||
        x.coding.scale > to.scale * kMostStepRatio ||
        largest_magnitude(*addend.constant()) / unit > kMostSteps)
      return {};
    return ops::requantize({Fn::Sum,
                            {x.coding.zero, headroom},
                            {},
                            ops::to_multiplier(static_cast<double>(unit) / to.scale),
                            to.narrowing(Rounding::half_even)},
                           x.values, cast(unary(Fn::Round, addend / unit), DType::int32));
  }

  // ---- Nodes that do to integers what they do to floats

  Expr moved(const Node& node, const Coding& to, int depth) {
    const std::vector<std::size_t> alike = inputs_rounded_alike(node);
    Exprs inputs(node.inputs.size());
    for (const std::size_t i : alike) inputs[i] = of(node.inputs[i], to, {}, depth);
    if (std::ranges::none_of(inputs, [](const Expr& x) { return bool(x); })) return {};
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i]) continue;
      inputs[i] = site_.mapped(node.inputs[i]);
      if (std::ranges::count(alike, i) > 0) inputs[i] = quantized(inputs[i], to);
    }
    if (node.op.as<Pad>() && inputs.size() == 1)
      inputs.push_back(quantized(builder_.scalar(DType::float32, 0), to));
    return builder_.emit(node.op, inputs);
  }

  const Site& site_;
  Builder& builder_;
};

}  // namespace

Graph keep_integers(const Graph& graph, const Options& options) {
  return rewrite(graph, options, [](const Site& site) -> std::optional<Exprs> {
    const auto* op = site.node.op.as<Quantize>();
    if (!op || op->halves_away || !is_activation_type(op->to)) return std::nullopt;
    const std::optional<Coding> to = constant_coding(op->to, site.inputs[1], site.inputs[2]);
    const Expr y = to ? IntegerForms(site).of(site.node.inputs[0], *to) : Expr();
    return y ? std::optional(Exprs{y}) : std::nullopt;
  });
}

}  // namespace nnc
