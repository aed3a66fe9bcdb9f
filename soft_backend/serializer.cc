#include "soft_backend/serializer.h"

#include <cstring>
#include <utility>

#include "soft_backend/support/params.h"

namespace nnc::soft_backend {
namespace {

// Zeros up to the next boundary.
void pad(std::string& bytes) { bytes.append((0 - bytes.size()) % params::kAlignment, '\0'); }

const unsigned char* data_of(const std::string& bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

void append_escaped(unsigned char byte, bool digit_follows, std::string& text) {
  if (byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\' && byte != '?') {
    text += static_cast<char>(byte);
    return;
  }
  text += '\\';
  if (byte >= 64 || digit_follows) text += static_cast<char>('0' + byte / 64);
  if (byte >= 8 || digit_follows) text += static_cast<char>('0' + byte / 8 % 8);
  text += static_cast<char>('0' + byte % 8);
}

}  // namespace

Serializer::Serializer(bool is_swappable)
    : is_swappable_(is_swappable), bytes_(sizeof(params::Header), '\0') {}

std::int64_t Serializer::add(const Tensor& tensor) {
  const std::string_view contents(reinterpret_cast<const char*>(tensor.data()), tensor.byte_size());
  if (contents.empty()) return sizeof(params::Header);

  const Digest digest = tensor.digest();
  for (auto [known, end] = by_digest_.equal_range(digest); known != end; ++known) {
    const auto [offset, size] = known->second;
    if (std::string_view(bytes_).substr(offset, size) == contents) return offset;
  }
  const Entry entry{bytes_.size(), contents.size()};
  bytes_ += contents;
  pad(bytes_);
  directory_.push_back(entry);
  if (!is_swappable_) by_digest_.emplace(digest, entry);
  return entry.offset;
}

std::int64_t Serializer::add_number(std::int64_t value) {
  if (next_number_ % params::kAlignment == 0) {
    next_number_ = bytes_.size();
    directory_.push_back({next_number_, params::kAlignment});
    bytes_.append(params::kAlignment, '\0');
  }
  std::memcpy(&bytes_[next_number_], &value, sizeof value);
  return std::exchange(next_number_, next_number_ + sizeof value);
}

ParamsFile Serializer::finish(std::string_view program) && {
  params::Header header{};
  header.magic = params::kMagic;
  header.version = params::kVersion;
  header.tensor_count = directory_.size();
  header.directory_offset = bytes_.size();
  for (const Entry& entry : directory_) {
    bytes_.append(reinterpret_cast<const char*>(&entry), sizeof entry);
  }
  pad(bytes_);
  header.file_size = bytes_.size();

  std::string text = std::string(program) + '\n';
  pad(text);
  const std::uint64_t of_tensors =
      is_swappable_ ? bytes_.size() : params::hash(data_of(bytes_), bytes_.size());
  header.fingerprint = params::hash(data_of(text), text.size(), of_tensors);

  std::memcpy(bytes_.data(), &header, sizeof header);
  header.checksum = params::checksum(data_of(bytes_), bytes_.size());
  std::memcpy(bytes_.data(), &header, sizeof header);
  return {std::move(bytes_), header.fingerprint,
          is_swappable_ ? params::kAnyChecksum : header.checksum};
}

std::string string_literal(std::string_view bytes) {
  std::string text = "\"";
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const bool digit_follows = i + 1 < bytes.size() && bytes[i + 1] >= '0' && bytes[i + 1] <= '7';
    append_escaped(static_cast<unsigned char>(bytes[i]), digit_follows, text);
  }
  return text + '"';
}

std::string as_string_literals(std::string_view bytes) {
  constexpr std::size_t kBytesPerLine = 1024;
  std::string text;
  text.reserve(3 * bytes.size());
  for (std::size_t start = 0; start < bytes.size(); start += kBytesPerLine) {
    text += string_literal(bytes.substr(start, kBytesPerLine)) + '\n';
  }
  return text;
}

}  // namespace nnc::soft_backend
