// All that a Cortex-M needs to reach board_main(), and to talk to a debugger or an emulator through
// semihosting. It defines the vector table, so one file of an image includes it.
#ifndef NNC_SOFT_BACKEND_SUPPORT_BOARD_H_
#define NNC_SOFT_BACKEND_SUPPORT_BOARD_H_

#include <cstddef>
#include <cstdint>

extern "C" {
int board_main();

// From the linker script. A size is the address of its symbol.
extern std::uint32_t data_source[], data_start[], data_end[], bss_end[], stack_top[];
extern void (*init_array_start[])(), (*init_array_end[])();
extern char flash_size[];
}

namespace nnc::board {
namespace {

// ---- Semihosting

enum class Request { open = 1, print = 4, write = 5, read = 6, exit = 0x20 };

#ifdef __arm__
#define NNC_IN_REGISTER(type, name) register type name __asm__(#name)
#else  // where only a linter reads this
#define NNC_IN_REGISTER(type, name) type name
#endif

__attribute__((noinline)) int ask_host(Request request, const void* argument) {
  NNC_IN_REGISTER(int, r0) = static_cast<int>(request);
  NNC_IN_REGISTER(const void*, r1) = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
  return r0;
}

inline std::uintptr_t word(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address);
}

[[noreturn]] void stop(int status, const char* message = "") {
  constexpr int kApplicationExit = 0x20026;
  const int arguments[] = {kApplicationExit, status};
  ask_host(Request::print, message);
  for (;;) ask_host(Request::exit, arguments);
}

// The host's standard input or output.
class Stream {
 public:
  explicit Stream(Request direction) : direction_(direction) {
    constexpr std::uintptr_t kForReading = 1, kForWriting = 5;
    const std::uintptr_t arguments[] = {word(":tt"),
                                        direction == Request::read ? kForReading : kForWriting, 3};
    handle_ = ask_host(Request::open, arguments);
  }

  // Returns how many bytes are missing, where the stream ends first.
  __attribute__((noinline)) std::size_t move(const void* bytes, std::size_t size) const {
    for (std::size_t before = 0; size != 0 && size != before;) {
      const std::uintptr_t arguments[] = {handle_, word(bytes), size};
      before = size;
      size = ask_host(direction_, arguments);
      bytes = static_cast<const char*>(bytes) + (before - size);
    }
    return size;
  }

 private:
  Request direction_;
  std::uintptr_t handle_;
};

// ---- Measuring

struct SysTick {
  std::uint32_t control, reload, current;
};

constexpr std::uint32_t kTickPeriod = 1 << 24;
volatile std::uint32_t periods;

inline volatile SysTick& systick() { return *reinterpret_cast<volatile SysTick*>(0xe000e010); }

inline void restart_clock() {
  constexpr std::uint32_t kCountProcessorClockAndInterrupt = 7;
  systick().control = 0;
  systick().reload = kTickPeriod - 1;
  systick().current = 0;
  periods = 0;
  systick().control = kCountProcessorClockAndInterrupt;
}

inline std::uint64_t ticks() {
  for (;;) {
    const std::uint32_t before = periods, left = systick().current;
    if (before == periods) return std::uint64_t{before} * kTickPeriod + (0 - left) % kTickPeriod;
  }
}

constexpr std::uint32_t kPaint = 0xa5c3e187;

// Marks the free part of the `bytes` below the top of the stack, for stack_used().
__attribute__((always_inline)) inline void paint_stack(std::size_t bytes) {
  volatile std::uint32_t* in_use;
  __asm__ volatile("mov %0, sp" : "=r"(in_use));
  for (auto* place = in_use; word(stack_top) - word(const_cast<std::uint32_t*>(place)) < bytes;) {
    *--place = kPaint;
  }
}

inline std::uint32_t stack_used(std::size_t painted) {
  const auto* place = reinterpret_cast<const std::uint32_t*>(word(stack_top) - painted);
  while (*place == kPaint) ++place;
  return word(stack_top) - word(place);
}

// ---- Starting

void on_fault() { stop(3, "the processor faulted\n"); }
void on_tick() { periods = periods + 1; }

}  // namespace
}  // namespace nnc::board

extern "C" void on_reset() {
  constexpr std::uint32_t kAllowFloatsAndVectors = 0xf << 20;
  *reinterpret_cast<volatile std::uint32_t*>(0xe000ed88) = kAllowFloatsAndVectors;
  __asm__ volatile("dsb\n isb" ::: "memory");
  const std::uint32_t* from = data_source;
  for (volatile std::uint32_t* to = data_start; to != bss_end; ++to) {
    *to = to < data_end ? *from++ : 0;
  }
  for (auto construct = init_array_start; construct != init_array_end; ++construct) (*construct)();
  nnc::board::stop(board_main());
}

// The C library's own would bring a kilobyte of state for threads and files.
extern "C" int* __errno() {
  static int number;
  return &number;
}

// Faults that are not enabled arrive as the second of these, the hard fault.
extern "C" __attribute__((section(".vectors"), used)) const struct {
  const void* stack = stack_top;
  void (*reset)() = on_reset;
  void (*faults[2])() = {nnc::board::on_fault, nnc::board::on_fault};
  void (*unused[11])() = {};
  void (*tick)() = nnc::board::on_tick;
} vector_table{};

#endif  // NNC_SOFT_BACKEND_SUPPORT_BOARD_H_
