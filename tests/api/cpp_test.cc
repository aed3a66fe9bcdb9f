#include <gmock/gmock.h>

#include <algorithm>
#include <fstream>
#include <functional>
#include <numeric>
#include <random>
#include <thread>

#include "nnc/nnc.h"
#include "tests/api/fixtures.h"
#include "tests/support/allocations.h"
#include "tests/support/paths.h"

namespace api_test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Floats = std::vector<float>;

constexpr char kReverse[] = R"(
  g (float[N] x) => (y) <int64[1] a = {-1}, int64[1] b = {-1000}, int64[1] axis = {0}> {
    y = Slice(x, a, b, axis, a)
  })";

nnc::Model load(const std::string& text, const nnc::Options& options = {},
                const nnc::Flags& flags = {}) {
  const std::string bytes = bytes_of(text);
  return nnc::Model::from_bytes(bytes.data(), bytes.size(), options, flags);
}

nnc::TensorView view(const Floats& values) {
  return {nnc::DType::float32, {std::ssize(values)}, values.data()};
}

Floats values(const nnc::TensorView& tensor) {
  const auto* data = static_cast<const float*>(tensor.data);
  return {data, data + tensor.byte_size() / sizeof(float)};
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const nnc::Error& error) {
    return error.what();
  }
  return "no error";
}

TEST(CppApi, GivesTheDefaultOfAStringInputAsText) {
  const nnc::Model model = load(R"(
    g (string[2] x) => (y) <string[2] x = {"no", "yes"}> { y = Identity(x) })");
  const nnc::TensorView stored = model.default_value("x").value();
  const auto* texts = static_cast<const nnc::String*>(stored.data);
  EXPECT_EQ(std::string_view(texts[0]), "no");
  EXPECT_EQ(std::string_view(texts[1]), "yes");
}

TEST(CppApi, ReadsStringsAnewInEachRun) {
  const nnc::Model model = load(kGreeting);
  const auto first = [](const nnc::TensorView& tensor) -> std::string_view {
    return *static_cast<const nnc::String*>(tensor.data);
  };
  EXPECT_EQ(first(*model.keys("maps")), "no");
  EXPECT_EQ(model.keys("y"), nullptr);

  nnc::String names[] = {"Ada"};
  const float scores[] = {0.25, 0.75};
  nnc::Runner runner(model);
  runner.set_input("x", {nnc::DType::string, {1}, names});
  runner.set_input("scores", {nnc::DType::float32, {1, 2}, scores});
  runner.run();
  EXPECT_EQ(first(runner.output("y")), "hi Ada");
  EXPECT_THAT(values(runner.output("maps")), ElementsAre(0.25, 0.75));

  runner.set_input("x", runner.output("y"));
  runner.run();
  EXPECT_EQ(first(runner.output("y")), "hi hi Ada");

  runner.set_input("x", {nnc::DType::string, {1}, names});
  names[0] = std::string_view("\0", 1);
  runner.run();
  EXPECT_EQ(first(runner.output("y")), std::string_view("hi \0", 4));

  runner.set_output("y", names, sizeof names);
  EXPECT_THAT(error_of([&] { runner.run(); }), HasSubstr("strings stay"));
}

TEST(CppApi, DescribesAModel) {
  const nnc::Model model = load("g (float[N, ?, 3] x) => (y) { y = Relu(x) }");
  for (const nnc::Port& port : {model.inputs().at(0), model.outputs().at(0)}) {
    EXPECT_EQ(port.dtype, nnc::DType::float32);
    ASSERT_TRUE(port.shape);
    EXPECT_EQ(port.shape->at(0).name, "N");
    EXPECT_EQ(port.shape->at(1).name, "");
    EXPECT_EQ(port.shape->at(1).size, -1);
    EXPECT_EQ(port.shape->at(2).size, 3);
  }
  EXPECT_EQ(load(kRunningSum).metadata().at("author"), "Ada");
}

