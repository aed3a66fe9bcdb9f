// A verified .tflite file, and its tensors.
#pragma once

#include <map>
#include <string>

#include "core/ops/stored.h"
#include "core/options.h"
#include "importers/tflite/schema_generated.h"

namespace nnc::tflite {

template <class T>
std::size_t count(const flatbuffers::Vector<T>* list) {
  return list ? list->size() : 0;
}

template <class T>
const T& entry(const flatbuffers::Vector<flatbuffers::Offset<T>>* list, std::int64_t index,
               std::string_view what) {
  if (index < 0 || index >= static_cast<std::int64_t>(count(list))) {
    invalid("there is no {} {}; the file has {}", what, index, count(list));
  }
  return *list->Get(index);
}

template <class T>
Extents integers(const flatbuffers::Vector<T>* list) {
  return list ? Extents(list->begin(), list->end()) : Extents();
}

// Integers of fewer than 8 bits are held in bytes, and a complex number is a last axis of 2.
DType element_type(schema::TensorType type);
inline bool is_complex(const schema::Tensor& tensor) {
  return tensor.type() == schema::TensorType::COMPLEX64;
}
Type declared_type(const schema::Tensor& tensor);

ops::Scales scales_of(const schema::Tensor& tensor);

class File {
 public:
  File(std::string_view bytes, const Limits& limits);

  const schema::Model& model() const { return *schema::GetModel(bytes_.data()); }
  std::string_view buffer(std::int64_t index) const;
  std::optional<Tensor> constant(const schema::Tensor& tensor);

  // The operator's options if they are of this type, and else an empty table. It is an error if
  // they set anything but these `fields`.
  const void* options(const schema::Operator& op, schema::BuiltinOptions type,
                      const flatbuffers::TypeTable* fields);

  // Tables may share their parts, so a small file can stand for a huge one. These count the bytes
  // that are read out of it.
  void charge(std::size_t bytes);
  std::string charged(std::string text);
  std::string text(const flatbuffers::String* string) {
    return charged(string ? string->str() : "");
  }
  Extents list(const flatbuffers::Vector<int>* numbers);

 private:
  flatbuffers::Verifier verifier() const;
  Tensor stored_elements(const schema::Tensor& tensor);

  Tensor bytes_;
  Limits limits_;
  std::size_t charged_ = 0;
  std::map<std::pair<const char*, schema::TensorType>, Tensor> elements_;
};

}  // namespace nnc::tflite
