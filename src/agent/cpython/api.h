// The CPython functions and types that the checks use. All functions but the first two require the GIL.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>

#include "agent/cpython/interpreter.h"
#include "runtimes/cpython/frames.h"
#include "runtimes/cpython/objects.h"

namespace whofreed::agent::cpython {

// A PyObject*.
using Object = uintptr_t;

// Finds the symbol `name` in the dynamic linker's order, because the executable may have its own copy of an
// interpreter type.
uintptr_t find_export(const char* name);

template <class Signature>
class LazyFunction;

template <class Result, class... Arguments>
class LazyFunction<Result(Arguments...)> {
 public:
  explicit constexpr LazyFunction(const char* name) : name_(name) {}

  Result operator()(Arguments... arguments) {
    if (generation_ != interpreter.generation) [[unlikely]] {
      function_ = interpreter.image.find_symbol_address<Result (*)(Arguments...)>(name_);
      std::atomic_ref(generation_).store(interpreter.generation, std::memory_order_release);
    }
    return function_(arguments...);
  }

 private:
  const char* name_;
  Result (*function_)(Arguments...) = nullptr;
  uint32_t generation_ = 0;
};

// The address of a data symbol of the loaded interpreter.
class LazyExport {
 public:
  explicit constexpr LazyExport(const char* name) : name_(name) {}

  uintptr_t get_address() {
    if (generation_ != interpreter.generation) [[unlikely]] {
      address_ = find_export(name_);
      std::atomic_ref(generation_).store(interpreter.generation, std::memory_order_release);
    }
    return address_;
  }

 private:
  const char* name_;
  uintptr_t address_ = 0;
  uint32_t generation_ = 0;
};

// CPython's PyMethodDef, for a METH_VARARGS function.
struct MethodDefinition {
  const char* name;
  Object (*function)(Object self, Object arguments);
  int flags = 1;
  const char* doc = nullptr;
};

namespace api {
inline constinit LazyFunction<int()> is_initialized{"Py_IsInitialized"};
inline constinit LazyFunction<uintptr_t()> get_first_interpreter{"PyInterpreterState_Head"};
inline constinit LazyFunction<int(int (*)(void*), void*)> add_pending_call{"Py_AddPendingCall"};
inline constinit LazyFunction<int()> check_gil_state{"PyGILState_Check"};
inline constinit LazyFunction<uintptr_t(uintptr_t)> swap_thread_state{"PyThreadState_Swap"};
inline constinit LazyFunction<void(Object)> incref{"Py_IncRef"};
inline constinit LazyFunction<void(Object)> decref{"Py_DecRef"};
inline constinit LazyFunction<void()> clear_error{"PyErr_Clear"};
inline constinit LazyFunction<void(Object)> write_unraisable{"PyErr_WriteUnraisable"};
inline constinit LazyFunction<Object(const char*)> import_module{"PyImport_ImportModule"};
inline constinit LazyFunction<Object(const char*)> get_sys_attribute{"PySys_GetObject"};
inline constinit LazyFunction<Object(Object, const char*)> get_attribute{"PyObject_GetAttrString"};
inline constinit LazyFunction<int(Object, const char*, Object)> set_attribute{"PyObject_SetAttrString"};
inline constinit LazyFunction<Object(Object, Object)> call_object{"PyObject_CallObject"};
inline constinit LazyFunction<Object(ssize_t)> make_tuple{"PyTuple_New"};
inline constinit LazyFunction<int(Object, ssize_t, Object)> set_tuple_item{"PyTuple_SetItem"};
inline constinit LazyFunction<Object(double)> make_float{"PyFloat_FromDouble"};
inline constinit LazyFunction<Object(long)> make_long{"PyLong_FromLong"};

inline constinit LazyFunction<Object(const MethodDefinition*, Object, Object)> make_function{
    "PyCFunction_NewEx"};
inline constinit LazyFunction<Object(ssize_t)> make_list{"PyList_New"};
inline constinit LazyFunction<int(Object, Object)> append_list_item{"PyList_Append"};
inline constinit LazyFunction<ssize_t(Object)> get_list_size{"PyList_Size"};
inline constinit LazyFunction<Object(Object, ssize_t)> get_list_item{"PyList_GetItem"};
inline constinit LazyFunction<Object(Object, ssize_t)> get_tuple_item{"PyTuple_GetItem"};
inline constinit LazyFunction<Object(Object, const char*)> get_dict_item{"PyDict_GetItemString"};
inline constinit LazyFunction<int(Object, const char*)> remove_dict_item{"PyDict_DelItemString"};
inline constinit LazyFunction<ssize_t(Object)> get_dict_size{"PyDict_Size"};
inline constinit LazyFunction<Object*(Object)> get_instance_dict_pointer{"_PyObject_GetDictPtr"};
inline constinit LazyFunction<long(Object)> to_long{"PyLong_AsLong"};
inline constinit LazyFunction<int(Object, const char*)> compare_string{"PyUnicode_CompareWithASCIIString"};
inline constinit LazyFunction<uintptr_t(Object)> get_module_definition{"PyModule_GetDef"};

inline constinit LazyExport none{"_Py_NoneStruct"};
inline constinit LazyExport weakref_type{"_PyWeakref_RefType"};
}  // namespace api

// Schedules `callback` for the interpreter's next safe point. Returns false if it was not scheduled.
bool schedule_at_safe_point(int (*callback)(void*));

// Owns a new reference, which may be null.
class StrongRef {
 public:
  explicit StrongRef(Object object) : object_(object) {}
  ~StrongRef() { api::decref(object_); }
  StrongRef(const StrongRef&) = delete;
  StrongRef& operator=(const StrongRef&) = delete;
  [[nodiscard]] Object get() const { return object_; }

 private:
  Object object_;
};

// Steals the reference to `argument`.
inline Object call_with_argument(Object function, Object argument) {
  const StrongRef arguments(api::make_tuple(1));
  return arguments.get() != 0 && api::set_tuple_item(arguments.get(), 0, argument) == 0
             ? api::call_object(function, arguments.get())
             : 0;
}

using LocalFrameWalker = FrameWalker<LocalMemoryReader>;

inline ObjectReader<LocalMemoryReader> get_object_reader() { return {kLocalMemory, *interpreter.layout}; }

}  // namespace whofreed::agent::cpython
