// Sequences that arrive a chunk at a time, and the state that lets a call see past its own chunk.
//
// Call number k holds the positions from k * steps - delay on. Those before 0 or past the
// sequence's length hold garbage, so whatever reads across an edge first overwrites them with its
// padding.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "core/builder/builder.h"

namespace nnc {

template <class... Args>
[[noreturn]] void cannot_stream(fmt::format_string<const Args&...> reason, const Args&... args) {
  unsupported("cannot stream it, since {}", fmt::format(reason, args...));
}

// A scalar that stands for the positions before `begin`, and for those from `end` on.
struct Padding {
  std::optional<std::int64_t> begin{};
  std::optional<Dim> end{};
  Expr value{};
};

struct Stream {
  Expr chunk;
  int axis = 0;
  std::int64_t steps = 1;
  std::int64_t delay = 0;
  Dim length{};
  std::int64_t outer = 1;  // the extent of earlier axes that a Reshape merged into `axis`
  // What a Pad added, but the chunk does not show yet. Its leading part needs no call of its own,
  // which makes the delay negative, and is why a causal convolution ends up with none.
  Padding padding{};
};

inline std::int64_t not_negative(std::int64_t value) { return std::max<std::int64_t>(value, 0); }

inline std::int64_t leading_pad(const Dim& amount) {
  if (amount.is_constant()) return amount.value();
  cannot_stream("the padding at its start, {}, depends on the length", amount);
}

class Timeline {
 public:
  struct State {
    std::string name;
    Expr before;
    Expr after{};
  };

  Timeline(Builder& builder, Symbol time, std::int64_t steps);

  Builder& builder() const { return builder_; }
  const std::vector<State>& states() const { return states_; }

  // ---- What the caller has to know
  Streaming& plan() { return plan_; }
  void await(const Stream& x);  // makes the caller go on until all of x has come by

  // ---- Dimensions as functions of the sequence's length
  bool depends_on_time(const Dim& dim) const;
  std::optional<int> time_axis(const Shape& shape) const;  // more than one is an error
  // Its value for a long sequence that fills its last call, and has `extra` steps more.
  Dim in_long_sequence(const Dim& dim, std::int64_t extra = 0) const;
  std::int64_t when_long(const Dim& dim, std::int64_t extra = 0) const;  // which must be a constant
  // How much it grows with each call. A fraction is an error that suggests a better chunk.
  std::int64_t steps_per_call(const Dim& length) const;
  // The least delay at which no call runs ahead of a sequence that may end with it.
  std::int64_t least_delay(const Dim& length) const;

  // ---- Where this call is, as int64 scalars
  Expr position(std::int64_t steps, std::int64_t offset);  // call * steps + offset
  Expr end(const Dim& length);                             // far away while it is not known

  // ---- State. It starts at zero, and its inputs follow those that the graph has by then.
  std::size_t add_state(std::string_view hint, const Type& type);
  const Expr& before(std::size_t state) const { return states_[state].before; }
  void carry(std::size_t state, const Expr& next) { states_[state].after = next; }

  // ---- Chunks
  // `count` positions from call * steps + first on. They may reach back, but not past the chunk.
  Expr frames(const Stream& x, std::int64_t first, std::int64_t count, const Padding& around = {});
  // With that delay, which is not below its own, and its padding shown.
  Stream delayed(const Stream& x, std::int64_t delay);
  Stream shown(const Stream& x) { return delayed(x, not_negative(x.delay)); }
  // Its chunk, for a state or an output. What lies outside the sequence can be anything, so it is
  // cleared where a NaN or an infinity would be refused.
  Expr checkable(const Stream& x);
  // Writes padding over `frames`, whose positions on `axis` start at call * steps + first.
  Expr overwrite(const Expr& frames, int axis, std::int64_t steps, std::int64_t first,
                 const Padding& padding);

 private:
  Expr with_history(const Expr& chunk, int axis, std::int64_t history);

  Builder& builder_;
  Streaming plan_;
  std::vector<State> states_;
  Expr calls_;  // before this one
};

inline Expr clamp(const Expr& x, std::int64_t low, std::int64_t high) {
  return binary(Fn::Min, binary(Fn::Max, x, scalar_like(x, low)), scalar_like(x, high));
}

}  // namespace nnc
