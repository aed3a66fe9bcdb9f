// Matrix products, convolutions and recurrent layers against plain loops, on seeded random cases.
// Each case draws its instruction set, GEMM provider and weight type, which inputs are constant,
// how they lie in memory, and which sizes are symbols.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "core/builder/builder.h"
#include "core/lowering/lowering.h"
#include "interpreter/openblas.h"
#include "runtime/executor.h"

namespace nnc {
namespace {

// A dense array of doubles. One without extents or values is an omitted input.
struct Array {
  Extents extents{};
  std::vector<double> values{};
  std::vector<std::string> symbols{};  // for the first axes; an empty name is a fixed size
  std::optional<DType> dtype{};        // the case's, unless it is given

  explicit operator bool() const { return !extents.empty(); }
  // An axis of one element repeats.
  double& at(const Extents& index) {
    std::int64_t offset = 0;
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      offset = offset * extents[axis] + (extents[axis] == 1 ? 0 : index[axis]);
    }
    return values.at(offset);
  }
};

Array zeros(const Extents& extents) { return {extents, std::vector<double>(product(extents))}; }

void for_each_index(const Extents& extents, const std::function<void(const Extents&)>& visit) {
  Extents index(extents.size());
  for (std::int64_t left = product(extents); left > 0; --left) {
    visit(index);
    for (auto axis = std::ssize(index) - 1; axis >= 0 && ++index[axis] == extents[axis]; --axis) {
      index[axis] = 0;
    }
  }
}

Extents joined(Extents front, const Extents& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

double activated(const Activation& f, double x) {
  switch (f.fn) {
    case Fn::Relu: return std::max(x, 0.0);
    case Fn::Clip: return std::clamp<double>(x, f.alpha, f.beta);
    case Fn::Tanh: return std::tanh(x);
    case Fn::Sigmoid: return 1 / (1 + std::exp(-x));
    case Fn::Softsign: return x / (1 + std::abs(x));
    case Fn::HardSigmoid: return std::clamp(f.alpha * x + f.beta, 0.0, 1.0);
    default: return x;
  }
}

const KernelSet& kernels_for(const std::string& isa) {
  static std::map<std::string, KernelSet> sets;
  const KernelTable blas[] = {openblas_kernels()};
  return sets.try_emplace(isa, isa, blas).first->second;
}

class Case {
 public:
  explicit Case(int seed) : random_(seed) {
    isa_ = pick(available_isas());
    options.gemm = chance(4) ? GemmProvider::openblas : GemmProvider::packed;
    options.weights = chance(3) ? pick<DType>({DType::float16, DType::bfloat16}) : DType::float32;
    options.threads = chance(2) ? 1 : 3;
    symbolic_ = chance(3);
  }

  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random_() % (high - low + 1));
  }
  bool chance(int one_in) { return between(1, one_in) == 1; }
  template <class T = std::int64_t>
  T pick(const std::vector<T>& choices) {
    return choices[between(0, std::ssize(choices) - 1)];
  }
  template <class Range>
  void shuffle(Range& range) {
    std::shuffle(range.begin(), range.end(), random_);
  }
  Activation activation() {
    return pick<Activation>({{}, {Fn::Relu}, {Fn::Clip, -0.5f, 1}, {Fn::Tanh}});
  }

  // The values are exact in every weight type, so half precision needs no wider tolerance.
  Array array(const Extents& extents, std::vector<std::string> symbols = {}) {
    Array result = zeros(extents);
    for (double& x : result.values) x = between(-16, 16) / (is_float(dtype) ? 64.0 : 1.0);
    result.symbols = std::move(symbols);
    return result;
  }
  Array maybe(const Extents& extents, std::vector<std::string> symbols = {}) {
    return chance(3) ? Array{} : array(extents, std::move(symbols));
  }

  // Runs the op, and gives its outputs at `wanted`.
  std::vector<Tensor> run(const Op& op, const std::vector<Array>& arrays, const Extents& wanted) {
    BuildContext context{options};
    Builder builder(context);
    Exprs inputs, outputs;
    for (const Array& array : arrays) inputs.push_back(array ? declare(builder, array) : Expr{});
    const Exprs results = builder.append(op, inputs);
    for (std::int64_t index : wanted) outputs.push_back(results.at(index));
    program = lower(builder.finish(outputs), Target{kernels_for(isa_), options});
    Extents dims;
    for (const Symbol& symbol : program.symbols) dims.push_back(dims_.at(symbol.name));
    return execute(program, feeds_, dims);
  }

  Options options;
  DType dtype = DType::float32;
  Program program;

