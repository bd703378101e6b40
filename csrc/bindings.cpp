// The extension module. Each family has its kernels in FAMILY.cu, declares its launchers in FAMILY.h,
// and is bound by one function here. Only this file sees Python.
#include "casters.h"
#include "probe.h"

namespace legacy_nn {
namespace {

void bind_probe(py::module_& module) { module.def("probe", &probe); }

}  // namespace

PYBIND11_MODULE(_cuda, module) {
  bind_probe(module);
}

}  // namespace legacy_nn
