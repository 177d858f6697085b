// The preconditions of CPython's C API functions.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "text/prefix.h"

namespace whofreed::cpython {

enum class ApiPrecondition : uint8_t {
  kNone,
  kGil,
  kInterpreter,    // requires an interpreter that is not finalized, but not the GIL
  kAttachesState,  // does not require the GIL; attaches its argument as the thread state
  kSwapsState,     // may leave the thread holding the GIL with no thread state
};

// What a function does, where that can make a call harmless although its precondition does not hold.
enum class ApiEffect : uint8_t { kOther, kIncref, kDecref, kDealloc, kAllocate, kFree, kEnsureGil };

// Returns whether, given valid arguments, `name` uses no interpreter state and reads only data that does not
// change. Many of these replace a macro under the limited API, so code calls them without knowing.
constexpr bool is_stateless_function(std::string_view name) {
  if (name.ends_with("_DuringGC") || name == "PyType_GetModule") return true;
  const bool tests_type_slot =
      starts_with_any(name, {"PyCallable_Check", "PyIndex_Check", "PyIter_Check", "PyAIter_Check",
                             "PyNumber_Check", "PySequence_Check", "PyMapping_Check"});
  const bool reads_type_or_header = starts_with_any(name, {"PyType_IsSubtype",
                                                           "PyType_GetFlags",
                                                           "PyType_GetSlot",
                                                           "PyType_GetModuleState",
                                                           "PyType_GetModuleByDef",
                                                           "PyType_GetTypeDataSize",
                                                           "PyType_SUPPORTS_WEAKREFS",
                                                           "PyObject_GetTypeData",
                                                           "PyObject_GetItemData",
                                                           "PyObject_CheckBuffer",
                                                           "PyObject_IS_GC",
                                                           "PyDescr_IsData",
                                                           "PyExceptionClass_Name",
                                                           "PyVectorcall_Function",
                                                           "PyUnstable_IsImmortal",
                                                           "Py_TYPE",
                                                           "Py_REFCNT",
                                                           "Py_IS_TYPE",
                                                           "Py_SIZE",
                                                           "Py_SET_SIZE",
                                                           "Py_Is"});
  const bool reads_immutable_object = starts_with_any(name, {"PyCapsule_Get",
                                                             "PyCapsule_IsValid",
                                                             "PyModule_GetState",
                                                             "PyModule_GetDef",
                                                             "PyModule_GetToken",
                                                             "PyTuple_Size",
                                                             "PyTuple_GetItem",
                                                             "PyStructSequence_GetItem",
                                                             "PyBytes_Size",
                                                             "PyBytes_AsString",
                                                             "PyUnicode_GetLength",
                                                             "PyUnicode_ReadChar",
                                                             "PyUnicode_DATA",
                                                             "PyUnicode_KIND",
                                                             "PyLong_GetSign",
                                                             "PyLong_Is",
                                                             "PyUnstable_Long_",
                                                             "PyCFunction_Get",
                                                             "PyMethod_Function",
                                                             "PyMethod_Self",
                                                             "PyInstanceMethod_Function",
                                                             "PyCode_Addr2L",
                                                             "PyBytesWriter_Get"});
  const bool returns_constant =
      starts_with_any(name, {"Py_GetConstant", "PyFloat_GetMax", "PyFloat_GetMin", "PyLong_GetNativeLayout",
                             "PyHash_GetFuncDef", "PyImport_GetMagicTag", "PyUnicode_GetDefaultEncoding",
                             "PyUnicode_GetMax", "Py_GetArgcArgv"});
  // If one of the PyBuffer functions allocates, the allocator's check reports it.
  const bool uses_no_object =
      starts_with_any(name, {"Py_Hash", "Py_PACK_", "Py_UNICODE_str", "Py_GETENV", "Py_UniversalNewlineFgets",
                             "Py_fclose", "PyFloat_Pack", "PyFloat_Unpack", "PySlice_AdjustIndices",
                             "PyVectorcall_NARGS", "PyToken_", "PyCompile_OpcodeStackEffect",
                             "PyBuffer_IsContiguous", "PyBuffer_GetPointer", "PyBuffer_FillContiguousStrides",
                             "PyBuffer_ToContiguous", "PyBuffer_FromContiguous", "PyEvent"});
  return tests_type_slot || reads_type_or_header || reads_immutable_object || returns_constant ||
         uses_no_object;
}

constexpr ApiPrecondition get_precondition(std::string_view name) {
  // Private functions have no documented precondition. Public macros expand to the ones listed here.
  if (starts_with_any(name, {"_Py_Dealloc", "_Py_IncRef", "_Py_DecRef", "_Py_MergeZero", "_Py_NewReference",
                             "_Py_BuildValue", "_PyArg_", "_PyObject_New", "_PyObject_GC_", "_PyObject_Call",
                             "_PyObject_MakeTpCall", "_PyErr_", "_PyDict_", "_PyList_", "_PyTuple_Resize",
                             "_PyBytes_Resize", "_PyUnicode_Ready"})) {
    return ApiPrecondition::kGil;
  }
  if (!name.starts_with("Py")) return ApiPrecondition::kNone;
  if (name == "PyGILState_Ensure") return ApiPrecondition::kInterpreter;
  if (name == "PyEval_RestoreThread" || name == "PyEval_AcquireThread")
    return ApiPrecondition::kAttachesState;
  if (name == "PyThreadState_Swap" || name == "PyEval_AcquireLock" || name == "Py_EndInterpreter")
    return ApiPrecondition::kSwapsState;
  if (starts_with_any(name, {"PyOS_FSPath", "PyOS_string_to_double", "PyOS_double_to_string"}) ||
      name == "PyThreadState_Get") {
    return ApiPrecondition::kGil;
  }
  // With a string key these only read the dictionary, and use no thread state, unlike PyDict_GetItem.
  // Bindings rely on that to look up an attribute that no other thread changes.
  if (name == "PyDict_Contains" || name == "PyDict_GetItemWithError") return ApiPrecondition::kNone;
  // Documented as safe without the GIL, or before initialization.
  const bool is_documented_safe = starts_with_any(name, {"PyGILState_",
                                                         "PyThread_",
                                                         "PyThreadState_",
                                                         "PyInterpreterState_",
                                                         "PyInterpreterGuard_",
                                                         "PyInterpreterView_",
                                                         "PyUnstable_DumpTraceback",
                                                         "PyObject_Dump",
                                                         "PyMutex_",
                                                         "PyMem_Raw",
                                                         "PyMem_GetAllocator",
                                                         "PyMem_SetAllocator",
                                                         "PyMem_SetupDebugHooks",
                                                         "PyObject_GetArenaAllocator",
                                                         "PyObject_SetArenaAllocator",
                                                         "PyEval_InitThreads",
                                                         "PyEval_ThreadsInitialized",
                                                         "PyEval_ReleaseLock",
                                                         "Py_IsInitialized",
                                                         "Py_IsFinalizing",
                                                         "Py_Initialize",
                                                         "Py_PreInitialize",
                                                         "Py_Finalize",
                                                         "Py_NewInterpreter",
                                                         "Py_Main",
                                                         "Py_BytesMain",
                                                         "Py_RunMain",
                                                         "Py_FrozenMain",
                                                         "PyFile_SetOpenCodeHook",
                                                         "PyUnstable_CopyPerfMapFile",
                                                         "PyUnstable_InterpreterFrame_GetL",
                                                         "Py_Exit",
                                                         "Py_AtExit",
                                                         "Py_FatalError",
                                                         "Py_GetVersion",
                                                         "Py_GetPlatform",
                                                         "Py_GetCopyright",
                                                         "Py_GetCompiler",
                                                         "Py_GetBuildInfo",
                                                         "Py_GetProgram",
                                                         "Py_GetPath",
                                                         "Py_GetPrefix",
                                                         "Py_GetExecPrefix",
                                                         "Py_GetPythonHome",
                                                         "Py_SetProgramName",
                                                         "Py_SetPythonHome",
                                                         "Py_SetPath",
                                                         "Py_SetStandardStream",
                                                         "Py_DecodeLocale",
                                                         "Py_EncodeLocale",
                                                         "PyConfig_",
                                                         "PyPreConfig_",
                                                         "PyInitConfig_",
                                                         "PyStatus_",
                                                         "PyWideStringList_",
                                                         "PyImport_AppendInittab",
                                                         "PyImport_ExtendInittab",
                                                         "PySys_AddAuditHook",
                                                         "PySys_AddWarnOption",
                                                         "PySys_ResetWarnOptions",
                                                         "PySys_AddXOption",
                                                         "Py_AddPendingCall",
                                                         "PyErr_SetInterrupt",
                                                         "PyTraceMalloc_",
                                                         "PyOS_",
                                                         "PyTime_",
                                                         "PyUnstable_PerfMap",
                                                         "PyUnstable_WritePerfMap"});
  return is_documented_safe || is_stateless_function(name) ? ApiPrecondition::kNone : ApiPrecondition::kGil;
}

constexpr ApiEffect get_effect(std::string_view name) {
  const auto is_any_of = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::contains(names, name);
  };
  if (is_any_of({"Py_IncRef", "_Py_IncRef", "Py_NewRef", "Py_XNewRef"})) return ApiEffect::kIncref;
  if (is_any_of({"Py_DecRef", "_Py_DecRef"})) return ApiEffect::kDecref;
  if (name == "_Py_Dealloc") return ApiEffect::kDealloc;
  if (is_any_of({"PyMem_Free", "PyObject_Free"})) return ApiEffect::kFree;
  if (is_any_of({"PyMem_Malloc", "PyMem_Calloc", "PyMem_Realloc", "PyObject_Malloc", "PyObject_Calloc",
                 "PyObject_Realloc"}))
    return ApiEffect::kAllocate;
  return name == "PyGILState_Ensure" ? ApiEffect::kEnsureGil : ApiEffect::kOther;
}

// Extensions store these functions in type slots and compare their addresses, so they must not be redirected
// to a trampoline.
constexpr bool is_slot_function(std::string_view name) {
  return starts_with_any(
      name, {"PyObject_Generic", "PyType_Generic", "PyObject_HashNotImplemented", "PyObject_SelfIter",
             "_PyObject_NextNotImplemented", "PyVectorcall_Call", "PyObject_Free", "PyObject_GC_Del",
             "_PyEval_EvalFrameDefault", "PyObject_Malloc", "PyMem_Free"});
}

}  // namespace whofreed::cpython
