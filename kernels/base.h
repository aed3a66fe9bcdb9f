// What every kernel shares.
//
// A kernel is a function of one plain struct. It returns void, or bool where its data can be out of
// range. This text ships inside generated code, so it is C++17 with standard headers only: no heap,
// exceptions, I/O or mutable globals. Kernels sit in an unnamed namespace, so that builds for
// different instruction sets, or from different nnc versions, never merge at link time.
#ifndef NNC_KERNELS_BASE_H_
#define NNC_KERNELS_BASE_H_

#include <cstddef>
#include <cstdint>

// Lists a struct's fields once, so that a call can be bound to a function or printed as source. A
// field is an Index, float, double, Fn or pointer, an array of one of them, or another such struct.
#define NNC_FIELDS(...)               \
  template <class Visit>              \
  void fields(Visit&& visit) {        \
    visit(#__VA_ARGS__, __VA_ARGS__); \
  }

// A function outside the unnamed namespace needs this too. It would otherwise leave a symbol in
// generated code, which the linker could merge with another version's.
#define NNC_INLINE inline __attribute__((always_inline))

namespace nnc::kernels {

using Index = std::ptrdiff_t;

// The most loops that one kernel nests, after adjacent axes are merged.
constexpr int kMaxRank = 8;

namespace {

template <class T>
constexpr bool is_nan(T x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}

}  // namespace

}  // namespace nnc::kernels

#endif  // NNC_KERNELS_BASE_H_
