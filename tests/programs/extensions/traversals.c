// Bugs that the reference count check finds. -DFIXED builds the fixed variant of each.
#include <Python.h>

#ifdef FIXED
#define BUG 0
#else
#define BUG 1
#endif

typedef struct {
  PyObject_HEAD PyObject* item;
  int is_release_deferred;
} Holder;

static int clear_holder(Holder* self) {
  Py_CLEAR(self->item);
  return 0;
}

static void deallocate_holder(Holder* self) {
  PyObject_GC_UnTrack(self);
  clear_holder(self);
  PyObject_GC_Del(self);
}

static int traverse_holder(Holder* self, visitproc visit, void* arg) {
  if (BUG && self->is_release_deferred) clear_holder(self);
  Py_VISIT(self->item);
  if (BUG) Py_VISIT(self->item);
  return 0;
}

static PyTypeObject holder_type = {PyVarObject_HEAD_INIT(NULL, 0).tp_name = "traversals.Holder",
                                   .tp_basicsize = sizeof(Holder),
                                   .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
                                   .tp_traverse = (traverseproc)traverse_holder,
                                   .tp_clear = (inquiry)clear_holder,
                                   .tp_dealloc = (destructor)deallocate_holder};

static PyObject* make_holder(PyObject* module, PyObject* arguments) {
  Holder* holder = (Holder*)PyType_GenericAlloc(&holder_type, 0);
  if (!PyArg_ParseTuple(arguments, "O|p", &holder->item, &holder->is_release_deferred)) return NULL;
  Py_INCREF(holder->item);
  return (PyObject*)holder;
}

static PyObject* copy_list(PyObject* module, PyObject* list) {
  PyObject* copy = PyList_New(PyList_GET_SIZE(list));
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(list); ++i) {
    if (!BUG) Py_INCREF(PyList_GET_ITEM(list, i));
    PyList_SET_ITEM(copy, i, PyList_GET_ITEM(list, i));
  }
  return copy;
}

static PyMethodDef methods[] = {
    {"make_holder", make_holder, METH_VARARGS}, {"copy_list", copy_list, METH_O}, {NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "traversals", NULL, -1, methods};

PyMODINIT_FUNC PyInit_traversals(void) {
  return PyType_Ready(&holder_type) < 0 ? NULL : PyModule_Create(&definition);
}
