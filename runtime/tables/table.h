// Turns kernel functions into table entries:
//
//   constexpr KernelEntry kEntries[] = {NNC_KERNEL("kernels/copy.h", copy<std::uint8_t>), ...};
//   KernelTable movement() { return table_of(kEntries); }
//
// Files named hot_*.cc are built once per instruction set, and define their table in
// `namespace nnc::tables::NNC_ISA`. The others use `namespace nnc::tables`. tables.h
// lists both kinds.
#pragma once

#include <type_traits>

#include "kernels/functions.h"
#include "runtime/kernel.h"

#define NNC_KERNEL(header, ...) \
  ::nnc::tables::entry_of<&::nnc::kernels::__VA_ARGS__>(#__VA_ARGS__, header)

namespace nnc::tables {
namespace {

template <class T>
constexpr FieldKind kind_of() {
  if constexpr (std::is_pointer_v<T>) {
    return std::is_const_v<std::remove_pointer_t<T>> ? FieldKind::read_pointer
                                                     : FieldKind::write_pointer;
  } else if constexpr (std::is_same_v<T, float>) {
    return FieldKind::real32;
  } else if constexpr (std::is_same_v<T, double>) {
    return FieldKind::real64;
  } else if constexpr (std::is_same_v<T, kernels::Fn>) {
    return FieldKind::function;
  } else {
    static_assert(std::is_same_v<T, kernels::Index>, "see NNC_FIELDS for the types of fields");
    return FieldKind::index;
  }
}

struct FieldWalker {
  FieldRecorder& recorder;
  const char* base;

  template <class... Fields>
  void operator()(const char* names, Fields&... fields) const {
    recorder.begin_struct(names);
    (walk(fields), ...);
    recorder.end_struct();
  }

  template <class T>
  void walk(T& field) const {
    if constexpr (std::is_class_v<T>) {
      field.fields(*this);
    } else {
      recorder.field(kind_of<std::remove_extent_t<T>>(),
                     reinterpret_cast<const char*>(&field) - base, std::extent_v<T>);
    }
  }
};

template <class Args>
void describe(FieldRecorder& recorder) {
  Args args{};
  args.fields(FieldWalker{recorder, reinterpret_cast<const char*>(&args)});
}

template <class Result, class Args>
Args args_of(Result (*)(const Args&));

template <auto kFunction>
constexpr KernelEntry entry_of(const char* name, const char* header) {
  using Args = decltype(args_of(kFunction));
  constexpr bool kCanFail = !std::is_void_v<decltype(kFunction(Args{}))>;
  auto run = [](const void* args) {
    if constexpr (kCanFail) {
      return kFunction(*static_cast<const Args*>(args));
    } else {
      kFunction(*static_cast<const Args*>(args));
      return true;
    }
  };
  return {name, header, run, kCanFail, sizeof(Args), describe<Args>};
}

template <std::size_t kSize>
constexpr KernelTable table_of(const KernelEntry (&entries)[kSize]) {
  return {entries, kSize};
}

}  // namespace
}  // namespace nnc::tables