TEST(CppApi, CarriesRestoresAndResetsState) {
  nnc::Runner runner(load(kRunningSum, {.states = {{"sum", "next"}}}));
  const Floats x = {1, 2};
  const auto step = [&] { return runner.run(), values(runner.output("y")); };
  runner.set_input("x", view(x));
  EXPECT_THAT(step(), ElementsAre(1, 2));
  const Floats saved = values(runner.output("next"));
  EXPECT_THAT(step(), ElementsAre(2, 4));
  EXPECT_THAT(step(), ElementsAre(3, 6));

  runner.set_input("sum", view(saved));
  EXPECT_THAT(step(), ElementsAre(2, 4));
  EXPECT_THAT(step(), ElementsAre(3, 6));
  runner.reset();
  EXPECT_THAT(step(), ElementsAre(1, 2));
}

TEST(CppApi, RunsOnTheCallersBuffersWithoutAllocating) {
  nnc::Runner runner(load(kRunningSum, {.states = {{"sum", "next"}}}));
  Floats x = {1, 2}, y(2), next(2);
  const nnc::TensorView input = view(x);
  runner.set_output("next", next.data(), 8);
  const auto step = [&] {
    runner.set_input("x", input);
    runner.set_output("y", y.data(), 8);
    runner.run();
    next[0] = -1;  // The carried state is not the caller's copy.
  };
  step();
  step();  // State takes turns between two buffers.
  for (int i = 0; i < 4; ++i) EXPECT_EQ(nnc::test::count_allocations(step), 0);
  EXPECT_EQ(runner.output("y").data, y.data());
  EXPECT_THAT(y, ElementsAre(6, 12));
  EXPECT_EQ(next[1], 12);
}

TEST(CppApi, AnOutputMayOverlapAnInputAnywhere) {
  nnc::Runner runner(load(kReverse));
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    Floats memory(64);
    std::iota(memory.begin(), memory.end(), 0.0f);
    const int size = 1 + random() % 32, from = random() % 32, to = random() % 32;
    Floats expected = memory;
    std::reverse_copy(&memory[from], &memory[from + size], &expected[to]);

    runner.set_input("x", {nnc::DType::float32, {size}, &memory[from]});
    runner.set_output("y", &memory[to], size * sizeof(float));
    runner.run();
    ASSERT_EQ(memory, expected) << size << " from " << from << " to " << to;
  }
}

TEST(CppApi, AResultMayBeTheNextInput) {
  nnc::Runner runner(load(kReverse));
  const Floats x = {1, 2, 3};
  runner.set_input("x", view(x));
  runner.run();
  runner.set_input("x", runner.output("y"));
  runner.run();
  EXPECT_EQ(values(runner.output("y")), x);
}

TEST(CppApi, ABufferNeedsToHoldOnlyTheActualOutput) {
  nnc::Runner runner(load("g (float[4] x) => (y) { y = NonZero(x) }"));
  const Floats x = {0, 5, 0, 7};
  std::int64_t y[3] = {-1, -1, -1};
  runner.set_input("x", view(x));
  runner.set_output("y", y, 2 * sizeof y[0]);
  runner.run();
  EXPECT_THAT(y, ElementsAre(1, 3, -1));
  EXPECT_THAT(runner.output("y").shape, ElementsAre(1, 2));
}

TEST(CppApi, AFailedRunLeavesTheState) {
  nnc::Runner runner(load(kRunningSum, {.states = {{"sum", "next"}}}));
  Floats x = {1, 2}, y(3);
  runner.set_input("x", view(x));
  runner.run();
  runner.set_output("y", y.data(), 4);
  EXPECT_EQ(error_of([&] { runner.run(); }),
            "output 'y' is float32[2] and needs 8 bytes, but its buffer has 4");
  runner.set_output("y", y.data(), 8);
  runner.set_output("next", &y[1], 8);
  EXPECT_THAT(error_of([&] { runner.run(); }), HasSubstr("'next' and 'y' overlap"));
  runner.set_output("next", nullptr, 0);
  runner.run();
  EXPECT_THAT(y, ElementsAre(2, 4, 0));
}

