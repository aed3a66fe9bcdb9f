// The plan of a program that grows: its leases become pieces, which each run places for itself.
#pragma once

#include <map>
#include <vector>

#include "core/ir/symbol_names.h"
#include "core/lowering/memory/demand.h"

namespace nnc::memory {

struct GrowingPlan {
  // An `undecided` error if a buffer is in use before its size is known, and has no near bound.
  GrowingPlan(const Moments& moments, const Timeline& timeline, const Demand& demand,
              const Program& program, SymbolNames& names);

  std::vector<ArenaPiece> pieces;
  std::vector<Dim> starts;                 // of each lease
  std::map<std::size_t, FindRoom> places;  // by the position in Timeline::order that each precedes
  int last_failure = -1;                   // the last time after which one of those runs
};

}  // namespace nnc::memory
