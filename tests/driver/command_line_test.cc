// The nnc command, through its real binary.

#include "tests/driver/command_line.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <iterator>
#include <nlohmann/json.hpp>
#include <sstream>

#include "driver/tensors/npy.h"
#include "importers/onnx/data_proto.h"
#include "io/files.h"
#include "io/process.h"
#include "tests/driver/samples.h"
#include "tests/support/models.h"
#include "tests/support/paths.h"

namespace nnc::test {
namespace {

using Json = nlohmann::json;
using testing::AllOf;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kDense = R"(
  dense (float[batch, 2] x) => (float[batch, 3] y) <float[2, 3] w = {1, 2, 3, 4, 5, 6}> {
    [product] h = MatMul(x, w)
    [rectify] y = Relu(h)
  })";

constexpr const char* kSum = "sum (float[2] a, float[2] b) => (float[2] y) { y = Add(a, b) }";

constexpr const char* kMismatched = R"(
  mismatched (float[2] a, float[3] b) => (float[2] y) {
    r = Relu(a)
    [culprit] y = Add(r, b)
  })";

TEST_F(CommandLine, HelpHasCommandsAndExamples) {
  EXPECT_THAT(output_of({"--help"}), AllOf(HasSubstr("stream"), HasSubstr("--nnmodel")));
  EXPECT_THAT(output_of({"stream", "--help"}), AllOf(HasSubstr("--hop"), HasSubstr("Examples")));
  EXPECT_THAT(output_of({"--version"}), HasSubstr("nnc "));
}

TEST_F(CommandLine, AWrongCallHasStatusTwo) {
  write_model(kDense);
  EXPECT_THAT(error_of({}, 2), HasSubstr("expected a command"));
  EXPECT_THAT(error_of({"rum", "m.onnx"}, 2), HasSubstr("'rum' is not a command"));
  EXPECT_THAT(error_of({"run"}, 2), HasSubstr("MODEL"));
  for (const auto& [flag, value] :
       std::vector<std::pair<std::string, std::string>>{{"--gemm", "fast"},
                                                        {"--threads", "0"},
                                                        {"--isa", "sparc"},
                                                        {"--dim", "batch=4..1"},
                                                        {"--shape", "x=1x-2"},
                                                        {"--rtol", "nan"},
                                                        {"--max-memory", "lots"},
                                                        {"--nonsense", "1"}}) {
    EXPECT_THAT(error_of({"run", "m.onnx", "--random", flag, value}, 2), HasSubstr(flag));
  }
}

TEST_F(CommandLine, AFlagThatMakesNoDifferenceGetsANote) {
  write_model(kSum);
  const auto notes = [&](const std::string& call) {
    std::istringstream words(call);
    return error_of({std::istream_iterator<std::string>(words), {}}, 0);
  };
  EXPECT_EQ(notes("compile m.onnx -o out --isa neon --weights f16"),
            "nnc: note: --isa has no effect on compile\n");
  EXPECT_THAT(notes("compile m.onnx -o out --backend cpp --threads 2"),
              AllOf(HasSubstr("--backend has no"), testing::Not(HasSubstr("--threads"))));
  EXPECT_THAT(notes("info m.onnx --output y"), HasSubstr("--output has no effect on info"));
  EXPECT_THAT(notes("dot m.onnx --recurrent loop"), HasSubstr("on dot --stage imported"));
  EXPECT_EQ(notes("dot m.onnx --recurrent loop --stage optimized --around y --depth 1"), "");
  EXPECT_THAT(notes("run m.onnx --random --header 1"), HasSubstr("--header has no effect"));
  EXPECT_THAT(notes("dot m.onnx --depth 1"), HasSubstr("--depth has no effect without --around"));
  EXPECT_THAT(
      notes("run m.onnx --random --format pb --atol 1 --channel 0"),
      AllOf(HasSubstr("without -o"), HasSubstr("without --expect"), HasSubstr("--channel has")));
  EXPECT_THAT(notes("-m m.onnx --target=x86-c++ -d old --input-data-dir ."),
              HasSubstr("--input-data-dir has no effect on --target=x86-c++"));
  EXPECT_THAT(notes("-m m.onnx --target=interpreter --random -o name"),
              HasSubstr("--output has no"));
}

