// Operators that draw random numbers.
#include "core/builder/random.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

using Seed = std::optional<std::int64_t>;

// A whole number is itself, and any other one is told apart by its bits.
Seed real_seed(NodeReader& node) {
  const std::optional<float> seed = node.find<float>("seed");
  if (!seed) return std::nullopt;
  const bool is_whole = std::abs(*seed) < 0x1p62F && std::floor(*seed) == *seed;
  return is_whole ? static_cast<std::int64_t>(*seed) : std::bit_cast<std::int32_t>(*seed);
}

// Draws, and cuts to the digits of a float type so that none rounds up to 1. Narrow ones are
// float32.
Expr draw_for(DType dtype, Builder& builder, const Shape& shape, Seed seed) {
  const Expr unit = draw(builder, shape, seed);
  if (dtype == DType::float64) return unit;
  const double steps = dtype == DType::float32 ? 0x1p24 : dtype == DType::float16 ? 0x1p11 : 0x1p8;
  return cast(unary(Fn::Floor, unit * steps) / steps, DType::float32);
}

// Reads the shape and the type of the result, which the Like operators take from their input.
template <class Sampler>
Translation random_tensor(NodeReader& node, Sampler sampler) {
  const Shape shape = node.has_input(0) ? Shape{} : to_shape(node.get<Extents>("shape"));
  const std::optional<DType> wanted = node.dtype("dtype");
  return [=](Builder& builder, const Exprs& in) {
    const Type like = in.empty() ? Type{DType::float32, shape} : in[0].type();
    const DType dtype = wanted.value_or(like.dtype);
    if (!is_float(dtype)) invalid("dtype is {}, but must be a floating-point type", dtype);
    return cast(sampler(builder, dtype, like.shape), dtype);
  };
}

Translation import_uniform(NodeReader& node) {
  const double low = node.real("low", 0);
  const double high = node.real("high", 1);
  const Seed seed = real_seed(node);
  return random_tensor(node, [=](Builder& builder, DType dtype, const Shape& shape) {
    return draw_for(dtype, builder, shape, seed) * (high - low) + low;
  });
}

// The Box-Muller transform.
Translation import_normal(NodeReader& node) {
  const double mean = node.real("mean", 0);
  const double scale = node.real("scale", 1);
  const Seed seed = real_seed(node);
  return random_tensor(node, [=](Builder& builder, DType, const Shape& shape) {
    const Expr pairs = draw(builder, joined({2}, shape), seed);
    const Expr radius = unary(Fn::Sqrt, -2 * unary(Fn::Log, 1 - element(pairs, 0, 0)));
    return radius * unary(Fn::Cos, 2 * std::numbers::pi * element(pairs, 0, 1)) * scale + mean;
  });
}

Translation import_bernoulli(NodeReader& node) {
  const std::optional<DType> dtype = node.dtype("dtype");
  const Seed seed = real_seed(node);
  return [=](Builder& builder, const Exprs& in) {
    expect_float(in[0], "the input");
    const Expr hits = draw(builder, in[0].shape(), seed) < cast(in[0], DType::float64);
    return cast(hits, dtype.value_or(in[0].dtype()));
  };
}

// A sample is the number of classes whose cumulative probability it has passed.
Translation import_multinomial(NodeReader& node) {
  const DType dtype = node.dtype("dtype").value_or(DType::int32);
  const std::int64_t samples = node.integer("sample_size", 1);
  const Seed seed = real_seed(node);
  return [=](Builder& builder, const Exprs& in) {
    expect_float(in[0], "the input");
    expect_rank(in[0], 2, "the input");
    const Expr chances = builder.emit(Softmax{1}, {cast(in[0], DType::float64)});
    const Expr limits = unsqueeze(builder.emit(Cumulative{Fn::Sum, 1}, {chances}), {1});
    const Dim last = in[0].dim(1) - 1;
    const Expr drawn = draw(builder, {in[0].dim(0), samples, 1}, seed) * slice(limits, 2, last, 1);
    return reduce(Fn::Sum, cast(slice(limits, 2, 0, last) <= drawn, dtype), {2}, false);
  };
}

// Before opset 12 a Dropout only ever infers, and before opset 10 its mask has the data's type.
Translation import_dropout(NodeReader& node) {
  if (node.opset() < 7) node.ignore("is_test");
  if (node.opset() < 12) node.ignore("ratio");
  const bool has_boolean_mask = node.opset() >= 10;
  const Seed seed = node.find<std::int64_t>("seed");
  return [=](Builder& builder, const Exprs& in) -> Exprs {
    const Expr& x = in[0];
    const Expr training = in[2] ? as_scalar(in[2], "training_mode") : Expr();
    if (!training || (training.constant() && training.constant()->to_integers()[0] == 0)) {
      return {x, builder.full(has_boolean_mask ? DType::boolean : x.dtype(), x.shape(), 1)};
    }
    const Expr given = in[1] ? as_scalar(in[1], "ratio") : builder.scalar(DType::float64, 0.5);
    const Expr ratio =
        select(training, cast(given, DType::float64), builder.scalar(DType::float64, 0));
    const Expr mask = ratio <= draw(builder, x.shape(), seed);
    const Expr wide = widened(x);
    const Expr kept = cast(mask, wide.dtype()) * wide / cast(1 - ratio, wide.dtype());
    return {cast(kept, x.dtype()), mask};
  };
}

constexpr std::string_view kSeeded =
    "each run draws new numbers, in a sequence that `seed` or else `--seed` fixes";

constexpr Operator kRandomOperators[] = {
    {"Bernoulli", 15, {1, 1}, 1, import_bernoulli, kSeeded},
    {"Dropout",
     1,
     {1, 3},
     2,
     import_dropout,
     "in training mode, each run draws a new mask, in a sequence that `seed` or else `--seed` "
     "fixes"},
    {"Multinomial", 7, {1, 1}, 1, import_multinomial, kSeeded},
    {"RandomNormal", 1, {0, 0}, 1, import_normal, kSeeded},
    {"RandomNormalLike", 1, {1, 1}, 1, import_normal, kSeeded},
    {"RandomUniform", 1, {0, 0}, 1, import_uniform, kSeeded},
    {"RandomUniformLike", 1, {1, 1}, 1, import_uniform, kSeeded},
};

}  // namespace

OperatorTable random_operators() { return kRandomOperators; }

}  // namespace nnc::importer
