// The support vector machines of ai.onnx.ml, laid out as libsvm has them. They are computed in
// float64, where a distance can be had from a matrix product without losing its digits.

#include "importers/onnx/operators/families.h"
#include "importers/onnx/operators/ml_common.h"

namespace nnc::importer {
namespace {

Expr wide_constant(Builder& builder, const Tensor& values, const Shape& shape,
                   std::string_view what) {
  builder.require_equal(values.size(), product(shape), fmt::format("the length of {}", what));
  return reshape(cast(builder.constant(values), DType::float64), shape);
}

Expr wide_rows(const Expr& x) { return cast(feature_rows(x), DType::float64); }

// a [N, K], b [M, K]  ->  [N, M]
Expr row_products(const Expr& a, const Expr& b) { return matmul(a, transpose(b, {1, 0})); }

// What the classifier and the regressor share.
class Machine {
 public:
  explicit Machine(NodeReader& node)
      : coefficients(get_list(node, {"coefficients"})),
        rho(get_list(node, {"rho"})),
        transform(read_score_transform(node)),
        vectors_(find_list(node, {"support_vectors"}).value_or(Tensor())),
        kernel_(node.choice<Kernel>("kernel_type", {{"LINEAR", Kernel::linear},
                                                    {"POLY", Kernel::polynomial},
                                                    {"RBF", Kernel::radial},
                                                    {"SIGMOID", Kernel::sigmoid}})),
        parameters_(node.reals("kernel_params", {0, 0, 0})) {
    expect_count(parameters_.size(), 3, "kernel_params");
    if (rho.size() == 0) invalid("rho is empty");
  }

  // Of each row of x with each of `count` support vectors.
  Expr similarities(const Expr& x, std::int64_t count) const {
    const double gamma = parameters_[0], offset = parameters_[1], degree = parameters_[2];
    const Expr vectors = wide_constant(x.builder(), vectors_, {count, x.dim(1)}, "support_vectors");
    Expr products = row_products(x, vectors);
    switch (kernel_) {
      case Kernel::linear: break;
      case Kernel::polynomial:
        return binary(Fn::Pow, gamma * products + offset, scalar_like(x, degree));
      case Kernel::sigmoid: return unary(Fn::Tanh, gamma * products + offset);
      case Kernel::radial:
        return unary(Fn::Exp, gamma * (2 * products - reduce(Fn::Sum, x * x, {1}) -
                                       reduce(Fn::Sum, vectors * vectors, {1}, false)));
    }
    return products;
  }

  // Without support vectors, the coefficients are the weights of `targets` linear models.
  Expr linear_scores(const Expr& x, std::int64_t targets) const {
    const Expr weights =
        wide_constant(x.builder(), coefficients, {targets, x.dim(1)}, "coefficients");
    return row_products(x, weights) + rho.to_doubles()[0];
  }

  Tensor coefficients;
  Tensor rho;
  ScoreTransform transform;

 private:
  enum class Kernel { linear, polynomial, radial, sigmoid };

  Tensor vectors_;
  Kernel kernel_;
  Floats parameters_;
};

Translation import_svm_regressor(NodeReader& node) {
  const Machine machine(node);
  const std::int64_t count = node.integer("n_supports", 0);
  const bool finds_outliers = node.flag("one_class");
  return [=](Builder& builder, const Exprs& in) {
    const Expr x = wide_rows(in[0]);
    Expr y = count <= 0 ? machine.linear_scores(x, 1)
                        : row_products(machine.similarities(x, count),
                                       wide_constant(builder, machine.coefficients, {1, count},
                                                     "coefficients")) +
                              machine.rho.to_doubles()[0];
    if (finds_outliers) y = select(0 < y, scalar_like(y, 1), scalar_like(y, -1));
    return cast(transformed(y, machine.transform), DType::float32);
  };
}

// ---- One class against another ----

// Each pair of classes has a contest: (0, 1), (0, 2), ..., (1, 2), ...
struct Contests {
  explicit Contests(const Extents& vectors_per_class) : starts{0} {
    for (const std::int64_t count : vectors_per_class) {
      if (count < 0) invalid("vectors_per_class holds {}", count);
      starts.push_back((Dim(starts.back()) + count).value());
    }
  }

  std::int64_t classes() const { return std::ssize(starts) - 1; }
  std::int64_t count() const { return classes() * (classes() - 1) / 2; }

  // [N, contests]. A positive score is a win for the pair's first class.
  Expr scores(const Machine& machine, const Expr& x) const {
    Builder& builder = x.builder();
    const Expr similarities = machine.similarities(x, starts.back());
    const Expr weights = wide_constant(builder, machine.coefficients,
                                       {classes() - 1, starts.back()}, "coefficients");
    // What the vectors of each class add against each of the others.
    Exprs shares;
    for (std::int64_t i = 0; i < classes(); ++i) {
      const std::int64_t size = starts[i + 1] - starts[i];
      shares.push_back(row_products(slice(similarities, 1, starts[i], size),
                                    slice(weights, 1, starts[i], size)));
    }
    const Expr all = concat(shares, 1);
    const Expr rho = wide_constant(builder, machine.rho, {count()}, "rho");
    const auto share = [&](std::int64_t own, std::int64_t other) {
      return own * (classes() - 1) + other - (other > own ? 1 : 0);
    };
    Extents firsts, seconds;
    for (std::int64_t i = 0; i < classes(); ++i) {
      for (std::int64_t j = i + 1; j < classes(); ++j) {
        firsts.push_back(share(i, j));
        seconds.push_back(share(j, i));
      }
    }
    return columns(all, firsts) + columns(all, seconds) + rho;
  }