// ---- run ----

TEST_F(CommandLine, RunSummarizesEachOutput) {
  write_model(kDense);
  EXPECT_EQ(output_of({"run", "m.onnx", "-i", "[[1, 1]]"}), "y: float32[1, 3]\n  [5, 7, 9]\n");
  EXPECT_THAT(output_of({"run", "m.onnx", "-i", "x=1", "--dim", "batch=4", "-O0"}),
              HasSubstr("y: float32[4, 3]  min 5, max 9, mean 7"));
}

TEST_F(CommandLine, RunReadsAndWritesEveryFormat) {
  write_model(kDense);
  const Tensor x = floats({1, 2}, {1, 1});
  write_file("a=b c.NPY", to_npy(x));
  write_file("x.pb", serialize_onnx_data(x));
  write_file("x.json", "[[1, 1]]");
  write_file("x.bin", bytes_of(x));
  for (const std::string input : {"a=b c.NPY", "x=a=b c.NPY", "x.pb", "x.json", "x.bin"}) {
    EXPECT_THAT(output_of({"run", "m.onnx", "-i", input}), HasSubstr("[5, 7, 9]")) << input;
  }

  for (const std::string format : {"npy", "pb", "json"}) {
    output_of({"run", "m.onnx", "-i", "x.pb", "-o", "out", "--format", format});
  }
  EXPECT_THAT(list_directory("out"), ElementsAre("index.json", "output_0.pb", "y.json", "y.npy"));
  EXPECT_THAT(load("out/y.npy").to_doubles(), ElementsAre(5, 7, 9));
  EXPECT_EQ(read_onnx_data("out/output_0.pb").name, "y");
  EXPECT_EQ(read_file("out/y.json"), "[[5, 7, 9]]\n");
}

TEST_F(CommandLine, RunConvertsWithANoteOrRefuses) {
  write_model(kDense);
  write_file("x.npy", to_npy(Tensor::from_doubles(DType::float64, {1, 2}, std::vector{1.0, 1.0})));
  EXPECT_THAT(error_of({"run", "m.onnx", "-i", "x.npy"}, 0),
              HasSubstr("converted float64 to float32"));
  EXPECT_THAT(error_of({"run", "m.onnx", "-i", "[[1, 1e300]]"}),
              AllOf(HasSubstr("input 'x'"), HasSubstr("does not fit float32")));
}

TEST_F(CommandLine, AMissingOrMisspelledInputListsTheInputs) {
  write_model(kSum);
  const auto lists_inputs = HasSubstr("'a' float32[2], 'b' float32[2]");
  EXPECT_THAT(error_of({"run", "m.onnx", "-i", "a=1"}), AllOf(HasSubstr("for 'b'"), lists_inputs));
  EXPECT_THAT(error_of({"run", "m.onnx", "-i", "A=1"}),
              AllOf(HasSubstr("no input 'A'"), lists_inputs));
  EXPECT_THAT(error_of({"run", "m.onnx", "-i", "1"}), lists_inputs);
}

TEST_F(CommandLine, AMisspelledSymbolIsAnError) {
  write_model(kDense);
  EXPECT_THAT(error_of({"info", "m.onnx", "--dim", "bach=1"}), HasSubstr("dimension 'bach'"));
  EXPECT_EQ(error_of({"info", "m.onnx", "--shape", "x=Bx2", "--dim", "B=1"}, 0), "");
}

TEST_F(CommandLine, NamesStayText) {
  write_model(
      R"(g (float[1] "a=b:0") => (float[1] "../y \"&lt;") { "../y \"&lt;" = Neg("a=b:0") })");
  output_of({"run", "m.onnx", "-i", "a=b:0=2", "-o", "out"});
  const std::string file = Json::parse(read_file("out/index.json")).at("../y \"&lt;");
  EXPECT_THAT(list_directory("out"), ElementsAre(file, "index.json"));
  EXPECT_THAT(load("out/" + file).to_doubles(), ElementsAre(-2));

  output_of({"dot", "m.onnx", "-o", "$(a) b.SVG"});
  EXPECT_THAT(read_file("$(a) b.SVG"), HasSubstr("../y &quot;&amp;lt;"));
}

