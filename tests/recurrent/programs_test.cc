// What users run and build: `nnc stream --stream`, a generated stream, and the denoiser.
#include <algorithm>
#include <numeric>

#include "driver/tensors/audio.h"
#include "driver/tensors/npy.h"
#include "io/process.h"
#include "tests/recurrent/support.h"
#include "tests/support/paths.h"

namespace nnc::test {
namespace {

std::string output_of(const std::vector<std::string>& command) {
  const ProcessResult result = run_process(command);
  EXPECT_EQ(result.status, 0) << command[0] << ": " << result.errors;
  return result.output;
}

constexpr char kLooksAhead[] = R"(g (float[1, 1, T] x) => (float[] y) {
  w = Constant<value = float[2, 1, 3] {1, 1, 1, 0, 0, 1}>()
  y = Conv<pads = [0, 2]>(x, w)
})";

TEST(StreamCommand, WritesTheWholeResult) {
  const TempDir dir;
  const std::string model = write_model(dir / "m.onnx", kLooksAhead);
  // Long enough that the rows of the result pass through a temporary file.
  const Tensor x = random_floats({1, 1, 300'001});
  write_file(dir / "x.npy", to_npy(x));
  output_of({nnc_binary(), "stream", model, "-i", dir / "x.npy", "--stream", "T=1000", "-o",
             dir / "out"});
  EXPECT_TRUE(matches(parse_npy(read_file(dir / "out/y.npy")), run(kLooksAhead, {{"x", x}})[0]));
  EXPECT_MENTIONS(output_of({nnc_binary(), "info", model, "--stream", "T=4"}),
                  "a delay of 2 steps");
  EXPECT_MENTIONS(output_of({nnc_binary(), "dot", model, "--stream", "T=4"}), "stream.history");
}

TEST(StreamCommand, CutsEveryFileAlongTheStreamedAxis) {
  const TempDir dir;
  const std::string model =
      write_model(dir / "m.onnx", "g (float[B, 2, T] x) => (float[] y) { y = Identity(x) }");
  const Tensor x = floats({2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8});
  write_file(dir / "x.npy", to_npy(x));
  write_file(dir / "x.bin", bytes_of(x));
  EXPECT_EQ(output_of({nnc_binary(), "stream", model, "-i", dir / "x.npy", "--stream", "T=2"}),
            "0 1 2 3 4 5 6 7 8\n");
  EXPECT_EQ(output_of({nnc_binary(), "stream", model, "-i", dir / "x.bin", "--dim", "B=2",
                       "--stream", "T=1"}),
            "0 1 3 5 7\n1 2 4 6 8\n");
}

TEST(GeneratedStream, TakesOutputsNamedAsItsOwnTypes) {
  const TempDir dir;
  const std::string model =
      write_model(dir / "m.onnx", "g (float[T] x) => (float[] Track) { Track = Neg(x) }");
  output_of({nnc_binary(), "compile", model, "-o", dir.path(), "--stream", "T=4"});
  output_of({"c++", "-std=c++17", "-fsyntax-only", "-xc++", dir / "m.h"});
}

TEST(GeneratedStream, TellsItsCallerWhatToKeep) {
  const TempDir dir;
  output_of({nnc_binary(), "compile", write_model(dir / "m.onnx", kLooksAhead), "--name", "m", "-o",
             dir.path(), "--stream", "T=4", "--embed-params"});
  write_file(dir / "main.cc", R"(
    #include "m.cc"
    int main() {
      static m::Params params;
      static m::Model model(params);
      constexpr std::int64_t length = 7;
      constexpr m::Track track = m::stream_tracks(length).y;
      const float x[12] = {1, 2, 3, 4, 5, 6, 7, 99, 99, 99, 99, 99};
      float y[m::kOutputSizes.y];
      m::State state{};
      for (std::int64_t run = 0; run < m::stream_runs(length); ++run) {
        if ((run + 1) * m::kStreamSteps > length) state.stream_length[0] = length;
        if (model.run(state, {x + run * m::kStreamSteps}, {y}) != m::Status::ok) return 1;
        for (int i = 0; i < track.steps; ++i) {
          const std::int64_t position = run * track.steps - track.delay + i;
          if (position >= 0 && position < track.length) std::printf("%g ", y[i]);
        }
      }
    })");
  output_of(
      {"c++", "-std=c++17", "-Wall", "-Wextra", "-Werror", dir / "main.cc", "-o", dir / "main"});
  EXPECT_EQ(output_of({dir / "main"}), "6 9 12 15 18 13 7 ");
}

// The energy of each stretch of 512 samples, quietest first.
std::vector<double> sorted_energies(const Tensor& samples) {
  constexpr std::size_t kStretch = 512;
  std::vector<double> energies;
  for (auto rest = samples.as<float>(); rest.size() >= kStretch; rest = rest.subspan(kStretch)) {
    energies.push_back(
        std::inner_product(rest.begin(), rest.begin() + kStretch, rest.begin(), 0.0));
  }
  std::ranges::sort(energies);
  return energies;
}

TEST(Denoiser, QuietsThePausesAndKeepsTheSpeech) {
  if (!shared_dir()) GTEST_SKIP() << "no sample models";
  const TempDir dir;
  const std::string recording = *shared_dir() + "/audio/noisy_speech.wav";
  output_of({nnc_binary(), "compile", *shared_dir() + "/models/gtcrn/model.onnx", "--name", "gtcrn",
             "-o", dir.path(), "--state", "conv_cache=conv_cache_out", "--state",
             "tra_cache=tra_cache_out", "--state", "inter_cache=inter_cache_out", "--stft", "512",
             "--hop", "256", "--window", "sqrt-hann"});
  output_of({"c++", "-std=c++17", "-O1", "-I", dir.path(), source_dir() + "/examples/denoiser.cc",
             dir / "gtcrn.cc", "-o", dir / "denoiser", "-lsndfile"});
  output_of({dir / "denoiser", dir / "gtcrn.params", recording, dir / "clean.wav"});

  const Tensor noisy = AudioReader(recording, std::nullopt).read_all();
  const Tensor clean = AudioReader(dir / "clean.wav", std::nullopt).read_all();
  ASSERT_EQ(clean.size(), noisy.size());
  const std::vector<double> before = sorted_energies(noisy), after = sorted_energies(clean);
  EXPECT_LT(after[after.size() / 10], before[before.size() / 10] / 100);
  EXPECT_GT(after.back(), before.back() / 4);
}

}  // namespace
}  // namespace nnc::test
