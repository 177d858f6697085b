// A CPython extension with one bug per function. Fingerprints hash the function names and line numbers.
#include <Python.h>

#include <array>
#include <cstdlib>

namespace extension::implementation_details {

struct Container {
  PyObject_HEAD PyObject* item;
};

int initialize_container(PyObject* self, PyObject* arguments, PyObject* /*keywords*/) {
  reinterpret_cast<Container*>(self)->item = Py_NewRef(PyTuple_GetItem(arguments, 0));
  return 0;
}

int visit_item_twice(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(reinterpret_cast<Container*>(self)->item);
  Py_VISIT(reinterpret_cast<Container*>(self)->item);
  return 0;
}

int clear_container(PyObject* self) {
  Py_CLEAR(reinterpret_cast<Container*>(self)->item);
  return 0;
}

PyTypeObject container_type{.ob_base = {PyObject_HEAD_INIT(nullptr) 0},
                            .tp_name = "extension.Container",
                            .tp_basicsize = sizeof(Container),
                            .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
                            .tp_traverse = visit_item_twice,
                            .tp_clear = clear_container,
                            .tp_init = initialize_container,
                            .tp_new = PyType_GenericNew};

PyObject* return_borrowed(PyObject* /*module*/, PyObject* value) { return value; }

PyObject* release_twice(PyObject* /*module*/, PyObject* factory) {
  PyObject* instance = PyObject_CallNoArgs(factory);
  Py_DECREF(instance);
  Py_DECREF(instance);
  Py_RETURN_NONE;
}

[[gnu::always_inline]] inline Py_ssize_t get_size_inline(PyObject* list) { return PyList_Size(list); }

// The qualified name exceeds 50 characters, so a missing-gil fingerprint hashes its abbreviation.
template <class Size>
PyObject* get_size_without_gil(PyObject* /*module*/, PyObject* list) {
  PyThreadState* thread_state = PyEval_SaveThread();
  const Size size = get_size_inline(list);
  PyEval_RestoreThread(thread_state);
  return PyLong_FromSsize_t(size);
}

void acquire_gil() { PyGILState_Release(PyGILState_Ensure()); }

PyObject* acquire_gil_at_exit(PyObject* /*module*/, PyObject* /*unused*/) {
  std::atexit(acquire_gil);
  Py_RETURN_NONE;
}

const volatile char* borrowed_bytes;

void read_borrowed_bytes() { std::_Exit(*borrowed_bytes); }

PyObject* read_bytes_at_exit(PyObject* /*module*/, PyObject* bytes) {
  borrowed_bytes = PyBytes_AsString(bytes);
  std::atexit(read_borrowed_bytes);
  Py_RETURN_NONE;
}

PyObject* free_block_twice(PyObject* /*module*/, PyObject* /*unused*/) {
  void* block = std::malloc(24);
  std::free(block);
  std::free(block);
  Py_RETURN_NONE;
}

PyObject* store_to_address(PyObject* /*module*/, PyObject* address) {
  *static_cast<int*>(PyLong_AsVoidPtr(address)) = 1;
  Py_RETURN_NONE;
}

auto methods = std::to_array<PyMethodDef>({{"return_borrowed", return_borrowed, METH_O},
                                           {"release_twice", release_twice, METH_O},
                                           {"get_size_without_gil", get_size_without_gil<long>, METH_O},
                                           {"acquire_gil_at_exit", acquire_gil_at_exit, METH_NOARGS},
                                           {"read_bytes_at_exit", read_bytes_at_exit, METH_O},
                                           {"free_block_twice", free_block_twice, METH_NOARGS},
                                           {"store_to_address", store_to_address, METH_O},
                                           {}});
PyModuleDef module_definition{PyModuleDef_HEAD_INIT, "extension", nullptr, -1, methods.data()};

}  // namespace extension::implementation_details

PyMODINIT_FUNC PyInit_extension() {  // NOLINT(readability-identifier-naming): CPython requires this name
  PyObject* module = PyModule_Create(&extension::implementation_details::module_definition);
  PyModule_AddType(module, &extension::implementation_details::container_type);
  return module;
}
