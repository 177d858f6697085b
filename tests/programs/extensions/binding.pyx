from cpython.ref cimport PyObject, Py_INCREF

cdef extern from "Python.h":
    """
    #ifndef FIXED
    #define FIXED 0
    #endif
    """
    const bint FIXED
    # Both declarations are wrong: the first needs the GIL, and the second returns a borrowed reference.
    Py_ssize_t PyObject_Size(PyObject *) nogil
    object PyList_GetItem(object, Py_ssize_t)


def length(items):
    cdef Py_ssize_t size
    if FIXED:
        return len(items)
    with nogil:
        size = PyObject_Size(<PyObject *> items)
    return size


def first(items):
    item = PyList_GetItem(items, 0)
    if FIXED:
        Py_INCREF(item)
    return item
