// The operators on strings, and the models of ai.onnx.ml that take or give them.
#include <gmock/gmock.h>
#include <malloc.h>

#include <limits>
#include <random>
#include <thread>

#include "interpreter/runner.h"
#include "tests/support/allocations.h"
#include "tests/support/models.h"

namespace nnc::test {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using Texts = std::vector<std::string>;

Tensor strings(const Texts& texts) { return Tensor::from_strings({std::ssize(texts)}, texts); }
Texts texts_of(const Data& data) { return data.tensor().to_strings(); }

// The result of nodes that make y from the strings x. Folding must give the same.
Tensor result_of(const std::string& nodes, const Texts& x) {
  const std::string model = "g (string[N] x) => (y) { " + nodes + " }";
  const Data y = run(model, {{"x", strings(x)}})[0];
  EXPECT_TRUE(matches(run(model, {}, {.frozen = {{"x", strings(x)}}})[0], y, 0));
  return y.tensor();
}

Texts texts_from(const std::string& nodes, const Texts& x) {
  return result_of(nodes, x).to_strings();
}

Runner runner_of(const std::string& text, const Options& options = {}) {
  return Runner(std::make_shared<const Session>(parse_model(text), options));
}

TEST(Strings, MoveAsOtherElementsDo) {
  EXPECT_THAT(texts_from(R"(
      c = Constant<value_strings = ["b", "own"]>()
      all = Concat<axis = 0>(x, c)
      i = Constant<value_ints = [3, 0, 1, 2]>()
      picked = Gather(all, i)
      pads = Constant<value_ints = [0, 1]>()
      y = Pad(picked, pads))",
                         {"a\0z"s, "\xff"}),
              ElementsAre("own", "a\0z"s, "\xff", "b", ""));
}

TEST(Strings, AreEqualIfTheirBytesAre) {
  EXPECT_THAT(texts_from(R"(
      a = Constant<value_string = "a">()
      b = Constant<value_string = "b">()
      ab = Constant<value_string = "ab">()
      made = StringConcat(x, b)
      same = Equal(made, ab)
      y = Where(same, a, made))",
                         {"a", "a\0"s, "A"}),
              ElementsAre("a", "a\0b"s, "Ab"));
}

TEST(Strings, AreUniqueInTheOrderOfTheirBytes) {
  const Texts x = {"pear", "é", "apple", "pear", "Z"};
  EXPECT_THAT(texts_from("y = Unique(x)", x), ElementsAre("Z", "apple", "pear", "é"));
  EXPECT_THAT(texts_from("y = Unique<sorted = 0>(x)", x), ElementsAre("pear", "é", "apple", "Z"));
}

TEST(Strings, AreNoNumbers) {
  for (const char* node :
       {"Add(x, x)", "Max(x, x)", "Less(x, x)", "ArgMax(x)", "MatMul(x, x)", "ReduceMax(x)",
        "NonZero(x)", "BitCast<to = 6>(x)", "Reshape(x, x)", "ai.onnx.ml.Normalizer(x)"}) {
    const std::string model = with_opset(26, "g (string[1] x) => (y) { y = "s + node + " }");
    EXPECT_THAT(error_of([&] {
                  run(model, {{"x", strings({"1"})}});
                }),
                HasSubstr("string"))
        << node;
  }
}

TEST(Strings, CastToAndFromNumbers) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  EXPECT_THAT(result_of("y = Cast<to = 11>(x)", {" 2.5", "+1e2", "-INF"}).to_doubles(),
              ElementsAre(2.5, 100, -kInfinity));
  EXPECT_THAT(result_of("y = Cast<to = 7>(x)", {"9007199254740993", "-2.7"}).to_integers(),
              ElementsAre(9007199254740993, -2));
  EXPECT_THAT(texts_from("f = Cast<to = 1>(x) y = Cast<to = 8>(f)", {"0.1", "1e10", "nan", "inf"}),
              ElementsAre("0.1", "1e+10", "NaN", "INF"));
  EXPECT_THAT(error_of([] { result_of("[parse] y = Cast<to = 1>(x)", {"12x"}); }),
              HasSubstr("Cast 'parse': the string '12x' is not a number"));
}

TEST(Strings, ChangeCaseBeyondAscii) {
  EXPECT_THAT(
      texts_from(R"(y = StringNormalizer<case_change_action = "UPPER", stopwords = ["ÉTÉ"]>(x))",
                 {"grüßen", "été", "я\xff"}),
      ElementsAre("GRÜßEN", "Я\xff"));
}

