// ONNX's training operators: gradients within a graph, and the optimizers' steps.
#include <cmath>

#include "core/builder/control_flow.h"
#include "core/ops/basics.h"
#include "core/transforms/transforms.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

// The body is the part of the main graph that the node names: see gradient_bodies.h.
Translation import_gradient(NodeReader& node) {
  const std::size_t variables = node.get<Strings>("xs").size();
  const std::string y = node.get<std::string>("y");
  const std::size_t others = node.find<Strings>("zs").value_or(Strings()).size();
  if (node.input_count() != variables + others) {
    invalid("xs and zs name {} tensors, but it has {} inputs", variables + others,
            node.input_count());
  }
  if (!node.has("body")) unsupported("it is supported only in the main graph");
  const Subgraph body = node.get<Subgraph>("body");
  return [=](Builder& builder, const Exprs& in) {
    const Exprs xs = part(in, 0, variables);
    const Captures fixed(rest(in, variables));
    std::vector<Type> types;
    for (const Expr& input : xs + fixed.inputs()) types.push_back(input.type());
    const Subgraph graph = builder.subgraph(types, [&](Builder& inner, const Exprs& own) {
      const Exprs at = part(own, 0, variables);
      const Expr value =
          inner.inline_graph(*body, at + fixed.inside(inner, rest(own, variables)))[0];
      const Expr ones = inner.full(value.dtype(), value.shape(), 1);
      return inner.emit_all(Gradient{{y}}, Exprs{value, ones} + at);
    });
    const Graph backward = differentiate(Graph(*graph), builder.options());
    builder.context().symbol_names.enter(backward);
    return builder.inline_graph(backward, xs + fixed.inputs());
  };
}

// One tensor's share of an optimizer's inputs.
struct Update {
  Expr rate;
  Expr count;  // of the updates so far
  Expr x;
  Expr gradient;  // with the norm's added
  Exprs state;
};

// The inputs are the rate and the count, then every tensor, every gradient, and each kind of state
// for every tensor. `step` gives one tensor's next value and state, and the outputs are in the same
// order.
Translation import_optimizer(NodeReader& node, std::size_t states, float norm,
                             const std::function<Exprs(const Update&)>& step) {
  constexpr std::size_t kShared = 2;
  const std::size_t count = (node.input_count() - kShared) / (2 + states);
  if (kShared + count * (2 + states) != node.input_count()) {
    invalid("it takes 2 inputs and {} for each tensor, but has {}", 2 + states, node.input_count());
  }
  return [=](const Exprs& in) {
    Exprs results(count * (1 + states));
    for (std::size_t i = 0; i < count; ++i) {
      const auto input = [&](std::size_t kind) { return in[kShared + kind * count + i]; };
      const Expr x = input(0);
      expect_float(x, "an optimized tensor");
      Update update{cast(as_scalar(in[0], "R"), x.dtype()),
                    cast(as_scalar(in[1], "T"), x.dtype()),
                    x,
                    norm == 0 ? input(1) : x * norm + input(1),
                    {}};
      for (std::size_t kind = 0; kind < states; ++kind) update.state.push_back(input(2 + kind));
      const Exprs next = step(update);
      for (std::size_t kind = 0; kind < next.size(); ++kind) results[kind * count + i] = next[kind];
    }
    return results;
  };
}

Translation import_adagrad(NodeReader& node) {
  const float decay = node.real("decay_factor", 0);
  const float epsilon = node.real("epsilon", 1e-6F);
  return import_optimizer(node, 1, node.real("norm_coefficient", 0), [=](const Update& at) {
    const Expr squares = at.state[0] + at.gradient * at.gradient;
    const Expr rate = at.rate / (at.count * decay + 1);
    return Exprs{at.x - rate * at.gradient / (unary(Fn::Sqrt, squares) + epsilon), squares};
  });
}

Translation import_adam(NodeReader& node) {
  const double alpha = node.real("alpha", 0.9F);
  const double beta = node.real("beta", 0.999F);
  const float epsilon = node.real("epsilon", 1e-6F);
  const double shrinkage = node.real("norm_coefficient_post", 0);
  return import_optimizer(node, 2, node.real("norm_coefficient", 0), [=](const Update& at) {
    const Expr mean = at.state[0] * alpha + at.gradient * (1 - alpha);
    const Expr squares = at.state[1] * beta + at.gradient * at.gradient * (1 - beta);
    const auto warmed_up = [&](double decay) {
      return 1 - binary(Fn::Pow, scalar_like(at.x, decay), unary(Fn::Clip, at.count, 1, HUGE_VALF));
    };
    const Expr corrected = at.rate * unary(Fn::Sqrt, warmed_up(beta)) / warmed_up(alpha);
    const Expr rate = select(0 < at.count, corrected, at.rate);
    const Expr x = at.x - rate * mean / (unary(Fn::Sqrt, squares) + epsilon);
    return Exprs{shrinkage == 0 ? x : x * (1 - shrinkage), mean, squares};
  });
}

Translation import_momentum(NodeReader& node) {
  const float alpha = node.get<float>("alpha");
  const float beta = node.get<float>("beta");
  node.get<std::string>("mode");
  const bool looks_ahead = node.choice<bool>("mode", {{"standard", false}, {"nesterov", true}});
  return import_optimizer(node, 1, node.get<float>("norm_coefficient"), [=](const Update& at) {
    const Expr share = select(0 < at.count, scalar_like(at.x, beta), scalar_like(at.x, 1));
    const Expr velocity = at.state[0] * alpha + at.gradient * share;
    const Expr direction = looks_ahead ? at.gradient + velocity * alpha : velocity;
    return Exprs{at.x - at.rate * direction, velocity};
  });
}

constexpr Operator kTrainingOperators[] = {
    {"ai.onnx.preview.training.Adagrad", 1, {5, kVariadic}, kVariadic, import_adagrad},
    {"ai.onnx.preview.training.Adam", 1, {6, kVariadic}, kVariadic, import_adam},
    {"ai.onnx.preview.training.Gradient",
     1,
     {1, kVariadic},
     kVariadic,
     import_gradient,
     "in the main graph"},
    {"ai.onnx.preview.training.Momentum", 1, {5, kVariadic}, kVariadic, import_momentum},
};

}  // namespace

OperatorTable training_operators() { return kTrainingOperators; }

}  // namespace nnc::importer