TEST(CppApi, OneModelServesManyThreads) {
  const nnc::Model model = load(kRunningSum, {.states = {{"sum", "next"}}});
  std::vector<std::jthread> threads;
  for (int size = 1; size <= 6; ++size) {
    threads.emplace_back([&model, size] {
      nnc::Runner runner(model);
      const Floats x(1 + size % 3, size);
      runner.set_input("x", view(x));
      for (int step = 0; step < 500; ++step) runner.run();
      EXPECT_EQ(values(runner.output("y")), Floats(x.size(), 500.0f * size));
    });
  }
}

TEST(CppApi, NamesWhatIsWrong) {
  EXPECT_THAT(error_of([] { nnc::Model::load("absent.onnx"); }), HasSubstr("absent.onnx"));
  EXPECT_THAT(error_of([] { load("g (float x) => (z) { y = Foo(x) z = Bar(y) }"); }),
              AllOf(HasSubstr("Foo"), HasSubstr("Bar")));
  EXPECT_THAT(error_of([] { load(kReverse, {.states = {{"h", "y"}}}); }), HasSubstr("input 'h'"));
  EXPECT_THAT(error_of([] { load(kReverse, {.dims = {{"N", {3, 2}}}}); }), HasSubstr("3..2"));
  EXPECT_THAT(error_of([] { load(kReverse, {.threads = 0}); }), HasSubstr("threads"));

  nnc::Runner runner(load(kReverse));
  const std::int64_t number = 0;
  const auto set = [&](const nnc::TensorView& x) {
    return error_of([&] { runner.set_input("x", x), runner.run(); });
  };
  EXPECT_THAT(error_of([&] { runner.run(); }), HasSubstr("input 'x': it was not given"));
  EXPECT_THAT(error_of([&] { runner.output("y"); }), HasSubstr("until a run succeeds"));
  EXPECT_THAT(error_of([&] { runner.output("z"); }), HasSubstr("outputs are 'y'"));
  EXPECT_THAT(set({nnc::DType::int64, {1}, &number}), HasSubstr("expected float32[N]"));
  EXPECT_THAT(set({nnc::DType::float32, {1}, nullptr}), HasSubstr("null"));
  EXPECT_THAT(set({nnc::DType::float32, {-1}, &number}), HasSubstr("negative"));
  EXPECT_THAT(set({nnc::DType{14}, {1}, &number}), HasSubstr("element type number 14"));
}

TEST(CppApi, AMisspelledInputAndUnusedStateLeaveNoTrace) {
  nnc::Runner runner(load(kRunningSum, {.shapes = {{"sum", {1}}}, .states = {{"sum", "next"}}}));
  const Floats one = {1}, saved = {10};
  EXPECT_THAT(error_of([&] { runner.set_input("X", view(one)); }), HasSubstr("no input 'X'"));
  runner.set_input("x", view(one));
  runner.set_input("sum", view(saved));
  runner.reset();
  runner.run();
  EXPECT_THAT(values(runner.output("y")), ElementsAre(1));
}

TEST(CppApi, TakesLimits) {
  const char* text = "g () => (float[] y) <float[4] w = {1, 2, 3, 4}> { y = Neg(w) }";
  EXPECT_EQ(error_of([&] { load(text, {.limits = {{"max-memory", 16}}}); }), "no error");
  EXPECT_THAT(error_of([&] {
                load(text, {.limits = {{"max-memory", 15}}});
              }),
              HasSubstr("max-memory"));
  EXPECT_THAT(error_of([&] { load(text, {.limits = {{"memory", 1}}}); }), HasSubstr("no limit"));
}

