// When each buffer lives, if a program's steps run in some order.
#pragma once

#include <limits>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "core/lowering/memory/scratch_buffer.h"

namespace nnc::memory {

// An address that a step names. One in scratch is that of a buffer that lies in no other.
struct Mention {
  Address* address;
  bool may_write;
};

// A step, or the end of a loop. A Parallel is one, with all of its body.
struct Moment {
  Step* step = nullptr;
  std::vector<Mention> mentions{};
  int loop_length = 0;  // at the end of a loop, how many moments ago it began
};

// The moments of a program whose addresses name its buffers, in the order of emission.
class Moments {
 public:
  // Follows each address of a buffer that is placed to its host.
  Moments(Program& program, const std::vector<ScratchBuffer>& buffers);

  const std::vector<Moment>& all() const { return moments_; }
  // Those of each step of the outermost block, as ranges of all().
  const std::vector<std::span<const Moment>>& units() const { return units_; }
  const Moment& of_call(int call) const { return moments_[calls_[call - 1]]; }
  // The buffer that holds exactly this one. None if it is a part of a larger one.
  std::optional<int> whole_host(int buffer) const;
  bool stands_alone(int buffer) const { return !places_[buffer] && !is_host_[buffer]; }

 private:
  void collect(Step& step, bool is_in_part = false);
  void mention(Address& address, bool may_write);
  Address resolve(Address address);

  const std::vector<ScratchBuffer>& buffers_;
  std::vector<std::optional<Address>> places_;  // of each buffer that lies inside another
  std::vector<bool> is_host_;
  std::vector<Moment> moments_;
  std::vector<std::span<const Moment>> units_;
  std::vector<std::size_t> calls_;  // their moments
};

// From the first mention to the last, or over the whole of a loop whose edge it crosses.
struct Lifetime {
  int first = std::numeric_limits<int>::max();
  int last = -1;
  int successor = -1;  // the buffer that takes over its memory
  bool has_predecessor = false;
  std::optional<int> overwrites{};  // an input that its first step may write it over
};

struct Timeline {
  // `order` has the numbers of the units.
  Timeline(const Moments& moments, std::vector<int> order, const Program& program,
           const std::vector<ScratchBuffer>& buffers);

  // The last of the buffers that hand their memory on from this one.
  int tail_of(int buffer) const;

  std::vector<int> order;
  std::vector<Lifetime> buffers;
  std::vector<Lifetime> inputs;
  std::map<int, int> loop_ends;  // by their beginnings
  int last_failure = -1;
  int end = 0;                        // after every step
  std::vector<const Step*> needless;  // copies whose result takes over their source
};

}  // namespace nnc::memory
