// Follows the time axis from node to node, and converts each to work on chunks.
//
// A value is a stream, or a summary (such as a last state) that is right only once the whole
// sequence is in, or a length that no call knows. Any other is the same in every call.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "core/builder/rewrite.h"
#include "core/transforms/streaming/timeline.h"

namespace nnc {

class Follower {
 public:
  explicit Follower(Timeline& time) : time_(time) {}

  void start(const Value* input, const Expr& chunk);
  std::optional<Exprs> convert(const Site& site);  // a Rule
  std::optional<Stream> output(const Value* value) const;

 private:
  const Stream* find(const Value* value) const;
  int result_axis(const Value* result) const;
  Expr define(const Value* result, Stream stream);
  Expr define_summary(const Value* result, const Expr& so_far);
  bool has_full_lengths(const Node& node) const;
  bool mentions_time(const Node& node) const;

  Exprs convert_source(const Site& site);
  Exprs convert_streamed(const Site& site);
  Exprs convert_stepwise(const Site& site);
  Expr lined_up(const Site& site, std::size_t input, const Stream& with);
  Expr convert_concat(const Site& site, const Concat& op);
  Exprs convert_recurrent(const Site& site, const Recurrent& op, const Stream& x);
  Stream convert_along_time(const Site& site, const Stream& x);

  Timeline& time_;
  std::unordered_map<const Value*, Stream> streams_;
  std::unordered_set<const Value*> steady_;  // streams whose steps are all the same
  std::unordered_set<const Value*> summaries_;
  std::unordered_set<const Value*> lengths_;
};

}  // namespace nnc
