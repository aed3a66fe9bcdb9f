#include "driver/tensors/wav.h"

#include <sndfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>

namespace nnc {
namespace {

std::shared_ptr<void> open_sound(int descriptor, SF_INFO& info) {
  SNDFILE* sound = sf_open_fd(descriptor, SFM_READ, &info, SF_FALSE);
  if (sound == nullptr) invalid("cannot read it as a WAV file: {}", sf_strerror(nullptr));
  return {sound, sf_close};
}

SNDFILE* handle(const std::shared_ptr<void>& sound) { return static_cast<SNDFILE*>(sound.get()); }

// Whether a chunk of tags starts here, and not samples: a name in letters, and a size that fits.
bool is_at_chunk(int descriptor) {
  struct {
    std::array<unsigned char, 4> name;
    std::uint32_t size;
  } chunk{};
  struct stat file {};
  const off_t start = lseek(descriptor, 0, SEEK_CUR);
  return pread(descriptor, &chunk, sizeof chunk, start) == sizeof chunk &&
         fstat(descriptor, &file) == 0 && chunk.size <= file.st_size - start &&
         std::ranges::all_of(chunk.name, [](int c) { return std::isalnum(c) != 0 || c == ' '; });
}

// A writer that cannot seek may leave a length of zero in the header. The samples then run from
// where the header ends to the end of the file.
std::shared_ptr<void> reopen_without_length(int descriptor, SF_INFO& info) {
  sf_count_t start = lseek(descriptor, 0, SEEK_CUR);
  lseek(descriptor, 0, SEEK_SET);
  info.format = SF_FORMAT_RAW | SF_ENDIAN_LITTLE | (info.format & SF_FORMAT_SUBMASK);
  std::shared_ptr<void> sound = open_sound(descriptor, info);
  if (start > 0) {
    sf_command(handle(sound), SFC_SET_RAW_START_OFFSET, &start, sizeof start);
    sf_seek(handle(sound), 0, SEEK_SET);
  }
  return sound;
}

}  // namespace

WavReader::WavReader(const std::string& path, std::optional<int> channel)
    : file_(path == "-" ? nullptr : open_file(path)), channel_(channel.value_or(0)) {
  const int descriptor = file_ ? fileno(file_.get()) : STDIN_FILENO;
  SF_INFO info{};
  sound_ = open_sound(descriptor, info);
  if (info.frames == 0 && !is_at_chunk(descriptor)) {
    sound_ = reopen_without_length(descriptor, info);
  } else if (info.seekable != 0) {
    length_ = info.frames;
  }
  rate_ = info.samplerate;
  channels_ = info.channels;
  if (channel ? *channel >= channels_ : channels_ > 1) {
    invalid("it has {} channel{}; choose one from 0 to {} with --channel", channels_,
            channels_ == 1 ? "" : "s", channels_ - 1);
  }
}

std::int64_t WavReader::read(std::span<float> samples) {
  interleaved_.resize(samples.size() * channels_);
  const sf_count_t count = sf_readf_float(handle(sound_), interleaved_.data(), std::ssize(samples));
  if (sf_error(handle(sound_)) != 0) invalid("cannot read it: {}", sf_strerror(handle(sound_)));
  for (sf_count_t i = 0; i < count; ++i) samples[i] = interleaved_[i * channels_ + channel_];
  return count;
}

Tensor WavReader::read_all() {
  constexpr std::size_t kPiece = 4096;
  std::vector<float> samples;
  std::vector<float> piece(kPiece);
  while (const std::int64_t count = read(piece)) {
    samples.insert(samples.end(), piece.begin(), piece.begin() + count);
  }
  Tensor tensor(DType::float32, {std::ssize(samples)});
  std::ranges::copy(samples, tensor.as<float>().begin());
  return tensor;
}

}  // namespace nnc
