#include "api/python/arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <string>

namespace nnc::python {
namespace {

struct TypeRow {
  DType dtype;
  const char* onnx_name;
  int storage;                      // the NumPy type that holds an element as nnc does, if any
  const char* extension = nullptr;  // its name in the ml_dtypes package, if NumPy lacks it
};

constexpr TypeRow kTypes[] = {
    {DType::float32, "float", NPY_FLOAT32},
    {DType::int64, "int64", NPY_INT64},
    {DType::int32, "int32", NPY_INT32},
    {DType::float64, "double", NPY_FLOAT64},
    {DType::boolean, "bool", NPY_BOOL},
    {DType::int8, "int8", NPY_INT8},
    {DType::int16, "int16", NPY_INT16},
    {DType::uint8, "uint8", NPY_UINT8},
    {DType::uint16, "uint16", NPY_UINT16},
    {DType::uint32, "uint32", NPY_UINT32},
    {DType::uint64, "uint64", NPY_UINT64},
    {DType::float16, "float16", NPY_FLOAT16},
    {DType::string, "string", NPY_OBJECT},
    {DType::bfloat16, "bfloat16", NPY_NOTYPE, "bfloat16"},
    {DType::float8e4m3fn, "float8e4m3fn", NPY_NOTYPE, "float8_e4m3fn"},
    {DType::float8e4m3fnuz, "float8e4m3fnuz", NPY_NOTYPE, "float8_e4m3fnuz"},
    {DType::float8e5m2, "float8e5m2", NPY_NOTYPE, "float8_e5m2"},
    {DType::float8e5m2fnuz, "float8e5m2fnuz", NPY_NOTYPE, "float8_e5m2fnuz"},
    {DType::float8e8m0, "float8e8m0", NPY_NOTYPE, "float8_e8m0fnu"},
    {DType::float4e2m1, "float4e2m1", NPY_NOTYPE, "float4_e2m1fn"},
    {DType::int4, "int4", NPY_INT8, "int4"},
    {DType::uint4, "uint4", NPY_UINT8, "uint4"},
    {DType::int2, "int2", NPY_INT8, "int2"},
    {DType::uint2, "uint2", NPY_UINT8, "uint2"},
};

const TypeRow* find_row(DType dtype) {
  const TypeRow* row = std::ranges::find(kTypes, dtype, &TypeRow::dtype);
  return row == std::end(kTypes) ? nullptr : row;
}

PyArrayObject* as_array(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

[[noreturn]] void refuse(std::string_view input, const std::string& reason) {
  const nb::str name = nb::repr(nb::str(input.data(), input.size()));
  throw Error(Error::Kind::invalid, std::string("input ") + name.c_str() + ": " + reason);
}

// Each of these gives a new reference, which NumPy's functions take over.
PyArray_Descr* visible_type(const TypeRow& row) {
  if (row.extension == nullptr) return PyArray_DescrFromType(row.storage);
  const nb::object type = nb::module_::import_("ml_dtypes").attr(row.extension);
  PyArray_Descr* descr = nullptr;
  if (PyArray_DescrConverter(type.ptr(), &descr) == NPY_FAIL) throw nb::python_error();
  return descr;
}

PyArray_Descr* stored_type(const TypeRow& row) {
  return row.storage == NPY_NOTYPE ? visible_type(row) : PyArray_DescrFromType(row.storage);
}

const TypeRow& row_of_array(nb::handle array, std::string_view input) {
  int number = PyArray_TYPE(as_array(array));
  if (number == NPY_LONGLONG) number = NPY_INT64;
  if (number == NPY_ULONGLONG) number = NPY_UINT64;
  const TypeRow* row = std::ranges::find(kTypes, number, &TypeRow::storage);
  if (row != std::end(kTypes) && number != NPY_OBJECT) return *row;

  const nb::handle type(reinterpret_cast<PyObject*>(PyArray_DESCR(as_array(array))));
  const std::string name = nb::str(type).c_str();
  for (const TypeRow& candidate : kTypes) {
    if (candidate.extension != nullptr && name == candidate.extension) return candidate;
  }
  refuse(input, "expected an array of numbers, but found one of " + name);
}

nb::object make_array(nb::handle value, std::string_view input, DType dtype) {
  if (value.is_none()) refuse(input, "expected an array, but found None");
  // Only plain Python numbers take the model's type. Whatever has a type of its own keeps it.
  const TypeRow* row = nb::hasattr(value, "dtype") ? nullptr : find_row(dtype);
  PyArray_Descr* type = row != nullptr ? visible_type(*row) : nullptr;
  try {
    return checked(PyArray_FromAny(value.ptr(), type, 0, 0, 0, nullptr));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    refuse(input, nb::str(error.value()).c_str());
  }
}

// Bytes that are not UTF-8 pass through a str and back unchanged.
constexpr const char* kOtherBytes = "surrogateescape";

bool holds_strings(nb::handle array, DType expected) {
  const char kind = PyArray_DESCR(as_array(array))->kind;
  return kind == 'U' || kind == 'S' || kind == 'T' || (kind == 'O' && expected == DType::string);
}

std::span<PyObject*> objects_of(nb::handle array) {
  return {static_cast<PyObject**>(PyArray_DATA(as_array(array))),
          static_cast<std::size_t>(PyArray_SIZE(as_array(array)))};
}

// Any other object counts as its str(), as it does in ONNX Runtime: pandas marks a gap with NaN.
nb::object view_strings(nb::handle array, std::string_view input, TensorView& view) {
  const nb::object copy = checked(PyArray_FromArray(
      as_array(array), PyArray_DescrFromType(NPY_OBJECT), NPY_ARRAY_CARRAY | NPY_ARRAY_ENSURECOPY));
  std::vector<String> strings;
  nb::list kept;
  for (const nb::handle element : objects_of(copy)) {
    if (PyList_Check(element.ptr()) || PyTuple_Check(element.ptr()) || is_array(element)) {
      refuse(input, "its lists are ragged");
    }
    const nb::object bytes =
        PyBytes_Check(element.ptr())
            ? nb::borrow(element)
            : checked(PyUnicode_AsEncodedString(nb::str(element).ptr(), "utf-8", kOtherBytes));
    kept.append(bytes);
    strings.emplace_back(
        std::string_view(PyBytes_AsString(bytes.ptr()), PyBytes_Size(bytes.ptr())));
  }
  const nb::bytes elements(strings.data(), strings.size() * sizeof(String));
  kept.append(elements);
  const npy_intp* shape = PyArray_DIMS(as_array(copy));
  view = {DType::string, {shape, shape + PyArray_NDIM(as_array(copy))}, elements.data()};
  return kept;
}

}  // namespace

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
}

bool is_array(nb::handle value) { return PyArray_Check(value.ptr()); }

nb::object view_array(nb::handle value, std::string_view input, DType dtype, TensorView& view) {
  nb::object array = is_array(value) ? nb::borrow(value) : make_array(value, input, dtype);
  if (holds_strings(array, dtype)) return view_strings(array, input, view);
  const TypeRow& row = row_of_array(array, input);
  if (!PyArray_ISCARRAY_RO(as_array(array)) || row.extension != nullptr) {
    const int flags = NPY_ARRAY_CARRAY_RO | NPY_ARRAY_FORCECAST;
    array = checked(PyArray_FromArray(as_array(array), stored_type(row), flags));
  }
  const npy_intp* shape = PyArray_DIMS(as_array(array));
  view.dtype = row.dtype;
  view.shape.assign(shape, shape + PyArray_NDIM(as_array(array)));
  view.data = PyArray_DATA(as_array(array));
  return array;
}

nb::object to_array(const TensorView& view) {
  const TypeRow& row = *find_row(view.dtype);
  nb::object array = checked(PyArray_NewFromDescr(&PyArray_Type, stored_type(row),
                                                  static_cast<int>(view.shape.size()),
                                                  view.shape.data(), nullptr, nullptr, 0, nullptr));
  if (view.dtype == DType::string) {
    for (const auto* text = static_cast<const String*>(view.data);
         PyObject * &element : objects_of(array)) {
      const auto size = static_cast<Py_ssize_t>(text->size);
      element = checked(PyUnicode_DecodeUTF8(text++->data, size, kOtherBytes)).release().ptr();
    }
  } else if (const npy_intp size = PyArray_NBYTES(as_array(array)); size > 0) {
    std::memcpy(PyArray_DATA(as_array(array)), view.data, size);
  }
  if (row.extension == nullptr || row.storage == NPY_NOTYPE) return array;
  return checked(PyArray_FromArray(as_array(array), visible_type(row), NPY_ARRAY_FORCECAST));
}

nb::object to_maps(const TensorView& keys, const TensorView& rows) {
  const nb::object names = to_array(keys).attr("tolist")();
  const auto* value = static_cast<const float*>(rows.data);
  nb::list maps;
  for (std::int64_t row = 0; row < rows.shape[0]; ++row) {
    const nb::dict map;
    for (const nb::handle name : names) map[name] = *value++;
    maps.append(map);
  }
  return maps;
}

const char* onnx_name(DType dtype) {
  const TypeRow* row = find_row(dtype);
  return row != nullptr ? row->onnx_name : "undefined";
}

}  // namespace nnc::python
