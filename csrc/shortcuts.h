// On a small matrix, the bias operations' checks in Python take longer than PyTorch's whole call. These entry points
// recognise the ordinary case faster and launch it. They decline anything else, for Python to explain or to handle.
#pragma once

#include <optional>

#include "casters.h"

namespace legacy_nn {

struct Shortcuts {
  // From legacy_nn/kernels/extension.py.
  py::object tensor_type, runs_on, current_stream, is_tracing, increment_version;
  py::dict dtypes;

  struct Call {
    Launch on;
    Matrix matrix;
    Vector vector;
  };

  // `vector` has a value for each row (dim 0) or column (dim 1) of `matrix`, and `written` is one of the two.
  std::optional<Call> prepare(py::handle matrix, py::handle vector, int dim, py::handle written) const {
    if (!is_plain(matrix) || !is_plain(vector)) return {};
    if (owned(PyObject_CallNoArgs(is_tracing.ptr())).ptr() != Py_False) return {};
    const py::object dtype = get(matrix, names().dtype), device = device_of(matrix);
    PyObject* const code = PyDict_GetItem(dtypes.ptr(), dtype.ptr());
    if (!code || !get(vector, names().dtype).is(dtype) || !device_of(vector).equal(device)) return {};
    if (call(runs_on, device).ptr() != Py_True) return {};

    py::detail::make_caster<Matrix> as_matrix;
    py::detail::make_caster<Vector> as_vector;
    if (!as_matrix.load(matrix, false) || !as_vector.load(vector, false)) return {};
    const Matrix& m = as_matrix;
    const Vector& v = as_vector;
    if (v.size[0] != m.size[dim] || !m.size[0] || !m.size[1] || !m.stride[0] || !m.stride[1] || !v.stride[0]) return {};

    const Launch on{int(PyLong_AsLong(device.ptr())),
                    static_cast<cudaStream_t>(PyLong_AsVoidPtr(call(current_stream, device).ptr())),
                    Dtype(PyLong_AsLong(code))};
    if (m.as<char>() < end_of(v, on.dtype) && v.as<char>() < end_of(m, on.dtype)) return {};
    call(increment_version, py::make_tuple(written));
    return Call{on, m, v};
  }

 private:
  struct Names {
    PyObject* is_cuda = PyUnicode_InternFromString("is_cuda");
    PyObject* requires_grad = PyUnicode_InternFromString("requires_grad");
    PyObject* dtype = PyUnicode_InternFromString("dtype");
    PyObject* get_device = PyUnicode_InternFromString("get_device");
  };
  static const Names& names() {
    static const Names interned;
    return interned;
  }

  static py::object get(py::handle tensor, PyObject* name) { return owned(PyObject_GetAttr(tensor.ptr(), name)); }
  static py::object call(py::handle function, py::handle argument) {
    return owned(PyObject_CallOneArg(function.ptr(), argument.ptr()));
  }
  static py::object device_of(py::handle tensor) {
    return owned(PyObject_CallMethodNoArgs(tensor.ptr(), names().get_device));
  }

  bool is_plain(py::handle tensor) const {
    return py::type::handle_of(tensor).is(tensor_type) && get(tensor, names().is_cuda).ptr() == Py_True &&
           get(tensor, names().requires_grad).ptr() == Py_False;
  }

  template <int Rank>
  static const char* end_of(const View<Rank>& view, Dtype dtype) {
    int64_t last = 0;
    for (int d = 0; d < Rank; ++d) last += (view.size[d] - 1) * view.stride[d];
    return view.template as<char>() + (last + 1) * element_size(dtype);
  }
};

}  // namespace legacy_nn
