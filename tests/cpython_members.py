"""Maps each value in src/runtimes/cpython/layout.h to the C expression that it must equal."""

ABSENT = "-1"

# The value of a Layout member: an expression, or {first minor version: expression}. It must be ABSENT before
# the first version.
MEMBERS = {
    "minor_version": "PY_MINOR_VERSION",
    "free_threaded": "Py_GIL_DISABLED",
    "thread.interpreter": "offsetof(PyThreadState, interp)",
    "thread.id": "offsetof(PyThreadState, thread_id)",
    "thread.frame": {
        6: "offsetof(PyThreadState, frame)",
        11: "offsetof(PyThreadState, cframe)",
        13: "offsetof(PyThreadState, current_frame)",
    },
    "thread.cframe_current_frame": {11: "offsetof(_PyCFrame, current_frame)", 13: ABSENT},
    "thread.status": {12: "offsetof(PyThreadState, _status)"},
    "thread.exit_lock_weakref": {6: "offsetof(PyThreadState, on_delete_data)", 13: ABSENT},
    "frame.back": {6: "offsetof(PyFrameObject, f_back)", 11: "offsetof(_PyInterpreterFrame, previous)"},
    "frame.code": {
        6: "offsetof(PyFrameObject, f_code)",
        11: "offsetof(_PyInterpreterFrame, f_code)",
        13: "offsetof(_PyInterpreterFrame, f_executable)",
    },
    "frame.position": {
        6: "offsetof(PyFrameObject, f_lasti)",
        11: "offsetof(_PyInterpreterFrame, prev_instr)",
        13: "offsetof(_PyInterpreterFrame, instr_ptr)",
    },
    "frame.locals": {
        6: "offsetof(PyFrameObject, f_localsplus)",
        11: "offsetof(_PyInterpreterFrame, localsplus)",
    },
    "frame.is_entry": {11: "offsetof(_PyInterpreterFrame, is_entry)", 12: ABSENT},
    "frame.owner": {12: "offsetof(_PyInterpreterFrame, owner)"},
    "frame.copy_index": {14: "IF_FREE_THREADED(offsetof(_PyInterpreterFrame, tlbc_index))"},
    "frame.value_stack": {6: "offsetof(PyFrameObject, f_valuestack)", 11: ABSENT},
    "frame.try_block_count": {6: "offsetof(PyFrameObject, f_iblock)", 11: ABSENT},
    "frame.try_blocks": {6: "offsetof(PyFrameObject, f_blockstack)", 11: ABSENT},
    "code.name": {6: "offsetof(PyCodeObject, co_name)", 11: "offsetof(PyCodeObject, co_qualname)"},
    "code.file": "offsetof(PyCodeObject, co_filename)",
    "code.first_line": "offsetof(PyCodeObject, co_firstlineno)",
    "code.line_table": {6: "offsetof(PyCodeObject, co_lnotab)", 10: "offsetof(PyCodeObject, co_linetable)"},
    "code.argument_count": "offsetof(PyCodeObject, co_argcount)",
    "code.local_count": {11: "offsetof(PyCodeObject, co_nlocalsplus)"},
    "code.exception_table": {11: "offsetof(PyCodeObject, co_exceptiontable)"},
    "code.first_traceable": {11: "offsetof(PyCodeObject, _co_firsttraceable)"},
    "code.bytecode": {11: "offsetof(PyCodeObject, co_code_adaptive)"},
    "code.bytecode_copies": {14: "IF_FREE_THREADED(offsetof(PyCodeObject, co_tlbc))"},
    "code.bytecode_copies_entries": {14: "IF_FREE_THREADED(offsetof(_PyCodeArray, entries))"},
    "object.header_size": "sizeof(PyObject)",
    "object.type": "offsetof(PyObject, ob_type)",
    "object.bytes_length": "offsetof(PyBytesObject, ob_base.ob_size)",
    "object.bytes_data": "offsetof(PyBytesObject, ob_sval)",
    "object.weakref_target": "offsetof(PyWeakReference, wr_object)",
    "object.method_self": "offsetof(PyCFunctionObject, m_self)",
    "object.module_traverse": "offsetof(PyModuleDef, m_traverse)",
    "unicode.length": "offsetof(PyASCIIObject, length)",
    "unicode.state": "offsetof(PyASCIIObject, state)",
    "unicode.kind_shift": "UNICODE_KIND_SHIFT",
    "unicode.ascii_data": "sizeof(PyASCIIObject)",
    "unicode.compact_data": "sizeof(PyCompactUnicodeObject)",
    "globals.runtime_thread_state": {
        6: "offsetof(__typeof__(_PyThreadState_Current), _value)",
        7: "offsetof(_PyRuntimeState, gilstate.tstate_current)",
        12: ABSENT,
    },
    "globals.runtime_finishing": {8: "offsetof(_PyRuntimeState, ceval.pending.finishing)", 9: ABSENT},
    "globals.runtime_collecting": {7: "offsetof(_PyRuntimeState, gc.collecting)", 9: ABSENT},
    "globals.interpreter_collecting": {9: "offsetof(PyInterpreterState, gc.collecting)", 13: ABSENT},
}

