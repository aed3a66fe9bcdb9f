// The order of steps, and the layout of the arena.
#include "core/lowering/memory/arena.h"
#include "tests/memory/support.h"

namespace nnc::test {
namespace {

using memory::Lease, memory::Packing;

std::vector<Lease> random_leases(Dice& dice) {
  std::vector<Lease> leases(dice.between(1, 24));
  for (int i = 0; i < std::ssize(leases); ++i) {
    const int first = static_cast<int>(dice.between(0, 20));
    leases[i] = {first, first + static_cast<int>(dice.between(0, 6)), 8 * dice.between(1, 40)};
    if (i > 0 && dice.chance(8)) leases[i].overlap = {i - 1, 8 * dice.between(-4, 10)};
  }
  return leases;
}

TEST(Arena, LeasesThatLiveAtOnceLieApartAndCloseTogether) {
  std::int64_t packed = 0, least = 0;
  for (int seed = 0; seed < 200; ++seed) {
    Dice dice(seed);
    const std::vector<Lease> leases = random_leases(dice);
    const Packing packing = pack(leases, 30);
    const auto lies_below = [&](int a, int b) {
      const bool trails = leases[a].overlap && leases[a].overlap->other == b;
      const std::int64_t gap = packing.offsets[b] - packing.offsets[a];
      return gap >= leases[a].size || (trails && gap >= leases[a].overlap->lead);
    };
    for (int a = 0; a < std::ssize(leases); ++a) {
      ASSERT_GE(packing.offsets[a], 0);
      ASSERT_LE(packing.offsets[a] + leases[a].size, packing.size);
      for (int b = 0; b < a; ++b) {
        const bool meet = leases[a].first <= leases[b].last && leases[b].first <= leases[a].last;
        ASSERT_TRUE(!meet || lies_below(a, b) || lies_below(b, a)) << "seed " << seed;
      }
    }
    packed += packing.size;
    least += peak_of(leases);
  }
  EXPECT_LT(packed, least * 101 / 100);
}

TEST(Taps, OneDilatedWindowCopiesOnlyTheRowsThatItReads) {
  for (const char* layer : {"Conv<dilations = [16, 1], pads = [0, 1, 0, 1]>",
                            "Conv<dilations = [12, 1], strides = [20, 1], pads = [0, 1, 3, 1]>",
                            "ConvTranspose<dilations = [16, 1], pads = [32, 1, 32, 1]>",
                            "ConvTranspose<dilations = [12, 1], pads = [30, 1, 26, 1]>"}) {
    const std::string text = fmt::format(
        "g (float[1, 4, 33, 64] x, float[4, 4, 3, 3] w) => (float[] y) {{ y = {}(x, w) }}", layer);
    const Feeds feeds{{"x", random_floats({1, 4, 33, 64})}, {"w", random_floats({4, 4, 3, 3}, 1)}};
    EXPECT_TRUE(matches(run(text, feeds)[0], run(text, feeds, {.optimize = false})[0])) << layer;
    EXPECT_LT(program_of(text).arena_size, feeds.at("x").tensor().byte_size() / 2) << layer;
  }
}

TEST(StepOrder, FinishesOneBranchBeforeItBeginsTheNext) {
  const std::string text = R"(g (float[4096] x) => (float y) {
    a = Sin(x)
    b = Cos(x)
    c = Tanh(x)
    sum_a = ReduceSum(a)
    sum_b = ReduceSum(b)
    sum_c = ReduceSum(c)
    y = Max(sum_a, sum_b, sum_c)
  })";
  constexpr std::int64_t kBranchBytes = sizeof(float) * 4096;
  EXPECT_GE(program_of(text, {.optimize = false}).arena_size, 3 * kBranchBytes);
  EXPECT_LT(program_of(text).arena_size, 2 * kBranchBytes);
}

TEST(StepOrder, PutsOffWhatIsNeededLateWhereRamIsScarce) {
  const std::string text = R"(g (float[1024] x) => (float[] y) {
    late = Sin(x)
    wide = Concat<axis = 0>(x, x, x, x)
    sum = ReduceSum(wide)
    y = Mul(late, sum)
  })";
  const Profile profile = short_of_ram();
  EXPECT_LT(program_of(text, options_for(profile)).arena_size, 5 * sizeof(float) * 1024);
}

}  // namespace
}  // namespace nnc::test
