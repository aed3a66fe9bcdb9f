// Looks at what a model with attention is lowered to.
#pragma once

#include "core/lowering/lowering.h"
#include "tests/support/models.h"

namespace nnc::test {

inline Program program_for(const std::string& text, const Options& options = {}) {
  return compile(*parse_model(text), {KernelSet::portable(), options});
}

inline int count_calls(const Program& program, std::string_view kernel) {
  int count = 0;
  for_each_step(program.steps, [&](const Step& step) {
    const auto* call = std::get_if<Call>(&step.action);
    count += call && std::string_view(call->kernel->name).starts_with(kernel);
  });
  return count;
}

}  // namespace nnc::test
