// Lifetime bugs in an extension that uses the C API directly. -DFIXED builds the fixed variant of each.
#include <Python.h>
#include <pthread.h>
#include <unistd.h>

#ifdef FIXED
#define BUG 0
#else
#define BUG 1
#endif

typedef struct {
  PyObject_HEAD PyObject* item;
  PyObject* borrowed;
} Box;

static int box_init(Box* self, PyObject* arguments, PyObject* keywords) {
  if (!PyArg_ParseTuple(arguments, "O|O", &self->item, &self->borrowed)) return -1;
  Py_INCREF(self->item);
  return 0;
}

static int box_clear(Box* self) {
  Py_CLEAR(self->item);
  return 0;
}

static void box_dealloc(Box* self) {
  PyObject_GC_UnTrack(self);
  box_clear(self);
  Py_TYPE(self)->tp_free(self);
}

static int traverse_correctly(Box* self, visitproc visit, void* arg) {
  Py_VISIT(self->item);
  return 0;
}

static int traverse_twice(Box* self, visitproc visit, void* arg) {
  Py_VISIT(self->item);
  if (BUG) Py_VISIT(self->item);
  return 0;
}

static int traverse_borrowed(Box* self, visitproc visit, void* arg) {
  if (BUG) Py_VISIT(self->borrowed);
  Py_VISIT(self->item);
  return 0;
}

// One reference, shared with a native registry that the collector cannot see.
static PyObject* registry;

static int shared_traverse(Box* self, visitproc visit, void* arg) {
  if (BUG || registry != self->item) Py_VISIT(self->item);
  return 0;
}

static int shared_clear(Box* self) {
  self->item = NULL;
  return 0;
}

static void shared_dealloc(Box* self) {
  shared_clear(self);
  box_dealloc(self);
}

// Incorrect but common: the object is still tracked by the collector while its members are released.
static void late_untrack_dealloc(Box* self) {
  box_clear(self);
  box_dealloc(self);
}

#define BOX_TYPE(name, traverse, clear, dealloc)                              \
  {PyVarObject_HEAD_INIT(NULL, 0).tp_name = "c_api." name,                    \
   .tp_basicsize = sizeof(Box),                                               \
   .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_BASETYPE, \
   .tp_new = PyType_GenericNew,                                               \
   .tp_init = (initproc)box_init,                                             \
   .tp_traverse = (traverseproc)traverse,                                     \
   .tp_clear = (inquiry)clear,                                                \
   .tp_dealloc = (destructor)dealloc}

static PyTypeObject types[] = {BOX_TYPE("Correct", traverse_correctly, box_clear, box_dealloc),
                               BOX_TYPE("LateUntrack", traverse_correctly, box_clear, late_untrack_dealloc),
                               BOX_TYPE("DoubleVisit", traverse_twice, box_clear, box_dealloc),
                               BOX_TYPE("BorrowedVisit", traverse_borrowed, box_clear, box_dealloc),
                               BOX_TYPE("Shared", shared_traverse, shared_clear, shared_dealloc)};

static PyObject* share_with_registry(PyObject* module, PyObject* box) {
  registry = ((Box*)box)->item;
  Py_RETURN_NONE;
}

// Returns `value` without incrementing its reference count.
static PyObject* return_borrowed(PyObject* module, PyObject* value) {
  if (!BUG) Py_INCREF(value);
  return value;
}

static PyObject* release_twice(PyObject* module, PyObject* factory) {
  PyObject* volatile instance = PyObject_CallObject(factory, NULL);
  Py_DECREF(instance);
  if (BUG) Py_INCREF(instance);
  if (BUG) Py_DECREF(instance);
  Py_RETURN_NONE;
}

static PyObject* decref_argument(PyObject* module, PyObject* value) {
  if (BUG) Py_DECREF(value);
  Py_RETURN_NONE;
}

static PyObject* wrap_borrowed(PyObject* module, PyObject* value) {
  Box* box = (Box*)PyType_GenericAlloc(&types[0], 0);
  if (!BUG) Py_INCREF(value);
  box->item = value;
  return (PyObject*)box;
}

static PyObject* stored_object;

static PyObject* store_borrowed(PyObject* module, PyObject* value) {
  if (!BUG) Py_INCREF(value);
  stored_object = value;
  Py_RETURN_NONE;
}

static PyObject* get_stored_size(PyObject* module, PyObject* unused) {
  return PyLong_FromSsize_t(((volatile PyVarObject*)stored_object)->ob_size);
}

