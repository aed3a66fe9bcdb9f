// A tensor's elements as numbers of any type, which convert as Cast does, or as strings.
#include <algorithm>
#include <type_traits>

#include "kernels/narrow.h"
#include "runtime/tensor.h"

namespace nnc {
namespace {

using kernels::convert;

kernels::Narrow narrow_type(DType dtype) {
  return static_cast<kernels::Narrow>(static_cast<int>(dtype) - static_cast<int>(DType::float16));
}

// Calls `visit` with a value of the type that stores an element.
template <class Visit>
void with_storage_type(DType dtype, Visit visit) {
  switch (dtype) {
#define NNC_CASE(name, category, bits, Storage) \
  case DType::name: return visit(static_cast<Storage>(0));
    NNC_DTYPES(NNC_CASE)
#undef NNC_CASE
  }
}

template <class Number>
Tensor from_numbers(DType dtype, Extents extents, std::span<const Number> values) {
  Tensor tensor(dtype, std::move(extents));
  if (std::ssize(values) != tensor.size()) {
    invalid("expected {} values for {}, found {}", tensor.size(), to_string(tensor), values.size());
  }
  if (dtype == DType::string && std::ranges::count(values, 0) != tensor.size()) {
    invalid("expected numbers, found strings");
  }
  with_storage_type(dtype, [&]<class Storage>(Storage) {
    Storage* element = tensor.as<Storage>().data();
    for (Number value : values) {
      *element++ = is_native(dtype) || dtype == DType::string
                       ? convert<Storage>(value)
                       : static_cast<Storage>(
                             kernels::to_narrow(narrow_type(dtype), convert<double>(value)));
    }
  });
  return tensor;
}

template <class Number>
std::vector<Number> to_numbers(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::string) invalid("expected numbers, found {}", to_string(tensor));
  std::vector<Number> values(tensor.size());
  // A caller's boolean may be any byte.
  with_storage_type(dtype == DType::boolean ? DType::uint8 : dtype, [&]<class Storage>(Storage) {
    Number* value = values.data();
    for (Storage element : tensor.as<Storage>()) {
      *value++ = dtype == DType::boolean ? element != 0
                 : is_native(dtype)      ? convert<Number>(element)
                                         : convert<Number>(kernels::from_narrow(
                                               narrow_type(dtype), convert<unsigned>(element)));
    }
  });
  return values;
}

}  // namespace

Tensor Tensor::from_doubles(DType dtype, Extents extents, std::span<const double> values) {
  return from_numbers(dtype, std::move(extents), values);
}

Tensor Tensor::from_integers(DType dtype, Extents extents, std::span<const std::int64_t> values) {
  return from_numbers(dtype, std::move(extents), values);
}

std::vector<double> Tensor::to_doubles() const { return to_numbers<double>(loaded()); }

Extents Tensor::to_integers() const { return to_numbers<std::int64_t>(*this); }

Tensor Tensor::from_strings(Extents extents, const std::vector<std::string>& values) {
  if (std::ssize(values) != product(extents)) {
    invalid("expected {} values for string{}, found {}", product(extents), to_string(extents),
            values.size());
  }
  Tensor tensor(DType::string, std::move(extents));
  const auto table = std::make_shared<StringTable>();
  table->intern("");  // so that zeros pad these strings as they do numbers
  std::ranges::transform(values, tensor.as<StringCode>().begin(),
                         [&](const std::string& text) { return table->intern(text); });
  tensor.strings_ = table;
  return tensor;
}

std::string_view Tensor::string_at(std::int64_t position) const {
  if (dtype_ != DType::string) invalid("expected strings, found {}", to_string(*this));
  return strings_ ? strings_->at(as<StringCode>()[position]) : "";
}

std::vector<std::string> Tensor::to_strings() const {
  std::vector<std::string> values(size_);
  for (std::int64_t i = 0; i < size_; ++i) values[i] = string_at(i);
  return values;
}

void Tensor::intern_in(StringTable& table, std::span<StringCode> codes) const {
  for (std::int64_t i = 0; i < size_; ++i) codes[i] = table.intern(string_at(i));
}

}  // namespace nnc
