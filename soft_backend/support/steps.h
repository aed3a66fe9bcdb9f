// The vocabulary that a generated program's steps are written in. It lies inside the kernels'
// namespace, so that steps can name kernels and their template arguments unqualified.
#ifndef NNC_SOFT_BACKEND_SUPPORT_STEPS_H_
#define NNC_SOFT_BACKEND_SUPPORT_STEPS_H_

#include <cstring>
#include <limits>
#include <type_traits>

#include "kernels/float_mode.h"
#include "kernels/functions.h"

// Keeps a function apart from its callers. One copy of a kernel then serves all of its calls, and
// compile time, code size and stack stay in proportion to the program.
#if defined(__clang__)
#define NNC_APART __attribute__((noinline))
#else
#define NNC_APART __attribute__((noipa))
#endif

// Only code that counts its steps calls this, and then its caller defines it.
extern "C" void nnc_step_done(int step);

namespace nnc::kernels::generated {
namespace {

[[maybe_unused]] constexpr float kInfinity = std::numeric_limits<float>::infinity();
[[maybe_unused]] constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

// An address, which becomes whichever pointer a kernel's field is.
template <class Void, class Byte>
struct Address {
  Void* start;

  Address operator+(std::int64_t offset) const { return {static_cast<Byte*>(start) + offset}; }
  template <class T>
  operator T*() const {
    return static_cast<T*>(start);
  }
};

using Bytes = Address<void, unsigned char>;
using ConstBytes = Address<const void, const unsigned char>;

inline Bytes align_up(unsigned char* bytes, std::size_t alignment) {
  return {bytes + (0 - reinterpret_cast<std::uintptr_t>(bytes)) % alignment};
}

template <class Result, class Struct>
Struct args_of(Result (*kernel)(const Struct&));

// The struct that a kernel takes.
template <auto kKernel>
using Args = decltype(args_of(kKernel));

// The same scratch bytes hold floats for one step and integers for the next. Type-based alias
// analysis would call those accesses independent, so none may move into or out of this.
struct FencedScope {
  FencedScope() { __asm__ __volatile__("" ::: "memory"); }
  ~FencedScope() { __asm__ __volatile__("" ::: "memory"); }
};

template <class Struct, class = void>
constexpr bool kIsSpecialized = false;
template <class Struct>
constexpr bool kIsSpecialized<Struct, typename Struct::Specialized> = true;

template <auto kKernel, std::enable_if_t<!kIsSpecialized<Args<kKernel>>, int> = 0>
NNC_APART auto call(const Args<kKernel>& args) noexcept {
  const FencedScope scope;
  return kKernel(args);
}

// A kernel whose struct asks for it is compiled into its step, where its sizes are constants.
template <auto kKernel, std::enable_if_t<kIsSpecialized<Args<kKernel>>, int> = 0>
__attribute__((always_inline)) inline auto call(const Args<kKernel>& args) noexcept {
  const FencedScope scope;
  return kKernel(args);
}

// What the steps of every program have.
template <class Status>
struct Steps {
  ConstBytes params;
  Bytes scratch;
  Status status;
  int failed_step;

  static bool is_true(const unsigned char* boolean) { return *boolean != 0; }

  static std::int64_t read_int64(const unsigned char* bytes) {
    std::int64_t value;
    std::memcpy(&value, bytes, sizeof value);
    return value;
  }

  // Sets the first elements of an array field.
  template <class T, std::size_t kSize, class... Values>
  static void set(T (&field)[kSize], Values... values) {
    static_assert(sizeof...(Values) <= kSize);
    T* element = field;
    ((*element++ = values), ...);
  }

  bool fail(int step, Status cause) {
    failed_step = step;
    status = cause;
    return false;
  }
};

}  // namespace
}  // namespace nnc::kernels::generated

#endif  // NNC_SOFT_BACKEND_SUPPORT_STEPS_H_
