#include "driver/tensors/audio.h"

#include <sndfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstring>

#include "driver/system/console.h"

namespace nnc {
namespace {

// A writer that does not know the length may state about 2^31 or 2^32 bytes.
constexpr std::int64_t kLeastPlaceholder = 0x7f000000;

std::shared_ptr<void> own_sound(SNDFILE* sound, std::string_view advice = "") {
  if (sound == nullptr) invalid("cannot read it as audio: {}{}", sf_strerror(nullptr), advice);
  return {sound, sf_close};
}

SNDFILE* handle(const std::shared_ptr<void>& sound) { return static_cast<SNDFILE*>(sound.get()); }

// The bytes of samples that the header of a WAV or AIFF file states.
std::optional<std::int64_t> stated_bytes(SNDFILE* sound) {
  constexpr int kAiffPrefix = 8;
  for (const auto& [name, prefix] : {std::pair{"data", 0}, {"SSND", kAiffPrefix}}) {
    SF_CHUNK_INFO chunk{};
    chunk.id_size = std::strlen(name);
    std::memcpy(chunk.id, name, chunk.id_size);
    const SF_CHUNK_ITERATOR* found = sf_get_chunk_iterator(sound, &chunk);
    if (found && sf_get_chunk_size(found, &chunk) == 0) return std::int64_t{chunk.datalen} - prefix;
  }
  return std::nullopt;
}

// RF64 states them at a fixed place instead.
std::int64_t stated_long_bytes(int descriptor) {
  constexpr off_t kPlace = 28;
  std::int64_t bytes = 0;
  return pread(descriptor, &bytes, sizeof bytes, kPlace) == sizeof bytes ? bytes : 0;
}

// The most bytes of samples that a newly opened file can hold. Unknown for a pipe.
std::optional<std::int64_t> bytes_left(int descriptor, const SF_INFO& info) {
  struct stat file {};
  if (fstat(descriptor, &file) != 0 || !S_ISREG(file.st_mode)) return std::nullopt;
  // The decoders of the later encodings, such as ADPCM, have already read a block.
  const bool is_at_start = (info.format & SF_FORMAT_SUBMASK) <= SF_FORMAT_ALAW;
  return file.st_size - (is_at_start ? lseek(descriptor, 0, SEEK_CUR) : 0);
}

// What follows a WAV header that states a length of zero. It is tags if the recording is empty, and
// samples if the writer could not seek. A pipe cannot be read twice, so what is looked at is kept.
class Remainder {
 public:
  explicit Remainder(int descriptor) : descriptor_(descriptor) {}

  // A chunk starts with a name in letters, and a size that fits.
  bool starts_with_chunk() {
    constexpr std::uint32_t kLargestTags = 16 << 20;
    const auto is_letter = [](unsigned char c) { return std::isalnum(c) || c == ' ' || c == '_'; };
    std::uint32_t size = 0;
    if (!look_ahead(8) || !std::ranges::all_of(ahead_.substr(0, 4), is_letter)) return false;
    std::memcpy(&size, ahead_.data() + 4, sizeof size);
    return size <= kLargestTags && look_ahead(size);
  }

  static std::shared_ptr<void> open_as_samples(const std::shared_ptr<Remainder>& remainder,
                                               SF_INFO& info) {
    SF_VIRTUAL_IO io{};
    io.get_filelen = [](void*) -> sf_count_t { return Range::kUnbounded; };
    io.seek = [](sf_count_t offset, int, void*) { return offset; };
    io.tell = [](void*) -> sf_count_t { return 0; };
    io.read = [](void* to, sf_count_t count, void* self) -> sf_count_t {
      return static_cast<Remainder*>(self)->take(static_cast<char*>(to), count);
    };
    info.format = SF_FORMAT_RAW | SF_ENDIAN_LITTLE | (info.format & SF_FORMAT_SUBMASK);
    const auto sound = own_sound(sf_open_virtual(&io, SFM_READ, &info, remainder.get()));
    return {sound.get(), [sound, remainder](void*) {}};
  }

 private:
  bool look_ahead(std::size_t count) {
    std::string bytes(count, '\0');
    bytes.resize(read_up_to(bytes.data(), count));
    ahead_ += bytes;
    return bytes.size() == count;
  }

