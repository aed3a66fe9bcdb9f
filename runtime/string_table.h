// Strings as small integers, so that kernels move and compare them as they do any other element.
#pragma once

#include <cstdint>
#include <deque>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

namespace nnc {

// A string's number in a table. Within one table, equal numbers are equal text.
using StringCode = std::int32_t;

// Distinct strings of any bytes, numbered in the order in which they came.
class StringTable {
 public:
  explicit StringTable(std::int64_t max_bytes = std::numeric_limits<std::int64_t>::max())
      : max_bytes_(max_bytes) {}
  // Starts with the strings of `base`, which it shares, and has its limit.
  explicit StringTable(std::shared_ptr<const StringTable> base);
  StringTable(const StringTable&) = delete;
  StringTable& operator=(const StringTable&) = delete;

  StringCode size() const { return first_ + static_cast<StringCode>(texts_.size()); }
  // The text stays where it is until `clear`, and a NUL follows it.
  std::string_view at(StringCode code) const;
  // Allocates only for text that is new.
  StringCode intern(std::string_view text);
  // Forgets all but the base.
  void clear();

 private:
  const StringCode* find(std::string_view text) const;

  std::shared_ptr<const StringTable> base_;
  StringCode first_ = 0;
  std::int64_t max_bytes_;
  std::int64_t bytes_ = 0;
  std::deque<std::string> texts_;
  std::unordered_map<std::string_view, StringCode> codes_;
};

}  // namespace nnc
