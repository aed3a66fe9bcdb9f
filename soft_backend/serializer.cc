#include "soft_backend/serializer.h"

#include <cstring>
#include <utility>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "soft_backend/support/params.h"

namespace nnc::soft_backend {
namespace {

// Zeros up to the next boundary.
std::string_view padding_after(std::size_t size) {
  static constexpr char kZeros[params::kAlignment] = {};
  return {kZeros, (0 - size) % params::kAlignment};
}

std::string_view contents_of(const Tensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.data()),
          static_cast<std::size_t>(tensor.byte_size())};
}

// What params::hash gives for the bytes from `start` on, which lies in the header.
std::uint64_t hash_from(const ParamsFile& file, std::size_t start) {
  XXH64_state_t state;
  XXH64_reset(&state, 0);
  file.for_each_piece([&](std::string_view piece) {
    piece.remove_prefix(std::exchange(start, 0));
    XXH64_update(&state, piece.data(), piece.size());
  });
  return XXH64_digest(&state);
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

void ParamsFile::append(const Tensor& piece) {
  pieces_.push_back(piece);
  size_ += piece.byte_size() + std::ssize(padding_after(piece.byte_size()));
}

void ParamsFile::for_each_piece(const std::function<void(std::string_view)>& take) const {
  for (const Tensor& piece : pieces_) {
    take(contents_of(piece));
    take(padding_after(piece.byte_size()));
  }
}

std::string ParamsFile::bytes() const {
  std::string bytes;
  bytes.reserve(size_);
  for_each_piece([&](std::string_view piece) { bytes += piece; });
  return bytes;
}

Serializer::Serializer(bool is_swappable) : is_swappable_(is_swappable) {
  file_.append(Tensor(DType::uint8, {sizeof(params::Header)}));
}

Serializer::Entry Serializer::append(const Tensor& tensor) {
  directory_.push_back(
      {static_cast<std::uint64_t>(file_.size()), static_cast<std::uint64_t>(tensor.byte_size())});
  file_.append(tensor);
  return directory_.back();
}

std::int64_t Serializer::add(const Tensor& tensor) {
  if (tensor.size() == 0) return sizeof(params::Header);
  if (is_swappable_) return append(tensor).offset;

  const Digest digest = tensor.digest();
  for (auto [known, end] = by_digest_.equal_range(digest); known != end; ++known) {
    const auto& [stored, entry] = known->second;
    if (contents_of(stored) == contents_of(tensor)) return entry.offset;
  }
  const Entry entry = append(tensor);
  by_digest_.emplace(digest, std::pair(tensor, entry));
  return entry.offset;
}

std::int64_t Serializer::add_number(std::int64_t value) {
  if (next_number_ % params::kAlignment == 0) {
    numbers_ = Tensor(DType::uint8, {params::kAlignment});
    next_number_ = append(numbers_).offset;
  }
  std::memcpy(numbers_.data() + next_number_ % params::kAlignment, &value, sizeof value);
  return std::exchange(next_number_, next_number_ + sizeof value);
}

ParamsFile Serializer::finish(std::string_view program) && {
  params::Header header{};
  header.magic = params::kMagic;
  header.version = params::kVersion;
  header.tensor_count = directory_.size();
  header.directory_offset = file_.size();
  const std::int64_t directory_bytes = std::ssize(directory_) * std::int64_t{sizeof(Entry)};
  file_.append(Tensor::borrow(DType::uint8, {directory_bytes}, directory_.data()).clone());
  header.file_size = file_.size();

  std::string text = std::string(program) + '\n';
  text += padding_after(text.size());
  const std::uint64_t of_tensors = is_swappable_ ? header.file_size : hash_from(file_, 0);
  header.fingerprint = XXH64(text.data(), text.size(), of_tensors);

  std::byte* const start = file_.pieces_.front().data();
  std::memcpy(start, &header, sizeof header);
  header.checksum = hash_from(file_, params::kChecksumStart);
  std::memcpy(start, &header, sizeof header);
  file_.fingerprint = header.fingerprint;
  file_.checksum = is_swappable_ ? params::kAnyChecksum : header.checksum;
  return std::move(file_);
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
