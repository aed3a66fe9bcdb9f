// Test models in ONNX's text syntax, and running them:
//
//   const char* text = "g (float[2] x) => (float[2] y) { y = Relu(x) }";
//   EXPECT_TRUE(matches(run(text, {{"x", floats({2}, {-1, 2})}})[0], floats({2}, {0, 2})));
//
// Text without a `<...>` header gets kDefaultOpset.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/pipeline.h"

namespace nnc::test {

inline constexpr int kDefaultOpset = 21;

// The text with a header for this opset of the default domain, and for the other known domains.
std::string with_opset(int opset, const std::string& text);
std::string model_bytes(const std::string& text);
// Gives `path`.
std::string write_model(const std::string& path, const std::string& text);
std::shared_ptr<const Model> parse_model(const std::string& text, const Limits& limits = {});

// The outputs of one run in the interpreter.
std::vector<Data> run(const std::shared_ptr<const Model>& model, const Feeds& feeds = {},
                      const Options& options = {});
std::vector<Data> run(const std::string& text, const Feeds& feeds = {},
                      const Options& options = {});
// The same from a program that was made without seeing the feeds, as generated code is.
std::vector<Tensor> run_unsampled(const std::string& text, const Feeds& feeds,
                                  const Options& options = {});

Tensor floats(Extents extents, const std::vector<double>& values);
Tensor int64s(Extents extents, const Extents& values);
// Uniform in [-1, 1).
Tensor random_floats(Extents extents, unsigned seed = 0);

// Equal types and shapes, and elements within tolerance * (1 + |expected|).
::testing::AssertionResult matches(const Data& actual, const Data& expected,
                                   double tolerance = 1e-5);

// The message of the Error that `action` throws, or "no error".
std::string error_of(const std::function<void()>& action);

}  // namespace nnc::test
