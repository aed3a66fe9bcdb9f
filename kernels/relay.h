// Lets the parts of one Parallel step go through many short rounds, each of which needs all of the
// round before it. That costs a cache line or two a round, far less than a step for each.
//
// A round has a share for each part. But parts may run in turn, or late, so whoever finds a share
// that nobody has begun does it. A part thus waits only for work that is under way.
#ifndef NNC_KERNELS_RELAY_H_
#define NNC_KERNELS_RELAY_H_

#include "kernels/tally.h"

namespace nnc::kernels {
namespace {

class Relay {
 public:
  Relay(Index* tally, Index own, Index shares) : tally_(tally), own_(own), shares_(shares) {}

  // Once every part has returned, work(round, share) has been called once for each pair.
  template <class Work>
  void run(Index rounds, const Work& work) const {
    const Index missed = __atomic_load_n(word(own_, kDone), __ATOMIC_ACQUIRE);
    for (Index round = missed > 0 ? missed - 1 : 0; round < rounds; ++round) {
      for (Index i = own_; i < own_ + shares_; ++i) {
        const Index share = i < shares_ ? i : i - shares_;
        if (!claim(round, share)) continue;
        work(round, share);
        __atomic_store_n(word(share, kByOwner), share == own_, __ATOMIC_RELAXED);
        __atomic_store_n(word(share, kDone), round + 1, __ATOMIC_RELEASE);
      }
      for (Index share = 0; share < shares_; ++share) {
        // A thread that has lost its core is left to do the rest when it is back.
        if (!wait_for(round, share, kLongestWait)) return;
      }
    }
  }

 private:
  // Of a share: the rounds that are done, whether its own part did the last, and the rounds that
  // were begun. The others read the first two all the time, so the third has a cache line apart.
  enum Word : Index { kDone, kByOwner, kBegun = kTallyWords / 2 };
  // In spins: some microseconds, and some milliseconds.
  static constexpr int kGrace = 1 << 7, kLongestWait = 1 << 17;

  Index* word(Index share, Word which) const { return tally_ + share * kTallyWords + which; }

  // An owner that keeps up gets time to finish, since it has the share's data in its cache.
  bool claim(Index round, Index share) const {
    const bool is_kept = share != own_ && __atomic_load_n(word(share, kByOwner), __ATOMIC_RELAXED);
    if (wait_for(round, share, is_kept ? kGrace : 0)) return false;
    Index begun = round;
    return __atomic_compare_exchange_n(word(share, kBegun), &begun, round + 1, false,
                                       __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  }

  // Returns whether it is done.
  bool wait_for(Index round, Index share, int spins) const {
    while (__atomic_load_n(word(share, kDone), __ATOMIC_ACQUIRE) <= round) {
      if (spins-- == 0) return false;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      __asm__ volatile("isb");
#endif
    }
    return true;
  }

  Index* tally_;
  Index own_, shares_;
};

}  // namespace
}  // namespace nnc::kernels

#endif  // NNC_KERNELS_RELAY_H_
