// Teaches Silero VAD to hear a distant speaker, with generated code alone and no heap. It is
// fine_tune.py on a device: see there for the method.
//
//   rnn=If_0_then_branch__Inline_0__decoder.rnn
//   nnc compile silero_vad.onnx --name learner -o out --embed-params --freeze sr=16000
//       --shape input=1x576 --shape state=2x1x128 --state state=stateN --context input=64
//       --grad output --wrt $rnn.weight_ih --wrt $rnn.weight_hh --wrt $rnn.bias_ih
//   c++ -std=c++17 -O2 -march=native -I out examples/fine_tune.cc out/learner.cc -o fine_tune
//   ./fine_tune talk.wav
#include <algorithm>
#include <cstdint>
#include <cstdio>

#include "learner.h"
#include "wav_file.h"

// Members are named after the model's tensors.
#define RNN(name) If_0_then_branch_Inline_0_decoder_rnn_##name

namespace {

constexpr std::size_t kFrame = learner::kInputSizes.input;
constexpr std::size_t kMostFrames = 2000;  // about a minute
constexpr float kQuieter = 0.01f;
constexpr float kLearningRate = 0.03f;
constexpr int kEpochs = 6;

template <std::size_t kSize>
struct Weight {
  float values[kSize];
  float gradient[kSize];

  // Replaces the stored weight that `input` points to with a copy.
  void attach(const float*& input, float*& output) {
    std::copy_n(input, kSize, values);
    input = values;
    output = gradient;
  }
  void descend(float step) {
    for (std::size_t i = 0; i < kSize; ++i) values[i] -= step * gradient[i];
  }
};

learner::Params params;
learner::Model model(params);
Weight<learner::kInputSizes.RNN(weight_ih)> from_input;
Weight<learner::kInputSizes.RNN(weight_hh)> from_state;
Weight<learner::kInputSizes.RNN(bias_ih)> bias;
std::int16_t recording[kMostFrames][kFrame];
float targets[kMostFrames];

int fail(const char* subject, const char* problem) {
  std::fprintf(stderr, "%s: %s\n", subject, problem);
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return fail("usage", "fine_tune talk.wav");
  std::FILE* const wav = std::fopen(argv[1], "rb");
  const long length = wav != nullptr ? find_samples(wav) : -1;
  if (length < 0) return fail(argv[1], "expected a 16 kHz, mono, 16-bit WAV file");
  const std::size_t whole_frames = static_cast<std::size_t>(length) / kFrame;
  const std::size_t frames =
      std::fread(recording, sizeof recording[0], std::min(whole_frames, kMostFrames), wav);
  std::fclose(wav);
  if (frames == 0) return fail(argv[1], "it is shorter than one frame");

  learner::Inputs in = params.defaults();
  learner::Outputs out{};
  from_input.attach(in.RNN(weight_ih), out.RNN(weight_ih_grad));
  from_state.attach(in.RNN(weight_hh), out.RNN(weight_hh_grad));
  bias.attach(in.RNN(bias_ih), out.RNN(bias_ih_grad));
  float frame[kFrame];
  float speech = 0;
  in.input = frame;
  out.output = &speech;

  // Epoch 0 listens at full volume, and learns nothing.
  for (int epoch = 0; epoch <= kEpochs; ++epoch) {
    model.reset();
    const float gain = (epoch == 0 ? 1 : kQuieter) / 32768;
    float loss = 0;
    for (std::size_t i = 0; i < frames; ++i) {
      for (std::size_t k = 0; k < kFrame; ++k) frame[k] = gain * recording[i][k];
      if (const learner::Status status = model.run(in, out); status != learner::Status::ok) {
        return fail("learner", to_string(status));
      }
      if (epoch == 0) targets[i] = speech;
      const float error = speech - targets[i];
      loss += error * error / static_cast<float>(frames);
      from_input.descend(kLearningRate * 2 * error);
      from_state.descend(kLearningRate * 2 * error);
      bias.descend(kLearningRate * 2 * error);
    }
    if (epoch > 0) std::printf("epoch %d: loss %.5f\n", epoch, loss);
  }
  return 0;
}
