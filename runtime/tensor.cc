#include "runtime/tensor.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <mutex>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "runtime/poison.h"
#include "runtime/tensor_source.h"

namespace nnc {

struct Tensor::Storage {
  std::shared_ptr<const void> owner;
  std::mutex digest_mutex;
  std::optional<Digest> digest;
  std::shared_ptr<const TensorSource> source;
  std::mutex mutex;
  std::optional<Tensor> kept;  // what the source gave, once its data were asked for
  std::int64_t readings = 0;
};

namespace {

constexpr std::size_t kHugePage = 2 << 20;
// A deferred tensor that is read this often, as by the rows of an unrolled loop, stays in memory.
constexpr std::int64_t kMostReadings = 16;

std::uint64_t new_identity() {
  static std::atomic<std::uint64_t> count = 0;
  return ++count;
}

std::int64_t element_count(const Extents& extents) {
  if (std::ranges::any_of(extents, [](std::int64_t extent) { return extent < 0; })) {
    invalid("the shape {} has a negative dimension", to_string(extents));
  }
  return product(extents);
}

// Asking for many pages at once takes a third less time than a fault for each.
void* allocate_zeros(std::size_t size) {
#ifdef MADV_POPULATE_WRITE
  constexpr std::size_t kFewestPopulated = 32 << 10;
  if (size >= kFewestPopulated && size < kHugePage) {
    auto* memory = static_cast<std::byte*>(std::malloc(size));
    if (!memory) return nullptr;
    const std::size_t lead = reinterpret_cast<std::uintptr_t>(memory) % getpagesize();
    madvise(memory - lead, lead + size, MADV_POPULATE_WRITE);
    return std::memset(memory, 0, size);
  }
#endif
  return std::calloc(size, 1);
}

// Zeroed and aligned memory, or null.
std::shared_ptr<void> allocate_small(std::size_t size) {
  std::size_t space = size + kAlignment;
  void* memory = allocate_zeros(space);
  if (!memory) return nullptr;
  const std::shared_ptr<void> owner(memory, std::free);
  std::align(kAlignment, size, memory, space);
  poison(static_cast<std::byte*>(memory) + size, space - size);
  return {owner, memory};
}

// The same, in huge pages where the system has them. They take far fewer faults to fill, and far
// fewer address translations to read.
std::shared_ptr<void> allocate_large(std::size_t size) {
  const std::size_t mapped = size + kHugePage;
  void* memory = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  const std::shared_ptr<void> owner(memory, [mapped](void* start) { munmap(start, mapped); });
  std::size_t space = mapped;
  std::align(kHugePage, size, memory, space);
  madvise(memory, size, MADV_HUGEPAGE);
  return {owner, memory};
}

}  // namespace

Tensor::Tensor(DType dtype, Extents extents) {
  const auto size =
      static_cast<std::size_t>((Dim(element_count(extents)) * element_size(dtype)).value());
  const std::shared_ptr<void> memory =
      size < kHugePage || kPoisonsMemory ? allocate_small(size) : allocate_large(size);
  if (!memory) {
    over_limit("there is not enough memory for a {}{} tensor", dtype, to_string(extents));
  }
  *this = borrow(dtype, std::move(extents), memory.get(), memory);
}

Tensor Tensor::borrow(DType dtype, Extents extents, const void* data,
                      std::shared_ptr<const void> owner) {
  Tensor tensor;
  tensor.dtype_ = dtype;
  tensor.size_ = element_count(extents);
  tensor.extents_ = std::move(extents);
  tensor.data_ = static_cast<std::byte*>(const_cast<void*>(data));
  tensor.identity_ = new_identity();
  tensor.storage_ = std::make_shared<Storage>();
  tensor.storage_->owner = std::move(owner);
  return tensor;
}

Tensor Tensor::deferred(DType dtype, Extents extents, std::shared_ptr<const TensorSource> source) {
  Tensor tensor = borrow(dtype, std::move(extents), nullptr);
  tensor.storage_->source = std::move(source);
  return tensor;
}

const TensorSource* Tensor::source() const { return storage_ ? storage_->source.get() : nullptr; }

std::byte* Tensor::kept_data() const {
  if (!source()) return nullptr;
  const std::scoped_lock lock(storage_->mutex);
  if (!storage_->kept) storage_->kept = source()->read();
  return storage_->kept->data_;
}

Tensor Tensor::loaded() const {
  if (!source()) return *this;
  const std::scoped_lock lock(storage_->mutex);
  if (++storage_->readings == kMostReadings && !storage_->kept) storage_->kept = source()->read();
  const auto elements =
      std::make_shared<Tensor>(storage_->kept ? *storage_->kept : source()->read());
  Tensor tensor = borrow(dtype_, extents_, elements->data(), elements);
  tensor.identity_ = identity_;
  return tensor;
}

Tensor Tensor::reshaped(Extents extents) const {
  if (element_count(extents) != size_) {
    invalid("{} cannot take the shape {}", to_string(*this), to_string(extents));
  }
  Tensor tensor = *this;
  tensor.extents_ = std::move(extents);
  return tensor;
}

void Tensor::resize_within(const Extents& extents) {
  size_ = element_count(extents);
  extents_ = extents;
}

Tensor Tensor::clone() const {
  Tensor copy(dtype_, extents_);
  std::copy_n(loaded().data_, byte_size(), copy.data_);
  copy.strings_ = strings_;
  return copy;
}

Tensor Tensor::twin() const {
  Tensor tensor = *this;
  tensor.identity_ = new_identity();
  return tensor;
}

Digest digest_of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.low64, hash.high64};
}

Digest Tensor::digest() const {
  if (size_ == 0) return {};
  const std::scoped_lock lock(storage_->digest_mutex);
  if (!storage_->digest) {
    const Tensor elements = loaded();
    const auto size = static_cast<std::size_t>(byte_size());
    storage_->digest = digest_of({reinterpret_cast<const char*>(elements.data_), size});
  }
  return *storage_->digest;
}

Digest Tensor::key() const { return source() ? source()->key() : digest(); }

bool same_contents(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.extents() != b.extents()) return false;
  if (a.dtype() == DType::string) return a.to_strings() == b.to_strings();
  return a.size() == 0 || std::memcmp(a.loaded().data(), b.loaded().data(), a.byte_size()) == 0;
}

std::string to_string(const Tensor& tensor) {
  return to_string(tensor.dtype()) + to_string(tensor.extents());
}

Data Data::sequence(std::vector<Tensor> elements) {
  Data data;
  data.structure = Structure::sequence;
  data.tensors = std::move(elements);
  return data;
}

const Tensor& Data::tensor() const {
  if (structure != Structure::tensor) {
    invalid("expected a tensor, but found {}",
            structure == Structure::sequence ? "a sequence" : "an empty optional");
  }
  return tensors.front();
}

}  // namespace nnc