TEST_F(CommandLine, RandomInputsFollowTheSeed) {
  write_model(kSum);
  const std::string first = output_of({"run", "m.onnx", "--random"});
  EXPECT_EQ(output_of({"run", "m.onnx", "--random"}), first);
  EXPECT_NE(output_of({"run", "m.onnx", "--random", "--seed", "1"}), first);
}

TEST_F(CommandLine, AFrozenInputIsNoLongerAskedFor) {
  write_model(kSum);
  EXPECT_THAT(output_of({"run", "m.onnx", "--freeze", "a=[1,2]", "-i", "b=10"}),
              HasSubstr("[11, 12]"));
}

TEST_F(CommandLine, NumberedFilesGoByPositionWhateverInputsAreCalled) {
  write_case("c",
             "g (float[1] input_1, float[1] input_0) => (float[1] y) { y = Sub(input_1, input_0) }",
             {floats({1}, {5}), floats({1}, {3})}, floats({1}, {2}));
  EXPECT_THAT(output_of({"run", "c/model.onnx", "--input-dir", "c/test_data_set_0", "--expect",
                         "c/test_data_set_0"}),
              HasSubstr("all 1"));
}

TEST_F(CommandLine, OneFileNeverFeedsTwoInputs) {
  write_model(R"(g (float[1] "a/b", float[1] a_b) => (float[1] y) { y = Sub("a/b", a_b) })");
  write_file("a_b.json", "[1]");
  EXPECT_THAT(error_of({"run", "m.onnx", "--input-dir", "."}), HasSubstr("no value for 'a/b'"));
}

TEST_F(CommandLine, ExpectNamesTheFirstNodeThatDeparts) {
  write_model(kDense);
  for (const std::string format : {"npy", "pb", "json"}) {
    output_of({"run", "m.onnx", "-i", "1", "--output", "all", "--format", format, "-o", format});
    EXPECT_THAT(output_of({"run", "m.onnx", "-i", "1", "--expect", format}), HasSubstr("all 2"));
    const ProcessResult result = nnc({"run", "m.onnx", "-i", "2", "--expect", format});
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.output, AllOf(HasSubstr("MatMul 'product'"), HasSubstr("by up to 9")));
  }

  make_directories("plain");
  EXPECT_THAT(error_of({"run", "m.onnx", "-i", "1", "--expect", "plain"}), HasSubstr("holds none"));
  write_file("plain/h.pb", serialize_onnx_data(floats({1, 3}, {5, 7, 9})));
  write_file("plain/y.npy", to_npy(floats({1, 3}, {5, 7, 8})));
  EXPECT_THAT(nnc({"run", "m.onnx", "-i", "1", "--expect", "plain"}).output,
              AllOf(HasSubstr("Relu 'rectify'"), HasSubstr("at [0, 2] expected 8, found 9")));
}

TEST_F(CommandLine, ALimitNamesItsFlag) {
  write_model(kDense);
  EXPECT_THAT(
      error_of({"run", "m.onnx", "--random", "--dim", "batch=100000", "--max-memory", "1K"}),
      HasSubstr("--max-memory"));
}

TEST_F(CommandLine, TheClassicFormRunsAndDumpsEachPass) {
  write_model(kDense);
  write_file("x.dat", bytes_of(floats({1, 2}, {1, 1})));
  const std::vector<std::string> call = {"--onnx",           "-m", "m.onnx", "--target=interpreter",
                                         "--input-data-dir", ".",  "-O",     "-D"};
  EXPECT_THAT(output_of(call), HasSubstr("[5, 7, 9]"));
  EXPECT_THAT(list_directory("."), testing::Contains(testing::MatchesRegex("01_.*\\.dot")));
}

// ---- check ----

