// The linear models and the feature transforms of ai.onnx.ml.
#include <numeric>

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
  node.ignore("multi_class");
  const LinearModel model(node);
  const Tensor labels = read_labels(node, "classlabels_ints");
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

Translation import_feature_vectorizer(NodeReader& node) {
  const Extents widths = node.get<Extents>("inputdimensions");
  return [=](const Exprs& in) {
    expect_count(widths.size(), in.size(), "inputdimensions");
    Exprs parts;
    for (std::size_t i = 0; i < in.size(); ++i) {
      const Expr rows = cast(feature_rows(in[i]), DType::float32);
      parts.push_back(pad(rows, {0, 0}, {0, widths[i] - rows.dim(1)}));
    }
    return concat(parts, 1);
  };
}

// The maps are the rows of a tensor. Their keys are in the output's Declaration.
Translation import_zip_map(NodeReader& node) {
  const std::int64_t keys = read_labels(node, "classlabels_int64s").size();
  return [=](Builder& builder, const Exprs& in) {
    const Expr rows = feature_rows(in[0]);
    builder.require_equal(keys, rows.dim(1), "the number of class labels");
    return cast(rows, DType::float32);
  };
}

// ---- Categories ----

// What a key that is not listed maps to, as a vector of one element.
class Defaults {
 public:
  explicit Defaults(NodeReader& node)
      : text_(node.find<std::string>("default_string").value_or("_Unused")),
        real_(node.real("default_float", -0.0F)),
        integer_(node.integer("default_int64", -1)),
        tensor_(find_list(node, {.tensor = "default_tensor"})) {}

  Tensor of(DType dtype) const {
    if (tensor_) return *tensor_;
    if (dtype == DType::string) return Tensor::from_strings({1}, {text_});
    return is_float(dtype) ? Tensor::scalar(dtype, real_).reshaped({1})
                           : Tensor::from_integers(dtype, {1}, {&integer_, 1});
  }

 private:
  std::string text_;
  float real_;
  std::int64_t integer_;
  std::optional<Tensor> tensor_;
};

Expr search_reals(const Expr& x, const Expr& keys) {
  const Expr matches = cast(same_value(unsqueeze(x, {-1}), keys), DType::int64);
  return reduce(Fn::Max, matches * (x.builder().iota(keys.size()) + 1), {-1}, false) - 1;
}

Expr map_keys(const Expr& x, const Tensor& keys, const Tensor& values, const Defaults& defaults) {
  Builder& builder = x.builder();
  const Tensor otherwise = defaults.of(values.dtype());
  if (keys.size() != values.size() || otherwise.size() != 1) {
    invalid("there are {} keys, {} values and {} defaults", keys.size(), values.size(),
            otherwise.size());
  }
  const Expr positions =
      (is_float(keys.dtype()) ? search_reals : search)(x, builder.constant(keys));
  return gather(concat({builder.constant(values), builder.constant(otherwise)}, 0), positions, 0);
}

// The input's type says which way.
Translation map_either_way(const Tensor& strings, const Tensor& integers, NodeReader& node) {
  return [=, defaults = Defaults(node)](const Exprs& in) {
    return in[0].dtype() == DType::string ? map_keys(in[0], strings, integers, defaults)
                                          : map_keys(in[0], integers, strings, defaults);
  };
}

Translation import_category_mapper(NodeReader& node) {
  const Strings strings = node.get<Strings>("cats_strings");
  return map_either_way(Tensor::from_strings({std::ssize(strings)}, strings),
                        get_list(node, {.integers = "cats_int64s"}), node);
}

Translation import_label_encoder(NodeReader& node) {
  if (const std::optional<Tensor> classes = find_list(node, {.strings = "classes_strings"})) {
    Tensor numbers(DType::int64, classes->extents());
    std::iota(numbers.as<std::int64_t>().begin(), numbers.as<std::int64_t>().end(), 0);
    return map_either_way(*classes, numbers, node);
  }
  const Tensor keys = get_list(node, {"keys_floats", "keys_int64s", "keys_tensor", "keys_strings"});
  const Tensor values =
      get_list(node, {"values_floats", "values_int64s", "values_tensor", "values_strings"});
  return [=, defaults = Defaults(node)](const Exprs& in) {
    return map_keys(in[0], keys, values, defaults);
  };
}

Translation import_one_hot_encoder(NodeReader& node) {
  const Tensor categories = get_list(node, {.integers = "cats_int64s", .strings = "cats_strings"});
  const bool allows_unknown = node.flag("zeros", true);
  return [=](Builder& builder, const Exprs& in) {
    const Expr x = in[0].dtype() == DType::string ? in[0] : cast(in[0], DType::int64);
    const Expr matches = binary(Fn::Equal, unsqueeze(x, {-1}), builder.constant(categories));
    if (!allows_unknown) {
      builder.require(reduce(Fn::Max, matches, {-1}), Fault::bad_index,
                      "a value is not one of the categories");
    }
    return cast(matches, DType::float32);
  };
}

constexpr Operator kMlFeaturesOperators[] = {
    {"ai.onnx.ml.ArrayFeatureExtractor", 1, {2, 2}, 1, import_array_feature_extractor},
    {"ai.onnx.ml.Binarizer", 1, {1, 1}, 1, import_binarizer},
    {"ai.onnx.ml.CategoryMapper", 1, {1, 1}, 1, import_category_mapper},
    {"ai.onnx.ml.FeatureVectorizer", 1, {1, kVariadic}, 1, import_feature_vectorizer},
    {"ai.onnx.ml.Imputer", 1, {1, 1}, 1, import_imputer},
    {"ai.onnx.ml.LabelEncoder", 1, {1, 1}, 1, import_label_encoder},
    {"ai.onnx.ml.LinearClassifier", 1, {1, 1}, 2, import_linear_classifier},
    {"ai.onnx.ml.LinearRegressor", 1, {1, 1}, 1, import_linear_regressor},
    {"ai.onnx.ml.Normalizer", 1, {1, 1}, 1, import_normalizer},
    {"ai.onnx.ml.OneHotEncoder", 1, {1, 1}, 1, import_one_hot_encoder},
    {"ai.onnx.ml.Scaler", 1, {1, 1}, 1, import_scaler},
    {"ai.onnx.ml.ZipMap", 1, {1, 1}, 1, import_zip_map, "see [strings](strings.md#maps)"},
};

}  // namespace

OperatorTable ml_features_operators() { return kMlFeaturesOperators; }

}  // namespace nnc::importer
