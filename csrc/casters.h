// Conversions from Python. A tensor is read through its Python methods, so that nothing here depends on libtorch.
#pragma once

#include <pybind11/pybind11.h>

#include "arguments.h"
#include "patches.h"

namespace legacy_nn {

namespace py = pybind11;

inline py::object owned(PyObject* result) {
  if (!result) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

inline void* address_of(py::handle tensor) {
  static PyObject* const data_ptr = PyUnicode_InternFromString("data_ptr");
  return PyLong_AsVoidPtr(owned(PyObject_CallMethodNoArgs(tensor.ptr(), data_ptr)).ptr());
}

template <int Count>
bool unpack(py::handle tuple, int64_t (&numbers)[Count]) {
  if (!PyTuple_Check(tuple.ptr()) || PyTuple_GET_SIZE(tuple.ptr()) != Count) return false;
  for (int i = 0; i < Count; ++i) numbers[i] = PyLong_AsLongLong(PyTuple_GET_ITEM(tuple.ptr(), i));
  if (PyErr_Occurred()) throw py::error_already_set();
  return true;
}

}  // namespace legacy_nn

namespace pybind11::detail {

template <>
struct type_caster<legacy_nn::Launch> {
  PYBIND11_TYPE_CASTER(legacy_nn::Launch, const_name("tuple[int, int, int]"));

  bool load(handle launch, bool) {
    int64_t fields[3];
    if (!legacy_nn::unpack(launch, fields)) return false;
    value = {int(fields[0]), reinterpret_cast<cudaStream_t>(fields[1]), legacy_nn::Dtype(fields[2])};
    return true;
  }
};

template <>
struct type_caster<legacy_nn::Pointer> {
  PYBIND11_TYPE_CASTER(legacy_nn::Pointer, const_name("Tensor | None"));

  bool load(handle tensor, bool) {
    value.address = tensor.is_none() ? nullptr : legacy_nn::address_of(tensor);
    return true;
  }
};

template <int Rank>
struct type_caster<legacy_nn::View<Rank>> {
  PYBIND11_TYPE_CASTER(legacy_nn::View<Rank>, const_name("Tensor | None"));

  bool load(handle tensor, bool) {
    using namespace legacy_nn;
    static PyObject* const shape = PyUnicode_InternFromString("shape");
    static PyObject* const stride = PyUnicode_InternFromString("stride");
    value = {};
    if (tensor.is_none()) return true;
    value.address = address_of(tensor);
    const object sizes = owned(PyObject_GetAttr(tensor.ptr(), shape));
    const object strides = owned(PyObject_CallMethodNoArgs(tensor.ptr(), stride));
    if (unpack(sizes, value.size)) return unpack(strides, value.stride);

    // A matrix of one row or one column is a Vector too, which saves Python from making a view.
    Matrix m;
    if (Rank != 1 || !unpack(sizes, m.size) || !unpack(strides, m.stride)) return false;
    const int along = m.size[0] == 1;
    value.size[0] = m.size[along], value.stride[0] = m.stride[along];
    return m.size[1 - along] == 1;
  }
};

template <>
struct type_caster<legacy_nn::Axis> {
  PYBIND11_TYPE_CASTER(legacy_nn::Axis, const_name("Axis"));

  bool load(handle axis, bool) {
    int64_t fields[5];
    if (!legacy_nn::unpack(axis, fields)) return false;
    value = {int(fields[0]), int(fields[1]), int(fields[2]), int(fields[3]), int(fields[4])};
    return true;
  }
};

}  // namespace pybind11::detail
