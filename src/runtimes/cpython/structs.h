// The parts of CPython's structs that whofreed reads: constants for what all supported releases share, and
// the Layout type for what differs. tests/e2e/test_cpython_layouts.py compares every value with CPython's
// headers, and fails for a value that it has no check for.
#pragma once

#include <cstddef>
#include <cstdint>

namespace whofreed::cpython {

// The offset of a member that a release does not have, or that whofreed does not read in that release.
inline constexpr int kAbsent = -1;

// PyThreadState.
struct ThreadOffsets {
  int interpreter = kAbsent;
  int id = kAbsent;
  int frame = kAbsent;                 // the innermost frame, or the _PyCFrame that points to it
  int cframe_current_frame = kAbsent;  // the innermost frame within that _PyCFrame
  int status = kAbsent;                // flags that replace GlobalOffsets::runtime_thread_state from 3.12
  int exit_lock_weakref = kAbsent;     // before 3.13: refers to the lock that Thread.join waits for
};

// PyFrameObject before 3.11, then _PyInterpreterFrame.
struct FrameOffsets {
  int back = kAbsent;
  int code = kAbsent;
  int position = kAbsent;  // an index before 3.11; a pointer into the bytecode from 3.11
  int locals = kAbsent;
  int is_entry = kAbsent;    // 3.11: flags the first frame of each evaluation loop invocation
  int owner = kAbsent;       // from 3.12: identifies the shim frame that precedes that frame
  int copy_index = kAbsent;  // index of the thread-local bytecode copy
  // Before 3.11, which replaces the PyTryBlock stack with CodeOffsets::exception_table.
  int value_stack = kAbsent;
  int try_block_count = kAbsent;
  int try_blocks = kAbsent;
};

// PyCodeObject.
struct CodeOffsets {
  int name = kAbsent;  // the qualified name from 3.11
  int file = kAbsent;
  int first_line = kAbsent;
  int line_table = kAbsent;
  int argument_count = kAbsent;
  int local_count = kAbsent;  // the number of slots between FrameOffsets::locals and the value stack
  int exception_table = kAbsent;
  int first_traceable = kAbsent;
  int bytecode = kAbsent;
  int bytecode_copies = kAbsent;          // points to a _PyCodeArray
  int bytecode_copies_entries = kAbsent;  // within that _PyCodeArray
};

// PyObject, and the built-in objects whose members depend only on its size.
struct ObjectOffsets {
  int header_size = kAbsent;
  int type = kAbsent;
  int bytes_length = kAbsent;
  int bytes_data = kAbsent;
  int weakref_target = kAbsent;
  int method_self = kAbsent;      // in a built-in method
  int module_traverse = kAbsent;  // in PyModuleDef
};

// PyASCIIObject and PyCompactUnicodeObject.
struct UnicodeOffsets {
  int length = kAbsent;
  int state = kAbsent;
  int kind_shift = kAbsent;  // the bit index of `kind` in `state`
  int ascii_data = kAbsent;
  int compact_data = kAbsent;
};

// _PyRuntimeState and PyInterpreterState before 3.13. From 3.13, only `collecting` is needed, and
// DebugOffsetsReader reads its offset from the interpreter.
struct GlobalOffsets {
  int runtime_thread_state = kAbsent;  // the thread state that holds the GIL
  int runtime_finishing = kAbsent;     // 3.8: nonzero while exit functions run
  int runtime_collecting = kAbsent;
  int interpreter_collecting = kAbsent;
};

// _Py_DebugOffsets, the table in which CPython 3.13 and later publish their own offsets. Each member is the
// offset of the entry that publishes the Layout member or TypeField of the same name, or kAbsent if none
// does.
struct DebugEntryOffsets {
  ThreadOffsets thread;
  FrameOffsets frame;
  CodeOffsets code;
  ObjectOffsets object;
  UnicodeOffsets unicode;
  int type_name = kAbsent;
  int type_flags = kAbsent;
  int interpreter_gc = kAbsent;  // publishes the offset of the collector state in PyInterpreterState
  int gc_collecting = kAbsent;   // publishes the offset of `collecting` in the collector state
};

enum class LineTableFormat : uint8_t {
  kByteDeltas,  // co_lnotab, indexed by byte offset
  kRanges,      // co_linetable in 3.10, indexed by instruction
  kLocations,   // co_linetable from 3.11, indexed by instruction
};

struct Layout {
  uint8_t minor_version;
  bool free_threaded = false;
  LineTableFormat line_table_format = LineTableFormat::kLocations;
  ThreadOffsets thread;
  FrameOffsets frame;
  CodeOffsets code;
  ObjectOffsets object;
  UnicodeOffsets unicode;
  GlobalOffsets globals;
  DebugEntryOffsets debug_entries;
};

// Offsets in PyTypeObject, relative to the end of the object header.
enum class TypeField : uint16_t {
  kName = 8,
  kDealloc = 32,
  kFlags = 152,
  kTraverse = 168,
  kClear = 176,
  kWeakListOffset = 192,
  kBase = 240,
  kFree = 304,
  kMro = 328,
  kLegacyFinalizer = 360,
  kFinalizer = 376,
};

inline constexpr size_t kMaxTypeBytes = 416;  // upper bound over all releases, excluding the object header

// In TypeField::kFlags.
inline constexpr uint64_t kHeapTypeFlag = uint64_t{1} << 9;
inline constexpr uint64_t kReadyFlag = uint64_t{1} << 12;
inline constexpr uint64_t kHaveGcFlag = uint64_t{1} << 14;
inline constexpr uint64_t kTypeSubclassFlag = uint64_t{1} << 31;

// In UnicodeOffsets::state, after a right shift by UnicodeOffsets::kind_shift.
inline constexpr uint32_t kUnicodeKindMask = 7;
inline constexpr uint32_t kUnicodeCompactFlag = 8;
inline constexpr uint32_t kUnicodeAsciiFlag = 16;

// In ThreadOffsets::status: the thread holds the GIL, or is attached in a free-threaded build.
inline constexpr uint32_t kActiveFlag = 1 << 4;

// A frame whose `owner` is at least this value is a shim frame, which runs no Python code.
inline constexpr uint8_t kFirstShimOwner = 3;

// From 3.14, the references in a frame have a tag in some of these bits.
inline constexpr uintptr_t kStackRefTagMask = 7;

inline constexpr int kTryBlockSize = 12;
inline constexpr int kTryBlockStackDepthOffset = 8;

// The start of _Py_DebugOffsets, which is the first member of _PyRuntime.
inline constexpr uint64_t kDebugCookie = 0x79'70'67'75'62'65'64'78;  // "xdebugpy"
inline constexpr int kDebugCookieOffset = 0;
inline constexpr int kDebugVersionOffset = 8;
inline constexpr int kDebugFreeThreadedOffset = 16;

// No installed header declares the structs below, so only behavioral tests cover these values.
// In lockobject, rlockobject and simplequeueobject, relative to the end of the object header. The lock is a
// pointer to a semaphore, or a byte on which waiters park.
inline constexpr int kLockStateOffset = 0;
inline constexpr int kRLockOwnerOffset = 8;
// In a parking lot's wait_entry, relative to its semaphore: the address on which the thread is parked.
inline constexpr int kParkedAddressOffset = -8;
// In ThreadHandle, relative to the word that contains the event on which Thread.join parks.
inline constexpr int kJoinedThreadIdOffset = -24;

}  // namespace whofreed::cpython
