// The linear models and the feature transforms of ai.onnx.ml, on numbers.
#include "core/ops/elementwise.h"
#include "core/ops/normalization.h"
#include "importers/onnx/operators/families.h"
#include "importers/onnx/operators/ml_common.h"

namespace nnc::importer {
namespace {

Expr constant_like(const Expr& x, const Tensor& values) {
  return cast(x.builder().constant(values), x.dtype());
}

// Values for x's last axis: one for all features, or one for each.
Expr per_feature(const Expr& x, const Tensor& values, std::string_view what) {
  if (values.size() == 1) return constant_like(x, values.reshaped({}));
  x.builder().require_equal(values.size(), x.dim(-1), fmt::format("the length of {}", what));
  return constant_like(x, values);
}

Expr same_value(const Expr& a, const Expr& b) {
  const Expr equal = binary(Fn::Equal, a, b);
  return is_float(a.dtype()) ? binary(Fn::Max, equal, binary(Fn::Min, is_nan(a), is_nan(b)))
                             : equal;
}

struct LinearModel {
  explicit LinearModel(NodeReader& node)
      : coefficients(get_list(node, {"coefficients"})),
        intercepts(find_list(node, {"intercepts"})),
        transform(read_score_transform(node)) {}

  Expr scores(const Expr& input) const {
    const Expr x = feature_rows(input);
    const Dim targets = coefficients.size() / max(x.dim(1), 1);
    const Expr weights = reshape(constant_like(x, coefficients), {targets, x.dim(1)});
    const Expr bias = intercepts && intercepts->size() > 0 ? constant_like(x, *intercepts) : Expr();
    return x.builder().emit(FullyConnected{.transposed_weights = true}, {x, weights, bias});
  }

