#include "importers/raw_tensor.h"

#include <cstring>

#include "importers/kept_file.h"
#include "runtime/tensor_source.h"

namespace nnc::importer {
namespace {

constexpr std::size_t kSmallestKeptTensor = 32 << 10;

Tensor unpacked(std::string_view bytes, DType dtype, const Extents& extents) {
  const int bits = bit_width(dtype), per_byte = 8 / bits;
  const int sign = category(dtype) == Category::signed_integer ? 1 << (bits - 1) : 0;
  Tensor tensor(dtype, extents);
  for (std::int64_t i = 0; std::byte & element : tensor.as<std::byte>()) {
    const int field = (bytes[i / per_byte] >> (i % per_byte * bits)) & ((1 << bits) - 1);
    element = static_cast<std::byte>((field ^ sign) - sign);
    ++i;
  }
  return tensor;
}

// Elements that share bytes in their file.
class Unpacking final : public TensorSource {
 public:
  Unpacking(const Tensor& bytes, DType dtype, std::int64_t count)
      : TensorSource(
            fmt::format("{} {} of {:x}.{:x}", count, dtype, bytes.key()[0], bytes.key()[1])),
        bytes_(bytes),
        dtype_(dtype),
        count_(count) {}

  Tensor read() const override {
    const Tensor bytes = bytes_.loaded();
    return unpacked({bytes.as<char>().data(), bytes.as<char>().size()}, dtype_, {count_});
  }

 private:
  Tensor bytes_;
  DType dtype_;
  std::int64_t count_;
};

Tensor kept_tensor(DType dtype, const Extents& extents, const FileContents& stored) {
  const auto offset = static_cast<std::int64_t>(stored.offset);
  if (bit_width(dtype) >= 8) return stored.kept->keep(dtype, extents, offset);
  const Tensor bytes = stored.kept->keep(DType::uint8, {std::ssize(stored.bytes)}, offset);
  return Tensor::deferred(dtype, extents,
                          std::make_shared<const Unpacking>(bytes, dtype, product(extents)));
}

}  // namespace

Tensor raw_tensor(DType dtype, const Extents& extents, const FileContents& stored) {
  const std::string_view bytes = stored.bytes;
  if (bytes.empty()) return {dtype, extents};
  if (stored.kept && bytes.size() >= kSmallestKeptTensor && dtype != DType::boolean) {
    return kept_tensor(dtype, extents, stored);
  }
  if (bit_width(dtype) < 8) return unpacked(bytes, dtype, extents);
  Tensor tensor(dtype, extents);
  std::memcpy(tensor.data(), bytes.data(), bytes.size());
  stored.release(bytes);
  if (dtype == DType::boolean) {
    for (std::uint8_t& byte : tensor.as<std::uint8_t>()) byte = byte != 0;
  }
  return tensor;
}

}  // namespace nnc::importer
