// The log in which the agent records GPU calls under --gpu. CUDA and OpenCL share these records.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "protocol/blocks.h"

namespace whofreed::protocol {

// The fields of GpuRecord that each type uses follow it. `call_site` is set for the first four.
enum class GpuRecordType : uint8_t {
  kAllocate,       // handle (the address), size, memory, owner, kPrivate
  kFree,           // handle, memory, owner; `stream` if the free is stream-ordered; `size` for kHost
  kSubmit,         // stream or graph, operation, kernel_name, kBlocking; followed by GpuPointers
  kLaunchGraph,    // stream, graph
  kForget,         // handle, size: the memory is no longer pinned or mapped, which is not a free
  kDisplace,       // handle, owner: the block at `handle` was returned to quarantine, and `owner` replaces it
  kExposeAddress,  // handle: the program obtained this address of a block as an integer
  kCreateStream,   // stream, handle (the context), kBlocking
  kDestroyStream,  // stream
  kCreateEvent,    // handle
  kRetainEvent,    // handle
  kReleaseEvent,   // handle
  kRecordEvent,    // stream, handle
  kWaitEvent,      // stream, handle
  kStreamComplete,     // stream
  kEventComplete,      // handle
  kContextComplete,    // handle, or 0 for every context
  kUnmodeledOrdering,  // stream or graph; `handle` is an event that can no longer be modeled, or 0
  kBeginCapture,       // stream
  kEndCapture,         // stream, graph
  kCopyGraph,          // graph (the destination), handle (the source)
  kDestroyGraph,       // graph
  kEditGraph,          // graph, or 0 if it is unknown: recorded arguments may be outdated
};

enum class GpuMemory : uint8_t {
  kDevice,      // from the driver
  kPinned,      // host memory from the driver
  kHost,        // heap or mapped memory that a driver accesses asynchronously
  kDevicePool,  // a framework's block inside a kDevice allocation
  kPinnedPool,  // a framework's block inside a kPinned allocation
};

enum class GpuFramework : uint8_t { kCuda, kOpenCl, kPyTorch, kCuPy };
enum class GpuOperation : uint8_t { kKernel, kCopy, kMemset, kCommand };

// A driver's stream handle is aligned, so the low bits mark the streams that have no handle.
inline constexpr uint64_t kLegacyStreamTag = 1;     // the remaining bits are the context
inline constexpr uint64_t kPerThreadStreamTag = 2;  // the same, plus the thread number in the top bits
inline constexpr uint64_t kCommandStreamTag = 3;    // one command of the out-of-order queue in the other bits
inline constexpr uint64_t kStreamTagMask = 3;
inline constexpr unsigned kStreamThreadShift = 48;

struct GpuRecord {
  enum Flag : uint8_t {
    kNoFlags = 0,
    kBlocking = 1,  // a stream that synchronizes with the legacy stream; a call that waits for completion
    kPrivate = 2,   // allocated for a graph's private pool
  };

  GpuRecordType type{};
  uint8_t flags = 0;
  GpuMemory memory{};
  GpuFramework framework{};
  GpuOperation operation{};
  uint8_t pointer_count = 0;
  uint16_t label_index = 0;
  DepotId function_name = 0;  // of the intercepted function; a null-terminated string
  DepotId kernel_name = 0;
  uint64_t stream = 0;
  uint64_t handle = 0;
  uint64_t size = 0;
  uint64_t owner = 0;  // a pool's object for the block, or 0
  uint64_t graph = 0;
  CallSiteInfo call_site;
};
static_assert(sizeof(GpuRecord) == 64);

// How certain it is that submitted work dereferences a word.
enum class PointerSource : uint8_t {
  kOperand,          // of a copy or memset
  kHostSource,       // an operand that may be pageable memory, which the driver copies before it returns
  kHostDestination,  // an operand that may be pageable memory, in which case the call blocks
  kParameter,        // a pointer-sized kernel parameter
  kField,            // a word of a struct parameter that is known to be initialized
  kUniqueWord,       // any other word of a struct that is not a leftover of an earlier call
};

struct GpuPointer {
  uint64_t address = 0;
  uint32_t parameter_index = 0;
  PointerSource source{};
};
static_assert(sizeof(GpuPointer) == 16);

inline constexpr size_t kMaxGpuPointers = UINT8_MAX;

// A ring buffer with one writer at a time. Before it overwrites unread bytes, the agent sends
// MessageType::kGpuRecords and waits until the supervisor has read them.
struct GpuLog {
  static constexpr size_t kCapacity = size_t{2} << 20;

  uint64_t written_bytes;  // never reset, and always at a record boundary
  alignas(64) std::array<std::byte, kCapacity> bytes;
};
static_assert(sizeof(GpuLog) == GpuLog::kCapacity + 64);

}  // namespace whofreed::protocol
