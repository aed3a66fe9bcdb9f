// Recurrent layers against plain loops, and their backward kernel against the general rules.
#include "core/builder/match.h"
#include "core/pipeline.h"
#include "core/transforms/transforms.h"
#include "tests/products/random_case.h"

namespace nnc::test {
namespace {

using Vector = std::vector<double>;

// One step of one row, by ONNX's equations.
void step_cell(const CellSpec& spec, std::vector<Array>& in, std::int64_t d, const Vector& x,
               Vector& h, Vector& memory) {
  const auto size = std::ssize(h);
  const Vector previous = h;
  auto affine = [&](int weights, char gate, std::int64_t unit, const Vector& v) {
    const std::int64_t row = static_cast<std::int64_t>(spec.gate_order.find(gate)) * size + unit;
    const double bias =
        in[kBias] ? in[kBias].at({d, (weights - kW) * spec.gates() * size + row}) : 0;
    return std::inner_product(v.begin(), v.end(), &in[weights].at({d, row, 0}), bias);
  };
  auto total = [&](char gate, std::int64_t unit) {
    return affine(kW, gate, unit, x) + affine(kR, gate, unit, previous);
  };
  auto apply = [&](int which, double sum) {
    return activated(spec.activations[which],
                     spec.clip ? std::clamp<double>(sum, -*spec.clip, *spec.clip) : sum);
  };
  Vector reset(size), gated(size);
  for (std::int64_t u = 0; spec.kind == CellKind::gru && u < size; ++u) {
    reset[u] = apply(0, total('r', u));
    gated[u] = reset[u] * previous[u];
  }
  for (std::int64_t u = 0; u < size; ++u) {
    if (spec.kind == CellKind::rnn) {
      h[u] = apply(0, total('i', u));
    } else if (spec.kind == CellKind::gru) {
      const double z = apply(0, total('z', u));
      const double recurrent = spec.linear_before_reset ? reset[u] * affine(kR, 'h', u, previous)
                                                        : affine(kR, 'h', u, gated);
      h[u] = (1 - z) * apply(1, affine(kW, 'h', u, x) + recurrent) + z * previous[u];
    } else {
      auto gate = [&](char name, int slot) {
        const double peephole = in[kPeepholes] ? in[kPeepholes].at({d, slot * size + u}) : 0;
        return apply(0, total(name, u) + peephole * memory[u]);
      };
      const double i = gate('i', 0), f = spec.input_forget ? 1 - i : gate('f', 2);
      memory[u] = f * memory[u] + i * apply(1, total('c', u));
      h[u] = gate('o', 1) * activated(spec.activations[2], memory[u]);
    }
  }
}

std::vector<Array> recur(const Recurrent& op, std::vector<Array>& in) {
  const std::int64_t steps = in[kX].extents[0], batch = in[kX].extents[1],
                     width = in[kX].extents[2];
  const std::int64_t directions = in[kR].extents[0], size = in[kR].extents[2];
  std::vector<Array> out{zeros({steps, directions, batch, size}), zeros({directions, batch, size}),
                         zeros({directions, batch, size})};
  for_each_index({directions, batch}, [&](const Extents& i) {
    const std::int64_t d = i[0], b = i[1];
    auto initial = [&](Array& state) {
      return state ? Vector(&state.at({d, b, 0}), &state.at({d, b, 0}) + size) : Vector(size);
    };
    Vector h = initial(in[kInitialH]), memory = initial(in[kInitialC]);
    const auto length = in[kLengths] ? static_cast<std::int64_t>(in[kLengths].values[b]) : steps;
    for (std::int64_t step = 0; step < length; ++step) {
      const bool reverse = op.direction == Direction::reverse || d == 1;
      const std::int64_t t = reverse ? length - 1 - step : step;
      const double* x = &in[kX].at({t, b, 0});
      step_cell(op.cells[d], in, d, Vector(x, x + width), h, memory);
      std::ranges::copy(h, &out[0].at({t, d, b, 0}));
      std::ranges::copy(h, &out[1].at({d, b, 0}));
      std::ranges::copy(memory, &out[2].at({d, b, 0}));
    }
  });
  return out;
}

CellSpec random_cell(Case& c) {
  const Activation sigmoid{Fn::Sigmoid}, tanh{Fn::Tanh};
  CellSpec spec = c.pick<CellSpec>({{CellKind::rnn, "i", {tanh}},
                                    {CellKind::gru, "zrh", {sigmoid, tanh}},
                                    {CellKind::lstm, "iofc", {sigmoid, tanh, tanh}}});
  c.shuffle(spec.gate_order);
  if (c.chance(4)) spec.clip = 0.25f;
  spec.linear_before_reset = spec.kind == CellKind::gru && c.chance(2);
  spec.input_forget = spec.kind == CellKind::lstm && c.chance(3);
  return spec;
}

std::vector<Array> recurrent_inputs(Case& c, const CellSpec& spec, std::int64_t directions,
                                    std::int64_t steps, const Extents& sizes = {1, 5, 16, 27, 70}) {
  const std::int64_t batch = c.pick({1, 2, 3, 7, 13}), width = c.pick({1, 10});
  const std::int64_t size = c.pick(sizes), rows = spec.gates() * size;
  const bool lstm = spec.kind == CellKind::lstm;
  return {c.array({steps, batch, width}, {"steps", "batch"}),
          c.array({directions, rows, width}),
          c.array({directions, rows, size}),
          c.maybe({directions, 2 * rows}),
          Array{},
          c.maybe({directions, batch, size}, {"", "batch"}),
          lstm ? c.maybe({directions, batch, size}, {"", "batch"}) : Array{},
          lstm ? c.maybe({directions, 3 * size}) : Array{}};
}

Array random_lengths(Case& c, std::int64_t batch, std::int64_t steps) {
  Array lengths = c.array({batch}, {"batch"});
  lengths.dtype = c.pick<DType>({DType::int32, DType::int64});
  for (double& length : lengths.values) length = c.between(0, steps);
  return lengths;
}

TEST(Products, RecurrentLayersOfEveryKind) {
  for_each_case(250, [](Case& c) {
    Recurrent op{{random_cell(c)}, static_cast<Direction>(c.between(0, 2))};
    if (op.direction == Direction::bidirectional) op.cells.push_back(op.cells[0]);
    if (c.chance(3)) {
      for (Activation& f : op.cells.back().activations) {
        f = c.pick<Activation>({{Fn::Softsign}, {Fn::HardSigmoid, 0.3f, 0.4f}});
      }
    }
    const std::int64_t steps = c.between(0, 4);
    std::vector<Array> in = recurrent_inputs(c, op.cells[0], std::ssize(op.cells), steps);
    if (c.chance(2)) in[kLengths] = random_lengths(c, in[kX].extents[1], steps);
    Extents wanted{0, 1, 2};
    if (op.cells[0].kind != CellKind::lstm) wanted.pop_back();
    c.shuffle(wanted);
    wanted.resize(c.between(1, std::ssize(wanted)));
    const std::vector<Array> expected = recur(op, in);
    const std::vector<Tensor> found = c.run(op, in, wanted);
    for (std::size_t i = 0; i < wanted.size(); ++i) expect_close(found[i], expected[wanted[i]]);
  });
}

TEST(Products, ACellIsOneStep) {
  for_each_case(40, [](Case& c) {
    const CellSpec spec = random_cell(c);
    std::vector<Array> in = recurrent_inputs(c, spec, 1, 1);
    std::vector<Array> expected = recur(Recurrent{{spec}}, in);
    for (std::vector<Array>* arrays : {&in, &expected}) {
      for (Array& array : *arrays) {
        if (array) array.extents.erase(array.extents.begin());
        if (!array.symbols.empty()) array.symbols = {"batch"};
      }
    }
    const std::int64_t last = spec.kind == CellKind::lstm ? 1 : 0;
    expect_close(c.run(Cell{spec}, in, {last})[0], expected[1 + last]);
  });
}

TEST(Products, ALengthOutOfRangeStopsTheRun) {
  for (const double length : {-1, 4}) {
    Case c(0);
    const CellSpec spec = random_cell(c);
    std::vector<Array> in = recurrent_inputs(c, spec, 1, 3);
    in[kLengths] = zeros({in[kX].extents[1]});
    in[kLengths].dtype = DType::int32;
    in[kLengths].values.back() = length;
    EXPECT_THROW(c.run(Recurrent{{spec}}, in, {0}), Error);
  }
}

TEST(Products, TheChosenProviderRunsEveryProduct) {
  for_each_case(20, [](Case& c) {
    const CellSpec spec = random_cell(c);
    c.options.threads = 1;  // which would take the steps in several calls
    c.run(Recurrent{{spec}}, recurrent_inputs(c, spec, 1, 2), {0});
    int blas = 0, packed = 0;
    for_each_step(c.program.steps, [&](const Step& step) {
      if (const Call* call = std::get_if<Call>(&step.action)) {
        const std::string_view name = call->kernel->name;
        blas += name.starts_with("openblas_");
        packed += name.starts_with("packed_") || name.starts_with("dense_");
      }
    });
    EXPECT_EQ(blas, c.options.gemm == GemmProvider::openblas ? 2 : 0);
    EXPECT_EQ(blas + packed, 2);
  });
}

// With a negative alpha, some of these are not one-to-one. The kernels do not know Sin's slope.
Activation random_activation(Case& c) {
  const Fn fn = c.pick<Fn>({Fn::Identity, Fn::Relu, Fn::Clip, Fn::LeakyRelu, Fn::ThresholdedRelu,
                            Fn::Elu, Fn::Affine, Fn::Tanh, Fn::ScaledTanh, Fn::Sigmoid,
                            Fn::HardSigmoid, Fn::Softplus, Fn::Softsign, Fn::Sin});
  return {fn, c.pick<float>({-0.3f, 0.13f}), c.pick<float>({0.43f, 0.97f})};
}

// A random layer with a gradient arriving at some of its outputs, and a request for the gradient of
// each operand that is not constant.
Graph random_gradient_request(Case& c) {
  Recurrent op{{random_cell(c)}, static_cast<Direction>(c.between(0, 2))};
  const bool is_lstm = op.cells[0].kind == CellKind::lstm;
  if (is_lstm && c.chance(5)) op.cells[0].cell_clip = 0.11f;
  if (op.direction == Direction::bidirectional) op.cells.push_back(op.cells[0]);
  if (c.chance(2)) {
    for (Activation& f : op.cells.back().activations) f = random_activation(c);
  }
  const std::int64_t steps = c.between(0, 4), directions = std::ssize(op.cells);
  // 64 units have staggered rows, and 130 have more than one block of terms.
  const Extents sizes = c.chance(8) ? Extents{64, 70, 130} : Extents{1, 5, 16, 27, 33};
  std::vector<Array> in = recurrent_inputs(c, op.cells[0], directions, steps, sizes);
  const std::int64_t batch = in[kX].extents[1], size = in[kR].extents[2];
  if (c.chance(2)) in[kLengths] = random_lengths(c, batch, steps);
  if (c.chance(2)) in[kPeepholes] = {};

  const std::size_t operands = in.size();
  in.push_back(c.maybe({steps, directions, batch, size}, {"steps", "", "batch"}));
  const bool needs_one = !in.back();
  in.push_back(needs_one || c.chance(2) ? c.array({directions, batch, size}, {"", "batch"})
                                        : Array{});
  if (is_lstm) in.push_back(c.maybe({directions, batch, size}, {"", "batch"}));
  return c.build(in, [&](Builder& builder, const Exprs& all) {
    Exprs results = builder.append(op, Exprs(all.begin(), all.begin() + operands));
    Exprs request, seeds;
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (!all[operands + i]) continue;
      request.push_back(results[i]);
      seeds.push_back(all[operands + i]);
    }
    request.insert(request.end(), seeds.begin(), seeds.end());
    for (std::size_t i = 0; i < operands; ++i) {
      if (i != kLengths && made_by<Transpose>(all[i])) request.push_back(operand(all[i]));
    }
    if (request.size() == 2 * seeds.size()) return results;
    return builder.emit_all(Gradient{std::vector<std::string>(seeds.size())}, request);
  });
}

TEST(Products, FusedGradientsAreThoseOfTheGeneralRules) {
  int fused = 0;
  for_each_case(300, [&](Case& c) {
    const Graph request = random_gradient_request(c);
    const auto gradients = [&](RecurrentForm form) {
      c.options.recurrent = form;
      Graph copy = rewrite(request, c.options, [](const Site&) { return std::optional<Exprs>(); });
      const Graph graph = optimize(differentiate(std::move(copy), c.options), c.options);
      fused += graph.any_node([](const Node& node) { return node.op.as<BackwardSteps>(); });
      return c.run(graph);
    };
    // The tolerance is a few roundings of a saved gate, beside the largest gradient or a small one.
    const auto [saved, tolerance] = c.pick<std::pair<DType, double>>({{DType::float32, 2e-5},
                                                                      {DType::float32, 2e-5},
                                                                      {DType::float16, 0x1p-9},
                                                                      {DType::bfloat16, 0x1p-6}});
    c.options.saved_gates = saved;
    const std::vector<Tensor> expected = gradients(RecurrentForm::loop);
    const std::vector<Tensor> found = gradients(RecurrentForm::fused);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      ASSERT_EQ(found[i].extents(), expected[i].extents());
      const Vector right = expected[i].to_doubles(), ours = found[i].to_doubles();
      double largest = 0.01;
      for (const double value : right) largest = std::max(largest, std::abs(value));
      for (std::size_t j = 0; j < right.size(); ++j) {
        ASSERT_NEAR(ours[j], right[j], tolerance * largest) << "gradient " << i << " at " << j;
      }
    }
  });
  EXPECT_GT(fused, 200);
}

}  // namespace
}  // namespace nnc::test
