// Reads the integers of a narrow constant where they lie: one to a byte, or packed.
#pragma once

#include <climits>
#include <optional>
#include <utility>

#include "runtime/tensor.h"

namespace nnc {

class CodeReader {
 public:
  CodeReader(Tensor bytes, std::optional<DType> packed)
      : bytes_(std::move(bytes)),
        first_(bytes_.as<std::uint8_t>().data()),
        bits_(packed ? bit_width(*packed) : CHAR_BIT),
        sign_(packed && category(*packed) == Category::signed_integer ? 1 << (bits_ - 1) : 0) {}

  int bits() const { return bits_; }
  const std::uint8_t* byte_of(std::int64_t code) const { return first_ + code * bits_ / CHAR_BIT; }
  // As a byte of its own would hold it.
  std::uint8_t at(std::int64_t code) const {
    const int field = *byte_of(code) >> (code * bits_ % CHAR_BIT) & ((1 << bits_) - 1);
    return static_cast<std::uint8_t>((field ^ sign_) - sign_);
  }

 private:
  Tensor bytes_;
  const std::uint8_t* first_;
  int bits_, sign_;
};

}  // namespace nnc
