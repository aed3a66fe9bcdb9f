#pragma once

#include <gtest/gtest.h>

#include <random>

#include "core/lowering/lowering.h"
#include "tests/support/models.h"

namespace nnc::test {

class Dice {
 public:
  explicit Dice(int seed) : random_(seed) {}

  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random_() % (high - low + 1));
  }
  bool chance(int one_in) { return between(1, one_in) == 1; }
  template <class T>
  T pick(const std::vector<T>& choices) {
    return choices[between(0, std::ssize(choices) - 1)];
  }
  // Whole numbers from `low` to `high`, times `step`.
  Tensor tensor(DType dtype, const Extents& extents, int low, int high, double step = 1) {
    std::vector<double> values(product(extents));
    for (double& value : values) value = step * static_cast<double>(between(low, high));
    return Tensor::from_doubles(dtype, extents, values);
  }

 private:
  std::mt19937 random_;
};

// Plans memory as for a microcontroller, but lays weights out for the interpreter's kernels.
inline Profile short_of_ram(int time_for_ram = 4) {
  Profile profile = kernels::kDefaultProfile;
  profile.lanes = 1;
  profile.scarce = kernels::Scarce::ram;
  profile.time_for_ram = time_for_ram;
  profile.cache = 0;
  return profile;
}

inline Options options_for(const Profile& profile) {
  Options options;
  options.target = &profile;
  return options;
}

inline Program program_of(const std::string& text, const Options& options = {}) {
  return compile(*parse_model(text), {KernelSet::portable(), options});
}

inline int count_calls(const Program& program, std::string_view kernel) {
  int count = 0;
  for_each_step(program.steps, [&](const Step& step) {
    const auto* call = std::get_if<Call>(&step.action);
    count += call && call->kernel->name == kernel ? 1 : 0;
  });
  return count;
}

}  // namespace nnc::test
