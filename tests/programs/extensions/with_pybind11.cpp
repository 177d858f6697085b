#include <pybind11/pybind11.h>

namespace py = pybind11;

PYBIND11_MODULE(binding, module) {
#ifdef FIXED
  module.def("length", [](const py::list& items) { return py::len(items); });
  module.def("first", [](const py::list& items) {
    return py::reinterpret_borrow<py::object>(PyList_GetItem(items.ptr(), 0));
  });
#else
  module.def(
      "length", [](const py::list& items) { return py::len(items); },
      py::call_guard<py::gil_scoped_release>());
  module.def("first", [](const py::list& items) {
    return py::reinterpret_steal<py::object>(PyList_GetItem(items.ptr(), 0));
  });
#endif
}
