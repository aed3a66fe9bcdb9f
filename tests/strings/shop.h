// A classifier as scikit-learn's converter writes one.
#pragma once

namespace nnc::test {

// Its scores are 3 and 1 for Köln, 0.5 and 2 for Oslo, and 0.5 and 0 elsewhere. The second label
// would end a comment, and holds a trigraph.
inline constexpr char kShop[] = R"(
  shop (string[N] city) => (label, odds) {
    features = ai.onnx.ml.OneHotEncoder<cats_strings = ["Oslo", "Köln"]>(city)
    label, scores = ai.onnx.ml.LinearClassifier<classlabels_strings = ["tea", "*/ ??/"],
        coefficients = [0.0, 2.5, 2.0, 1.0], intercepts = [0.5, 0.0]>(features)
    odds = ai.onnx.ml.ZipMap<classlabels_strings = ["tea", "*/ ??/"]>(scores)
  })";

}  // namespace nnc::test
