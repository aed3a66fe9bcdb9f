// What an image that nnc drives says after each run. The host and the board lay it out alike.
#ifndef NNC_SOFT_BACKEND_SUPPORT_BOARD_REPORT_H_
#define NNC_SOFT_BACKEND_SUPPORT_BOARD_REPORT_H_

#include <cstdint>

namespace nnc::board {

struct Report {
  std::uint64_t ticks;  // of the processor's clock
  std::uint32_t status, failed_step;
  std::uint32_t flash_bytes, static_bytes, stack_bytes;
};

// An image that counts steps then gives one of these for each.
struct StepCount {
  std::uint64_t ticks, calls;
};

}  // namespace nnc::board

#endif  // NNC_SOFT_BACKEND_SUPPORT_BOARD_REPORT_H_
