// Runs models through generated code, built as a user would build it. Each run must also keep
// within the stack that the model's header states.
#pragma once

#include "core/pipeline.h"
#include "driver/checking/comparison.h"
#include "tests/generated/workshop.h"

namespace nnc::test {

// What ONNX's own runner allows.
inline constexpr Tolerance kOnnxTolerance{.relative = 1e-3, .absolute = 1e-7};

// What these leave open is as for `--backend cpp`.
struct Build {
  std::string compiler;  // such as "clang++ -O3"
  std::string isa{};
};

// Every case below `folder` that the interpreter passes, and that needs no heap.
void expect_cases_to_pass(const Build& build, const std::string& folder,
                          const Tolerance& tolerance = {});

// A model in ONNX's text syntax.
void expect_the_interpreters_results(const Build& build, const std::string& text,
                                     const Feeds& feeds, const Tolerance& tolerance = {},
                                     const Options& options = {});

// Whether a case reads or makes text, which generated code refuses.
bool needs_a_heap(const std::string& directory);

}  // namespace nnc::test
