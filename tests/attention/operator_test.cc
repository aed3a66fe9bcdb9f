// The Attention operator, whose kernel must give what its spelled-out form does under -O0.
#include <cmath>
#include <limits>
#include <random>

#include "tests/attention/support.h"

namespace nnc::test {
namespace {

constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
constexpr float kLowest = std::numeric_limits<float>::lowest();

// One node with random sizes, attributes and inputs.
class RandomAttention {
 public:
  explicit RandomAttention(unsigned seed) : random_(seed) {
    const std::int64_t groups = pick({1, 2}), heads = groups * pick({1, 1, 3});
    const std::int64_t depth = pick({1, 5, 16, 35}), value_depth = pick({1, 8, 19, 70});
    const bool stores_keys_transposed = pick({0, 1});
    feed("q", floats_of({batch_, heads, queries_, depth}));
    feed("stored", floats_of(stores_keys_transposed ? Extents{batch_, groups, depth, keys_}
                                                    : Extents{batch_, groups, keys_, depth}));
    feed("v", floats_of({batch_, groups, keys_, value_depth}));
    const std::string mask = add_mask(heads), lengths = add_lengths();
    text = with_opset(
        25, fmt::format(R"(g ({}) => (y) {{
        k = Transpose<perm = [0, 1, {}]>(stored)
        y = Attention<is_causal = {}, softcap = {}.0, left_window_size = {}, right_window_size = {}>(
            q, k, v, {}, "", "", {})
      }})",
                        ports_, stores_keys_transposed ? "3, 2" : "2, 3", pick({0, 1}),
                        pick({0, 0, 2}), pick({-1, -1, 0, 20}), pick({-1, -1, 3}), mask, lengths));
  }

  std::string text;
  Feeds feeds;

 private:
  std::int64_t pick(const Extents& choices) { return choices[random_() % choices.size()]; }

  // Now and then with an element that is not finite.
  Tensor floats_of(const Extents& extents) {
    Tensor x = random_floats(extents, random_());
    if (random_() % 12 == 0) x.as<float>()[random_() % x.size()] = kNaN;
    return x;
  }

  void feed(const std::string& name, const Tensor& x) {
    const std::string type = x.dtype() == DType::float32 ? "float" : to_string(x.dtype());
    ports_ +=
        fmt::format("{}{}{} {}", ports_.empty() ? "" : ", ", type, to_string(x.extents()), name);
    feeds.emplace(name, x);
  }

  // Its first row hides every key.
  std::string add_mask(std::int64_t heads) {
    if (pick({0, 1})) return R"("")";
    const Extents extents{pick({1, batch_}), pick({1, heads}), pick({1, queries_}), keys_};
    const bool is_boolean = pick({0, 1});
    const double hidden = pick({0, 1}) ? -HUGE_VAL : kLowest;
    std::vector<double> values = random_floats(extents, random_()).to_doubles();
    for (std::int64_t i = 0; i < std::ssize(values); ++i) {
      const bool hides = i < keys_ ? std::ssize(values) > keys_ : values[i] < -0.5;
      if (hides) values[i] = is_boolean ? 0 : hidden;
    }
    feed("mask",
         Tensor::from_doubles(is_boolean ? DType::boolean : DType::float32, extents, values));
    return "mask";
  }

  std::string add_lengths() {
    if (pick({0, 1, 1})) return R"("")";
    Extents lengths(batch_);
    for (std::int64_t& length : lengths) length = pick({0, keys_ / 2, keys_});
    feed("lengths", int64s({batch_}, lengths));
    return "lengths";
  }

  std::mt19937 random_;
  std::int64_t batch_ = pick({1, 2});
  std::int64_t queries_ = pick({1, 1, 3, 9, 17, 70, 101}), keys_ = pick({1, 7, 64, 130, 270});
  std::string ports_;
};

TEST(Attention, MatchesItsSpelledOutFormOnEveryInstructionSet) {
  const std::vector<std::string> isas = available_isas();
  for (unsigned seed = 0; seed < 90; ++seed) {
    const RandomAttention example(seed);
    const auto model = parse_model(example.text);
    const Options options{.isa = isas[seed % isas.size()], .threads = seed % 5 == 0 ? 3 : 1};
    EXPECT_TRUE(matches(run(model, example.feeds, options)[0],
                        run(model, example.feeds, {.optimize = false})[0]))
        << "seed " << seed << "\n"
        << example.text;
  }
}

