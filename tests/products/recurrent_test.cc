// Recurrent layers against plain loops.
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
                                    std::int64_t steps) {
  const std::int64_t batch = c.pick({1, 2, 3, 7, 13}), width = c.pick({1, 10});
  const std::int64_t size = c.pick({1, 5, 16, 27, 70}), rows = spec.gates() * size;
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
    if (c.chance(2)) {
      in[kLengths] = c.array({in[kX].extents[1]}, {"batch"});
      in[kLengths].dtype = c.pick<DType>({DType::int32, DType::int64});
      for (double& length : in[kLengths].values) length = c.between(0, steps);
    }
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
    c.run(Recurrent{{spec}}, recurrent_inputs(c, spec, 1, 2), {0});
    int blas = 0, packed = 0;
    for_each_step(c.program.steps, [&](const Step& step) {
      if (const Call* call = std::get_if<Call>(&step.action)) {
        blas += std::string_view(call->kernel->name).starts_with("openblas_");
        packed += std::string_view(call->kernel->name).starts_with("packed_");
      }
    });
    EXPECT_EQ(blas, c.options.gemm == GemmProvider::openblas ? 2 : 0);
    EXPECT_EQ(blas + packed, 2);
  });
}

}  // namespace
}  // namespace nnc::test
