// A short, seeded run of what `make fuzz` does for long.
#include <gtest/gtest.h>

#include "tests/fuzz/exercise.h"
#include "tests/fuzz/mutator.h"
#include "tests/fuzz/seeds.h"

namespace nnc::test {
namespace {

TEST(Mutation, AChangedModelRunsOrIsRefused) {
  const std::vector<std::string> seeds = seed_models();
  std::size_t ran = 0;
  for (unsigned i = 0; i < seeds.size(); ++i) {
    const std::string& other = seeds[i * 7 % seeds.size()];
    EXPECT_NO_THROW(ran += exercise_model(mutate_model(seeds[i], i))) << "seed " << i;
    EXPECT_NO_THROW(exercise_model(splice_models(seeds[i], other, i))) << "seed " << i;
  }
  // Mutations must reach the kernels, and not only the importer's checks.
  EXPECT_GT(ran, seeds.size() / 4);
  EXPECT_LT(ran, seeds.size());
}

}  // namespace
}  // namespace nnc::test
