// Removes noise from a 16 kHz, mono WAV file of speech, with a generated GTCRN. The model is
// stream/onnx_models/gtcrn.onnx of github.com/Xiaobin-Rong/gtcrn; FFTW and libsndfile do the rest.
//
//   nnc compile gtcrn.onnx --name gtcrn -o out --state conv_cache=conv_cache_out
//       --state tra_cache=tra_cache_out --state inter_cache=inter_cache_out
//   c++ -std=c++17 -O2 -march=native -I out examples/denoiser.cc out/gtcrn.cc -o denoiser
//       -lfftw3f -lsndfile
//   ./denoiser out/gtcrn.params noisy.wav clean.wav
#include <fftw3.h>
#include <sndfile.h>

#include <cmath>
#include <cstdio>

#include "gtcrn.h"

namespace {

constexpr int kRate = 16000;
constexpr int kWindow = 512;
constexpr int kHop = kWindow / 2;
constexpr int kBins = kWindow / 2 + 1;
static_assert(gtcrn::kInputSizes.mix == 2 * kBins, "the model takes one complex spectrum a call");

// Takes a hop of samples, and gives the hop before it without the noise.
class Denoiser {
 public:
  explicit Denoiser(const gtcrn::Params& params) : model_(params) {
    // The root of a Hann window, applied twice, adds up to one where frames overlap by half.
    const double pi = std::acos(-1.0);
    for (int i = 0; i < kWindow; ++i) window_[i] = static_cast<float>(std::sin(pi * i / kWindow));
  }
  Denoiser(const Denoiser&) = delete;
  ~Denoiser() {
    fftwf_destroy_plan(forward_);
    fftwf_destroy_plan(inverse_);
  }

  gtcrn::Status process(float (&hop)[kHop]) {
    for (int i = 0; i < kHop; ++i) {
      frame_[i] = previous_[i] * window_[i];
      frame_[kHop + i] = hop[i] * window_[kHop + i];
      previous_[i] = hop[i];
    }
    fftwf_execute(forward_);

    gtcrn::Inputs in{};
    gtcrn::Outputs out{};
    in.mix = noisy_[0];
    out.enh = clean_[0];
    const gtcrn::Status status = model_.run(in, out);

    fftwf_execute(inverse_);  // scales by kWindow
    for (int i = 0; i < kHop; ++i) {
      hop[i] = overlap_[i] + frame_[i] * window_[i] / kWindow;
      overlap_[i] = frame_[kHop + i] * window_[kHop + i] / kWindow;
    }
    return status;
  }

 private:
  gtcrn::Model model_;
  float window_[kWindow] = {};
  float previous_[kHop] = {};
  float overlap_[kHop] = {};
  float frame_[kWindow] = {};
  fftwf_complex noisy_[kBins] = {};
  fftwf_complex clean_[kBins] = {};
  fftwf_plan forward_ = fftwf_plan_dft_r2c_1d(kWindow, frame_, noisy_, FFTW_ESTIMATE);
  fftwf_plan inverse_ = fftwf_plan_dft_c2r_1d(kWindow, clean_, frame_, FFTW_ESTIMATE);
};

int fail(const char* subject, const char* problem) {
  std::fprintf(stderr, "%s: %s\n", subject, problem);
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return fail("usage", "denoiser gtcrn.params noisy.wav clean.wav");
  static gtcrn::Params params;
  if (const gtcrn::Status status = params.load(argv[1]); status != gtcrn::Status::ok) {
    return fail(argv[1], to_string(status));
  }
  SF_INFO format{};
  SNDFILE* const noisy = sf_open(argv[2], SFM_READ, &format);
  if (noisy == nullptr) return fail(argv[2], sf_strerror(nullptr));
  if (format.samplerate != kRate || format.channels != 1)
    return fail(argv[2], "expected 16 kHz mono");
  SNDFILE* const clean = sf_open(argv[3], SFM_WRITE, &format);
  if (clean == nullptr) return fail(argv[3], sf_strerror(nullptr));
  sf_command(clean, SFC_SET_CLIPPING, nullptr, SF_TRUE);

  static Denoiser denoiser(params);
  sf_count_t owed = 0;  // the samples of the hop before, which come out now
  do {
    float hop[kHop] = {};
    const sf_count_t count = sf_read_float(noisy, hop, kHop);
    if (const gtcrn::Status status = denoiser.process(hop); status != gtcrn::Status::ok) {
      return fail("gtcrn", to_string(status));
    }
    if (sf_write_float(clean, hop, owed) != owed) return fail(argv[3], sf_strerror(clean));
    owed = count;
  } while (owed > 0);
  sf_close(noisy);
  return sf_close(clean) == 0 ? 0 : fail(argv[3], "cannot finish writing it");
}
