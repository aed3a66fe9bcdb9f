#include "runtime/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "kernels/float_mode.h"

namespace nnc {
namespace {

// Waking a thread takes longer than the gap between two calls of a run, so a worker waits out such
// a gap awake. This is far shorter than the gap between two frames of a stream.
constexpr std::chrono::microseconds kStayAwake(200);
// On a busy machine, a thread that yields its core is gone for milliseconds.
constexpr std::chrono::microseconds kKeepCore(50);

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

// Waits awake while `holds` does, given the time so far.
template <class Condition>
void spin_while(const Condition& holds) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  for (Clock::duration waited{}; holds(waited); waited = Clock::now() - start) {
    if (waited > kKeepCore) std::this_thread::yield();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
  }
}

// Every `stride`th part. A thread gets the same ones each time, and finds their data in its cache.
struct Share {
  const std::function<void(int)>* part;
  int first, stride, count;

  void run() const {
    for (int index = first; index < count; index += stride) (*part)(index);
  }
};

// All that passes between the caller and one worker is in one cache line.
class alignas(64) Worker {
 public:
  void offer(const Share& share) {
    share_ = share;
    flushes_ = kernels::FlushToZero::is_on();
    state_ = State::offered;
    state_.notify_one();
  }

  // The caller does the share itself if the worker has not come round to it.
  void take_back() {
    if (state_ == State::offered && claim(State::idle)) share_.run();
  }

  void join() const {
    spin_while([this](auto) { return state_ != State::idle; });
  }

  [[noreturn]] void serve() {
    for (;;) {
      spin_while([this](auto waited) { return state_ == State::idle && waited < kStayAwake; });
      state_.wait(State::idle);
      if (!claim(State::busy)) continue;
      const kernels::FlushToZero flush(flushes_);
      share_.run();
      state_.store(State::idle, std::memory_order_release);
    }
  }

 private:
  enum class State { idle, offered, busy };

  bool claim(State next) {
    State expected = State::offered;
    return state_.compare_exchange_strong(expected, next);
  }

  std::atomic<State> state_ = State::idle;
  bool flushes_ = false;  // as the caller does
  Share share_{};
};

class ThreadPool {
 public:
  void run(int count, const std::function<void(int)>& part) {
    const std::unique_lock lock(in_use_, std::try_to_lock);
    const int helpers = lock ? hire(count - 1) : 0;
    const auto share = [&](int first) { return Share{&part, first, helpers + 1, count}; };
    for (int i = 0; i < helpers; ++i) workers_[i].offer(share(i + 1));
    share(0).run();
    for (int i = 0; i < helpers; ++i) workers_[i].take_back();
    for (int i = 0; i < helpers; ++i) workers_[i].join();
  }

 private:
  // Gives how many of those that are wanted there are.
  int hire(int wanted) {
    try {
      for (; hired_ < std::min(wanted, most_); ++hired_) {
        std::thread(&Worker::serve, &workers_[hired_]).detach();
      }
    } catch (const std::system_error&) {
      most_ = hired_;  // the parts still get done, by fewer threads
    }
    return std::min(wanted, hired_);
  }

  std::mutex in_use_;
  int most_ = usable_cores() - 1;
  int hired_ = 0;
  std::vector<Worker> workers_ = std::vector<Worker>(most_);
};

// Never destroyed, since its workers outlive main. A forked child has none of them, so starts anew.
ThreadPool& pool() {
  static ThreadPool* instance = [] {
    pthread_atfork(nullptr, nullptr, [] { new (instance) ThreadPool; });
    return new ThreadPool;
  }();
  return *instance;
}

}  // namespace

void run_in_parallel(int count, const std::function<void(int)>& part) {
  if (count == 1) part(0);
  if (count > 1) pool().run(count, part);
}

}  // namespace nnc
