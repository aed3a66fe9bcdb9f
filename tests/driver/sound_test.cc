// From sound to sound: --stft, and `nnc stream -o FILE.wav`.
#include <complex>
#include <numbers>
#include <random>

#include "driver/tensors/audio.h"
#include "tests/driver/command_line.h"
#include "tests/driver/samples.h"

namespace nnc::test {
namespace {

using testing::HasSubstr;

std::string model_of_spectra(const std::string& shape, const std::string& body = "Identity(x)") {
  return fmt::format("g (float[{}] x) => (float[] y) {{ y = {} }}", shape, body);
}

class Sound : public CommandLine {
 protected:
  static void write_noise(int length) {
    std::mt19937 random(length);
    std::vector<int> samples(length);
    for (int& sample : samples) sample = static_cast<std::int16_t>(random());
    write_file("in.wav", wav_file(pcm16(samples)));
  }
  static Tensor samples_of(const std::string& path) {
    return AudioReader(path, std::nullopt).read_all();
  }
  ProcessResult stream(const std::string& flags) {
    return shell("$nnc stream m.onnx -i x=in.wav " + flags);
  }
  void expect_unchanged(const std::string& flags) {
    const ProcessResult result = stream(flags + " -o out.wav");
    ASSERT_EQ(result.status, 0) << flags << result.errors;
    EXPECT_TRUE(read_file("out.wav") == read_file("in.wav")) << flags;
  }
  void expect_refusal(const std::string& flags, const std::string& reason) {
    const ProcessResult result = stream(flags + " -o out.wav");
    EXPECT_NE(result.status, 0) << flags;
    EXPECT_THAT(result.errors, HasSubstr(reason));
    EXPECT_FALSE(exists("out.wav"));
  }
};

TEST_F(Sound, AnIdentityModelGivesTheFileBack) {
  std::mt19937 random(1);
  const auto pick = [&](int low, int high) { return low + int(random() % (high - low + 1)); };
  for (const char* window : {"hann", "sqrt-hann", "hamming", "vorbis", "rectangular"}) {
    for (const char* layout : {"1, {}, T, 2", "B, 2, {}", "1, 1, {}"}) {
      const int size = pick(8, 140), length = pick(6, size), hop = pick(length / 4, length / 2);
      write_noise(pick(1, 300));
      write_model(model_of_spectra(fmt::format(fmt::runtime(layout), size / 2 + 1)));
      expect_unchanged(
          fmt::format("--stft {} --window-length {} --hop {} --window {} --stft-output spectrum",
                      size, length, hop, window));
    }
  }
  write_model(model_of_spectra("T, 9, 2"));
  expect_unchanged("--stft 16 --hop 16 --window rectangular --dim T=1");
  expect_unchanged("--stft 16 --hop 8 --window hann --shape x=1x9x2");
}

TEST_F(Sound, TheModelSeesTheTransformOfTheLatestWindow) {
  write_noise(8);
  write_model(model_of_spectra("5, 2", "Neg(x)"));
  ASSERT_EQ(stream("--stft 8 --hop 4 --window hann --output x.spectrum -o out").status, 0);
  const std::vector<double> x = samples_of("in.wav").to_doubles();
  const std::vector<double> seen = load("out/x.spectrum.npy").to_doubles();
  for (int bin = 0; bin < 5; ++bin) {
    std::complex<double> sum;
    for (int i = 0; i < 8; ++i) {
      const double angle = 2 * std::numbers::pi * i / 8;
      sum += x[i] * (0.5 - 0.5 * std::cos(angle)) * std::polar(1.0, -angle * bin);
    }
    EXPECT_NEAR(seen[10 + 2 * bin], sum.real(), 1e-6);
    EXPECT_NEAR(seen[11 + 2 * bin], sum.imag(), 1e-6);
  }
}

TEST_F(Sound, AMaskMultipliesTheSpectrum) {
  write_noise(100);
  write_model(model_of_spectra("1, 5", "Constant<value = float[5] {1, 1, 1, 1, 1}>()"));
  expect_unchanged("--stft 8 --hop 2 --window hann");

  // exp(-2 pi i k / 4) turns a frame of four by one sample.
  write_file("in.wav", wav_file(pcm16({1, 2, 3, 4})));
  write_model(model_of_spectra("3, 2", "Constant<value = float[3, 2] {1, 0, 0, -1, -1, 0}>()"));
  stream("--stft 4 --hop 4 --window rectangular --stft-output mask -o out.wav");
  EXPECT_EQ(read_file("out.wav"), wav_file(pcm16({4, 1, 2, 3})));
}

TEST_F(Sound, AFolderGetsTheSamplesWithTheirDelay) {
  write_file("in.wav", wav_file(pcm16({8192, 16384, 0, 0})));
  write_model(model_of_spectra("3, 2"));
  make_directories("old.wav");
  EXPECT_THAT(stream("--stft 4 --hop 2 --window hann -o old.wav").errors, HasSubstr("delay of 2"));
  EXPECT_TRUE(matches(load("old.wav/y.npy"), floats({2, 2}, {0, 0, 0.25, 0.5})));
  EXPECT_THAT(stream("--stft 4 --hop 2 --window hann -o a.flac").errors, HasSubstr("is a folder"));
}

TEST_F(Sound, AModelOfSamplesNeedsNoTransform) {
  write_noise(21);
  write_model(model_of_spectra("1, T"));
  expect_unchanged("--hop 8");
  expect_unchanged("--stream T=8");

  write_model(model_of_spectra("1, 2", "Add(x, x)"));
  write_file("in.wav", wav_file(pcm16({20000, -20000, 3})));
  EXPECT_THAT(stream("-o out.wav").errors, HasSubstr("2 samples of 'out.wav' are clipped"));
  EXPECT_EQ(read_file("out.wav"), wav_file(pcm16({32767, -32768, 6})));

  write_file("in.wav", wav_file(std::string(bytes_of(floats({3}, {0.75, NAN, 1e-6}))),
                                {.bits = 32, .is_float = true}));
  stream("--refuse-nonfinite -o out.wav");
  EXPECT_TRUE(matches(samples_of("out.wav"), floats({3}, {0, 0, 2e-6}), 1e-12));
}

TEST_F(Sound, SamplesForASpectrumGetAdvice) {
  write_noise(257);
  write_model(model_of_spectra("1, 1, 257"));
  EXPECT_THAT(stream("").errors, HasSubstr("--stft 512"));
  EXPECT_THAT(shell("$nnc run m.onnx -i in.wav").errors, HasSubstr("--stft 512"));
  expect_refusal("", "--stft 512");
  write_model(model_of_spectra("1, 257, 1, 2"));
  expect_refusal("", "--stft 512");
  write_model(model_of_spectra("1, 441"));  // 10 ms at 44.1 kHz
  expect_unchanged("");
}

TEST_F(Sound, RefusesWhatItCannotGiveBack) {
  write_noise(40);
  write_model(model_of_spectra("9, 2"));
  expect_refusal("--stft 16", "needs the --hop and --window");
  expect_refusal("--window hann", "--window needs --stft");
  expect_refusal("--stft 16 --hop 16 --window hann", "overlap too little");
  expect_refusal("--stft 32 --hop 8 --window hann", "no input takes one frame of 17 bins");

  const std::string flags = "--stft 16 --hop 8 --window hann";
  EXPECT_NE(stream(flags + " -o in.wav").status, 0);
  write_model(model_of_spectra("9, 2", "Concat<axis = 1>(x, x)"));
  expect_refusal(flags, "the model gives float32[9, 4]");
  write_model("g (float[9] x, float[9] im) => (float[] y) { y = Add(x, im) }");
  expect_refusal(flags, "each of 'x', 'im' has 9 bins");
  write_model(model_of_spectra("8", "ReduceSum(x)"));
  expect_refusal("", "needs 8 samples a frame");
}

}  // namespace
}  // namespace nnc::test