  // From the first class's part of each contest, each class's part against each other one:
  // [N, classes, classes], with zeros on the diagonal.
  Expr table(const Expr& firsts) const {
    Extents sources(classes() * classes(), 2 * count());
    for (std::int64_t i = 0, contest = 0; i < classes(); ++i) {
      for (std::int64_t j = i + 1; j < classes(); ++j, ++contest) {
        sources[i * classes() + j] = contest;
        sources[j * classes() + i] = count() + contest;
      }
    }
    const Expr parts = pad(concat({firsts, 1 - firsts}, 1), {0, 0}, {0, 1});
    return reshape(columns(parts, sources), {firsts.dim(0), classes(), classes()});
  }

  static Expr columns(const Expr& x, const Extents& numbers) {
    const Tensor indices = Tensor::from_integers(DType::int64, {std::ssize(numbers)}, numbers);
    return gather(x, x.builder().constant(indices), 1);
  }

  Extents starts;  // of each class's support vectors, and then their end
};

// One sweep of Wu, Lin and Weng's method, which lowers p'Qp over probabilities p [N, classes].
// Gives whether any row was still unsettled, and p. The others stay, since libsvm stops well short
// of the minimum, and its answer is the one that is meant.
Exprs improve_probabilities(const Expr& start, const Expr& q) {
  const std::int64_t classes = start.dim(1).value();
  const auto total = [](const Expr& x) { return reduce(Fn::Sum, x, {-1}); };
  Expr p = start;
  Expr qp = squeeze(total(q * unsqueeze(p, {1})), {2});
  const Expr error = reduce(Fn::Max, unary(Fn::Abs, qp - total(p * qp)), {1});
  const Expr unsettled = 0.005 / static_cast<double>(classes) <= error;
  for (std::int64_t i = 0; i < classes; ++i) {
    const Expr row = element(q, 1, i);
    const Expr step = (total(p * qp) - slice(qp, 1, i, 1)) / slice(row, 1, i, 1);
    p = (p + pad(step, {0, i}, {0, classes - 1 - i})) / (1 + step);
    qp = (qp + step * row) / (1 + step);
  }
  return {reduce(Fn::Max, unsettled, {0, 1}, false), select(unsettled, p, start)};
}

// The probabilities of the classes that best fit each one's chance against each other one.
Expr coupled_probabilities(const Expr& chances) {
  constexpr std::int64_t kMostSweeps = 100;
  Builder& builder = chances.builder();
  const Dim& classes = chances.dim(1);
  const Expr against = transpose(chances, {0, 2, 1});
  const Expr is_diagonal =
      binary(Fn::Equal, unsqueeze(builder.iota(classes), {1}), builder.iota(classes));
  const Expr q = select(is_diagonal, reduce(Fn::Sum, against * against, {2}), -chances * against);
  const Expr even = builder.full(DType::float64, {chances.dim(0), classes},
                                 1 / static_cast<double>(classes.value()));
  const Subgraph sweep = builder.subgraph(
      {{DType::int64}, {DType::boolean}, even.type(), q.type()},
      [](Builder&, const Exprs& in) { return improve_probabilities(in[2], in[3]); });
  return builder.emit(Loop{sweep, 1}, {builder.dim_scalar(kMostSweeps),
                                       builder.scalar(DType::boolean, 1), even, q});
}

Translation import_svm_classifier(NodeReader& node) {
  constexpr float kLeastChance = 1e-7F;
  const Machine machine(node);
  const Tensor labels = read_labels(node, "classlabels_ints");
  const Contests contests(node.integers("vectors_per_class"));
  const Tensor slopes = find_list(node, {"prob_a"}).value_or(Tensor());
  const Tensor offsets = find_list(node, {"prob_b"}).value_or(Tensor());
  return [=](Builder& builder, const Exprs& in) -> Exprs {
    const Expr x = wide_rows(in[0]);
    if (contests.starts.back() == 0) {
      return classification(machine.linear_scores(x, labels.size()), labels, machine.transform);
    }
    builder.require_at_least(contests.classes(), 2, "the length of vectors_per_class");
    Expr scores = contests.scores(machine, x);
    const Expr votes = reduce(Fn::Sum, contests.table(cast(0 < scores, DType::int64)), {2}, false);
    if (slopes.size() > 0) {
      const Expr logits = scores * wide_constant(builder, slopes, {contests.count()}, "prob_a") +
                          wide_constant(builder, offsets, {contests.count()}, "prob_b");
      const Expr chances =
          unary(Fn::Clip, unary(Fn::Sigmoid, -logits), kLeastChance, 1 - kLeastChance);
      scores = coupled_probabilities(contests.table(chances));
    } else if (contests.classes() == 2) {
      scores = concat({-scores, scores}, 1);
    }
    return {best_label(votes, labels),
            cast(transformed(scores, machine.transform), DType::float32)};
  };
}

constexpr Operator kMlSvmOperators[] = {
    {"ai.onnx.ml.SVMClassifier", 1, {1, 1}, 2, import_svm_classifier},
    {"ai.onnx.ml.SVMRegressor", 1, {1, 1}, 1, import_svm_regressor},
};

}  // namespace

OperatorTable ml_svm_operators() { return kMlSvmOperators; }

}  // namespace nnc::importer
