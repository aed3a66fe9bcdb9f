// One seeded run of a small graph. The seed picks the instruction set, which inputs are constant,
// how the others lie in memory, and whether a size is a symbol.
#pragma once

#include <algorithm>
#include <numeric>
#include <random>

#include "core/builder/builder.h"
#include "core/lowering/lowering.h"
#include "runtime/executor.h"
#include "tests/support/models.h"

namespace nnc::test {

inline const KernelSet& kernels_for(const std::string& isa) {
  static std::map<std::string, KernelSet> sets;
  return sets.try_emplace(isa, isa).first->second;
}

inline void for_each_index(const Extents& extents,
                           const std::function<void(const Extents&)>& visit) {
  Extents index(extents.size());
  for (std::int64_t left = product(extents); left > 0; --left) {
    visit(index);
    for (auto axis = std::ssize(index) - 1; axis >= 0 && ++index[axis] == extents[axis]; --axis)
      index[axis] = 0;
  }
}

// Values of any type, as doubles. Indices broadcast.
struct Array {
  Array(DType type, Extents shape, double fill = 0)
      : dtype(type), extents(std::move(shape)), values(product(extents), fill) {}

  double& operator[](const Extents& index) {
    std::int64_t offset = 0;
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      offset = offset * extents[axis] +
               (extents[axis] == 1 ? 0 : index[index.size() - extents.size() + axis]);
    }
    return values.at(offset);
  }
  Tensor tensor() const { return Tensor::from_doubles(dtype, extents, values); }

  DType dtype;
  Extents extents;
  std::vector<double> values;
};

class Trial {
 public:
  explicit Trial(int seed) : random_(seed) {}

  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random_() % (high - low + 1));
  }
  bool chance(int one_in) { return between(1, one_in) == 1; }
  template <class T = std::int64_t>
  T pick(const std::vector<T>& choices) {
    return choices[between(0, std::ssize(choices) - 1)];
  }

  // Mostly short axes, and one that is around a multiple of the vector width.
  Extents extents() {
    Extents result(between(1, 4));
    for (std::int64_t& extent : result) extent = between(1, 4);
    result[between(0, std::ssize(result) - 1)] = pick({1, 2, 7, 8, 9, 16, 33, 70, 300});
    return result;
  }

  Array integers(DType dtype, const Extents& shape, std::int64_t low, std::int64_t high) {
    Array array(dtype, shape);
    for (double& value : array.values) value = static_cast<double>(between(low, high));
    return array;
  }

  Expr input(Array array) {
    if (chance(4)) return builder.constant(array.tensor());
    Extents order(array.extents.size());
    std::iota(order.begin(), order.end(), 0);
    if (chance(2)) std::shuffle(order.begin(), order.end(), random_);
    const auto scattered = [&](const Extents& items) {
      Extents result = items;
      for (std::size_t axis = 0; axis < items.size(); ++axis) result[order[axis]] = items[axis];
      return result;
    };
    Array stored(array.dtype, scattered(array.extents));
    for_each_index(array.extents, [&](const Extents& i) { stored[scattered(i)] = array[i]; });
    Shape shape = to_shape(stored.extents);
    std::ranges::replace(shape, Dim(kSymbolicExtent), Dim(Symbol{"n", {2, kSymbolicExtent + 3}}));
    feeds_.push_back(stored.tensor());
    return transpose(builder.input(fmt::format("x{}", feeds_.size()), {array.dtype, shape}), order);
  }

  std::vector<Tensor> run(const Exprs& outputs) {
    return run(lower(builder.finish(outputs), {kernels_for(pick(available_isas())), options_}));
  }
  std::vector<Tensor> run(const Program& program) { return run(program, *make_executor(program)); }
  std::vector<Tensor> run(const Program& program, Executable& executable) {
    return execute(program, executable, feeds_, Extents(program.symbols.size(), kSymbolicExtent));
  }
  Tensor run(const Expr& output) { return run(Exprs{output})[0]; }

 private:
  static constexpr std::int64_t kSymbolicExtent = 9;

  std::mt19937 random_;
  Options options_;
  BuildContext context_{options_};
  std::vector<Tensor> feeds_;

 public:
  Builder builder{context_};
};

}  // namespace nnc::test
