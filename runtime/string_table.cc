#include "runtime/string_table.h"

#include "runtime/error.h"

namespace nnc {

StringTable::StringTable(std::shared_ptr<const StringTable> base)
    : base_(std::move(base)), first_(base_->size()), max_bytes_(base_->max_bytes_) {}

std::string_view StringTable::at(StringCode code) const {
  if (code < 0 || code >= size()) internal_error("there is no string number {}", code);
  return code < first_ ? base_->at(code) : std::string_view(texts_[code - first_]);
}

const StringCode* StringTable::find(std::string_view text) const {
  if (const StringCode* code = base_ ? base_->find(text) : nullptr) return code;
  const auto found = codes_.find(text);
  return found == codes_.end() ? nullptr : &found->second;
}

StringCode StringTable::intern(std::string_view text) {
  if (const StringCode* known = find(text)) return *known;
  const StringCode code = size();
  if (code == std::numeric_limits<StringCode>::max()) {
    unsupported("there are more than {} different strings", code);
  }
  const auto bytes = static_cast<std::int64_t>(sizeof(std::string) + text.size());
  if (bytes > max_bytes_ - bytes_) {
    over_limit("the strings take more than {} bytes; raise the limit with --max-memory",
               max_bytes_);
  }
  codes_.emplace(texts_.emplace_back(text), code);
  bytes_ += bytes;
  return code;
}

void StringTable::clear() {
  codes_.clear();
  texts_.clear();
  bytes_ = 0;
}

}  // namespace nnc
