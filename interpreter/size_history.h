// Learns from a session's calls which sizes vary, and so which general program to make.
//
// Calls are of one kind if they give the same inputs, and agree on which sizes are 0 and which are
// 1. Those two broadcast, squeeze and choose kernels unlike any other, so they never become
// symbols: a decoder's first call and its steps each get a program that suits them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/builder/seen_sizes.h"
#include "core/pipeline.h"

namespace nnc {

// Equal for calls of one kind.
std::string kind_of_call(const Feeds& feeds, const Options& options);

// Of the calls of one kind that found no program.
class SizeHistory {
 public:
  void add(const Feeds& feeds, const Model& model, const Options& options);
  SeenSizes& seen() { return seen_; }

  // Whether to make a general program now. That is once for each thing that was learned, so a
  // model that has none is not tried again.
  bool takes_general_turn();
  bool has_varying_data() const;

 private:
  struct Axis {
    std::int64_t first = 0;
    std::int64_t largest = 0;
    int group = 0;  // those of one group always changed by the same amount, and group 0 never did
  };

  void regroup(const Extents& extents);
  Shape general_sizes(const Model& model, const Options& options) const;
  Extents assumptions() const;

  std::vector<Axis> axes_;  // of all inputs
  SeenSizes seen_;
  int calls_ = 0;
  int general_turns_ = 0;
  Extents last_assumptions_;
};

}  // namespace nnc