TEST(Strings, NameAWrongPattern) {
  EXPECT_THAT(error_of([] { result_of(R"(y = RegexFullMatch<pattern = "(a">(x))", {"a"}); }),
              HasSubstr("the pattern '(a' is wrong"));
}

TEST(Strings, SplitIntoAnyNumberOfPieces) {
  Runner runner = runner_of("g (string[2] x) => (y, n) { y, n = StringSplit(x) }");
  for (const std::int64_t count : {2, 700, 1, 65, 0, 64}) {
    std::string words;
    for (int i = 0; i < count; ++i) words += fmt::format("{}\t ", i);
    const std::vector<Data>& out = runner.run({{"x", strings({words, ""})}});
    ASSERT_THAT(out[0].tensor().extents(), ElementsAre(2, count));
    EXPECT_THAT(out[1].tensor().to_integers(), ElementsAre(count, 0));
    if (count > 0) {
      EXPECT_EQ(out[0].tensor().string_at(count - 1), std::to_string(count - 1));
      EXPECT_EQ(out[0].tensor().string_at(count), "");
    }
  }
}

TEST(Strings, AreTokenizedByMatchesSeparatorsOrCharacters) {
  const auto tokens = [](const std::string& attributes, const Texts& x) {
    return texts_from(R"(y = com.microsoft.Tokenizer<pad_value = "#", )" + attributes + ">(x)", x);
  };
  EXPECT_THAT(tokens(R"(mark = 0, mincharnum = 2, tokenexp = "[a-zé]+")", {"an é, été", "ox"}),
              ElementsAre("an", "été", "ox", "#"));
  EXPECT_THAT(tokens(R"(mark = 1, mincharnum = 1, separators = [";", " +"])", {"a  b;;c"}),
              ElementsAre("\x02", "a", "b", "c", "\x03"));
  EXPECT_THAT(tokens(R"(mark = 0, mincharnum = 1, tokenexp = ".")", {"é\n"}),
              ElementsAre("é", "\n"));
}

TEST(Strings, HaveTheirNGramsCounted) {
  const std::vector<Texts> grams = {{"a"},      {"c"},           {"a", "b"},      {"b", "a"},
                                    {"a", "a"}, {"a", "b", "c"}, {"a", "b", "a"}, {"c", "b", "a"}};
  std::mt19937 random(1);
  Texts words(300);
  for (std::string& word : words) word = std::string(1, "abcd"[random() % 4]);
  std::vector<double> counts;
  for (const Texts& gram : grams) {
    double& count = counts.emplace_back();
    for (std::size_t i = 0; i + gram.size() <= words.size(); ++i) {
      count += std::equal(gram.begin(), gram.end(), &words[i]) ? 1 : 0;
    }
  }
  EXPECT_EQ(result_of(R"(y = TfIdfVectorizer<mode = "TF", min_gram_length = 1, max_gram_length = 3,
      max_skip_count = 0, ngram_counts = [0, 2, 8], ngram_indexes = [0, 1, 2, 3, 4, 5, 6, 7],
      pool_strings = ["a", "c", "a", "b", "b", "a", "a", "a", "a", "b", "c", "a", "b", "a", "c", "b",
                      "a"]>(x))",
                      words)
                .to_doubles(),
            counts);
}

TEST(Categories, MapToIntegersAndBack) {
  EXPECT_THAT(texts_from(R"(
      i = ai.onnx.ml.CategoryMapper<cats_strings = ["red", "blue"], cats_int64s = [7, 1]>(x)
      y = ai.onnx.ml.LabelEncoder<classes_strings = ["zero", "one"], default_string = "?">(i))",
                         {"blue", "red", "green"}),
              ElementsAre("one", "?", "?"));
}

TEST(Categories, MayHaveToBeKnown) {
  const char* node = R"(y = ai.onnx.ml.OneHotEncoder<cats_strings = ["a", "b"], zeros = 0>(x))";
  EXPECT_THAT(result_of(node, {"b"}).to_doubles(), ElementsAre(0, 1));
  EXPECT_THAT(error_of([&] { result_of(node, {"c"}); }), HasSubstr("not one of the categories"));
}