static PyObject* get_size_without_gil(PyObject* module, PyObject* list) {
  Py_ssize_t size = PyList_Size(list);
  Py_BEGIN_ALLOW_THREADS;
  if (BUG) size = PyList_Size(list) + PyList_Size(list) - size;
  // All of these calls are allowed without the GIL.
  PyMem_RawFree(
      PyMem_RawMalloc(PyGILState_Check() + Py_IsInitialized() + PyObject_TypeCheck(list, &PyDict_Type)));
  PyGILState_Release(PyGILState_Ensure());
  Py_END_ALLOW_THREADS;
  return PyLong_FromSsize_t(size);
}

static void* run_size_thread(void* list) {
  PyGILState_STATE state = BUG ? PyGILState_LOCKED : PyGILState_Ensure();
  const Py_ssize_t size = PyList_Size(list);
  if (!BUG) PyGILState_Release(state);
  return (void*)size;
}

// The buggy thread runs while its parent still holds the GIL.
static PyObject* get_size_in_thread(PyObject* module, PyObject* list) {
  pthread_t thread;
  void* size;
  PyThreadState* state = BUG ? NULL : PyEval_SaveThread();
  pthread_create(&thread, NULL, run_size_thread, list);
  pthread_join(thread, &size);
  if (!BUG) PyEval_RestoreThread(state);
  return PyLong_FromSsize_t((Py_ssize_t)size);
}

static void* run_with_thread_state(void* state) {
  PyEval_RestoreThread(state);
  Py_DECREF(PyList_New(3));
  PyEval_SaveThread();
  return NULL;
}

// Always correct: another thread temporarily runs with this thread's PyThreadState.
static PyObject* use_state_in_other_thread(PyObject* module, PyObject* unused) {
  pthread_t thread;
  PyThreadState* state = PyEval_SaveThread();
  pthread_create(&thread, NULL, run_with_thread_state, state);
  pthread_join(thread, NULL);
  PyEval_RestoreThread(state);
  Py_RETURN_NONE;
}

static void acquire_gil_at_exit(void) {
  if (BUG || Py_IsInitialized()) PyGILState_Release(PyGILState_Ensure());
}

static PyObject* call_at_exit(PyObject* module, PyObject* unused) {
  atexit(acquire_gil_at_exit);
  Py_RETURN_NONE;
}

// Reads tp_mro, which the collector sets to null when it clears the type.
static void mro_reader_dealloc(Box* self) {
  PyTypeObject* type = Py_TYPE(self);
  if (BUG || type->tp_mro != NULL) self->borrowed = PyTuple_GET_ITEM(type->tp_mro, 0);
  box_dealloc(self);
  Py_DECREF(type);
}

static int mro_reader_traverse(Box* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  return traverse_correctly(self, visit, arg);
}

static PyObject* make_mro_reader_type(PyObject* module, PyObject* unused) {
  static PyType_Slot slots[] = {{Py_tp_base, &types[0]},
                                {Py_tp_dealloc, mro_reader_dealloc},
                                {Py_tp_traverse, mro_reader_traverse},
                                {Py_tp_clear, box_clear},
                                {0, NULL}};
  static PyType_Spec spec = {"c_api.MroReader", sizeof(Box), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
                             slots};
  return PyType_FromSpec(&spec);
}

#define METHOD(name, flags) {#name, name, flags}
static PyMethodDef methods[] = {METHOD(share_with_registry, METH_O),
                                METHOD(return_borrowed, METH_O),
                                METHOD(release_twice, METH_O),
                                METHOD(decref_argument, METH_O),
                                METHOD(wrap_borrowed, METH_O),
                                METHOD(store_borrowed, METH_O),
                                METHOD(get_stored_size, METH_NOARGS),
                                METHOD(get_size_without_gil, METH_O),
                                METHOD(get_size_in_thread, METH_O),
                                METHOD(use_state_in_other_thread, METH_NOARGS),
                                METHOD(call_at_exit, METH_NOARGS),
                                METHOD(make_mro_reader_type, METH_NOARGS),
                                {NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "c_api", NULL, -1, methods};

PyMODINIT_FUNC PyInit_c_api(void) {
  PyObject* module = PyModule_Create(&definition);
#ifdef Py_GIL_DISABLED
  PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
  for (size_t i = 0; i < sizeof types / sizeof *types; ++i) {
    PyType_Ready(&types[i]);
    Py_INCREF(&types[i]);
    PyModule_AddObject(module, strchr(types[i].tp_name, '.') + 1, (PyObject*)&types[i]);
  }
  return module;
}
