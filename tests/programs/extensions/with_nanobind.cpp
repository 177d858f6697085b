#include <nanobind/nanobind.h>

namespace nb = nanobind;

NB_MODULE(binding, module) {
#ifdef FIXED
  module.def("length", [](nb::handle items) { return nb::len(items); });
  module.def("first", [](nb::handle items) { return nb::borrow(PyList_GetItem(items.ptr(), 0)); });
#else
  module.def(
      "length", [](nb::handle items) { return nb::len(items); }, nb::call_guard<nb::gil_scoped_release>());
  module.def("first", [](nb::handle items) { return nb::steal(PyList_GetItem(items.ptr(), 0)); });
#endif
}
