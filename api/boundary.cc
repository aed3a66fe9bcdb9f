#include "api/boundary.h"

#include <algorithm>

#include "settings/settings.h"

namespace nnc::v1 {
namespace {

Error::Kind public_kind(nnc::Error::Kind kind) {
  switch (kind) {
    case nnc::Error::Kind::invalid:
    case nnc::Error::Kind::undecided: return Error::Kind::invalid;
    case nnc::Error::Kind::unsupported: return Error::Kind::unsupported;
    case nnc::Error::Kind::limit: return Error::Kind::limit;
    case nnc::Error::Kind::internal: break;
  }
  return Error::Kind::internal;
}

std::int64_t public_size(nnc::DType dtype) {
  return dtype == nnc::DType::string ? std::int64_t{sizeof(String)} : element_size(dtype);
}

Tensor copy_strings(const Tensor& borrowed) {
  std::vector<std::string> texts;
  for (const String& text : borrowed.as<String>()) {
    if (text.data == nullptr && text.size > 0) invalid("string {} is a null pointer", texts.size());
    texts.emplace_back(text);
  }
  return Tensor::from_strings(borrowed.extents(), texts);
}

}  // namespace

const char* version() noexcept { return NNC_VERSION; }

Error::Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
Error::~Error() = default;

DType to_public(nnc::DType dtype) {
#define NNC_SAME_NAME(name, ...) DType::name,
  constexpr DType kPublic[] = {NNC_DTYPES(NNC_SAME_NAME)};
#undef NNC_SAME_NAME
  return kPublic[static_cast<int>(dtype)];
}

nnc::DType to_internal(DType dtype) {
  switch (dtype) {
#define NNC_SAME_NAME(name, ...) \
  case DType::name: return nnc::DType::name;
    NNC_DTYPES(NNC_SAME_NAME)
#undef NNC_SAME_NAME
    case DType::undefined: break;
  }
  unsupported("nnc has no element type number {}", static_cast<int>(dtype));
}

std::size_t TensorView::byte_size() const {
  return guarded({}, [this] {
    if (std::ranges::any_of(shape, [](std::int64_t extent) { return extent < 0; })) {
      invalid("the shape {} has a negative dimension", to_string(shape));
    }
    return static_cast<std::size_t>(
        (Dim(product(shape)) * public_size(to_internal(dtype))).value());
  });
}

Tensor borrow(const TensorView& view) {
  Tensor tensor = Tensor::borrow(to_internal(view.dtype), view.shape, view.data);
  if (view.data == nullptr && tensor.size() > 0) invalid("its data is a null pointer");
  const std::int64_t alignment =
      std::min<std::int64_t>(public_size(tensor.dtype()), sizeof(double));
  if (reinterpret_cast<std::uintptr_t>(view.data) % alignment != 0) {
    invalid("its {} data must be aligned to {} bytes", tensor.dtype(), alignment);
  }
  return view.dtype == DType::string ? copy_strings(tensor) : tensor;
}

void view_tensor(const Tensor& tensor, TensorView& view, std::vector<String>& strings) {
  view.dtype = to_public(tensor.dtype());
  view.shape = tensor.extents();
  view.data = tensor.data();
  if (view.dtype != DType::string) return;
  strings.resize(tensor.size());
  for (std::int64_t i = 0; i < tensor.size(); ++i) strings[i] = tensor.string_at(i);
  view.data = strings.data();
}

void rethrow_as_public(const std::string& place) {
  const std::string prefix = place.empty() ? "" : place + ": ";
  try {
    throw;
  } catch (const Error& error) {
    throw Error(error.kind(), prefix + error.what());
  } catch (const nnc::Error& error) {
    throw Error(public_kind(error.kind()), prefix + error.what());
  } catch (const UsageError& error) {
    throw Error(Error::Kind::invalid, prefix + error.what());
  } catch (const std::bad_alloc&) {
    throw Error(Error::Kind::limit, prefix + "out of memory");
  } catch (const std::length_error&) {
    throw Error(Error::Kind::limit, prefix + "out of memory");
  } catch (const std::exception& exception) {
    throw Error(Error::Kind::internal, prefix + exception.what());
  }
}

}  // namespace nnc::v1
