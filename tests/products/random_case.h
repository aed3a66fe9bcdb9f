// A seeded random case, for comparing a product with plain loops. It draws its instruction set,
// GEMM provider and weight type, which inputs are constant, how they lie in memory, and which sizes
// are symbols.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "core/builder/builder.h"
#include "core/lowering/lowering.h"
#include "core/ops/quantized.h"
#include "interpreter/openblas.h"
#include "runtime/executor.h"

namespace nnc::test {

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

inline Array zeros(const Extents& extents) {
  return {extents, std::vector<double>(product(extents))};
}

inline void for_each_index(const Extents& extents,
                           const std::function<void(const Extents&)>& visit) {
  Extents index(extents.size());
  for (std::int64_t left = product(extents); left > 0; --left) {
    visit(index);
    for (auto axis = std::ssize(index) - 1; axis >= 0 && ++index[axis] == extents[axis]; --axis) {
      index[axis] = 0;
    }
  }
}

inline Extents joined(Extents front, const Extents& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

inline double activated(const Activation& f, double x) {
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

inline const KernelSet& kernels_for(const std::string& isa) {
  static std::map<std::string, KernelSet> sets;
  const KernelTable blas[] = {openblas_kernels()};
  return sets.try_emplace(isa, isa, blas).first->second;
}

class Case {
 public:
  explicit Case(int seed) : random_(seed) {
    isa_ = pick(available_isas());
    options.gemm = chance(4) ? GemmProvider::openblas : GemmProvider::packed;
    using enum DType;
    stored_ = chance(2) ? float32 : pick<DType>({float16, bfloat16, int8, uint8, int4, uint4});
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

  // The values are exact in every weight type, so none needs a wider tolerance.
  Array array(const Extents& extents, std::vector<std::string> symbols = {}) {
    Array result = zeros(extents);
    for (double& x : result.values) {
      x = bit_width(stored_) == 4 ? 4 * between(-3, 3) : between(-16, 16);
      if (is_float(dtype)) x /= 64;
    }
    result.symbols = std::move(symbols);
    return result;
  }
  Array maybe(const Extents& extents, std::vector<std::string> symbols = {}) {
    return chance(3) ? Array{} : array(extents, std::move(symbols));
  }

  // Runs the op, and gives its outputs at `wanted`.
  std::vector<Tensor> run(const Op& op, const std::vector<Array>& arrays, const Extents& wanted) {
    return run(build(arrays, [&](Builder& builder, const Exprs& inputs) {
      const Exprs results = builder.append(op, inputs);
      Exprs outputs;
      for (std::int64_t index : wanted) outputs.push_back(results.at(index));
      return outputs;
    }));
  }

  Graph build(const std::vector<Array>& arrays,
              const std::function<Exprs(Builder&, const Exprs&)>& make_outputs) {
    BuildContext context{options};
    Builder builder(context);
    Exprs inputs;
    for (const Array& array : arrays) inputs.push_back(array ? declare(builder, array) : Expr{});
    return builder.finish(make_outputs(builder, inputs));
  }

  std::vector<Tensor> run(const Graph& graph) {
    program = lower(graph, Target{kernels_for(isa_), options});
    Extents dims;
    for (const Symbol& symbol : program.symbols) dims.push_back(dims_.at(symbol.name));
    return execute(program, feeds_, dims);
  }

  Options options;
  DType dtype = DType::float32;
  Program program;

 private:
  // A narrow constant of the same values, with any scales and zero points that keep them.
  Expr narrowed(const Expr& values) {
    Builder& builder = values.builder();
    if (stored_ == DType::float32) return values;
    if (is_float(stored_)) return builder.append(Cast{DType::float32}, {cast(values, stored_)})[0];

    const ops::Granularity by{between(0, values.rank() - 1), pick({0, 0, 0, 3, 4, 8, 32})};
    Extents extents{values.dim(by.axis).value()};
    if (by.block_size > 0) {
      extents = to_extents(values.shape());
      extents[by.axis] = ceil_div(values.dim(by.axis), by.block_size).value();
    }
    if (chance(4)) extents = {};
    const int middle =
        category(stored_) == Category::signed_integer ? 0 : 1 << (bit_width(stored_) - 1);
    const int spread = static_cast<int>(between(0, 1));
    Array scales = zeros(extents), points = zeros(extents);
    for (double& scale : scales.values)
      scale = (bit_width(stored_) == 4 ? 4.0 : 1.0) / pick({64, 128});
    for (double& point : points.values) point = middle + between(-spread, spread);
    const Expr scale =
        builder.constant(Tensor::from_doubles(DType::float32, extents, scales.values));
    const Expr zero = builder.constant(Tensor::from_doubles(stored_, extents, points.values));
    const Expr codes = ops::by_granularity({values, scale, zero}, by, [&](const ops::Quantized& x) {
      return ops::quantize(x.values, x.scale, x.zero, stored_);
    });
    return ops::by_granularity({codes, scale, zero}, by, ops::dequantize);
  }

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
      const Expr values = builder.constant(Tensor::from_doubles(type, array.extents, array.values));
      return type == DType::float32 && values.size() != 0 ? narrowed(values) : values;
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
  DType stored_;
  bool symbolic_;
  std::vector<Tensor> feeds_;
  std::map<std::string, std::int64_t> dims_;
};

inline void expect_close(const Tensor& found, const Array& expected) {
  ASSERT_EQ(found.extents(), expected.extents);
  const std::vector<double> values = found.to_doubles();
  for (std::size_t i = 0; i < values.size(); ++i) {
    ASSERT_NEAR(values[i], expected.values[i], 1e-5) << "at element " << i;
  }
}

inline void for_each_case(int count, const std::function<void(Case&)>& check) {
  for (int seed = 0; seed < count && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Case random_case(seed);
    EXPECT_NO_THROW(check(random_case));
  }
}

}  // namespace nnc::test