 private:
  Expr declare(Builder& builder, Array array) {
    Shape shape = to_shape(array.extents);
    for (std::size_t axis = 0; symbolic_ && axis < array.symbols.size(); ++axis) {
      const std::string& name = array.symbols[axis];
      if (name.empty()) continue;
      dims_[name] = array.extents[axis];
      shape[axis] = Dim(Symbol{name, {0, array.extents[axis] + 5}});
    }
    const DType type = array.dtype.value_or(dtype);
    if (is_constant(shape) && chance(2)) {
      return builder.constant(Tensor::from_doubles(type, array.extents, array.values));
    }
    // It arrives with its axes in some order, and a Transpose restores them.
    Extents permutation(shape.size());
    std::iota(permutation.begin(), permutation.end(), 0);
    if (chance(2)) shuffle(permutation);
    auto scattered = [&](auto items) {
      auto result = items;
      for (std::size_t axis = 0; axis < items.size(); ++axis)
        result[permutation[axis]] = items[axis];
      return result;
    };
    Array stored = zeros(scattered(array.extents));
    for_each_index(array.extents, [&](const Extents& i) { stored.at(scattered(i)) = array.at(i); });
    feeds_.push_back(Tensor::from_doubles(type, stored.extents, stored.values));
    const Expr input = builder.input(fmt::format("x{}", feeds_.size()), {type, scattered(shape)});
    return builder.append(Transpose{permutation}, {input}).at(0);
  }

  std::mt19937 random_;
  std::string isa_;
  bool symbolic_;
  std::vector<Tensor> feeds_;
  std::map<std::string, std::int64_t> dims_;
};

void expect_close(const Tensor& found, const Array& expected) {
  ASSERT_EQ(found.extents(), expected.extents);
  const std::vector<double> values = found.to_doubles();
  for (std::size_t i = 0; i < values.size(); ++i) {
    ASSERT_NEAR(values[i], expected.values[i], 1e-5) << "at element " << i;
  }
}

void for_each_case(int count, const std::function<void(Case&)>& check) {
  for (int seed = 0; seed < count && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Case random_case(seed);
    EXPECT_NO_THROW(check(random_case));
  }
}

TEST(Products, MatMulBroadcastsItsLeadingAxes) {
  for_each_case(300, [](Case& c) {
    if (c.chance(4)) c.dtype = c.pick<DType>({DType::float64, DType::int32, DType::int64});
    Extents leading(c.between(0, 3)), a_leading, b_leading;
    for (std::int64_t& extent : leading) {
      a_leading.push_back(c.pick({1, 2}));
      b_leading.push_back(c.pick({1, 2}));
      extent = std::max(a_leading.back(), b_leading.back());
    }
    const std::int64_t m = c.between(0, 13), k = c.pick({0, 1, 7, 33});
    const std::int64_t n = c.pick({0, 1, 2, 9, 16, 48, 70});
    std::vector<std::string> a_symbols(leading.size()), b_symbols(leading.size());
    a_symbols.insert(a_symbols.end(), {"m", "k"});
    b_symbols.insert(b_symbols.end(), {"k", "n"});
    Array a = c.array(joined(a_leading, {m, k}), a_symbols);
    Array b = c.array(joined(b_leading, {k, n}), b_symbols);
    Array expected = zeros(joined(leading, {m, n}));
    for_each_index(leading, [&](const Extents& batch) {
      if (m * n * k == 0) return;
      const Extents corner = joined(batch, {0, 0});
      const double *left = &a.at(corner), *right = &b.at(corner);
      double* out = &expected.at(corner);
      for (std::int64_t i = 0; i < m * n; ++i) {
        for (std::int64_t j = 0; j < k; ++j) out[i] += left[i / n * k + j] * right[j * n + i % n];
      }
    });
    expect_close(c.run(MatMul{}, {a, b}, {0})[0], expected);
  });
}

TEST(Products, FullyConnectedAppliesItsEpilogue) {
  for_each_case(200, [](Case& c) {
    if (c.chance(8)) c.dtype = DType::float64;
    std::int64_t m = c.between(1, 14), k = c.pick({0, 3, 24, 61, 61, 2100});
    std::int64_t n = k > 100 ? c.pick({1, 3, 20, 70, 130}) : c.between(1, 150);
    // Tiles that repeat down many rows, in more than one block of columns.
    if (c.chance(20)) std::tie(m, k, n) = std::tuple(c.between(12, 30), 128, c.pick({512, 530}));
    const FullyConnected op{c.chance(2), c.activation()};
    Array x = c.array({m, k}, {"m"});
    Array weights = c.array(op.transposed_weights ? Extents{n, k} : Extents{k, n});
    Array bias = c.maybe({n}), residual = c.maybe({m, n}, {"m"}), expected = zeros({m, n});
    for_each_index({m, n}, [&](const Extents& i) {
      double sum = (bias ? bias.values[i[1]] : 0) + (residual ? residual.at(i) : 0);
      for (std::int64_t j = 0; j < k; ++j) {
        sum += x.values[i[0] * k + j] *
               weights.values[op.transposed_weights ? i[1] * k + j : j * n + i[1]];
      }
      expected.at(i) = activated(op.activation, sum);
    });
    expect_close(c.run(op, {x, weights, bias, residual}, {0})[0], expected);
  });
}

