// Generated code as its users meet it: each test compiles a model, and builds and runs a program.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <sstream>

#include "io/files.h"
#include "runtime/error.h"
#include "tests/generated/workshop.h"

namespace nnc::test {
namespace {

using testing::HasSubstr;
using testing::MatchesRegex;
using testing::Not;

const std::string kScale = R"(
  scale (float[3] x) => (float[3] y) <float[3] w = {1, 2, 3}> { y = Mul(x, w) })";

// Adds the entry of a table that `i` picks to a running sum.
const std::string kAccumulator = R"(
  accumulator (float[1] sum, int64[1] i) => (float[1] next, float[1] twice)
      <float[3] table = {1, 10, 100}> {
    entry = Gather(table, i)
    next = Add(sum, entry)
    twice = Add(next, next)
  })";

const std::string kRows = R"(
  rows (float[T, 2] x) => (float[] y) { y = Concat<axis = 0>(x, x) })";

template <class T>
std::string bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

class Generated : public testing::Test, protected Workshop {};

TEST_F(Generated, ReportsWhatIsWrongWithAParameterFile) {
  generate_from_text("scale", kScale);
  generate_from_text("retrained", R"(
    scale (float[3] x) => (float[3] y) <float[3] w = {1, 2, 4}> { y = Mul(x, w) })");
  std::string bytes = read_file(*this / "scale.params");
  write_file(*this / "short", bytes.substr(0, bytes.size() - 1));
  write_file(*this / "long", bytes + "x");
  bytes[70] ^= 1;
  write_file(*this / "flipped", bytes);

  run_main({"scale"}, R"(
    using scale::Status;
    scale::Params params;
    scale::Model model(params);
    float x[3] = {1, 1, 1}, y[3];
    CHECK(model.run({x}, {y}) == Status::not_bound);

    const auto load = [&](const char* file) { return params.load((dir + file).c_str()); };
    CHECK(load("scale.params") == Status::ok);
    CHECK(load("absent") == Status::cannot_read);
    CHECK(load(".") == Status::cannot_read);
    CHECK(load("scale.h") == Status::bad_magic);
    CHECK(load("short") == Status::truncated);
    CHECK(load("long") == Status::damaged);
    CHECK(load("flipped") == Status::damaged);
    CHECK(load("retrained.params") == Status::wrong_model);
    CHECK(model.run({x}, {y}) == Status::ok && y[2] == 3);  // the failures changed nothing
    CHECK(model.run({nullptr}, {y}) == Status::null_input);

    alignas(64) static unsigned char flash[scale::kParamsBytes + 64];
    std::FILE* file = std::fopen((dir + "scale.params").c_str(), "rb");
    CHECK(std::fread(flash, 1, sizeof flash, file) == scale::kParamsBytes);
    CHECK(params.bind(flash + 4, scale::kParamsBytes) == Status::misaligned);
    CHECK(params.bind(flash, sizeof flash) == Status::ok);
    std::memset(flash, 0, sizeof flash);  // shows that the bytes are used in place
    CHECK(model.run({x}, {y}) == Status::ok && y[2] == 0);)");
}

TEST_F(Generated, CarriesStateThatOnlyASuccessfulRunChanges) {
  generate_from_text("total", kAccumulator, {"--state", "sum=next", "--embed-params"});
  run_main({"total"}, R"(
    using total::Status;
    static_assert(total::kStateBytes == sizeof(float));
    const total::Params params;
    total::Model model(params);
    std::int64_t i = 1;
    float twice = 0;
    CHECK(model.run({&i}, {&twice}) == Status::ok && twice == 20);
    CHECK(model.run({&i}, {}) == Status::ok && model.state().sum[0] == 20);  // no output wanted

    total::State saved = model.state();
    i = 3;
    CHECK(model.run({&i}, {&twice}) == Status::bad_index && model.failed_step() > 0);
    CHECK(model.state().sum[0] == 20);

    i = 2;
    CHECK(model.run(saved, {&i}, {&twice}) == Status::ok && saved.sum[0] == 120);
    CHECK(model.state().sum[0] == 20 && model.failed_step() == 0);
    model.reset();
    CHECK(model.run({&i}, {&twice}) == Status::ok && twice == 200);)");
}