// The expected values are ONNX Runtime's.
TEST(SupportVectors, VoteAndGiveProbabilities) {
  const auto classify = [](const std::string& attributes) {
    return run(R"(g (float[2, 2] x) => (label, scores) {
        label, scores = ai.onnx.ml.SVMClassifier<classlabels_strings = ["a", "b", "c"],
            vectors_per_class = [1, 2, 1], support_vectors = [0.0, 0.0, 1.0, 0.0, 1.0, 1.0, 0.0, 2.0],
            coefficients = [1.0, -0.5, -0.5, -1.0, 1.0, 0.25, 0.75, -1.0], rho = [0.1, -0.2, 0.05],
            kernel_params = [0.5, 1.0, 2.0], )" +
                   attributes + ">(x) }",
               {{"x", floats({2, 2}, {0, 0.25, 0.25, 2})}});
  };
  const std::vector<Data> votes = classify(R"(kernel_type = "POLY")");
  EXPECT_THAT(texts_of(votes[0]), ElementsAre("c", "c"));
  EXPECT_TRUE(matches(votes[1],
                      floats({2, 3}, {-0.0328125, -0.7625, -0.313281, -1.79062, -8.2, -5.24687})));
  const std::vector<Data> chances =
      classify(R"(kernel_type = "RBF", prob_a = [-3.0, -2.0, -4.0], prob_b = [0.1, 0.0, -0.3])");
  EXPECT_THAT(texts_of(chances[0]), ElementsAre("a", "c"));
  EXPECT_TRUE(matches(
      chances[1], floats({2, 3}, {0.683731, 0.184316, 0.131953, 0.0974045, 0.117982, 0.784614})));
}

// ---- Across runs

const char* const kJoin = R"(g (string[1] before, string[1] x) => (after) {
  after = StringConcat(before, x) })";

TEST(StringRuns, CarryStateThroughAFailure) {
  Runner runner =
      runner_of(kJoin, {.limits = {.max_memory = 1000}, .states = {{"before", "after"}}});
  for (const char* piece : {"a", "b", "c", "d"}) runner.run({{"x", strings({piece})}});
  for (int i = 0; i < 4; ++i) {
    EXPECT_THAT(error_of([&] {
                  runner.run({{"x", strings({std::string(600, 'x')})}});
                }),
                HasSubstr("--max-memory"));
  }
  EXPECT_THAT(texts_of(runner.run({{"x", strings({"e"})}})[0]), ElementsAre("abcde"));
}

TEST(StringRuns, LeaveACloneItsText) {
  Runner runner = runner_of(kJoin);
  const auto join = [&](const std::string& text) {
    return runner.run({{"before", strings({text})}, {"x", strings({"!"})}})[0].tensor().clone();
  };
  const Tensor first = join("first");
  for (int i = 0; i < 10; ++i) join(std::to_string(i));
  EXPECT_EQ(first.string_at(0), "first!");
}

TEST(StringRuns, KeepNoTextOfEarlierOnes) {
  Runner runner = runner_of(kJoin);
  std::size_t settled = 0;
  for (int i = 0; i < 5000; ++i) {
    runner.run({{"before", strings({fmt::format("{:100}", i)})}, {"x", strings({"!"})}});
    if (i == 100) settled = mallinfo2().uordblks;
  }
  EXPECT_LT(mallinfo2().uordblks, settled + 50'000);
}

TEST(StringRuns, AllocateNothingForTheModelsOwnStrings) {
  Runner runner = runner_of(R"(g (string[1] x) => (y) {
    y = ai.onnx.ml.LabelEncoder<keys_strings = ["cat"], values_strings = ["pet"]>(x) })");
  const Feeds feeds = {{"x", strings({"cat"})}};
  for (int i = 0; i < 3; ++i) runner.run(feeds);
  EXPECT_EQ(count_allocations([&] { runner.run(feeds); }), 0);
}

TEST(StringRuns, ShareAModelBetweenThreads) {
  const auto session = std::make_shared<const Session>(parse_model(kJoin));
  std::vector<std::jthread> threads;
  for (const std::string name : {"a", "b", "c"}) {
    threads.emplace_back([=] {
      Runner runner(session);
      for (int i = 0; i < 200; ++i) {
        const Feeds feeds = {{"before", strings({name})}, {"x", strings({std::to_string(i)})}};
        ASSERT_THAT(texts_of(runner.run(feeds)[0]), ElementsAre(name + std::to_string(i)));
      }
    });
  }
}

}  // namespace
}  // namespace nnc::test
