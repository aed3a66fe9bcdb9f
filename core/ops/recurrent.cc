#include "core/ops/recurrent.h"

#include <cctype>

namespace nnc::ops {
namespace {

struct KnownActivation {
  std::string_view name;  // in lower case
  Activation defaults;
  int parameters;  // how many of alpha and beta it takes
};

constexpr KnownActivation kActivations[] = {
    {"affine", {Fn::Affine, 1, 0}, 2},
    {"elu", {Fn::Elu, 1}, 1},
    {"hardsigmoid", {Fn::HardSigmoid, 0.2F, 0.5F}, 2},
    {"leakyrelu", {Fn::LeakyRelu, 0.01F}, 1},
    {"relu", {Fn::Relu}, 0},
    {"scaledtanh", {Fn::ScaledTanh, 1, 1}, 2},
    {"sigmoid", {Fn::Sigmoid}, 0},
    {"softplus", {Fn::Softplus}, 0},
    {"softsign", {Fn::Softsign}, 0},
    {"tanh", {Fn::Tanh}, 0},
    {"thresholdedrelu", {Fn::ThresholdedRelu, 1}, 1},
};

const KnownActivation& find_activation(const std::string& name) {
  std::string lower = name;
  for (char& letter : lower) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  for (const KnownActivation& known : kActivations) {
    if (known.name == lower) return known;
  }
  unsupported("activation {} is unknown", quote(name));
}

Expr swap_first_axes(const Expr& x, std::string_view what) {
  if (!x) return x;
  expect_rank(x, 3, what);
  return transpose(x, {1, 0, 2});
}

}  // namespace

std::vector<Activation> gate_functions(const std::vector<std::string>& names,
                                       const std::vector<float>& alphas,
                                       const std::vector<float>& betas) {
  auto alpha = alphas.begin();
  auto beta = betas.begin();
  std::vector<Activation> activations;
  for (const std::string& name : names) {
    const KnownActivation& known = find_activation(name);
    Activation activation = known.defaults;
    if (known.parameters >= 1 && alpha != alphas.end()) activation.alpha = *alpha++;
    if (known.parameters >= 2 && beta != betas.end()) activation.beta = *beta++;
    activations.push_back(activation);
  }
  return activations;
}

Exprs recurrent(Exprs in, const RecurrentLayer& layer) {
  const auto& [op, hidden_size, batch_first] = layer;
  Builder& builder = in[kX].builder();
  expect_rank(in[kR], 3, "R");
  if (hidden_size && in[kR].dim(2).is_constant() && in[kR].dim(2) != *hidden_size) {
    invalid("hidden_size is {}, but R is {}", *hidden_size, in[kR].type());
  }
  if (hidden_size) builder.require_equal(in[kR].dim(2), *hidden_size, "the hidden size of R");
  if (!batch_first) return builder.emit_all(op, in);

  in[kX] = swap_first_axes(in[kX], "X");
  in[kInitialH] = swap_first_axes(in[kInitialH], "initial_h");
  if (in.size() > kInitialC) in[kInitialC] = swap_first_axes(in[kInitialC], "initial_c");
  Exprs out = builder.emit_all(op, in);
  out[0] = transpose(out[0], {2, 0, 1, 3});
  for (std::size_t i = 1; i < out.size(); ++i) out[i] = swap_first_axes(out[i], "the state");
  return out;
}

}  // namespace nnc::ops