TEST_F(Generated, CarriesItsRandomGeneratorAtTheEndOfItsState) {
  generate_from_text("noise", R"(noise (float[1] sum) => (float[1] y, float[1] next) {
    y = RandomUniform<shape = [1], seed = 5.0>()
    next = Add(sum, y)
  })",
                     {"--state", "sum=next", "--embed-params"});
  run_main({"noise"}, R"(
    const noise::Params params;
    noise::Model model(params);
    float first = 0, second = 0, y = 0;
    CHECK(model.run({}, {&first}) == noise::Status::ok);
    CHECK(std::abs(first - 0.22199317) < 1e-6);  // as NumPy draws for this seed
    noise::State saved = model.state();
    CHECK(model.run({}, {&second}) == noise::Status::ok && second != first);
    CHECK(model.run(saved, {}, {&y}) == noise::Status::ok && y == second);
    model.reset();
    CHECK(model.run({}, {&y}) == noise::Status::ok && y == first);

    const struct { float sum[1]; } version_1{{10}};
    noise::State migrated{};
    std::memcpy(&migrated, &version_1, sizeof version_1);
    CHECK(model.run(migrated, {}, {&y}) == noise::Status::ok && migrated.sum[0] == 10 + first);)");
}

TEST_F(Generated, OneBuildOfAnLstmIsRightAtEveryLength) {
  generate_from_text("lstm", R"(
    lstm (float[T, 1, 1] x) => (float[] y, float[] h)
        <float[1, 4, 1] w = {0.5, -0.3, 0.8, 0.7}, float[1, 4, 1] r = {0.1, 0.9, -0.4, 0.6}> {
      y, h = LSTM<hidden_size = 1>(x, w, r)
    })",
                     {"--dim", "T=1..50", "--embed-params"});
  run_main({"lstm"}, R"(
    static_assert(lstm::output_shapes({7}).y[0] == 7 && lstm::kOutputSizes.y == 50);
    const lstm::Params params;
    lstm::Model model(params);
    float x[50], y[51], last;
    for (int t = 0; t < 50; ++t) x[t] = std::sin(t);
    const auto sigmoid = [](double v) { return 1 / (1 + std::exp(-v)); };

    for (const int length : {50, 1, 17, 2}) {
      y[length] = 42;
      CHECK(model.run({x, {length}}, {y, &last}) == lstm::Status::ok);
      double h = 0, c = 0;
      for (int t = 0; t < length; ++t) {
        c = sigmoid(0.8 * x[t] - 0.4 * h) * c +
            sigmoid(0.5 * x[t] + 0.1 * h) * std::tanh(0.7 * x[t] + 0.6 * h);
        h = sigmoid(-0.3 * x[t] + 0.9 * h) * std::tanh(c);
        CHECK(std::abs(y[t] - h) < 1e-5);
      }
      CHECK(std::abs(last - h) < 1e-5 && y[length] == 42);
    }
    CHECK(model.run({x, {0}}, {y, &last}) == lstm::Status::bad_dimension);
    CHECK(model.run({x, {51}}, {y, &last}) == lstm::Status::bad_dimension);)");
}

TEST_F(Generated, AnUnboundedDimensionIsAnErrorThatShowsTheFlag) {
  const ProcessResult result =
      run_process({nnc_binary(), "compile", save_model("rows", kRows), "-o", *this / "out"});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.errors, HasSubstr("--dim T="));
  EXPECT_FALSE(exists(*this / "out"));
}

TEST_F(Generated, BranchesLoopsAndSizesFollowTheData) {
  generate_from_text("flow", R"(
    flow (float[3] x, bool negate, int64 doublings) => (float[3] y, int64[] nonzero) {
      start = If(negate) <
        then_branch = a () => (float[3] minus) { minus = Neg(x) },
        else_branch = b () => (float[3] plus) { plus = Abs(x) }>
      y = Loop(doublings, , start) <
        body = c (int64 i, bool go, float[3] v) => (bool again, float[3] doubled) {
          again = Identity(go)
          doubled = Add(v, v)
        }>
      nonzero = NonZero(y)
    })",
                     {"--embed-params"});
  run_main({"flow"}, R"(
    const flow::Params params;
    flow::Model model(params);
    float x[3] = {1, 0, 3}, y[3];
    bool negate = true;
    std::int64_t doublings = 4, nonzero[flow::kOutputSizes.nonzero];
    flow::OutputShapes shapes;
    CHECK(model.run({x, &negate, &doublings}, {y, nonzero, &shapes}) == flow::Status::ok);
    CHECK(y[2] == -48 && shapes.nonzero[1] == 2 && nonzero[1] == 2);

    negate = false, doublings = 0, x[0] = 0;
    CHECK(model.run({x, &negate, &doublings}, {y, nonzero, &shapes}) == flow::Status::ok);
    CHECK(y[2] == 3 && shapes.nonzero[1] == 1 && nonzero[0] == 2);)");
}

