#include "runtime/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <system_error>
#include <thread>

#include "kernels/float_mode.h"

namespace nnc {
namespace {

// Waking a thread takes longer than the gap between two calls of a run, so a worker waits out such
// a gap awake. This is far shorter than the gap between two frames of a stream.
constexpr std::chrono::microseconds kStayAwake(200);

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

class ThreadPool {
 public:
  void run(int count, const std::function<void(int)>& part) {
    const std::unique_lock lock(in_use_, std::try_to_lock);
    if (!lock) {
      for (int i = 0; i < count; ++i) part(i);
      return;
    }
    hire(std::min(count, cores_) - 1);
    part_ = &part;
    flushes_ = kernels::FlushToZero::is_on();
    unfinished_ = count;
    unclaimed_ = count;
    unclaimed_.notify_all();
    work();
    while (unfinished_ != 0) std::this_thread::yield();
  }

 private:
  void hire(int wanted) {
    try {
      for (; workers_ < wanted; ++workers_) std::thread([this] { serve(); }).detach();
    } catch (const std::system_error&) {
      cores_ = workers_ + 1;  // the parts still get done, by fewer threads
    }
  }

  void work() {
    for (int left = unclaimed_; left > 0; left = unclaimed_) {
      if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
      const kernels::FlushToZero flush(flushes_);
      (*part_)(left - 1);
      --unfinished_;
    }
  }

  [[noreturn]] void serve() {
    for (;;) {
      const auto bedtime = std::chrono::steady_clock::now() + kStayAwake;
      while (unclaimed_ == 0 && std::chrono::steady_clock::now() < bedtime) {
        std::this_thread::yield();
      }
      unclaimed_.wait(0);
      work();
    }
  }

  std::mutex in_use_;
  int cores_ = usable_cores();
  int workers_ = 0;
  const std::function<void(int)>* part_ = nullptr;
  bool flushes_ = false;  // as the caller does
  std::atomic<int> unclaimed_ = 0;
  std::atomic<int> unfinished_ = 0;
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

void run_in_parallel(int count, const std::function<void(int)>& part) { pool().run(count, part); }

}  // namespace nnc
