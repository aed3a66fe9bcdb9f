// Packs pieces of memory with known lifetimes into one arena. It knows nothing of programs.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace nnc::memory {

struct Lease {
  // It may overlap another lease if it starts at least `lead` bytes before that one.
  struct Overlap {
    int other;
    std::int64_t lead;
  };

  int first = 0;  // moments, both included
  int last = 0;
  std::int64_t size = 0;
  std::optional<Overlap> overlap{};
};

struct Packing {
  std::vector<std::int64_t> offsets;  // of each lease
  std::int64_t size = 0;
};

// The most bytes that are leased at once, as if none could overlap.
std::int64_t peak_of(const std::vector<Lease>& leases);

// Takes the best of one quick layout and up to `attempts` careful ones. The time is near linear.
Packing pack(const std::vector<Lease>& leases, int attempts);

}  // namespace nnc::memory