TEST_F(CommandLine, CheckTellsAWrongAnswerFromARefusal) {
  const Tensor ones = floats({2}, {1, 1});
  write_case("cases/deep/good", kSum, {ones, ones}, floats({2}, {2, 2}));
  write_case("cases/off", kSum, {ones, ones}, floats({2}, {2, 2.5}));
  write_case("cases/unfit", kMismatched, {ones, floats({3}, {1, 1, 1})}, ones);

  const ProcessResult result = nnc({"check", "cases"});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.output,
              AllOf(HasSubstr("ok       cases/deep/good: largest error 0\n"),
                    HasSubstr("WRONG    cases/off"), HasSubstr("by up to 0.5"),
                    HasSubstr("REFUSED  cases/unfit"), EndsWith("\n1 passed, 2 failed\n")));
  EXPECT_THAT(output_of({"check", "cases/off", "--atol", "0.6"}), EndsWith("1 passed, 0 failed\n"));
}

TEST_F(CommandLine, CheckPassesNothingThatItDidNotCompare) {
  EXPECT_THAT(error_of({"check", "."}), HasSubstr("holds no case"));
  const Tensor ones = floats({2}, {1, 1});
  write_case("c", kSum, {ones, ones}, ones);
  std::filesystem::remove("c/test_data_set_0/output_0.pb");
  EXPECT_THAT(nnc({"check", "c"}).output, AllOf(HasSubstr("output_0.pb"), EndsWith("1 failed\n")));
}

// ---- info and bench ----

TEST_F(CommandLine, InfoWorksOnSymbols) {
  write_model(kDense);
  EXPECT_THAT(output_of({"info", "m.onnx", "--nodes"}),
              AllOf(HasSubstr("float32[batch, 2], float32[2, 3] -> float32[batch, 3]"),
                    HasSubstr("--dim batch=")));
  const Json info = Json::parse(output_of({"info", "m.onnx", "--json", "--dim", "batch=5"}));
  EXPECT_EQ(info["outputs"][0]["shape"], Json({5, 3}));
  EXPECT_EQ(info["operators"]["MatMul"], 1);
  EXPECT_EQ(info["parameters"], 6);
  EXPECT_EQ(info["multiply_adds"], 30);
  EXPECT_TRUE(info["arena_bytes"].is_number());
}

TEST_F(CommandLine, InfoListsTheInputsThatGradientsGiveDefaults) {
  write_model("g (float x) => (float y) <float w = {2}> { y = Mul(x, w) }");
  EXPECT_THAT(output_of({"info", "m.onnx"}), ::testing::Not(HasSubstr("with defaults")));
  EXPECT_THAT(output_of({"info", "m.onnx", "--grad", "y", "--wrt", "w"}),
              HasSubstr("Inputs with defaults\n  y_grad  float32[]\n  w       float32[]\n"));
}

TEST_F(CommandLine, EveryMissingBoundIsNamedAtOnce) {
  // The count of NonZero needs no bound of its own.
  write_model(R"(g (float[B, "a b"] x) => (int64[] y) <float zero = {0}, float one = {1}> {
    total = ReduceSum<keepdims = 0>(x)
    [frames] steps = Range(zero, total, one)
    y = NonZero(steps)
  })");
  const std::string flags = "--dim B=1..N --dim 'a b=1..N' --dim frames_size=0..N";
  EXPECT_THAT(error_of({"compile", "m.onnx", "-o", "out"}), HasSubstr("add " + flags + ","));
  EXPECT_THAT(output_of({"info", "m.onnx"}), HasSubstr("add " + flags + " ("));
  std::string bounded = flags;
  std::ranges::replace(bounded, 'N', '9');
  EXPECT_EQ(shell("$nnc compile m.onnx -o out " + bounded).status, 0);
}

TEST_F(CommandLine, InfoListsEveryUnsupportedOperator) {
  write_model("g (float[2] x) => (float[2] y) { a = Frobnicate(x)  y = Twiddle(a) }");
  const ProcessResult result = nnc({"info", "m.onnx", "--json"});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(Json::parse(result.output)["unsupported"].dump(),
              AllOf(HasSubstr("Frobnicate"), HasSubstr("Twiddle")));
}

