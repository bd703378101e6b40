// The extension module. Each family has its kernels in FAMILY.cu, declares its launchers in FAMILY.h,
// and is bound by one function here. Only this file sees Python.
#include <pybind11/stl.h>

#include "casters.h"
#include "elementwise.h"
#include "fft_conv.h"
#include "matrices.h"
#include "patches.h"
#include "probe.h"
#include "shortcuts.h"
#include "spherical.h"
#include "sums.h"
#include "window_gate.h"

namespace legacy_nn {
namespace {

void bind_window_gate(py::module_& module) {
  module.def("window_gate_forward", &window_gate_forward);
  module.def("window_gate_backward", &window_gate_backward);
}

void bind_elementwise(py::module_& module) {
  module.def("add_bias", &add_bias);
  module.def("elementwise", &elementwise);
}

// Scratch memory from PyTorch's allocator. That keeps freed memory for the same stream, so it may go on return.
struct Scratch {
  py::handle like;
  py::object tensor;

  Pointer operator()(int64_t count) { return (tensor = like.attr("new_empty")(count)).cast<Pointer>(); }
};

void bind_sums(py::module_& module) {
  module.def("sum_along", [](const Launch& on, py::handle a, Matrix b, int dim, Vector out, double scale, bool add) {
    sum_along(on, a.cast<Matrix>(), b, dim, out, scale, add ? Writing::adding : Writing::setting, Scratch{a});
  });
  module.def("wide_sums", [](const Launch& on, py::handle a, Matrix b, int dim, Vector out) {
    sum_along(on, a.cast<Matrix>(), b, dim, out, 1, Writing::widely, Scratch{a});
  });
  module.def("total", &total, py::call_guard<py::gil_scoped_release>());
}

void bind_shortcuts(py::module_& module) {
  py::class_<Shortcuts>(module, "Shortcuts", py::module_local())
      .def(py::init<py::object, py::object, py::object, py::object, py::object, py::dict>())
      .def("add_bias",
           [](const Shortcuts& self, py::handle output, py::handle bias) {
             const auto call = self.prepare(output, bias, 0, output);
             if (call) add_bias(call->on, call->matrix, call->vector);
             return bool(call);
           })
      .def("sum_along", [](const Shortcuts& self, py::handle a, int dim, py::handle out, double scale) {
        const auto call = self.prepare(a, out, 1 - dim, out);
        if (call) sum_along(call->on, call->matrix, {}, dim, call->vector, scale, Writing::setting, Scratch{a});
        return bool(call);
      });
}

void bind_matrices(py::module_& module) {
  module.def("argmax_columns", &argmax_columns);
  module.def("copy_across", &copy_across);
  module.def("softmax_columns", [](const Launch& on, Matrix out, py::handle x) {
    softmax_columns(on, out, x.cast<Matrix>(), Scratch{x});
  });
}

void bind_patches(py::module_& module) {
  module.def("im2col", &im2col);
  module.def("col2im", &col2im);
  module.def("max_pool", &max_pool);
  module.def("max_pool_backward",
             [](const Launch& on, Pointer out, py::handle images, Pointer grad, int64_t planes, Axis y, Axis x) {
               max_pool_backward(on, out, images.cast<Pointer>(), grad, planes, y, x, Scratch{images});
             });
}

void bind_probe(py::module_& module) { module.def("probe", &probe); }

void bind_spherical(py::module_& module) {
  module.def("prepare_spherical", &prepare_spherical);
  module.def("spherical_to_children", &spherical_to_children);
  module.def("spherical_to_parents", &spherical_to_parents);
  module.def("spherical_parameter_gradients", &spherical_parameter_gradients);
}

void bind_fft_conv(py::module_& module) {
  module.def("fft_sizes", &fft_sizes);
  module.def("fft_forward", &fft_forward);
  module.def("fft_inverse", &fft_inverse);
  module.def("fft_product_output", &fft_product_output);
  module.def("fft_product_imgs_grad", &fft_product_imgs_grad);
  module.def("fft_product_filters_grad", &fft_product_filters_grad);
}

}  // namespace

PYBIND11_MODULE(_cuda, module) {
  bind_window_gate(module);
  bind_elementwise(module);
  bind_sums(module);
  bind_shortcuts(module);
  bind_matrices(module);
  bind_patches(module);
  bind_probe(module);
  bind_spherical(module);
  bind_fft_conv(module);
}

}  // namespace legacy_nn
