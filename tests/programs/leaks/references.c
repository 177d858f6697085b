// An extension whose functions leak references, unless it is built with -DFIXED.
#include <Python.h>

#ifdef FIXED
#define RELEASE(object) Py_DECREF(object)
#else
#define RELEASE(object) ((void)0)
#endif

static PyObject* get_length(PyObject* module, PyObject* argument) {
  Py_INCREF(argument);  // takes the argument
  const Py_ssize_t length = PyObject_Length(argument);
  RELEASE(argument);
  return PyLong_FromSsize_t(length);
}

static PyObject* return_argument(PyObject* module, PyObject* argument) {
  Py_INCREF(argument);
  return argument;
}

static PyObject* make_list(PyObject* module, PyObject* argument) { return PyList_New(0); }

static PyObject* format_argument(PyObject* module, PyObject* argument) {
  PyObject* text = PyObject_Repr(argument);  // creates the text
  RELEASE(text);
  Py_RETURN_NONE;
}

static PyObject* stored_object;

// Overwrites `stored_object`, which get_stored_object returns correctly.
static PyObject* store_new_object(PyObject* module, PyObject* argument) {
  stored_object = PyList_New(0);
  Py_RETURN_NONE;
}

static PyObject* get_stored_object(PyObject* module, PyObject* argument) {
  Py_INCREF(stored_object);
  return stored_object;
}

static PyMethodDef methods[] = {{"get_length", get_length, METH_O},
                                {"return_argument", return_argument, METH_O},
                                {"make_list", make_list, METH_NOARGS},
                                {"format_argument", format_argument, METH_O},
                                {"store_new_object", store_new_object, METH_NOARGS},
                                {"get_stored_object", get_stored_object, METH_NOARGS},
                                {NULL}};
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "references", NULL, -1, methods};

PyMODINIT_FUNC PyInit_references(void) {
  for (int i = 0; i < 200; ++i) PyBytes_FromString("lost at import");
  return PyModule_Create(&definition);
}