TEST_F(CommandLine, BenchNamesEachCallsGemm) {
  write_model(kDense);
  for (const std::string gemm : {"packed", "openblas"}) {
    const Json bench = Json::parse(
        output_of({"bench", "m.onnx", "--seconds", "0", "--json", "--profile", "--gemm", gemm}));
    EXPECT_EQ(bench["runs"], 1);
    EXPECT_EQ(bench["median_us"].get<double>(), bench["p99_us"].get<double>());
    EXPECT_TRUE(bench["load_ms"].is_number());
    EXPECT_THAT(bench["profile"].dump(),
                AllOf(HasSubstr("\"gemm\":\"" + gemm), HasSubstr("MatMul 'product'")));
  }
}

TEST_F(CommandLine, BenchAddsUpEachKernelsCalls) {
  write_model(R"(g (float[2, 4] x, float[4, 4] w) => (float[2, 4] y) {
    a = MatMul(x, w)
    b = LogSoftmax(a)
    c = MatMul(b, w)
    y = LogSoftmax(c)
  })");
  const Json bench =
      Json::parse(output_of({"bench", "m.onnx", "--seconds=0", "--json", "--profile"}));
  ASSERT_LT(bench["kernels"].size(), bench["profile"].size());
  for (const Json& total : bench["kernels"]) {
    double calls = 0, us = 0;
    for (const Json& call : bench["profile"]) {
      if (call["kernel"] != total["kernel"]) continue;
      calls += call["calls"].get<double>();
      us += call["us"].get<double>();
    }
    EXPECT_EQ(total["calls"], calls);
    EXPECT_DOUBLE_EQ(total["us"], us);
  }
  EXPECT_THAT(output_of({"bench", "m.onnx", "--seconds=0", "--profile"}), HasSubstr("By kernel"));
}

// ---- dot ----

TEST_F(CommandLine, DotFoldsWeightsAndPutsTypesOnEdges) {
  write_model(kDense);
  EXPECT_THAT(output_of({"dot", "m.onnx"}),
              AllOf(HasSubstr("MatMul\\nproduct\\ninput 1: float32[2, 3]"),
                    HasSubstr("[label=\" float32[batch, 3]")));
  EXPECT_THAT(output_of({"dot", "m.onnx", "--stage", "optimized"}),
              AllOf(HasSubstr("FullyConnected"), HasSubstr("activation = Relu")));
  EXPECT_THAT(output_of({"dot", "m.onnx", "--around", "rectify", "--depth", "0"}),
              AllOf(HasSubstr("Relu"), Not(HasSubstr("MatMul"))));
  EXPECT_THAT(error_of({"dot", "m.onnx", "--around", "nothing"}), HasSubstr("'nothing'"));
}

TEST_F(CommandLine, DotDrawsSubgraphsAsClusters) {
  write_model(R"(g (bool c, float[2] x) => (float[2] y) {
    y = If(c) <then_branch = a () => (float[2] p) { p = Neg(x) },
               else_branch = b () => (float[2] q) { q = Abs(x) }>
  })");
  output_of({"dot", "m.onnx", "-o", "m.svg"});
  EXPECT_THAT(read_file("m.svg"), AllOf(HasSubstr("class=\"cluster\""), HasSubstr("else_branch")));
}

TEST_F(CommandLine, DotMarksTheNodeThatFailsInference) {
  write_model(kMismatched);
  EXPECT_THAT(error_of({"dot", "m.onnx", "-o", "m.dot"}), HasSubstr("Add 'culprit'"));
  EXPECT_THAT(read_file("m.dot"), testing::ContainsRegex("Add.nculprit.nFAILED[^\n]*color=red"));
}

// ---- stream ----

