// The record formats of the stack depot. A DepotId is a record's offset in units of kDepotGranularity.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include "protocol/blocks.h"

namespace whofreed::protocol {

inline constexpr size_t kDepotGranularity = 16;
inline constexpr size_t kMaxRecordedFrames = 128;

// The function through which a recorded stack entered the agent.
enum class InterceptedFunction : uint8_t {
  kMalloc,
  kCalloc,
  kRealloc,
  kMemalign,
  kFree,
  kMmap,
  kMremap,
  kMunmap,
  kDlclose,
  kPyMemMalloc,
  kPyMemRealloc,
  kPyMemFree,
  kPyObjectMalloc,
  kPyObjectRealloc,
  kPyObjectFree,
  kPyUntrack,
  kPoolAlloc,
  kPoolFree,
  kUnnamed,
};

constexpr std::string_view to_function_name(InterceptedFunction function) {
  constexpr std::array<std::string_view, 19> kNames{"malloc",
                                                    "calloc",
                                                    "realloc",
                                                    "memalign",
                                                    "free",
                                                    "mmap",
                                                    "mremap",
                                                    "munmap",
                                                    "dlclose",
                                                    "PyMem_Malloc",
                                                    "PyMem_Realloc",
                                                    "PyMem_Free",
                                                    "PyObject_Malloc",
                                                    "PyObject_Realloc",
                                                    "PyObject_Free",
                                                    "PyObject_GC_UnTrack",
                                                    "whofreed_pool_alloc",
                                                    "whofreed_pool_free",
                                                    ""};
  static_assert(kNames.size() == std::to_underlying(InterceptedFunction::kUnnamed) + 1);
  return std::to_underlying(function) < kNames.size() ? kNames[std::to_underlying(function)] : "";
}

// Followed by the path.
struct ModuleRecord {
  uint32_t path_bytes;
  uint32_t build_id_bytes;
  std::array<uint8_t, 32> build_id;
};
static_assert(sizeof(ModuleRecord) == 40);

// A return address as a module and an offset, which stays valid after the module is unloaded.
struct ReturnAddressRecord {
  enum Kind : uint8_t {
    kInModule,
    kJit,       // followed by a runtimes::JitLocation
    kContract,  // a contract function; followed by the null-terminated string "NAME HANDLE_TYPE"
  };

  DepotId module_id;
  Kind kind;
  uint8_t in_eval_loop;  // managed frames are merged into the stack at this frame
  uint64_t offset;       // relative to the module's load bias
};
static_assert(sizeof(ReturnAddressRecord) == 16);

// Followed by `frame_count` ids of ReturnAddressRecords, innermost first.
struct NativeStackRecord {
  uint16_t frame_count;
  InterceptedFunction function;
  uint8_t truncated;
  // For a truncated stack, the number of times that a longer stack was recorded instead. Index 1 counts the
  // captures that already reached user code, and index 0 the others.
  std::array<uint16_t, 2> long_capture_counts;
};
static_assert(sizeof(NativeStackRecord) == 8);

// Followed by the function name, the file name and the line table.
struct CodeRecord {
  uint32_t name_bytes;
  uint32_t file_bytes;
  uint32_t line_table_bytes;
  int32_t first_line;
  int32_t first_traceable;
  uint8_t name_width;  // bytes per character
  uint8_t file_width;
  uint16_t padding;
};
static_assert(sizeof(CodeRecord) == 24);

class ManagedFrame {
 public:
  constexpr ManagedFrame() = default;
  constexpr ManagedFrame(DepotId code_id, int32_t position, bool entry_frame, bool after_gap)
      : bits_(code_id | (entry_frame ? kEntryFrameBit : 0) | (after_gap ? kAfterGapBit : 0) |
              (uint64_t{static_cast<uint32_t>(position)} << 32)) {}

  [[nodiscard]] constexpr DepotId get_code_id() const { return bits_ & (kEntryFrameBit - 1); }
  // The unit is that of the runtime's line table.
  [[nodiscard]] constexpr int32_t get_position() const { return static_cast<int32_t>(bits_ >> 32); }
  // Whether this frame's caller runs in a different invocation of the evaluation loop.
  [[nodiscard]] constexpr bool is_entry_frame() const { return (bits_ & kEntryFrameBit) != 0; }
  // Whether frames were omitted between the previous frame and this one.
  [[nodiscard]] constexpr bool is_after_gap() const { return (bits_ & kAfterGapBit) != 0; }

  [[nodiscard]] constexpr ManagedFrame with_position(int32_t position) const {
    return {get_code_id(), position, is_entry_frame(), is_after_gap()};
  }
  [[nodiscard]] constexpr uint64_t get_bits() const { return bits_; }

 private:
  static constexpr uint64_t kEntryFrameBit = uint64_t{1} << kDepotIdBits;
  static constexpr uint64_t kAfterGapBit = kEntryFrameBit * 2;
  uint64_t bits_ = 0;
};
static_assert(sizeof(ManagedFrame) == 8);

// Followed by `frame_count` ManagedFrames, innermost first. The position of the first one is stored in the
// LocationRecord.
struct ActivationRecord {
  DepotId caller_location_id;  // the LocationRecord of the outer frames
  uint16_t frame_count;
  uint8_t truncated;
  uint8_t in_weak_callback;
};
static_assert(sizeof(ActivationRecord) == 8);

struct LocationRecord {
  DepotId activation_id;
  int32_t position;
};
static_assert(sizeof(LocationRecord) == 8);

}  // namespace whofreed::protocol