// Adds a window's axis, and gives its input and output extents.
std::pair<std::int64_t, std::int64_t> add_window_axis(Case& c, Conv& op, std::int64_t longest) {
  while (true) {
    const std::int64_t kernel = c.between(1, 4), stride = c.pick({1, 1, 2, 3, 4});
    const std::int64_t dilation = c.pick({1, 1, 2, 3}), span = (kernel - 1) * dilation + 1;
    const std::int64_t begin = c.pick({0, 0, 1, 3}),
                       end = c.pick({op.transposed ? -1 : 0, 0, 1, 2});
    const std::int64_t in = c.between(1, longest), room = in + begin + end - span;
    const std::int64_t out =
        op.transposed ? (in - 1) * stride + span - begin - end : room / stride + 1;
    if (op.transposed ? out < 1 : room < 0) continue;
    op.window.kernel.push_back(kernel);
    op.window.strides.push_back(stride);
    op.window.dilations.push_back(dilation);
    op.window.pads_begin.push_back(begin);
    op.window.pads_end.push_back(end);
    return {in, out};
  }
}

// Adds the convolution's sums to `y`. A transposed one swaps the roles of input and output.
void convolve(const Conv& op, Array& x, Array& weights, Array& y) {
  const Array& coarse = op.transposed ? x : y;
  const Array& fine = op.transposed ? y : x;
  Extents at_fine(fine.extents.size());
  for_each_index(coarse.extents, [&](const Extents& at_coarse) {
    const std::int64_t group = at_coarse[1] / (coarse.extents[1] / op.groups);
    Extents taps = weights.extents, at_weights;
    taps[0] = 1;
    for_each_index(taps, [&](const Extents& tap) {
      at_fine[0] = at_coarse[0];
      at_fine[1] = group * taps[1] + tap[1];
      for (std::size_t axis = 2; axis < tap.size(); ++axis) {
        const Window& w = op.window;
        at_fine[axis] = at_coarse[axis] * w.strides[axis - 2] + tap[axis] * w.dilations[axis - 2] -
                        w.pads_begin[axis - 2].value();
        if (at_fine[axis] < 0 || at_fine[axis] >= fine.extents[axis]) return;
      }
      at_weights = tap;
      at_weights[0] = at_coarse[1];
      y.at(op.transposed ? at_fine : at_coarse) +=
          x.at(op.transposed ? at_coarse : at_fine) * weights.at(at_weights);
    });
  });
}

TEST(Products, ConvolutionsOfEveryKind) {
  for_each_case(400, [](Case& c) {
    if (c.chance(10)) c.dtype = DType::float64;
    Conv op{.transposed = c.chance(3), .activation = c.activation()};
    const bool depthwise = c.chance(4);
    const std::int64_t rank = c.pick({1, 1, 2, 2, 3}), wide = rank == 1 ? 70 : 19;
    op.groups = depthwise ? c.pick({3, 16, wide}) : c.pick({1, 1, 2});
    const std::int64_t in = depthwise ? 1 : c.pick({1, 3, 9});
    const std::int64_t out = depthwise ? 1 : c.pick({1, 2, 8, wide});
    Extents x_extents{c.between(1, 2), in * op.groups}, y_extents{x_extents[0], out * op.groups};
    for (int axis = 0; axis < rank; ++axis) {
      const auto [inputs, outputs] = add_window_axis(c, op, 12 / rank - rank / 3);
      x_extents.push_back(inputs);
      y_extents.push_back(outputs);
    }
    Array x = c.array(x_extents), bias = c.maybe({y_extents[1]}), residual = c.maybe(y_extents);
    if (!residual) x.symbols = {"batch", "", "length"};
    Array weights = c.array(joined(
        op.transposed ? Extents{x_extents[1], out} : Extents{y_extents[1], in}, op.window.kernel));
    Array y = residual ? residual : zeros(y_extents);
    convolve(op, x, weights, y);
    for_each_index(y_extents, [&](const Extents& i) {
      y.at(i) = activated(op.activation, y.at(i) + (bias ? bias.values[i[1]] : 0));
    });
    expect_close(c.run(op, {x, weights, bias, residual}, {0})[0], y);
  });
}

TEST(Products, ConvolutionsOfLargeImages) {
  for_each_case(20, [](Case& c) {
    const std::int64_t channels = c.pick({1, 1, 2}), side = 100 / channels + 1,
                       pad = c.between(1, 2);
    const std::int64_t stride = c.between(1, 2), out = (side + 2 * pad - 3) / stride + 1;
    const Conv op{{{3, 3}, {stride, stride}, {1, 1}, {pad, pad}, {pad, pad}}, channels};
    Array x = c.array({channels, channels, side, side}), weights = c.array({channels, 1, 3, 3});
    Array y = zeros({channels, channels, out, out});
    convolve(op, x, weights, y);
    expect_close(c.run(op, {x, weights}, {0})[0], y);
  });
}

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
}  // namespace nnc
