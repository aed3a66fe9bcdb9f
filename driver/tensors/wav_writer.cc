#include "driver/tensors/wav_writer.h"

#include <sndfile.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "driver/system/console.h"

namespace nnc {
namespace {

constexpr std::int64_t kMostWavBytes = (std::int64_t{1} << 32) - 4096;  // less room for a header

File scratch_file_beside(const std::string& path) {
  const std::string folder = std::filesystem::absolute(path).parent_path();
  make_directories(folder);
  return open_scratch_file(folder);
}

}  // namespace

WavWriter::WavWriter(std::string path, AudioFormat format)
    : path_(std::move(path)), format_(format), scratch_(scratch_file_beside(path_)) {
  refuse_if_read(path_);
  SF_INFO info{};
  info.samplerate = format.rate;
  info.channels = 1;
  info.format = SF_FORMAT_WAV | (format.is_deep ? SF_FORMAT_FLOAT : SF_FORMAT_PCM_16);
  SNDFILE* const sound = sf_open_fd(fileno(scratch_.get()), SFM_WRITE, &info, SF_FALSE);
  if (sound == nullptr) invalid("cannot write {}: {}", quote(path_), sf_strerror(nullptr));
  sound_ = {sound, sf_close};
  sf_command(sound, SFC_SET_ADD_PEAK_CHUNK, nullptr, SF_FALSE);  // which holds the time of day
}

void WavWriter::write(std::span<const float> samples) {
  auto* const sound = static_cast<SNDFILE*>(sound_.get());
  length_ += std::ssize(samples);
  if (length_ * (format_.is_deep ? 4 : 2) > kMostWavBytes) {
    over_limit("{} would pass the 4 GiB that a WAV file holds; give -o a folder", quote(path_));
  }
  const std::int64_t written = format_.is_deep
                                   ? sf_write_float(sound, samples.data(), std::ssize(samples))
                                   : write_16_bits(samples);
  if (written != std::ssize(samples)) {
    invalid("cannot write {}: {}", quote(path_), sf_strerror(sound));
  }
}

// libsndfile's own conversion does not give back the integers that it read.
std::int64_t WavWriter::write_16_bits(std::span<const float> samples) {
  constexpr float kFullScale = 32768;
  std::vector<std::int16_t> integers(samples.size());
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const float level = std::isnan(samples[i]) ? 0 : std::nearbyint(samples[i] * kFullScale);
    const float clipped = std::clamp(level, -kFullScale, kFullScale - 1);
    clipped_ += clipped != level;
    integers[i] = static_cast<std::int16_t>(clipped);
  }
  return sf_write_short(static_cast<SNDFILE*>(sound_.get()), integers.data(), std::ssize(integers));
}

void WavWriter::save() {
  sound_.reset();
  std::rewind(scratch_.get());
  OutputFile file(path_);
  std::vector<char> piece(1 << 16);
  while (const std::size_t count = std::fread(piece.data(), 1, piece.size(), scratch_.get())) {
    file.write({piece.data(), count});
  }
  if (std::ferror(scratch_.get()) != 0) invalid("cannot write {}", quote(path_));
  file.commit();
  if (clipped_ > 0) note(fmt::format("{} samples of {} are clipped", clipped_, quote(path_)));
}

}  // namespace nnc
