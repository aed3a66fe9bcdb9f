// Finds the samples of a 16 kHz, mono, 16-bit WAV file, for the examples that link no library.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstring>

inline constexpr std::uint32_t kRate = 16000;

// Moves to the samples, and returns their count. It is -1 for any other kind of file.
inline long find_samples(std::FILE* wav) {
  struct Chunk {
    char id[4];
    std::uint32_t size;
  } chunk{};
  struct Format {
    std::uint16_t encoding, channels;
    std::uint32_t rate, bytes_per_second;
    std::uint16_t block, bits;
  } format{};
  std::fseek(wav, 12, SEEK_SET);  // past "RIFF", a size and "WAVE"
  while (std::fread(&chunk, sizeof chunk, 1, wav) == 1) {
    if (std::memcmp(chunk.id, "data", 4) == 0) {
      const bool fits = format.channels == 1 && format.rate == kRate && format.bits == 16;
      return fits ? static_cast<long>(chunk.size / 2) : -1;
    }
    const long next = std::ftell(wav) + static_cast<long>(chunk.size) + chunk.size % 2;
    if (std::memcmp(chunk.id, "fmt ", 4) == 0 && std::fread(&format, sizeof format, 1, wav) != 1) {
      break;
    }
    std::fseek(wav, next, SEEK_SET);
  }
  return -1;
}