TEST_F(Generated, AnyNameIsSafe) {
  // The text syntax has no way to write these, so they replace stand-ins of their own length.
  const std::pair<std::string, std::string> names[] = {
      {"AAAAA", "class"},   {"BBBBB", "errno"},
      {"CCCC", "dims"},     {"DDD", "a.b"},
      {"EEE", "a/b"},       {"FFFFFFFFFF", "*/\"\n#error"},
      {"GGGGGG", "@name@"}, {"HHHHHHH", "\xe2\x80\xae?\?/\\"}};
  const std::string path = save_model("odd", R"(
    odd (float[GGGGGG] AAAAA, float[1] BBBBB, float[1] CCCC, float[1] DDD, float[1] EEE)
        => (float[] FFFFFFFFFF, float[] HHHHHHH) {
      FFFFFFFFFF = Concat<axis = 0>(AAAAA, BBBBB, CCCC)
      HHHHHHH = Sub(DDD, EEE)
    })");
  std::string bytes = read_file(path);
  for (const auto& [stand_in, name] : names) {
    for (std::size_t at; (at = bytes.find(stand_in)) != std::string::npos;) {
      bytes.replace(at, stand_in.size(), name);
    }
  }
  write_file(path, bytes);

  generate(path, "odd", {"--dim", "@name@=1..2", "--embed-params", "--with-c", "--with-main"});
  must_run(Words{"clang++", "-fsyntax-only", *this / "odd.cc", *this / "odd_main.cc"} +
           strict_flags());
  run_main({"odd"}, R"(
    const odd::Params params;
    odd::Model model(params);
    float one = 1, five = 5, joined[4], difference;
    odd::Inputs in;
    in.class_ = in.errno_ = in.dims_ = in.a_b_2 = &one;
    in.a_b = &five;
    in.dims.name = 1;
    odd::Outputs out;
    out.error = joined;
    out.t = &difference;
    CHECK(model.run(in, out) == odd::Status::ok && joined[2] == 1 && difference == 4);)");
}

TEST_F(Generated, TwoModelsShareAFolderAndAProgramButNoKernel) {
  generate_from_text("first", kScale, {"--embed-params"});
  generate_from_text("second", kScale, {"--embed-params"});
  write_main({"first", "second"}, R"(
    const first::Params a;
    const second::Params b;
    float x[3] = {1, 1, 1}, y[3], z[3];
    CHECK(first::Model(a).run({x}, {y}) == first::Status::ok);
    CHECK(second::Model(b).run({y}, {z}) == second::Status::ok && z[2] == 9);)");
  build({"g++", "-std=c++17", "-O0", "-c"}, {"first.cc"}, "first.o");
  build({"clang++", "-std=c++17", "-O2", "-march=native", "-c"}, {"second.cc"}, "second.o");
  must_run({build({"g++", "-std=c++17"}, {"main.cc", "first.o", "second.o"})});

  // A symbol of nnc's own could be merged with another version's, or another instruction set's.
  const std::string symbols = must_run({"nm", "--demangle", "--extern-only", *this / "first.o"});
  EXPECT_THAT(symbols, HasSubstr("first::Model::run"));
  EXPECT_THAT(symbols, Not(HasSubstr("nnc::")));
}

TEST_F(Generated, TheSameModelGivesTheSameBytesAndOnlyItsOwnKernels) {
  const Workshop other;
  const Words flags = silero_flags() + Words{"--with-c", "--with-main"};
  generate(silero_vad_model(), "vad", flags);
  other.generate(silero_vad_model(), "vad", flags);
  must_run({"diff", "--recursive", path(), other.path()});

  generate_from_text("scale", kScale);
  EXPECT_LT(list_directory(*this / "scale_kernels").size(),
            list_directory(*this / "vad_kernels").size());
  // Half of the model's weights are for 8 kHz, which --freeze decided away.
  EXPECT_LT(read_file(*this / "vad.params").size(), 0.65 * read_file(silero_vad_model()).size());
}