TEST_F(CommandLine, StreamCarriesStateAndPadsTheLastFrame) {
  write_model(kAccumulator);
  write_file("x.json", "[[1, 2, 3, 4, 5]]");
  EXPECT_EQ(output_of({"stream", "m.onnx", "-i", "x=x.json", "--hop", "2", "--state",
                       "before=after", "-i", "before=100", "-o", "out"}),
            "0 103\n2 110\n4 115\n");
  EXPECT_THAT(list_directory("out"), ElementsAre("total.npy"));
  EXPECT_TRUE(same_contents(load("out/total.npy"), floats({3, 1, 1}, {103, 110, 115})));

  EXPECT_THAT(error_of({"stream", "m.onnx", "-i", "x=x.json", "--hop", "2"}),
              HasSubstr("for 'before'"));
  EXPECT_THAT(error_of({"stream", "m.onnx", "-i", "x=x.json", "-i", "before=0"}),
              HasSubstr("--hop"));
}

TEST_F(CommandLine, StreamPutsContextBeforeEachFrameOfAudio) {
  write_model("g (float[1, 3] x) => (float[1, 3] y) { y = Identity(x) }");
  const std::string wav = wav_file(pcm16({16384, 8192, -16384}));
  write_file("a.WAV", wav);
  for (const std::string source : {"a.WAV", "-"}) {
    const ProcessResult result =
        nnc({"stream", "m.onnx", "-i", "x=" + source, "--context", "x=1"}, wav);
    EXPECT_EQ(result.output, "0.000000 0 0.5 0.25\n0.000125 0.25 -0.5 0\n");
    EXPECT_THAT(result.errors, HasSubstr("16000 Hz"));
  }
}

TEST_F(CommandLine, StreamFindsTheTimeAxisOfATensor) {
  write_model("g (float[2, 1, 2] x) => (float[2, 1, 2] y) { y = Identity(x) }");
  write_file("inner.npy", to_npy(floats({2, 2, 2}, {1, 2, 5, 6, 3, 4, 7, 8})));
  const Tensor stacked = floats({2, 2, 1, 2}, {1, 2, 3, 4, 5, 6, 7, 8});
  write_file("stacked.npy", to_npy(stacked));
  write_file("stacked.bin", bytes_of(stacked));
  for (const std::string file : {"inner.npy", "stacked.npy", "stacked.bin"}) {
    EXPECT_EQ(output_of({"stream", "m.onnx", "-i", file}), "0 1 2 3 4\n1 5 6 7 8\n") << file;
  }
}

TEST_F(CommandLine, StreamMemoryIsFlatOverAnHourOfAudio) {
  write_model(
      "g (float[1, 1, 4000] x) => (float[1, 1, 1000] y) {"
      "  y = MaxPool<kernel_shape = [4], strides = [4]>(x) }");
  const auto peak_memory = [&](std::uintmax_t seconds) {
    const std::string header = wav_file("", {.stated_length = 0xffffffff});
    write_file("a.wav", header);
    std::filesystem::resize_file("a.wav", header.size() + seconds * 16000 * 2);
    // AddressSanitizer would otherwise hold on to all that is freed.
    const ProcessResult result =
        shell(R"(ASAN_OPTIONS=quarantine_size_mb=0 exec "$nnc" stream m.onnx -i a.wav -o out)");
    EXPECT_EQ(result.status, 0) << result.errors;
    return result.peak_memory;
  };
  const std::int64_t for_a_second = peak_memory(1);
  EXPECT_LT(peak_memory(3600), for_a_second + (16 << 20));
  EXPECT_GT(std::filesystem::file_size("out/y.npy"), 50 << 20);
}

TEST_F(CommandLine, AStreamThatFailsLeavesTheOldOutput) {
  write_model(kSum);
  make_directories("out");
  write_file("out/y.npy", "old");
  write_file("a.json", "[1, 2, 3, 4]");
  write_file("b.json", "[1, 2, 3, 4, 5, 6]");
  EXPECT_THAT(error_of({"stream", "m.onnx", "--input-dir", ".", "-o", "out"}),
              HasSubstr("input 'a' ends after 2 frames"));
  EXPECT_THAT(list_directory("out"), ElementsAre("y.npy"));
  EXPECT_EQ(read_file("out/y.npy"), "old");
}

}  // namespace
}  // namespace nnc::test
