// Prints when somebody speaks in a 16 kHz, mono, 16-bit WAV file, with generated code alone:
//
//   nnc compile silero_vad.onnx --name vad -o out --freeze sr=16000 --shape input=1x576
//       --shape state=2x1x128 --state state=stateN --context input=64
//   c++ -std=c++17 -O2 -march=native -I out examples/voice_detector.cc out/vad.cc -o detector
//   ./detector out/vad.params talk.wav
#include <cstdint>
#include <cstdio>

#include "vad.h"
#include "wav_file.h"

namespace {

constexpr std::size_t kFrame = vad::kInputSizes.input;
// Speech starts above one probability and ends below a lower one, so that it does not flicker.
constexpr float kStartsAbove = 0.5f;
constexpr float kEndsBelow = 0.35f;

int fail(const char* subject, const char* problem) {
  std::fprintf(stderr, "%s: %s\n", subject, problem);
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return fail("usage", "detector vad.params talk.wav");
  static vad::Params params;
  static vad::Model model(params);
  if (const vad::Status status = params.load(argv[1]); status != vad::Status::ok) {
    return fail(argv[1], to_string(status));
  }
  std::FILE* const wav = std::fopen(argv[2], "rb");
  const long length = wav != nullptr ? find_samples(wav) : -1;
  if (length < 0) return fail(argv[2], "expected a 16 kHz, mono, 16-bit WAV file");

  float frame[kFrame];
  float speech = 0;
  vad::Inputs in{};
  vad::Outputs out{};
  in.input = frame;
  out.output = &speech;

  bool speaking = false;
  long done = 0;
  while (done < length) {
    std::int16_t samples[kFrame] = {};
    const std::size_t left = length - done;
    const std::size_t count = std::fread(samples, 2, left < kFrame ? left : kFrame, wav);
    if (count == 0) break;
    for (std::size_t i = 0; i < kFrame; ++i) frame[i] = static_cast<float>(samples[i]) / 32768;

    if (const vad::Status status = model.run(in, out); status != vad::Status::ok) {
      return fail("vad", to_string(status));
    }
    if (speaking ? speech < kEndsBelow : speech > kStartsAbove) {
      speaking = !speaking;
      std::printf(speaking ? "speech from %.2f s" : " to %.2f s\n", 1.0 * done / kRate);
    }
    done += static_cast<long>(count);
  }
  if (speaking) std::printf(" to %.2f s\n", 1.0 * done / kRate);
  std::fclose(wav);
  return 0;
}
