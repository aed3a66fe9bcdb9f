// Removes noise from a 16 kHz, mono WAV file of speech, with a generated GTCRN. The model is
// stream/onnx_models/gtcrn.onnx of github.com/Xiaobin-Rong/gtcrn.
//
//   nnc compile gtcrn.onnx --name gtcrn -o out --stft 512 --hop 256 --window sqrt-hann
//       --state conv_cache=conv_cache_out --state tra_cache=tra_cache_out
//       --state inter_cache=inter_cache_out
//   c++ -std=c++17 -O2 -march=native -I out examples/denoiser.cc out/gtcrn.cc -o denoiser -lsndfile
//   ./denoiser out/gtcrn.params noisy.wav clean.wav
#include <sndfile.h>

#include <algorithm>
#include <cstdio>

#include "gtcrn.h"

namespace {

constexpr int kRate = 16000;
constexpr sf_count_t kHop = gtcrn::kInputSizes.mix;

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

  static gtcrn::Model model(params);
  // The output lags, so its start is dropped, and silence brings out its end.
  sf_count_t length = 0;
  for (sf_count_t start = -gtcrn::kStftDelay; start < length; start += kHop) {
    float in[kHop] = {};
    float out[kHop];
    length += sf_read_float(noisy, in, kHop);
    if (const gtcrn::Status status = model.run({in}, {out}); status != gtcrn::Status::ok) {
      return fail("gtcrn", to_string(status));
    }
    const sf_count_t first = std::clamp<sf_count_t>(-start, 0, kHop);
    const sf_count_t count = std::min(length - start, kHop) - first;
    if (sf_write_float(clean, out + first, count) != count) {
      return fail(argv[3], sf_strerror(clean));
    }
  }
  sf_close(noisy);
  return sf_close(clean) == 0 ? 0 : fail(argv[3], "cannot finish writing it");
}
