// The agent's per-block metadata. It is stored apart from the blocks, so that an overflow cannot corrupt it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "arch/address_space.h"
#include "arch/range.h"
#include "protocol/canary.h"

namespace whofreed::protocol {

// Identifies a record in the stack depot. 0 means no record.
using DepotId = uint32_t;
inline constexpr unsigned kDepotIdBits = 24;

// A native stack id, a managed location id and a thread number, packed into one word.
class CallSiteInfo {
 public:
  constexpr CallSiteInfo() = default;
  constexpr CallSiteInfo(DepotId native_stack_id, DepotId managed_location_id, uint16_t thread_number)
      : bits_(native_stack_id | (uint64_t{managed_location_id} << kDepotIdBits) |
              (uint64_t{thread_number} << (2 * kDepotIdBits))) {}

  [[nodiscard]] constexpr DepotId get_native_stack_id() const { return bits_ & kIdMask; }
  [[nodiscard]] constexpr DepotId get_managed_location_id() const {
    return (bits_ >> kDepotIdBits) & kIdMask;
  }
  [[nodiscard]] constexpr uint16_t get_thread_number() const { return bits_ >> (2 * kDepotIdBits); }
  [[nodiscard]] constexpr uint64_t get_stack_key() const {
    return bits_ & ((uint64_t{1} << (2 * kDepotIdBits)) - 1);
  }

 private:
  static constexpr uint64_t kIdMask = (uint64_t{1} << kDepotIdBits) - 1;
  uint64_t bits_ = 0;
};
static_assert(sizeof(CallSiteInfo) == 8);

// What the program has done to the pages of a live block.
namespace page_change {
inline constexpr uint16_t kAttributes = 1;
inline constexpr uint16_t kCanaries = 2;  // they may be gone or inaccessible
}  // namespace page_change

// The metadata common to blocks in spans and blocks with their own pages.
struct AllocationMetadata {
  CallSiteInfo allocation_site;
  CallSiteInfo free_site;
  union {
    uint16_t checksum;      // of a freed block's poisoned prefix
    uint16_t page_changes;  // of a live block; flags from `page_change`
  };
  uint16_t label;           // at the free; index into ProcessState::labels
  uint16_t requested_size;  // valid only for a block in a span
  uint8_t is_recovered;     // a use after free was resumed, so `checksum` is invalid
  uint8_t context;          // at the free; flags from python_events.h
};
static_assert(sizeof(AllocationMetadata) == 24);

// One state byte per slot. The byte of a freed slot also holds the quarantine epoch of the free.
namespace slot_state {
inline constexpr uint8_t kUnused = 0;
inline constexpr uint8_t kLive = 1;
inline constexpr uint8_t kBusy = 2;    // one thread is changing the slot
inline constexpr uint8_t kCached = 3;  // freed, and in a thread's ReuseModel instead of the quarantine
inline constexpr uint8_t kFreed = 0x80;
inline constexpr uint8_t kUntagged = 0x40;  // with kFreed: only the pointers in kPoisonedHeadBytes are tagged
inline constexpr uint8_t kEpochMask = 0x3f;

constexpr bool is_freed(uint8_t state) { return state == kCached || state >= kFreed; }
}  // namespace slot_state

// One per unit of the slot window. `unit_index` is the distance to the span's first unit, and the other
// fields are valid only in that unit.
struct alignas(64) Span {
  uint32_t unit_index;
  uint32_t slot_size;
  uint64_t reciprocal;         // 2^kReciprocalBits / slot_size
  uintptr_t metadata_address;  // AllocationMetadata[slot_count]
  uintptr_t states_address;    // uint8_t[slot_count]
  uintptr_t start;
  Span* next;
  uint32_t slot_count;
  uint32_t queued_epoch;
  uint8_t size_class;
  uint8_t is_claimed;               // owned by a queue or a thread
  uint8_t is_queued;                // changes under the lock of the size class's queue
  uint8_t has_changed_shared_page;  // the program may have made several slots inaccessible at once

  static constexpr unsigned kReciprocalBits = 40;
};
static_assert(sizeof(Span) == 64);

enum class PageState : uint8_t {
  kUnused,
  kLive,
  kLocked,       // one thread owns the record while it makes system calls
  kPoisoned,     // freed, readable, and poisoned like a slot
  kProtected,    // freed, and any access faults
  kDecommitted,  // freed, and the pages were released to the OS
};

// The page after a block's pages.
enum class EndGuard : uint8_t {
  kNone,  // no guard of its own, although `uses_mprotect` covers it
  kAdvised,
  kProtected,
  kUnmapped,
  kRemoving,
  kRemoved,  // accessible, and it starts with a redzone
};

// A block with its own pages: a large block, or a small block that was sampled for guard pages.
struct PageRecord {
  AllocationMetadata metadata;
  uintptr_t start;
  uint64_t size;
  union {
    // A large block: the total bytes of large blocks that had been freed, including this one.
    uint64_t freed_bytes_at_free;
    // A small guarded block: StateHeader::total_copied_bytes at the start of its copy. The copy is at this
    // offset, modulo StateHeader::copy_ring_bytes, in the copy ring.
    uint64_t copy_offset;
  };
  PageRecord* next;
  uint32_t page_count;
  PageState state;
  uint8_t is_page_aligned : 1;  // the requested alignment is at least a page
  uint8_t has_refcount_watchpoint : 1;
  uint8_t contents_lost : 1;
  uint8_t is_mapped_separately : 1;  // glibc would unmap the pages at the free
  uint8_t is_remapped : 1;           // recovery has moved other pages here
  EndGuard end_guard;
  uint8_t uses_mprotect;

  // `base` is the address of the slot's first page.
  [[nodiscard]] constexpr arch::Range get_leading_redzone(uintptr_t base) const {
    const size_t bytes = std::min(start - base, kRedzoneBytes);
    return {start - bytes, bytes};
  }
  [[nodiscard]] constexpr arch::Range get_trailing_redzone(uintptr_t base) const {
    const uintptr_t accessible_end =
        base + ((page_count + (end_guard == EndGuard::kRemoved ? size_t{1} : 0)) * arch::kPageSize);
    return {start + size, std::min(accessible_end - (start + size), kRedzoneBytes)};
  }
};
static_assert(sizeof(PageRecord) == 64);

}  // namespace whofreed::protocol
