// How a program has served one runner, and so whether to go on using it.
#pragma once

#include <algorithm>
#include <cstdint>

#include "runtime/dim.h"

namespace nnc {

class TrackRecord {
 public:
  void add(bool succeeded) {
    runs_ += succeeded ? 1 : 0;
    credit_ = std::min(credit_ + (succeeded ? 1 : -1), kMostCredit);
  }

  bool was_reused() const { return runs_ > 1; }
  // A run that a program cannot finish is paid for twice.
  bool is_trusted() const { return credit_ > 0; }

  // Notes the sizes of the next run. True if they have stayed for so long that a program of their
  // own will pay. The wait doubles each time, so batches sorted by length are seldom compiled.
  bool has_settled_on(const Extents& dims) {
    streak_ = dims == last_dims_ ? streak_ + 1 : 0;
    last_dims_ = dims;
    if (streak_ < patience_) return false;
    patience_ *= 2;
    streak_ = 0;
    return true;
  }

 private:
  static constexpr int kMostCredit = 16;

  std::int64_t runs_ = 0;
  int credit_ = 4;
  Extents last_dims_;
  std::int64_t streak_ = 0;
  std::int64_t patience_ = 256;
};

}  // namespace nnc
