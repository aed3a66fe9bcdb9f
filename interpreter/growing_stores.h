// A runner's memory for state that grows. Callers give and read such state as dense tensors, and
// programs find it at its capacity, beside its length.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/pipeline.h"

namespace nnc {

class GrowingStores {
 public:
  // Points a run's ports at the state, which is that among the feeds or else the carried one. With
  // `keeps_old`, even a run that succeeds leaves the carried state alone until `commit`.
  void bind(const Program& program, const Feeds& feeds, bool keeps_old,
            std::span<const void*> inputs, std::span<void*> outputs);
  // Makes what that run gave the carried state.
  void commit(const Program& program, const std::vector<Data>& results);

  // Copies out what the last run gave for one of its growths. `dense` is used again if it can be.
  void read(const Program& program, const Growth& growth, const std::vector<Data>& results,
            Data& dense);
  // Adds a copy of each carried state that is not among them.
  void add_to(Feeds& feeds) const;

  // Empties the state, and keeps its memory.
  void reset();
  // From now on, runs leave each length as they found it.
  void hold_lengths() { holds_lengths_ = true; }

 private:
  struct Store {
    std::string name{};
    int axis = 0;
    std::int64_t length = 0;
    Tensor carried{};
    // What a run takes instead while the carried state must survive it.
    Tensor staged{};
    bool is_staged = false;
    std::int64_t length_at_start = 0;  // of the run, which reads it here

    Tensor& in_use() { return is_staged ? staged : carried; }
    void start_from(const Tensor& source, std::int64_t count, const Type& type);
    void start_from_carried(const Type& type);
  };

  std::vector<Store> stores_;  // as Signature::growths, which all of a session's programs share
  bool holds_lengths_ = false;
  Extents extents_;  // kept, so that reading allocates nothing
};

}  // namespace nnc