TEST(CppApi, StreamsAWholeSequenceModel) {
  nnc::Runner runner(load(kPairSums, {}, {{"stream", "T=2"}, {"weights", "f16"}, {"seed", 0}}));
  EXPECT_EQ(runner.delay(), 1);
  const auto run = [&](const Floats& x) {
    runner.set_input("x", {nnc::DType::float32, {1, 1, std::ssize(x)}, x.data()});
    runner.run();
    return values(runner.output("y"));
  };
  EXPECT_THAT(run({1, 2}), ElementsAre(3));
  EXPECT_THAT(error_of([&] { run({1, 2, 3}); }), HasSubstr("has 3 steps"));
  EXPECT_THAT(run({3, 4}), ElementsAre(5, 7));
  Floats rest;
  while (runner.flush()) std::ranges::copy(values(runner.output("y")), std::back_inserter(rest));
  EXPECT_THAT(rest, ElementsAre(4));

  runner.reset();
  EXPECT_THAT(run({1, 2}), ElementsAre(3));
  EXPECT_THAT(run({3}), ElementsAre(5, 3));
  EXPECT_THAT(error_of([&] { run({4}); }), HasSubstr("has ended"));
}

TEST(CppApi, GivesAModelOfSpectraSamples) {
  nnc::Runner runner(load("g (float[3, 2] x) => (y) { y = Neg(x) }", {},
                          {{"stft", "4"}, {"hop", "2"}, {"window", "rectangular"}}));
  EXPECT_EQ(runner.delay(), 2);
  for (const Floats& x : {Floats{1, 2}, Floats{3, 4}}) {
    runner.set_input("x", view(x));
    runner.run();
  }
  EXPECT_THAT(values(runner.output("y")), ElementsAre(-1, -2));
}

TEST(CppApi, GivesAnyTensor) {
  const char* text = "g (float[2] x) => (y) { h = Neg(x) y = Abs(h) }";
  const nnc::Model model = load(text, {}, {{"output", "h"}, {"no-optimize"}});
  EXPECT_THAT(model.output_names(), ElementsAre("h"));
  EXPECT_EQ(model.outputs().at(0).shape->at(0).size, 2);
  nnc::Runner runner(model);
  const Floats x = {1, 2};
  runner.set_input("x", view(x));
  runner.run();
  EXPECT_THAT(values(runner.output("h")), ElementsAre(-1, -2));
}

TEST(CppApi, ChecksFlagsAsTheCommandDoes) {
  const auto error = [](const nnc::Flag& flag) {
    return error_of([&] { load(kReverse, {}, {flag}); });
  };
  EXPECT_EQ(error({"gemm", "fast"}), "--gemm: expected auto|openblas|packed, found 'fast'");
  EXPECT_EQ(error({"threads", 0}), "--threads: expected a number from 1 to 1024, found '0'");
  EXPECT_THAT(error({"wieghts", "f16"}), AllOf(HasSubstr("no option"), HasSubstr(" weights ")));
  EXPECT_THAT(error({"no-optimize", "false"}), HasSubstr("expected no value"));
  for (const char* size : {"4096", "4k", "4 KiB", "1GB"}) {
    EXPECT_EQ(error({"max-memory", size}), "no error");
  }
  for (const char* size : {"", "-1", "4x", "1.5G", "8E"}) {
    EXPECT_THAT(error({"max-memory", size}), HasSubstr("expected a size")) << size;
  }
}

TEST(CppApi, DrawsAndGenerates) {
  const nnc::Model model = load(kRunningSum);
  EXPECT_THAT(model.dot(nnc::Stage::imported), AllOf(HasSubstr("digraph"), HasSubstr("Add")));

  const nnc::test::TempDir folder;
  EXPECT_THAT(error_of([&] { model.generate(folder.path()); }), HasSubstr("N"));
  const nnc::Model bounded = model.with_options({.dims = {{"N", {1, 8}}}});
  bounded.generate(folder / "new", {.name = "sum", .with_c = true});
  for (const std::string file : {"sum.h", "sum.cc", "sum.params", "sum_c.h"}) {
    EXPECT_TRUE(std::ifstream(folder / ("new/" + file))) << file;
  }
  EXPECT_THAT(error_of([&] { bounded.generate(folder / "new/sum.h"); }), HasSubstr("new/sum.h"));
  EXPECT_THAT(error_of([&] { bounded.generate(folder.path(), {.name = "../a"}); }),
              HasSubstr("cannot name a C++ namespace"));
}

}  // namespace
}  // namespace api_test
