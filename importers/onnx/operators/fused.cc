// Short chains of operators that ONNX Runtime's optimizer writes as one. They are taken apart
// again, and the passes fuse what suits our kernels.
#include "core/ops/elementwise.h"
#include "core/ops/matrix.h"
#include "core/ops/normalization.h"
#include "core/ops/quantized.h"
#include "core/ops/recurrent.h"
#include "importers/onnx/operators/families.h"

namespace nnc::importer {
namespace {

// ---- Activations

Expr plus_last_axis(const Expr& x, const Expr& bias) {
  if (!bias) return widened(x);
  expect_shape(bias, {x.dim(-1)}, "the bias");
  return widened(x) + widened(bias);
}

Expr biased_activation(const Expr& x, const Expr& bias, Fn function) {
  return cast(unary(function, plus_last_axis(x, bias)), x.dtype());
}

Translation import_plain_gelu(NodeReader&) { return Translation(Unary{{Fn::Gelu}}); }

Translation import_quick_gelu(NodeReader& node) {
  return Translation(Unary{{Fn::Swish, node.real("alpha", 1.702F)}});
}

// What follows a fused product, by the name of the operator that it was.
using Follower = std::function<Expr(const Expr&)>;

Follower read_follower(NodeReader& node, const Floats& alphas, const Floats& betas) {
  const std::string name = node.find<std::string>("activation").value_or("");
  if (name.empty()) return [](const Expr& x) { return x; };
  const auto first = [&](const Floats& values) {
    if (values.empty()) invalid("activation {} lacks a parameter", quote(name));
    return values[0];
  };
  if (name == "Selu") {
    return [alpha = first(alphas), gamma = node.get<float>("activation_gamma")](const Expr& x) {
      return selu(x, alpha, gamma);
    };
  }
  if (name == "Celu") return [alpha = first(alphas)](const Expr& x) { return celu(x, alpha); };
  if (name == "ParametricSoftplus") {
    return [alpha = first(alphas), beta = first(betas)](const Expr& x) {
      return unary(Fn::Softplus, x * beta) * alpha;
    };
  }
  const auto applying = [](Activation function) {
    return [=](const Expr& x) { return unary(function, x); };
  };
  if (name == "HardSwish") return applying({Fn::HardSwish});
  if (name == "Clip") return applying({Fn::Clip, first(alphas), first(betas)});
  return applying(gate_functions({name}, alphas, betas)[0]);
}

// ---- Products

Expr widened_if_given(const Expr& x) { return x ? widened(x) : x; }

Translation import_fused_gemm(NodeReader& node) {
  const auto listed = [&](const char* name) {
    return node.has(name) ? Floats{node.get<float>(name)} : Floats{};
  };
  const Follower follow =
      read_follower(node, listed("activation_alpha"), listed("activation_beta"));
  node.ignore("activation_gamma");  // unless it is Selu's
  const Gemm how{node.real("alpha", 1), node.real("beta", 1), node.flag("transA"),
                 node.flag("transB")};
  return [=](const Exprs& in) {
    const Expr y = gemm(widened(in[0]), widened(in[1]), widened_if_given(in[2]), how);
    return cast(follow(y), in[0].dtype());
  };
}

Translation import_fused_conv(NodeReader& node) {
  const Floats parameters = node.reals("activation_params");
  const Follower follow =
      read_follower(node, parameters, parameters.size() > 1 ? Floats{parameters[1]} : Floats{});
  return [follow, how = read_convolution(node)](const Exprs& in) {
    const Expr y = convolution(widened(in[0]), widened(in[1]), widened_if_given(in[2]), how);
    if (in[3]) expect_shape(in[3], y.shape(), "Z");
    return cast(follow(in[3] ? y + widened(in[3]) : y), in[0].dtype());
  };
}

// How an operand of FusedMatMul is stored. Its rows may come before its batch.
struct StoredOperand {
  bool has_rows_first, is_transposed;

