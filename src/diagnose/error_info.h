// A classified error before symbolization, with one plain struct for each kind of error.
#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "arch/instruction.h"
#include "protocol/messages.h"
#include "runtimes/cpython/supervisor/python_objects.h"
#include "target/heap_reader.h"

namespace whofreed::diagnose {

// The kernel maps nothing below this address, so a fault there is a null pointer plus a field offset.
inline constexpr uint64_t kNullAddressLimit = 0x10000;

// A pointer that was read from a freed block, and then dereferenced or passed on.
struct TaggedPointer {
  uint64_t word = 0;
  bool is_ambiguous = false;  // another freed block matches equally well
};

struct UseAfterFreeError {
  enum class Detection : uint8_t {
    kGuardPage,           // an access hit the protected pages of the block
    kPointerTag,          // see `tagged_pointer`; there is no block if it has been reused
    kChecksum,            // the block was written to, by an unknown instruction
    kSystemCallArgument,  // the block was passed to the kernel
    kDeferredRelease,     // a handle was used after the shield deferred its release
    kUnmappedAddress,     // the block is a mapping that had been unmapped
  };

  Detection detection = Detection::kGuardPage;
  std::optional<int64_t> offset;  // in the block: of the access, or of `tagged_pointer`
  std::optional<arch::MemoryAccess> access;
  std::optional<TaggedPointer> tagged_pointer;
};

struct DoubleFreeError {
  bool is_resize = false;  // the second call was a realloc
};

struct InvalidFreeError {
  uint64_t address = 0;
  bool is_resize = false;
};

// A read or write outside the live block of the ErrorInfo.
struct HeapOverflowError {
  bool is_underflow = false;
  uint64_t byte_count = 0;                       // how far from the block's edge it went
  bool is_extent_unknown = false;                // it may have gone further
  std::optional<arch::MemoryAccess> access;      // empty if a canary showed it afterwards
  std::vector<target::Block> reached_neighbors;  // the live ones, in address order
};

// A fill pattern was used as a pointer.
struct UninitializedPointerError {
  int64_t offset = 0;           // of the field in the block
  bool is_dereference = false;  // otherwise, it was passed to an intercepted function
};

struct UseAfterReturnError {
  protocol::StackFrameRecord returned_frame{};
  bool is_ambiguous = false;  // an active frame has since reused the address
};

struct CrashError {
  protocol::Signal signal{};
  std::optional<arch::MemoryAccess> access;  // set for a fault at a known address
};

// A deallocated Python object was released again.
struct OverReleaseError {
  bool is_deallocation = false;  // otherwise, only its reference count changed
  std::optional<TaggedPointer> tagged_pointer;
};

// A crash at shutdown, on an object whose type the garbage collector had already cleared.
struct ClearedTypeError {};

// One of the agent's interpreter checks failed.
struct PythonCheckError {
  protocol::PythonEvent event{};
  std::optional<target::PythonObject> referrer;
};

using ErrorDetails = std::variant<UseAfterFreeError, DoubleFreeError, InvalidFreeError, HeapOverflowError,
                                  UninitializedPointerError, UseAfterReturnError, CrashError,
                                  OverReleaseError, ClearedTypeError, PythonCheckError>;

struct ErrorInfo {
  ErrorDetails details;
  // The memory that the error concerns, and the Python object in it.
  std::optional<target::Block> block;
  std::optional<target::PythonObject> object;

  // Returns null if the error is of another kind.
  template <class Error>
  [[nodiscard]] const Error* get_if() const {
    return std::get_if<Error>(&details);
  }
  template <class Error>
  [[nodiscard]] bool is() const {
    return std::holds_alternative<Error>(details);
  }

  [[nodiscard]] bool is_use_after_unmap() const {
    const auto* use = get_if<UseAfterFreeError>();
    return use != nullptr && use->detection == UseAfterFreeError::Detection::kUnmappedAddress;
  }
  [[nodiscard]] bool is_failed_check(protocol::PythonCheck check) const {
    const auto* failure = get_if<PythonCheckError>();
    return failure != nullptr && failure->event.check == check;
  }
  [[nodiscard]] std::optional<TaggedPointer> get_tagged_pointer() const {
    if (const auto* use = get_if<UseAfterFreeError>()) return use->tagged_pointer;
    if (const auto* release = get_if<OverReleaseError>()) return release->tagged_pointer;
    return std::nullopt;
  }
};

}  // namespace whofreed::diagnose