# The _Py_DebugOffsets entry that publishes a Layout member: (first minor version, entry).
DEBUG_ENTRIES = {
    "thread.interpreter": (13, "thread_state.interp"),
    "thread.id": (13, "thread_state.thread_id"),
    "thread.frame": (13, "thread_state.current_frame"),
    "thread.status": (13, "thread_state.status"),
    "frame.back": (13, "interpreter_frame.previous"),
    "frame.code": (13, "interpreter_frame.executable"),
    "frame.position": (13, "interpreter_frame.instr_ptr"),
    "frame.locals": (13, "interpreter_frame.localsplus"),
    "frame.owner": (13, "interpreter_frame.owner"),
    "frame.copy_index": (14, "interpreter_frame.tlbc_index"),
    "code.name": (13, "code_object.qualname"),
    "code.file": (13, "code_object.filename"),
    "code.first_line": (13, "code_object.firstlineno"),
    "code.line_table": (13, "code_object.linetable"),
    "code.argument_count": (13, "code_object.argcount"),
    "code.bytecode": (13, "code_object.co_code_adaptive"),
    "code.bytecode_copies": (14, "code_object.co_tlbc"),
    "object.header_size": (13, "pyobject.size"),
    "object.type": (13, "pyobject.ob_type"),
    "object.bytes_length": (13, "bytes_object.ob_size"),
    "object.bytes_data": (13, "bytes_object.ob_sval"),
    "unicode.length": (13, "unicode_object.length"),
    "unicode.state": (13, "unicode_object.state"),
    "unicode.ascii_data": (13, "unicode_object.asciiobject_size"),
    "unicode.compact_data": (15, "unicode_object.compactunicodeobject_size"),
    "type_name": (13, "type_object.tp_name"),
    "type_flags": (13, "type_object.tp_flags"),
    "interpreter_gc": (13, "interpreter_state.gc"),
    "gc_collecting": (13, "gc.collecting"),
}

# Constants, in the format of MEMBERS. None, the default, means that the release does not use the value.
CONSTANTS = {
    "kAbsent": ABSENT,
    "TypeField.kName": "TYPE_FIELD(tp_name)",
    "TypeField.kDealloc": "TYPE_FIELD(tp_dealloc)",
    "TypeField.kFlags": "TYPE_FIELD(tp_flags)",
    "TypeField.kTraverse": "TYPE_FIELD(tp_traverse)",
    "TypeField.kClear": "TYPE_FIELD(tp_clear)",
    "TypeField.kWeakListOffset": "TYPE_FIELD(tp_weaklistoffset)",
    "TypeField.kBase": "TYPE_FIELD(tp_base)",
    "TypeField.kFree": "TYPE_FIELD(tp_free)",
    "TypeField.kMro": "TYPE_FIELD(tp_mro)",
    "TypeField.kLegacyFinalizer": "TYPE_FIELD(tp_del)",
    "TypeField.kFinalizer": "TYPE_FIELD(tp_finalize)",
    # An upper bound and a superset: the expression equals `value` only if `value` covers the header's.
    "kMaxTypeBytes": "Py_MAX(value, sizeof(PyTypeObject) - sizeof(PyObject))",
    "kStackRefTagMask": {14: "value | Py_TAG_BITS"},
    "kHeapTypeFlag": "Py_TPFLAGS_HEAPTYPE",
    "kReadyFlag": "Py_TPFLAGS_READY",
    "kHaveGcFlag": "Py_TPFLAGS_HAVE_GC",
    "kTypeSubclassFlag": "Py_TPFLAGS_TYPE_SUBCLASS",
    "kUnicodeKindMask": "UNICODE_STATE_MASK(kind)",
    "kUnicodeCompactFlag": "UNICODE_STATE_MASK(compact)",
    "kUnicodeAsciiFlag": "UNICODE_STATE_MASK(ascii)",
    "kActiveFlag": {12: "BIT_FIELD_MASK(PyThreadState, _status, active)"},
    "kFirstShimOwner": {12: "FRAME_OWNED_BY_CSTACK", 14: "FRAME_OWNED_BY_INTERPRETER"},
    "kTryBlockSize": {6: "sizeof(PyTryBlock)", 11: None},
    "kTryBlockStackDepthOffset": {6: "offsetof(PyTryBlock, b_level)", 11: None},
    "kDebugCookie": {13: "*(const uint64_t*)_Py_Debug_Cookie"},
    "kDebugCookieOffset": {13: "offsetof(_PyRuntimeState, debug_offsets.cookie)"},
    "kDebugVersionOffset": {13: "offsetof(_PyRuntimeState, debug_offsets.version)"},
    "kDebugFreeThreadedOffset": {13: "offsetof(_PyRuntimeState, debug_offsets.free_threaded)"},
}

# Values that no installed header declares: (file in tests/e2e, the test that fails if the value is wrong).
UNDECLARED = {
    "line_table_format": ("test_python.py", "test_deep_and_mixed_stacks"),
    "kLockStateOffset": ("test_deadlocks.py", "test_python_cycle_is_detected"),
    "kRLockOwnerOffset": ("test_deadlocks.py", "test_python_cycle_is_detected"),
    "kParkedAddressOffset": ("test_deadlocks.py", "test_python_cycle_is_detected"),
    "kJoinedThreadIdOffset": ("test_deadlocks.py", "test_python_cycle_is_detected"),
}


def select_expression(expressions, minor_version, default):
    if isinstance(expressions, str):
        return expressions
    first_version = max((version for version in expressions if version <= minor_version), default=None)
    return expressions.get(first_version, default)


def get_expressions(minor_version):
    """Returns {name: C expression} for CPython 3.`minor_version`, with None for an unused value."""
    expressions = {name: select_expression(each, minor_version, ABSENT) for name, each in MEMBERS.items()}
    expressions |= {name: select_expression(each, minor_version, None) for name, each in CONSTANTS.items()}
    for name in MEMBERS:
        if "." in name and not name.startswith("globals."):
            expressions[f"debug_entries.{name}"] = ABSENT
    for name, (first_version, entry) in DEBUG_ENTRIES.items():
        is_published = first_version <= minor_version
        expressions[f"debug_entries.{name}"] = (
            f"offsetof(_Py_DebugOffsets, {entry})" if is_published else ABSENT
        )
    return expressions
