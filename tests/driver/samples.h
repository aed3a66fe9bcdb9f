// The bytes of small files for the driver's tests.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace nnc::test {

inline std::string little_endian(std::uint64_t value, int bytes) {
  std::string text;
  for (int i = 0; i < bytes; ++i) text += static_cast<char>(value >> (8 * i));
  return text;
}

struct WavForm {
  int bits = 16;
  bool is_float = false;
  int channels = 1;
  std::string chunk_before_data{};
  std::optional<std::uint32_t> stated_length{};  // in place of the true one
};

// A 16 kHz WAV file around samples that are already encoded.
inline std::string wav_file(const std::string& samples, const WavForm& form = {}) {
  constexpr int kRate = 16000;
  const int frame_size = form.channels * form.bits / 8;
  const std::string body =
      "WAVEfmt " + little_endian(16, 4) + little_endian(form.is_float ? 3 : 1, 2) +
      little_endian(form.channels, 2) + little_endian(kRate, 4) +
      little_endian(std::uint64_t{kRate} * frame_size, 4) + little_endian(frame_size, 2) +
      little_endian(form.bits, 2) + form.chunk_before_data + "data" +
      little_endian(form.stated_length.value_or(samples.size()), 4) + samples;
  return "RIFF" + little_endian(form.stated_length.value_or(body.size()), 4) + body;
}

inline std::string pcm16(const std::vector<int>& samples) {
  std::string bytes;
  for (const int sample : samples) bytes += little_endian(sample, 2);
  return bytes;
}

}  // namespace nnc::test
