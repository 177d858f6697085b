// Includes CPython's internal headers, and defines the macros that cpython_members.py uses in expressions.
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>

#if PY_MINOR_VERSION == 7
#include <internal/pystate.h>
#elif PY_MINOR_VERSION >= 8
#include <internal/pycore_pystate.h>
#endif
#if PY_MINOR_VERSION >= 9
#include <internal/pycore_interp.h>
#endif
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#include <internal/pycore_stackref.h>
#endif

#ifdef Py_GIL_DISABLED
#define IF_FREE_THREADED(expression) (expression)
#else
#define Py_GIL_DISABLED 0
#define IF_FREE_THREADED(expression) -1
#endif

// The bits that the bit-field `field` occupies in the 32-bit `member` of `Type`.
#define BIT_FIELD_MASK(Type, member, field)                                    \
  ({                                                                           \
    const Type object = {.member.field = -1};                                  \
    uint32_t mask;                                                             \
    memcpy(&mask, (const char*)&object + offsetof(Type, member), sizeof mask); \
    mask;                                                                      \
  })

#define UNICODE_KIND_SHIFT __builtin_ctz(BIT_FIELD_MASK(PyASCIIObject, state, kind))
#define UNICODE_STATE_MASK(field) (BIT_FIELD_MASK(PyASCIIObject, state, field) >> UNICODE_KIND_SHIFT)
#define TYPE_FIELD(member) (offsetof(PyTypeObject, member) - sizeof(PyObject))
