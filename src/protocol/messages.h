// The messages between the agent and the supervisor. Each message uses a new connection, so outside a
// sandbox the target holds no descriptor that it could close or pass to a child.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "arch/registers.h"
#include "protocol/allocator_calls.h"
#include "protocol/blocks.h"
#include "protocol/python_events.h"
#include "protocol/version.h"

namespace whofreed::protocol {

enum class MessageType : uint8_t {
  // Notifications: the agent does not wait for a Reply.
  kStarted,  // after exec or fork; `text` is the program
  kExiting,  // not sent for termination by a signal
  kCoverageGap,
  // Carries a descriptor of the program that is about to be executed. The thread waits for a Reply.
  kExec,
  // Requests: these carry descriptors of the process's `mem` and `maps` files. The thread waits for a Reply.
  kFault,                    // possibly caused by a guard page, a PointerTag or a FillPattern
  kFatalSignal,              // the process is about to terminate
  kInvalidFree,              // `address` is not a live block; `text` is the called function
  kFreedBufferArgument,      // `address` was about to be passed to the kernel; `text` as above
  kChecksumMismatch,         // `address` is the freed block
  kCanaryMismatch,           // `address` is the live block
  kLeakCheck,                // `address` holds a LeakCheck
  kUseAfterDeferredRelease,  // `address` is the handle; `text` is the called function
  kPythonEvent,              // see `python_event`; `text` is the called function
  kFindFunction,             // resolves `text` in the module at `address` into Reply::block
  kFindAllocatorCall,        // `address` is a module, or the previous Reply::allocator_call
  kHeapGrowth,               // `address` is the heap size; Reply::block is the next threshold
  kGpuRecords,               // `address` is the GpuLog, which the supervisor reads to its end
  kThreadDump,               // the supervisor requested this thread's registers
  // Carries the `mem` and `maps` files and a Mailbox. `address` is the pid in the sender's PID namespace.
  kOpenMailbox,
  // The connection stays open. Each later message on it is one byte and the descriptor of a new connection.
  kOpenRelay,
};

enum class CoverageGap : uint8_t {
  kProgramAllocator,  // `text` is the file name
  kLibraryAllocator,  // `text` is the file name
  kUnknownPython,     // `text` is the Python version
  kPythonAllocator,   // `text` is the allocator name
  kNoAddressSpace,
  kDepotFull,
  kHeapExhausted,
  kGuardMemoryLimit,
  kGuardMappingLimit,
  kCodeRecordLimit,
  kGpuDriver,
  kGpuPool,  // `text` is the library or module name
  kGpuInterceptorLimit,
  kCudaParameterInfo,
  kOpenClHostPointer,
  kBundledAllocator,     // `text` is the end of the module's path
  kRedirectedAllocator,  // likewise
  kFilteredProgram,      // `text` is the program or the command
  kUnreachableProgram,   // as above
  kUnreachableProcess,   // `text` is the program, or empty
};

struct Signal {
  int32_t number;
  int32_t code;
  uint64_t address;
  arch::Registers registers;
};
static_assert(sizeof(Signal) == 152);

struct AllocationFailure {
  uint64_t requested_size = 0;
  CallSiteInfo call_site;
};
static_assert(sizeof(AllocationFailure) == 16);

struct AllocationCounts {
  uint64_t total = 0;
  uint64_t guarded = 0;
};
static_assert(sizeof(AllocationCounts) == 16);

struct Message {
  uint32_t version = kProtocolVersion;
  MessageType type{};
  CoverageGap coverage_gap{};
  uint8_t context = 0;
  uint16_t thread_number = 0;
  uint16_t label = 0;
  int32_t thread_id = 0;
  uint64_t thread_pointer = 0;
  uint64_t token = 0;
  uint64_t address_map_base = 0;
  uint64_t address = 0;
  uint64_t python_thread_state = 0;
  // For messages that are not about a signal, only `registers` is set.
  Signal signal{};
  // A fault for which the target's own handler may still be running.
  Signal handled_signal{};
  PythonEvent python_event{};
  // The thread's last failed allocation, if it was recent.
  AllocationFailure allocation_failure;
  // Of the whole process, since its previous message.
  AllocationCounts allocation_counts;
  std::array<char, 96> text{};

  [[nodiscard]] std::string_view get_name() const { return {text.begin(), std::ranges::find(text, '\0')}; }
  void set_name(std::string_view name) {
    std::copy_n(name.begin(), std::min(name.size(), text.size()), text.begin());
  }
};
static_assert(sizeof(Message) == 544);

static_assert(offsetof(Message, version) == 0 && offsetof(Message, token) == 24, "see kProtocolVersion");

enum class Action : uint8_t {
  kContinue,   // behave as without whofreed
  kRecover,    // restore `block`, strip the tag from `tagged_word` and retry
  kDismiss,    // the agent's report was a false positive
  kTerminate,  // the error has destroyed data that the program may still use
  kDumpCore,
  kWaitForDebugger,
  kSkipPreload,  // preloading the agent would make the program fail or print a warning
};

struct Reply {
  Action action = Action::kContinue;
  bool is_recorded = false;  // the report has a finding for this error
  uint64_t block = 0;
  uint64_t tagged_word = 0;
  uint64_t object = 0;  // a deallocated Python object in `block` that must not be deallocated again
  AllocatorCall allocator_call;
};
static_assert(sizeof(Reply) == 80);

// A thread dump is requested by queuing SIGSEGV with this value. SIGSEGV is the only signal that the agent
// always receives.
inline constexpr int kThreadDumpSignalValue = 0x77'66'72'63;

}  // namespace whofreed::protocol