TEST(Attention, AQueryThatSeesNothingGivesZeros) {
  const std::string text = with_opset(23, R"(g (float[1, 1, 2, 1] x, bool[2, 2] mask) => (y) {
    y = Attention(x, x, x, mask)
  })");
  const Tensor mask = Tensor::from_doubles(DType::boolean, {2, 2}, std::vector{0., 0., 0., 1.});
  EXPECT_TRUE(matches(run(text, {{"x", floats({1, 1, 2, 1}, {3, 5})}, {"mask", mask}})[0],
                      floats({1, 1, 2, 1}, {0, 5})));
}

TEST(Attention, ThePaddingOfACacheMayHoldAnything) {
  const std::string text = with_opset(24, R"(
    g (float[1, 1, 1, 1] q, float[1, 1, 3, 1] cache, int64[1] length) => (y) {
      y = Attention(q, cache, cache, "", "", "", length)
    })");
  const Feeds feeds{{"q", floats({1, 1, 1, 1}, {0})},
                    {"cache", floats({1, 1, 3, 1}, {2, 4, kNaN})},
                    {"length", int64s({1}, {2})}};
  for (const bool optimize : {false, true}) {
    EXPECT_TRUE(matches(run(text, feeds, {.optimize = optimize})[0], floats({1, 1, 1, 1}, {3})));
  }
}

TEST(Attention, NeedsNoMemoryForItsScores) {
  for (const int causal : {0, 1}) {
    const Program program = program_for(with_opset(23, fmt::format(R"(
      g (float[1, 8, 8000, 64] q, float[1, 2, 8000, 64] k, float[1, 2, 8000, 64] v) => (y) {{
        y = Attention<is_causal = {}>(q, k, v)
      }})",
                                                                   causal)));
    EXPECT_LT(program.arena_size, 100'000);
  }
}

TEST(Attention, StaysAccurateOverManyKeys) {
  const std::string text = with_opset(23, R"(
    g (float[1, 1, 48, 1] q, float[1, 1, 8000, 1] v) => (y) { y = Attention(q, v, v) })");
  const Feeds feeds{{"q", floats({1, 1, 48, 1}, std::vector(48, 0.0))},
                    {"v", floats({1, 1, 8000, 1}, std::vector(8000, 0.1))}};
  for (const std::string& isa : available_isas()) {
    // One running sum over all keys would be off by 6e-6.
    for (const double mean : run(text, feeds, {.isa = isa})[0].tensor().to_doubles()) {
      ASSERT_NEAR(mean, 0.1, 5e-7) << isa;
    }
  }
}

TEST(Attention, ReadsAHalfPrecisionCacheAsItIsStored) {
  const auto halves = [](const Extents& extents, unsigned seed) {
    return Tensor::from_doubles(DType::float16, extents, random_floats(extents, seed).to_doubles());
  };
  const std::string text = with_opset(23, R"(
    g (float[1, 4, N, 21] q, float16[1, 2, 150, 21] k, float16[1, 2, 21, 150] stored) => (y, causal) {
      v = Transpose<perm = [0, 1, 3, 2]>(stored)
      keys = Cast<to = 1>(k) values = Cast<to = 1>(v)
      y = Attention(q, keys, values) causal = Attention<is_causal = 1>(q, keys, values)
    })");
  for (const std::int64_t queries : {1, 2, 140}) {
    const Feeds feeds{{"q", random_floats({1, 4, queries, 21})},
                      {"k", halves({1, 2, 150, 21}, 1)},
                      {"stored", halves({1, 2, 21, 150}, 2)}};
    const std::vector<Data> found = run(text, feeds),
                            expected = run(text, feeds, {.optimize = false});
    EXPECT_TRUE(matches(found[0], expected[0]));
    EXPECT_TRUE(matches(found[1], expected[1]));
  }
  EXPECT_EQ(count_calls(program_for(text, {.dims = {{"N", {1, 1}}}}), ""), 2);
}

TEST(Attention, RefusesHeadsThatDoNotFormGroups) {
  const std::string text = with_opset(23, R"(g (float[1, 3, 2, 4] q, float[1, 2, 2, 4] k) => (y) {
    y = Attention(q, k, k)
  })");
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "3 heads in 2 groups",
                      error_of([&] { program_for(text); }));
}

}  // namespace
}  // namespace nnc::test