  Expr as_matrices(Expr x) const {
    if (x.rank() < 2) return widened(x);
    if (has_rows_first) x = move_axis(x, 0, -2);
    return widened(is_transposed ? move_axis(x, -1, -2) : x);
  }
};

Translation import_fused_matmul(NodeReader& node) {
  const StoredOperand a{node.flag("transBatchA"), node.flag("transA")};
  const StoredOperand b{node.flag("transBatchB"), node.flag("transB")};
  return [a, b, alpha = node.real("alpha", 1)](const Exprs& in) {
    expect_float(in[0], "A");
    const Expr y = matmul(a.as_matrices(in[0]), b.as_matrices(in[1]));
    return cast(alpha == 1 ? y : y * alpha, in[0].dtype());
  };
}

// ---- Normalizations

float read_small_epsilon(NodeReader& node) { return node.real("epsilon", 1e-12F); }

// The simplified form has no beta among its inputs.
template <bool kCenters>
Translation import_skip_norm(NodeReader& node) {
  const bool wants_statistics = node.has_output(1) || node.has_output(2);
  return [wants_statistics, epsilon = read_small_epsilon(node)](const Exprs& in) {
    const Expr &x = in[0], &bias = in.back();
    const Expr skip = expect_broadcast_to(in[1], x.shape(), "the skip");
    const Expr sum = plus_last_axis(x, bias) + widened(skip);
    const Expr y = layer_norm(sum, in[2], kCenters ? in[3] : Expr(), -1, epsilon, kCenters);
    const Exprs statistics =
        wants_statistics ? layer_statistics(sum, -1, epsilon, kCenters) : Exprs(2);
    return Exprs{cast(y, x.dtype()), statistics[0], statistics[1], cast(sum, x.dtype())};
  };
}

// Both operators start with these inputs.
struct Embedding {
  enum Input { kIds, kSegmentIds, kWords, kPlaces, kSegments, kGamma, kBeta, kMask };
  static constexpr int kParameters = kMask - kWords;
  // Gives a table's rows, or a whole vector, as floats.
  using Reader = std::function<Expr(const Expr& stored, Input)>;

  // The normalized sum, how long each row is, and the sum itself.
  static Exprs of(const Exprs& in, const Expr& positions, float epsilon, const Reader& real) {
    const Expr& ids = in[kIds];
    Builder& builder = ids.builder();
    expect_rank(ids, 2, "input_ids");
    const auto look_up = [&](Input table, const Expr& rows) {
      expect_rank(in[table], 2, "an embedding");
      builder.require(0 <= rows, Fault::bad_index, "an id is negative");
      return real(gather(in[table], expect_broadcast_to(rows, ids.shape(), "the ids"), 0), table);
    };
    Expr sum =
        look_up(kWords, ids) + look_up(kPlaces, positions ? positions : builder.iota(ids.dim(1)));
    if (in[kSegmentIds]) sum = sum + look_up(kSegments, in[kSegmentIds]);
    const Expr y = layer_norm(sum, real(in[kGamma], kGamma), real(in[kBeta], kBeta), -1, epsilon);
    if (!in[kMask]) return {y, builder.full(DType::int32, {ids.dim(0)}, 0), sum};
    expect_shape(in[kMask], ids.shape(), "the mask");
    return {y, reduce(Fn::Sum, cast(equals(in[kMask], 1), DType::int32), {1}, false), sum};
  }
};

Translation import_embed_norm(NodeReader& node) {
  node.ignore("mask_index_type");  // says whether the second output is used
  return [epsilon = read_small_epsilon(node)](const Exprs& in) {
    const Exprs out = Embedding::of(in, in.back(), epsilon,
                                    [](const Expr& x, Embedding::Input) { return widened(x); });
    const DType dtype = in[Embedding::kWords].dtype();
    return Exprs{cast(out[0], dtype), out[1], cast(out[2], dtype)};
  };
}

// After the mask come a scale for each parameter, and then a zero point for each.
Translation import_quantized_embed_norm(NodeReader& node) {
  return [epsilon = read_small_epsilon(node)](const Exprs& in) {
    return Embedding::of(in, {}, epsilon, [&](const Expr& x, Embedding::Input which) {
      const int scale = Embedding::kMask + 1 + which - Embedding::kWords;
      return dequantize(checked_bytes({x, as_scalar(in[scale], "a scale"),
                                       as_scalar(in[scale + Embedding::kParameters], "a zero")}));
    });
  };
}

constexpr Operator kFusedOperators[] = {
    {"com.microsoft.BiasGelu", 1, {2, 2}, 1, import_call<biased_activation, Fn::Gelu>},
    {"com.microsoft.EmbedLayerNormalization", 1, {1, 9}, 3, import_embed_norm},
    {"com.microsoft.FastGelu", 1, {1, 2}, 1, import_call<biased_activation, Fn::GeluTanh>},
    {"com.microsoft.FusedConv", 1, {2, 4}, 1, import_fused_conv},
    {"com.microsoft.FusedGemm", 1, {2, 3}, 1, import_fused_gemm},
    {"com.microsoft.FusedMatMul", 1, {2, 2}, 1, import_fused_matmul},
    {"com.microsoft.Gelu", 1, {1, 1}, 1, import_plain_gelu},
    {"com.microsoft.QEmbedLayerNormalization", 1, {1, 18}, 2, import_quantized_embed_norm},
    {"com.microsoft.QuickGelu", 1, {1, 1}, 1, import_quick_gelu},
    {"com.microsoft.SkipLayerNormalization", 1, {3, 5}, 4, import_skip_norm<true>},
    {"com.microsoft.SkipSimplifiedLayerNormalization", 1, {3, 4}, 4, import_skip_norm<false>},
    {"com.microsoft.TransposeMatMul", 1, {2, 2}, 1, import_fused_matmul},
};

}  // namespace

OperatorTable fused_operators() { return kFusedOperators; }

}  // namespace nnc::importer
