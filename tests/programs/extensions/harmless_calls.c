// C API calls without the GIL or after shutdown: harmless ones, and similar ones that are bugs.
#include <Python.h>
#include <pthread.h>
#include <unistd.h>

static void* buffer;
static PyObject* bytes;
static PyObject* list;

static PyObject* read_immutable_without_gil(PyObject* module, PyObject* arguments) {
  Py_ssize_t size;
  PyObject* attributes = PyModule_GetDict(module);
  PyObject* key = PyUnicode_InternFromString("__name__");
  Py_BEGIN_ALLOW_THREADS;
  size = PyTuple_Size(arguments) + PyBytes_Size(PyTuple_GetItem(arguments, 0)) + PyCallable_Check(arguments);
  size += PyDict_Contains(attributes, key) && PyDict_GetItemWithError(attributes, key) != NULL;
  PyMem_Free(NULL);
#if PY_VERSION_HEX >= 0x030d0000
  Py_IncRef(Py_GetConstantBorrowed(Py_CONSTANT_NONE));
#endif
  Py_END_ALLOW_THREADS;
  Py_DECREF(key);
  return PyLong_FromSsize_t(size);
}

static PyObject* change_refcount_without_gil(PyObject* module, PyObject* object) {
  Py_BEGIN_ALLOW_THREADS;
  Py_IncRef(object);
  Py_END_ALLOW_THREADS;
  return object;
}

static void free_memory(void) {
  PyMem_Free(buffer);
  Py_DecRef(bytes);
}

// Harmless before 3.12.
static PyObject* free_memory_at_exit(PyObject* module, PyObject* unused) {
  buffer = PyMem_Malloc(64);
  bytes = PyBytes_FromString("contents");
  Py_AtExit(free_memory);
  Py_RETURN_NONE;
}

static void release_list(void) { Py_DecRef(list); }

static PyObject* release_container_at_exit(PyObject* module, PyObject* unused) {
  list = PyList_New(0);
  atexit(release_list);
  Py_RETURN_NONE;
}

static void* acquire_gil(void* unused) {
  PyGILState_Release(PyGILState_Ensure());
  return NULL;
}

static void start_late_thread(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, acquire_gil, NULL);
  usleep(100000);
}

// Harmless from 3.15.
static PyObject* start_thread_at_exit(PyObject* module, PyObject* unused) {
  atexit(start_late_thread);
  Py_RETURN_NONE;
}

static void free_buffer(void) { free(buffer); }
static void read_buffer(void) { printf("%d\n", *(char*)buffer); }

// The bug is in the order of the handlers, and has nothing to do with the interpreter.
static PyObject* read_freed_buffer_at_exit(PyObject* module, PyObject* unused) {
  buffer = calloc(1, 64);
  atexit(read_buffer);
  atexit(free_buffer);
  Py_RETURN_NONE;
}

#define METHOD(name, flags) {#name, name, flags}
static PyMethodDef methods[] = {METHOD(read_immutable_without_gil, METH_VARARGS),
                                METHOD(change_refcount_without_gil, METH_O),
                                METHOD(free_memory_at_exit, METH_NOARGS),
                                METHOD(release_container_at_exit, METH_NOARGS),
                                METHOD(read_freed_buffer_at_exit, METH_NOARGS),
                                METHOD(start_thread_at_exit, METH_NOARGS),
                                {NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "harmless_calls", NULL, -1, methods};

PyMODINIT_FUNC PyInit_harmless_calls(void) { return PyModule_Create(&definition); }
