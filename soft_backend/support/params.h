// The parameter file's header, its checksum, and the check that a file is the one a model expects.
// nnc writes files with these definitions, and generated code reads them with the same text.
#ifndef NNC_SOFT_BACKEND_SUPPORT_PARAMS_H_
#define NNC_SOFT_BACKEND_SUPPORT_PARAMS_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "nnc's parameter files are little-endian, and are used in place"
#endif

namespace nnc::params {
namespace {

constexpr std::uint64_t kMagic = 0x4d52'4150'434e'4e89;  // "\x89NNCPARM"
constexpr std::uint64_t kVersion = 1;
constexpr std::size_t kAlignment = 64;

struct Header {
  std::uint64_t magic;
  std::uint64_t version;
  std::uint64_t file_size;
  std::uint64_t checksum;  // of everything after this field
  std::uint64_t fingerprint;
  std::uint64_t tensor_count;
  std::uint64_t directory_offset;
  std::uint64_t reserved;
};
static_assert(sizeof(Header) == kAlignment);

constexpr std::size_t kChecksumStart = offsetof(Header, fingerprint);

// XXH64, for a size that is a positive multiple of 32.
inline std::uint64_t hash(const unsigned char* bytes, std::size_t size, std::uint64_t seed = 0) {
  constexpr std::uint64_t kPrime1 = 0x9e3779b185ebca87, kPrime2 = 0xc2b2ae3d27d4eb4f,
                          kPrime3 = 0x165667b19e3779f9, kPrime4 = 0x85ebca77c2b2ae63;
  const auto rotate = [](std::uint64_t x, int bits) { return x << bits | x >> (64 - bits); };
  const auto mix = [&](std::uint64_t lane, std::uint64_t word) {
    return rotate(lane + word * kPrime2, 31) * kPrime1;
  };

  std::uint64_t a = seed + kPrime1 + kPrime2, b = seed + kPrime2, c = seed, d = seed - kPrime1;
  for (std::size_t at = 0; at < size; at += 32) {
    std::uint64_t words[4];
    std::memcpy(words, bytes + at, sizeof words);
    a = mix(a, words[0]);
    b = mix(b, words[1]);
    c = mix(c, words[2]);
    d = mix(d, words[3]);
  }
  std::uint64_t sum = rotate(a, 1) + rotate(b, 7) + rotate(c, 12) + rotate(d, 18);
  for (const std::uint64_t lane : {a, b, c, d}) sum = (sum ^ mix(0, lane)) * kPrime1 + kPrime4;
  sum += size;
  sum = (sum ^ sum >> 33) * kPrime2;
  sum = (sum ^ sum >> 29) * kPrime3;
  return sum ^ sum >> 32;
}

inline std::uint64_t checksum(const unsigned char* file, std::size_t size) {
  return hash(file + kChecksumStart, size - kChecksumStart);
}

// The values of each model's Status that concern its parameters.
enum class Verdict { ok, misaligned = 4, bad_magic, bad_version, truncated, damaged, wrong_model };

// What swappable code expects: a checksum that fits the file, whichever it is.
constexpr std::uint64_t kAnyChecksum = 0;

// Whether the file at `bytes` is the expected one. More bytes may follow it.
inline Verdict check(const unsigned char* bytes, std::size_t size, std::size_t expected_size,
                     std::uint64_t fingerprint, std::uint64_t expected_checksum) {
  if (bytes == nullptr || size == 0) return Verdict::truncated;
  if (reinterpret_cast<std::uintptr_t>(bytes) % kAlignment != 0) return Verdict::misaligned;

  Header header{kMagic, kVersion, 0, 0, 0, 0, 0, 0};
  std::memcpy(&header, bytes, size < sizeof header ? size : sizeof header);
  if (header.magic != kMagic) return Verdict::bad_magic;
  if (header.version != kVersion) return Verdict::bad_version;
  if (size < sizeof header) return Verdict::truncated;

  const bool same_size = header.file_size == expected_size;
  const bool same_model = header.fingerprint == fingerprint;
  if (!same_size) return same_model ? Verdict::damaged : Verdict::wrong_model;
  if (size < expected_size) return same_model ? Verdict::truncated : Verdict::wrong_model;
  if (checksum(bytes, expected_size) != header.checksum) return Verdict::damaged;
  if (!same_model) return Verdict::wrong_model;
  if (expected_checksum == kAnyChecksum) return Verdict::ok;
  // An edited file may have been given a checksum to match.
  return header.checksum == expected_checksum ? Verdict::ok : Verdict::damaged;
}

}  // namespace
}  // namespace nnc::params

#endif  // NNC_SOFT_BACKEND_SUPPORT_PARAMS_H_
