// A dense, row-major array. Copies share their elements.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/dim.h"
#include "runtime/dtype.h"
#include "runtime/string_table.h"

namespace nnc {

inline constexpr std::int64_t kAlignment = 64;

using Digest = std::array<std::uint64_t, 2>;
Digest digest_of(std::string_view bytes);

class TensorSource;

class Tensor {
 public:
  Tensor() = default;
  // Zeros or empty strings, aligned to kAlignment.
  Tensor(DType dtype, Extents extents);
  // Uses `data` in place. It must outlive the tensor, unless `owner` keeps it alive.
  static Tensor borrow(DType dtype, Extents extents, const void* data,
                       std::shared_ptr<const void> owner = nullptr);
  // Takes no memory until it is read. Asking for its data keeps them for as long as it lives, and
  // `loaded` does not.
  static Tensor deferred(DType dtype, Extents extents, std::shared_ptr<const TensorSource> source);
  // Converts each value to `dtype`. Only zero is a string: the empty one.
  static Tensor from_doubles(DType dtype, Extents extents, std::span<const double> values);
  static Tensor from_integers(DType dtype, Extents extents, std::span<const std::int64_t> values);
  static Tensor scalar(DType dtype, double value) { return from_doubles(dtype, {}, {&value, 1}); }
  static Tensor from_strings(Extents extents, const std::vector<std::string>& values);

  DType dtype() const { return dtype_; }
  const Extents& extents() const { return extents_; }
  std::int64_t size() const { return size_; }
  std::int64_t byte_size() const { return size_ * element_size(dtype_); }
  std::byte* data() { return data_ ? data_ : kept_data(); }
  const std::byte* data() const { return data_ ? data_ : kept_data(); }
  const TensorSource* source() const;  // null unless it is deferred
  Tensor loaded() const;               // the same elements, in memory

  template <class T>
  std::span<T> as() {
    return {reinterpret_cast<T*>(data()), static_cast<std::size_t>(size_)};
  }
  template <class T>
  std::span<const T> as() const {
    return {reinterpret_cast<const T*>(data()), static_cast<std::size_t>(size_)};
  }
  // The elements, whatever kind of number they are.
  std::vector<double> to_doubles() const;
  Extents to_integers() const;

  // Strings are numbers in a table, which copies share. Without a table, all of them are empty.
  std::string_view string_at(std::int64_t position) const;
  std::vector<std::string> to_strings() const;
  const std::shared_ptr<const StringTable>& strings() const { return strings_; }
  void set_strings(std::shared_ptr<const StringTable> table) { strings_ = std::move(table); }
  // Gives their numbers in another table.
  void intern_in(StringTable& table, std::span<StringCode> codes) const;

  Tensor reshaped(Extents extents) const;
  // Makes this tensor the first elements of its memory, which must hold them. Allocates nothing
  // while the rank stays.
  void resize_within(const Extents& extents);
  Tensor clone() const;
  bool is_shared() const { return storage_.use_count() > 1; }
  // A hash of the bytes. It is remembered, so ask only about tensors that no longer change.
  Digest digest() const;
  // Equal only for equal bytes, as a digest is, but it reads no deferred tensor.
  Digest key() const;
  // What tells it from a tensor that merely has the same bytes. Copies and reshapings keep it.
  std::uint64_t identity() const { return identity_; }
  Tensor twin() const;  // shares the elements, but not the identity

 private:
  struct Storage;

  std::byte* kept_data() const;

  DType dtype_ = DType::float32;
  Extents extents_{0};
  std::int64_t size_ = 0;
  std::byte* data_ = nullptr;
  std::uint64_t identity_ = 0;
  std::shared_ptr<Storage> storage_;
  std::shared_ptr<const StringTable> strings_;
};

bool same_contents(const Tensor& a, const Tensor& b);
std::string to_string(const Tensor& tensor);  // "float32[1, 576]"

// What a model's input or output holds. An optional is its content, or `none`.
enum class Structure { tensor, sequence, none };

struct Data {
  Data() = default;
  Data(Tensor tensor) : structure(Structure::tensor), tensors{std::move(tensor)} {}
  static Data sequence(std::vector<Tensor> elements);

  const Tensor& tensor() const;  // an error unless it is one

  Structure structure = Structure::none;
  std::vector<Tensor> tensors;
};

}  // namespace nnc
