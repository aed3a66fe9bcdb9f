// Lays out the arena of a program that grows, for the sizes of one run.
#pragma once

#include <vector>

#include "runtime/dim_slots.h"
#include "runtime/program.h"

namespace nnc {

class ArenaLayout {
 public:
  // What the arena must hold once some pieces are placed.
  struct Need {
    std::int64_t bytes = 0;
    std::int64_t kept = 0;  // the first ones, which hold earlier pieces that still live
  };

  // Declares the pieces' symbols. `pieces` and `slots` must outlive it.
  ArenaLayout(const std::vector<ArenaPiece>& pieces, DimSlots& slots);

  // Gives each piece the lowest start that its rivals leave. Those before them must have been
  // placed in this run. Allocates nothing, and does next to nothing while sizes stay as they were.
  Need place(const FindRoom& step, DimSlots::Values& values);

 private:
  struct Span {
    std::int64_t offset = 0;
    std::int64_t size = 0;
  };
  struct Placed {
    int start_slot = 0;
    DimSlots::Formula size{};
    Span span{};
  };

  std::int64_t lowest_start(const ArenaPiece& piece, std::int64_t size);

  const std::vector<ArenaPiece>& pieces_;
  const DimSlots& slots_;
  std::vector<Placed> placed_;
  int settled_ = 0;  // the pieces before this one lie right for the sizes that they last had
  std::vector<Span> taken_;
};

}  // namespace nnc
