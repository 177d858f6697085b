// The root of the agent's state in an instrumented process, at AddressMap::get_state_address().
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "arch/range.h"
#include "protocol/address_map.h"
#include "protocol/blocks.h"
#include "protocol/lock_owners.h"
#include "protocol/messages.h"
#include "protocol/refcount_events.h"
#include "protocol/version.h"
#include "protocol/watched_site.h"

namespace whofreed::protocol {

using arch::Range;

struct ThreadRecord {
  int32_t id;  // kernel thread id
  std::array<char, 16> name;
  uint8_t context;  // flags from python_events.h
  ReadLocks read_locks;
};
static_assert(sizeof(ThreadRecord) == 56);
inline constexpr size_t kMaxThreadRecords = size_t{1} << 16;

// Where a thread started and, in a child process, which fork it did not survive.
struct ThreadHistory {
  CallSiteInfo creation_site;  // empty for a thread that pthread_create did not start
  CallSiteInfo fork_site;      // empty unless the thread was running in an ancestor process at that fork
  uint64_t pthread_address;
};
static_assert(sizeof(ThreadHistory) == 24);

struct MappingEvent {
  Range range;
  CallSiteInfo call_site;
  uint16_t label;
  uint8_t is_removed;
  uint8_t is_anonymous_writable;
};
static_assert(sizeof(MappingEvent) == 32);
inline constexpr size_t kMaxMappingEvents = size_t{1} << 14;

// A call of mprotect that denied write access.
struct ProtectionEvent {
  Range range;
  CallSiteInfo call_site;
  uint64_t mapping_event_count;  // at the call; orders it among the MappingEvents
};
static_assert(sizeof(ProtectionEvent) == 32);

struct ProtectionHistory {
  uint64_t event_count;
  std::array<ProtectionEvent, size_t{1} << 12> events;  // ring buffer
};

// The most recent record of a stack frame, for detecting use after return.
struct StackFrameRecord {
  Range range;
  uint64_t return_address;  // stored in the last word of `range`
  CallSiteInfo call_site;   // the complete stack
  uint64_t timestamp;
  uint64_t depth;          // index of this frame in `call_site`
  uint64_t escaped_words;  // bit N is set if a callee held the address of word N
};
static_assert(sizeof(StackFrameRecord) == 56);
inline constexpr size_t kMaxStackFrameRecords = size_t{1} << 13;

struct Interpreter {
  uint8_t minor_version;  // 0 if no interpreter with a known layout is loaded
  uint8_t free_threaded;
  Range module_range;
  // The address of _PyRuntime, or of _PyThreadState_Current in 3.6.
  uintptr_t runtime_address;
  // The evaluation function, followed by its cold partitions.
  std::array<Range, 4> eval_loop_ranges;

  [[nodiscard]] constexpr bool is_in_eval_loop(uintptr_t pc) const {
    return std::ranges::any_of(eval_loop_ranges,
                               [pc](const Range& loop_range) { return loop_range.contains(pc); });
  }
};
static_assert(sizeof(Interpreter) == 96);

// The counters at the start of ProcessState. It is small enough for the supervisor to read in full.
struct StateHeader {
  static constexpr uint64_t kMagicPrefix = 0x77'68'6f'66'72'00'00'00;
  static constexpr uint64_t kMagic = kMagicPrefix + kProtocolVersion;

  uint64_t magic;
  uint64_t used_slot_bytes;  // bytes of the slot window that spans cover
  uint64_t mapping_event_count;
  uint64_t thread_count;  // ThreadRecords in use
  uint64_t depot_bytes;
  uint64_t refcount_event_count;
  uint64_t total_copied_bytes;                               // sum over all copies of guarded blocks
  uint64_t copy_ring_bytes;                                  // size of the ring buffer of recent copies
  std::array<uint32_t, kPageClassCount> page_record_counts;  // PageRecords in use, by page class
  uint64_t termination_signal_mask;  // signals that the agent catches in place of their default action
  Interpreter python;
  std::array<char, 200> fatal_error;  // CPython's fatal error message

  // Returns the protocol version of the agent that wrote `magic`, or 0 if no agent did.
  [[nodiscard]] constexpr unsigned get_protocol_version() const {
    return magic - kMagicPrefix <= UINT8_MAX ? magic - kMagicPrefix : 0;
  }

  [[nodiscard]] constexpr bool has_copy(const PageRecord& record) const {
    return total_copied_bytes - record.copy_offset <= copy_ring_bytes;
  }
};
static_assert(sizeof(StateHeader) == 768);

inline constexpr size_t kMaxLabelLength = 1000;

struct ProcessState {
  StateHeader header;
  // Saved before the process terminates, for core file inspection.
  Message last_message;
  std::array<MappingEvent, kMaxMappingEvents> mapping_events;  // ring buffer
  std::array<StackFrameRecord, kMaxStackFrameRecords> stack_frames;
  std::array<RefcountEvent, kRefcountEventCapacity> refcount_events;  // ring buffer
  std::array<RefcountDelta, kRefcountDeltaCapacity> refcount_deltas;
  // Each depot record is a null-terminated string.
  std::array<DepotId, size_t{1} << 16> labels;
  // Indexed by CallSiteInfo::get_thread_number(). The main thread is 1.
  std::array<ThreadRecord, kMaxThreadRecords> threads;
  std::array<ThreadHistory, kMaxThreadRecords> thread_histories;  // indexed like `threads`
  ProtectionHistory protection_history;
};
static_assert(sizeof(ProcessState) == 10'290'472);

}  // namespace whofreed::protocol