TEST_F(Generated, SileroVadIsSmallAndKeepsToItsOwnMemory) {
  generate(silero_vad_model(), "vad", silero_flags());
  build(Words{"g++", "-O2", "-march=native", "-c"} + strict_flags(), {"vad.cc"}, "vad.o");

  std::istringstream sizes(must_run({"size", *this / "vad.o"}));
  std::int64_t text = 0, data = -1, zeroed = -1;
  sizes.ignore(1000, '\n') >> text >> data >> zeroed;
  EXPECT_LE(text, 100'000);
  EXPECT_EQ(data + zeroed, 0) << "a mutable global";
  // With no other function to call, it can reach no heap, lock or system call.
  std::istringstream imports(must_run({"nm", "-u", "--format=just-symbols", *this / "vad.o"}));
  for (std::string symbol; imports >> symbol;) {
    EXPECT_THAT(symbol, MatchesRegex("mem(cpy|move|set)|(sqrt|exp|log|pow|a?(sin|cos|tan)h?)f?|"
                                     "__stack_chk_fail|_GLOBAL_OFFSET_TABLE_"));
  }

  write_main({"vad"}, R"(
    static_assert(vad::kScratchBytes + vad::kStateBytes <= 64'000);
    CHECK(params.load((dir + "vad.params").c_str()) == vad::Status::ok);
    CHECK(allocations == 1);  // so the count works
    run_frame();

    static unsigned char stack[1 << 18];
    std::memset(stack, 0xa5, sizeof stack);
    ucontext_t caller, callee;
    getcontext(&callee);
    callee.uc_stack = {stack, 0, sizeof stack};
    callee.uc_link = &caller;
    makecontext(&callee, run_frame, 0);
    swapcontext(&caller, &callee);
    CHECK(status == vad::Status::ok && allocations == 1);
    for (std::size_t i = 0; i < sizeof stack - vad::kStackBytes; ++i) CHECK(stack[i] == 0xa5);)",
             R"(
    #include <ucontext.h>
    volatile int allocations = 0;
    extern "C" void* __real_malloc(std::size_t);
    extern "C" void* __wrap_malloc(std::size_t size) { return ++allocations, __real_malloc(size); }
    vad::Params params;
    vad::Model model(params);
    vad::Status status;
    float frame[512], speech;
    void run_frame() { status = model.run({frame}, {&speech}); })");
  must_run({build({"g++", "-std=c++17"}, {"main.cc", "vad.o", "-Wl,--wrap=malloc"})});

  // The example finds speech that the sample recording has.
  if (!shared_dir()) return;
  const std::string detector = build(
      Words{"g++", "-I", path(), source_dir() + "/examples/voice_detector.cc"} + strict_flags(),
      {"vad.o"});
  EXPECT_THAT(must_run({detector, *this / "vad.params", *shared_dir() + "/audio/noisy_speech.wav"}),
              HasSubstr("speech from"));
}

TEST_F(Generated, HasACInterface) {
  generate_from_text("total", kAccumulator, {"--state", "sum=next", "--with-c"});
  generate_from_text("rows", kRows, {"--dim", "T=0..9", "--with-c", "--embed-params"});
  write_file(*this / "main.c", R"(
    #include <assert.h>
    #include "rows_c.h"
    #include "total_c.h"

    int main(int argc, char** argv) {
      total_params params;
      total_model model;
      int64_t i = 1;
      float twice = 0;
      const total_inputs in = {.i = &i};
      const total_outputs out = {.twice = &twice};
      total_params_init(&params);
      assert(total_params_load(&params, argv[argc - 1]) == total_ok);
      total_model_init(&model, &params);
      assert(total_run(&model, &in, &out) == total_ok && twice == 20);
      total_state saved = *total_model_state(&model);
      total_reset(&model);
      assert(total_run_with_state(&model, &saved, &in, &out) == total_ok && twice == 40);
      assert(total_run(&model, &in, &out) == total_ok && twice == 20);
      total_params_release(&params);
      assert(total_run(&model, &in, &out) == total_not_bound);

      rows_dims dims = {.T = 4};
      rows_shapes shapes;
      assert(rows_output_shapes(&dims, &shapes) == rows_ok && shapes.y.extents[0] == 8);
      return ROWS_OUTPUT_SIZE_y != 36;
    }
  )");
  const Words compiler = Words{"g++", "-O1", "-c"} + strict_flags();
  build(compiler, {"total.cc"}, "total.o");
  build(compiler, {"rows.cc"}, "rows.o");
  const std::string program =
      build({"gcc", "-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror"},
            {"main.c", "total.o", "rows.o", "-lm"});
  must_run({program, *this / "total.params"});
}

TEST_F(Generated, CMakeBuildsAMainThatRunsOverRawFiles) {
  generate_from_text("rows", kRows, {"--dim", "T=1..4", "--with-main"});
  write_file(*this / "CMakeLists.txt", R"(
    cmake_minimum_required(VERSION 3.10)
    project(user CXX)
    include(rows.cmake))");
  must_run({"cmake", "-S", path(), "-B", *this / "build"});
  must_run({"cmake", "--build", *this / "build"});
  const Words command = {*this / "build/rows_main", *this / "rows.params", path(), path()};

  write_file(*this / "input_0.bin", bytes_of<float>({1, 2, 3, 4}));
  must_run(command);
  EXPECT_EQ(read_file(*this / "output_0.bin"), bytes_of<float>({1, 2, 3, 4, 1, 2, 3, 4}));

  EXPECT_THAT(run_process(command + Words{"T=3"}).errors, HasSubstr("expected 24 bytes, found 16"));
  EXPECT_THAT(run_process(command + Words{"T=5"}).errors, HasSubstr("expected 1 to 4, found 5"));
  EXPECT_EQ(run_process(command + Words{"U=1"}).status, 2);
}

TEST_F(Generated, AMainTakesTheModelsNamesForDimensionsThatBroadcast) {
  generate_from_text("pair",
                     R"(g (float["a/b"] x, float[class] z) => (float[] y) { y = Mul(x, z) })",
                     {"--dim", "a/b=1..4", "--dim", "class=1..4", "--with-main", "--embed-params"});
  const Words command = {build(Words{"g++"} + strict_flags(), {"pair_main.cc", "pair.cc"}), path(),
                         path()};
  write_file(*this / "input_0.bin", bytes_of<float>({2}));
  write_file(*this / "input_1.bin", bytes_of<float>({1, 2, 3}));
  for (const Words& dims : {Words{"a/b=1", "class=3"}, Words{"a_b=1", "class_=3"}}) {
    must_run(command + dims);
    EXPECT_EQ(read_file(*this / "output_0.bin"), bytes_of<float>({2, 4, 6}));
  }
  write_file(*this / "input_0.bin", bytes_of<float>({2, 2}));
  EXPECT_THAT(run_process(command).errors, HasSubstr("the run failed"));
}

TEST_F(Generated, EmbedsEveryPairOfBytes) {
  std::string table;
  for (int pair = 0; pair < 256 * 256; ++pair) {
    table += fmt::format("{}{}, {}", pair == 0 ? "" : ", ", pair / 256, pair % 256);
  }
  generate_from_text("pairs",
                     "pairs (int64 i) => (uint8 y) <uint8[131072] table = {" + table +
                         "}> { y = Gather(table, i) }",
                     {"--embed-params"});
  write_main({"pairs"}, R"(
    pairs::Params params;  // binding checks the checksum
    CHECK(params.bind(pairs::detail::kEmbeddedParams, pairs::kParamsBytes) == pairs::Status::ok);)");
  for (const char* compiler : {"g++", "clang++"}) {
    must_run({build(Words{compiler} + strict_flags(), {"main.cc", "pairs.cc"})});
  }
}

TEST_F(Generated, TheClassicTargetsGenerateTheSameCode) {
  const std::string model = save_model("scale", kScale);
  generate(model, "net");
  for (const std::string target : {"x86-c++", "arm-c++"}) {
    must_run({nnc_binary(), "--onnx", "-m", model, "--target=" + target, "-o", "net", "-d",
              *this / target});
    EXPECT_EQ(read_file(*this / (target + "/net.cc")), read_file(*this / "net.cc"));
  }
}

}  // namespace
}  // namespace nnc::test
