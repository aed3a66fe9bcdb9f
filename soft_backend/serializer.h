// Writes a parameter file, as docs/parameter-format.md describes it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/tensor.h"

namespace nnc::soft_backend {

// It shares its tensors with the program, so it is never in memory as a whole.
class ParamsFile {
 public:
  std::uint64_t fingerprint = 0;
  std::uint64_t checksum = 0;  // that the code demands

  std::int64_t size() const { return size_; }
  void for_each_piece(const std::function<void(std::string_view)>& take) const;  // in order
  std::string bytes() const;

 private:
  friend class Serializer;

  void append(const Tensor& piece);

  std::vector<Tensor> pieces_;  // zeros follow each, up to the next boundary
  std::int64_t size_ = 0;
};

class Serializer {
 public:
  // In a swappable file, neither the layout nor the fingerprint depends on what the tensors hold.
  explicit Serializer(bool is_swappable = false);

  // The offset of the tensor in the file. Equal bytes are stored once.
  std::int64_t add(const Tensor& tensor);
  // The offset of one int64. Several share a tensor.
  std::int64_t add_number(std::int64_t value);

  // The fingerprint covers the tensors and `program`, the text that uses them.
  ParamsFile finish(std::string_view program) &&;

 private:
  struct Entry {
    std::uint64_t offset;
    std::uint64_t size;
  };

  Entry append(const Tensor& tensor);

  bool is_swappable_;
  ParamsFile file_;
  Tensor numbers_;               // the latest tensor of them
  std::size_t next_number_ = 0;  // its offset, or a boundary if there is no room for one
  std::vector<Entry> directory_;
  std::multimap<Digest, std::pair<Tensor, Entry>> by_digest_;
};

// Any bytes as a string literal of C and C++, and as adjacent ones on lines of their own.
std::string string_literal(std::string_view bytes);
std::string as_string_literals(std::string_view bytes);

}  // namespace nnc::soft_backend
