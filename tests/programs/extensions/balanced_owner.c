// An extension whose reference counts are balanced, but which keeps a pointer after its last release.
#include <Python.h>

static PyObject* owned_object;

static PyObject* acquire_object(PyObject* module, PyObject* object) {
  owned_object = Py_NewRef(object);
  Py_RETURN_NONE;
}

static PyObject* acquire_result(PyObject* module, PyObject* factory) {
  owned_object = PyObject_CallNoArgs(factory);
  Py_RETURN_NONE;
}

static PyObject* release_object(PyObject* module, PyObject* unused) {
  Py_DECREF(owned_object);
  Py_RETURN_NONE;
}

static PyObject* get_object(PyObject* module, PyObject* unused) { return Py_NewRef(owned_object); }

#define METHOD(name, flags) {#name, name, flags}
static PyMethodDef methods[] = {METHOD(acquire_object, METH_O),
                                METHOD(acquire_result, METH_O),
                                METHOD(release_object, METH_NOARGS),
                                METHOD(get_object, METH_NOARGS),
                                {NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "balanced_owner", NULL, -1, methods};

PyMODINIT_FUNC PyInit_balanced_owner(void) { return PyModule_Create(&definition); }
