// The memory that a run reads, and so must not write.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "runtime/tensor.h"

namespace nnc {

class BusyMemory {
 public:
  void reserve(std::size_t count) { spans_.reserve(count); }
  void clear() { spans_.clear(); }
  void add(const Tensor& tensor) {
    if (tensor.size() > 0) spans_.push_back(span_of(tensor.data(), tensor.byte_size()));
  }

  // Orders the spans, and extends each to the furthest end so far, so that one search decides.
  void seal() {
    std::ranges::sort(spans_, {}, &Span::begin);
    std::uintptr_t end = 0;
    for (Span& span : spans_) span.end = end = std::max(end, span.end);
  }

  bool overlaps(const std::byte* data, std::int64_t size) const {
    const Span asked = span_of(data, size);
    const auto after = std::ranges::lower_bound(spans_, asked.end, {}, &Span::begin);
    return after != spans_.begin() && std::prev(after)->end > asked.begin;
  }

 private:
  struct Span {
    std::uintptr_t begin;
    std::uintptr_t end;
  };

  static Span span_of(const std::byte* data, std::int64_t size) {
    const auto begin = reinterpret_cast<std::uintptr_t>(data);
    return {begin, begin + size};
  }

  std::vector<Span> spans_;
};

}  // namespace nnc