  std::size_t take(char* to, std::size_t count) {
    const std::size_t kept = ahead_.copy(to, count, taken_);
    taken_ += kept;
    return kept + read_up_to(to + kept, count - kept);
  }

  std::size_t read_up_to(char* to, std::size_t count) const {
    std::size_t done = 0;
    for (ssize_t got = 0;
         done < count && (got = ::read(descriptor_, to + done, count - done)) > 0;) {
      done += got;
    }
    return done;
  }

  int descriptor_;
  std::string ahead_;
  std::size_t taken_ = 0;
};

}  // namespace

AudioReader::AudioReader(const std::string& path, std::optional<int> channel)
    : path_(path), file_(path == "-" ? nullptr : open_file(path)), channel_(channel.value_or(0)) {
  if (!file_) note_file_is_read("/dev/stdin");
  const int descriptor = file_ ? fileno(file_.get()) : STDIN_FILENO;
  SF_INFO info{};
  const bool is_pipe = lseek(descriptor, 0, SEEK_CUR) < 0;
  sound_ = own_sound(sf_open_fd(descriptor, SFM_READ, &info, SF_FALSE),
                     is_pipe ? " (a pipe can carry WAV, but not FLAC)" : "");
  rate_ = info.samplerate;
  const int encoding = info.format & SF_FORMAT_SUBMASK;
  is_deep_ = encoding == SF_FORMAT_PCM_24 || encoding == SF_FORMAT_PCM_32 ||
             encoding == SF_FORMAT_FLOAT || encoding == SF_FORMAT_DOUBLE;
  channels_ = info.channels;
  if (channel ? *channel >= channels_ : channels_ > 1) {
    invalid("it has {} channel{}; choose one from 0 to {} with --channel", channels_,
            channels_ == 1 ? "" : "s", channels_ - 1);
  }

  const int container = info.format & SF_FORMAT_TYPEMASK;
  // libsndfile would lose samples of these, as it looks for chunks past their start.
  if (is_pipe && (container == SF_FORMAT_RF64 || container == SF_FORMAT_CAF)) {
    invalid("RF64 and CAF cannot come through a pipe; give the file's name");
  }
  const bool is_wav = container == SF_FORMAT_WAV || container == SF_FORMAT_WAVEX;
  const bool is_long = container == SF_FORMAT_RF64;
  const std::int64_t stated =
      is_long ? stated_long_bytes(descriptor) : stated_bytes(handle(sound_)).value_or(0);
  if (is_wav && info.frames == 0 && stated == 0) {
    const auto remainder = std::make_shared<Remainder>(descriptor);
    if (!remainder->starts_with_chunk()) sound_ = Remainder::open_as_samples(remainder, info);
    return;
  }
  if (info.frames >= Range::kUnbounded) return;
  if (info.seekable != 0) length_ = info.frames;
  // An MP3 file's length is an estimate.
  if ((stated >= kLeastPlaceholder && !is_long) || container == SF_FORMAT_MPEG) return;
  promised_ = info.frames;
  // Where it can see the file's end, libsndfile has already shortened the length.
  const bool states_bytes = is_wav || is_long || container == SF_FORMAT_AIFF;
  if (states_bytes && bytes_left(descriptor, info).value_or(stated) < stated) {
    warn_of_missing_end(info.frames);
  }
}

void AudioReader::warn_of_missing_end(std::int64_t samples) {
  note(fmt::format("{} is shorter than its header says: it is cut off after {} samples ({:.3f} s)",
                   quote(path_), samples, static_cast<double>(samples) / rate_));
  promised_ = 0;
}

std::int64_t AudioReader::read(std::span<float> samples) {
  interleaved_.resize(samples.size() * channels_);
  const sf_count_t count = sf_readf_float(handle(sound_), interleaved_.data(), std::ssize(samples));
  if (sf_error(handle(sound_)) != 0) invalid("cannot read it: {}", sf_strerror(handle(sound_)));
  for (sf_count_t i = 0; i < count; ++i) samples[i] = interleaved_[i * channels_ + channel_];
  position_ += count;
  if (count < std::ssize(samples) && position_ < promised_) warn_of_missing_end(position_);
  return count;
}

Tensor AudioReader::read_all() {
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
