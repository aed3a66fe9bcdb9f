// What the tests of the public interfaces share. They cannot include nnc's internal headers, whose
// types have the same names.
#pragma once

#include <string>

namespace api_test {

// y is the running sum of x if `next` is fed back to `sum`.
inline constexpr char kRunningSum[] = R"(
  <ir_version: 10, opset_import: ["" : 21], metadata_props: ["author" : "Ada"]>
  g (float[N] x, float[N] sum) => (float[N] y, float[N] next) {
    y = Add(x, sum)
    next = Identity(y)
  })";

// y[t] is x[t] + x[t + 1], with a zero past the end.
inline constexpr char kPairSums[] = R"(
  g (float[1, 1, T] x) => (y) <float[1, 1, 2] w = {1, 1}> { y = Conv<pads = [0, 1]>(x, w) })";

// Greets each name, and gives its scores as a map.
inline constexpr char kGreeting[] = R"(
  g (string[N] x, float[N, 2] scores) => (y, maps) <string hello = {"hi "}> {
    y = StringConcat(hello, x)
    maps = ai.onnx.ml.ZipMap<classlabels_strings = ["no", "yes"]>(scores)
  })";

// A model in ONNX's text syntax, serialized.
std::string bytes_of(const std::string& text);

}  // namespace api_test