  Tensor coefficients;
  std::optional<Tensor> intercepts;
  ScoreTransform transform;
};

Translation import_linear_classifier(NodeReader& node) {
  refuse_strings(node, "classlabels_strings");
  node.ignore("multi_class");
  const LinearModel model(node);
  const Tensor labels = get_list(node, {.integers = "classlabels_ints"});
  return [=](const Exprs& in) {
    const Expr scores = model.scores(in[0]);
    const bool is_binary = scores.dim(1) == 1 && labels.size() == 2;
    return classification(is_binary ? concat({-scores, scores}, 1) : scores, labels,
                          model.transform);
  };
}

Translation import_linear_regressor(NodeReader& node) {
  const LinearModel model(node);
  const std::int64_t targets = node.integer("targets", 1);
  return [=](Builder& builder, const Exprs& in) {
    const Expr scores = model.scores(in[0]);
    builder.require_equal(targets, scores.dim(1), "targets");
    return cast(transformed(scores, model.transform), DType::float32);
  };
}

Translation import_normalizer(NodeReader& node) {
  const auto norm = node.choice<Reduction>(
      "norm", {{"MAX", reduce_by<Fn::Max>}, {"L1", l1_norm}, {"L2", l2_norm}});
  return [=](const Exprs& in) { return unit_norm(cast(in[0], DType::float32), norm, -1); };
}

Translation import_scaler(NodeReader& node) {
  const std::optional<Tensor> offset = find_list(node, {"offset"});
  const std::optional<Tensor> scale = find_list(node, {"scale"});
  return [=](const Exprs& in) {
    Expr x = in[0].dtype() == DType::float64 ? in[0] : cast(in[0], DType::float32);
    if (offset) x = x - per_feature(x, *offset, "offset");
    if (scale) x = x * per_feature(x, *scale, "scale");
    return cast(x, DType::float32);
  };
}

Translation import_imputer(NodeReader& node) {
  const Tensor imputed = get_list(node, {"imputed_value_floats", "imputed_value_int64s"});
  const float real = node.real("replaced_value_float", 0);
  const std::int64_t integer = node.integer("replaced_value_int64", 0);
  return [=](Builder& builder, const Exprs& in) {
    const Expr& x = in[0];
    const Expr replaced = is_float(x.dtype()) ? scalar_like(x, real) : builder.dim_scalar(integer);
    return select(same_value(x, cast(replaced, x.dtype())),
                  per_feature(x, imputed, "the imputed values"), x);
  };
}

Translation import_binarizer(NodeReader& node) {
  const float threshold = node.real("threshold", 0);
  return [=](const Exprs& in) {
    const Expr x = is_float(in[0].dtype()) ? in[0] : cast(in[0], DType::float64);
    return cast(threshold < x, in[0].dtype());
  };
}

Translation import_array_feature_extractor(NodeReader&) {
  return [](const Exprs& in) {
    const Expr x = in[0].rank() == 1 ? unsqueeze(in[0], {0}) : in[0];
    return gather(x, reshape(in[1], {in[1].size()}), -1);
  };
}

// What a key that is not listed maps to, as a vector of one element.
Tensor label_default(NodeReader& node, DType dtype) {
  node.ignore("default_string");
  const float real = node.real("default_float", -0.0F);
  const std::int64_t integer = node.integer("default_int64", -1);
  return find_list(node, {.tensor = "default_tensor"})
      .value_or(is_float(dtype) ? Tensor::scalar(dtype, real).reshaped({1})
                                : Tensor::from_integers(dtype, {1}, {&integer, 1}));
}

Translation import_label_encoder(NodeReader& node) {
  for (const char* name : {"classes_strings", "keys_strings", "values_strings"}) {
    refuse_strings(node, name);
  }
  const Tensor keys = get_list(node, {"keys_floats", "keys_int64s", "keys_tensor"});
  const Tensor values = get_list(node, {"values_floats", "values_int64s", "values_tensor"});
  const Tensor otherwise = label_default(node, values.dtype());
  if (keys.size() != values.size() || otherwise.size() != 1) {
    invalid("there are {} keys, {} values and {} defaults", keys.size(), values.size(),
            otherwise.size());
  }
  return [=](Builder& builder, const Exprs& in) {
    const Expr matches = same_value(unsqueeze(in[0], {-1}), builder.constant(keys));
    const Expr numbers = cast(matches, DType::int64) * (builder.iota(keys.size()) + 1);
    const Expr table = concat({builder.constant(otherwise), builder.constant(values)}, 0);
    return gather(table, reduce(Fn::Max, numbers, {-1}, false), 0);
  };
}

Translation import_one_hot_encoder(NodeReader& node) {
  refuse_strings(node, "cats_strings");
  const Tensor categories = get_list(node, {.integers = "cats_int64s"});
  const bool allows_unknown = node.flag("zeros", true);
  return [=](Builder& builder, const Exprs& in) {
    const Expr matches =
        binary(Fn::Equal, unsqueeze(cast(in[0], DType::int64), {-1}), builder.constant(categories));
    if (!allows_unknown) {
      builder.require(reduce(Fn::Max, matches, {-1}), Fault::bad_index,
                      "a value is not one of the categories");
    }
    return cast(matches, DType::float32);
  };
}

constexpr std::string_view kNoStrings = "no strings";

constexpr Operator kMlFeaturesOperators[] = {
    {"ai.onnx.ml.ArrayFeatureExtractor", 1, {2, 2}, 1, import_array_feature_extractor, kNoStrings},
    {"ai.onnx.ml.Binarizer", 1, {1, 1}, 1, import_binarizer},
    {"ai.onnx.ml.Imputer", 1, {1, 1}, 1, import_imputer},
    {"ai.onnx.ml.LabelEncoder", 1, {1, 1}, 1, import_label_encoder, kNoStrings},
    {"ai.onnx.ml.LinearClassifier", 1, {1, 1}, 2, import_linear_classifier, kNoStrings},
    {"ai.onnx.ml.LinearRegressor", 1, {1, 1}, 1, import_linear_regressor},
    {"ai.onnx.ml.Normalizer", 1, {1, 1}, 1, import_normalizer},
    {"ai.onnx.ml.OneHotEncoder", 1, {1, 1}, 1, import_one_hot_encoder, kNoStrings},
    {"ai.onnx.ml.Scaler", 1, {1, 1}, 1, import_scaler},
};

}  // namespace

OperatorTable ml_features_operators() { return kMlFeaturesOperators; }

}  // namespace nnc::importer
