// The boards that images are linked for: one for each Cortex-M target, all of which QEMU emulates.
#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/program.h"

namespace nnc {

struct Board {
  std::string_view core;     // the name of its target, and of its processor to a compiler
  std::string_view machine;  // to QEMU
  std::uint32_t flash_start, ram_start;
  std::int64_t clock_hertz;

  static constexpr std::int64_t kFlashBytes = 16 << 20, kRamBytes = 4 << 20;
};

// They have no flash, so their largest RAM stands in for it.
inline constexpr Board kBoards[] = {
    {"cortex-m4", "mps2-an386", 0x21000000, 0x20000000, 25'000'000},
    {"cortex-m7", "mps2-an500", 0x60000000, 0x20000000, 25'000'000},
    {"cortex-m55", "mps3-an547", 0x60000000, 0x21000000, 32'000'000},
};

// Null if the target is no microcontroller.
inline const Board* board_for(const Profile& profile) {
  for (const Board& board : kBoards) {
    if (board.core == profile.name) return &board;
  }
  return nullptr;
}

}  // namespace nnc
