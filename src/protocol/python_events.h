// The events that the agent's CPython checks send to the supervisor.
#pragma once

#include <cstdint>

namespace whofreed::protocol {

// Bit flags for the interpreter state at the time of an event.
namespace context {
inline constexpr uint8_t kCollecting = 1;
inline constexpr uint8_t kFinalizing = 2;
inline constexpr uint8_t kFinalized = 4;
// Set on a live block whose object was deallocated to a free list.
inline constexpr uint8_t kDeallocated = 8;
// Set on a live block whose release the shield has deferred.
inline constexpr uint8_t kReleaseDeferred = 16;
}  // namespace context

enum class PythonCheck : uint8_t {
  kMissingGil,
  kMaybeMissingGil,  // the thread has no thread state of its own, but may be using the current one
  kCallAfterShutdown,
  kDoubleDeallocation,
  kStaticDeallocated,
  kRefcountTooLow,      // containers known to own their references outnumber `refcount`
  kUnownedVisit,        // `culprit` visits references that it does not own
  kVisitedDeallocated,  // if `culprit` is 0, `referrer` is a container known to own its reference
  kPrematureClear,
  kDeallocatedInTraverse,  // `culprit` deallocated `object`, which the collector tracked
};

struct PythonEvent {
  PythonCheck check;
  uint8_t is_proven;  // every other cause is excluded
  uint32_t repeat_count;
  uint64_t deduplication_key;  // equal for all repeats of one event, or 0
  uint64_t object;
  uint64_t referrer;
  uint64_t culprit;  // address of a traverse function
  int64_t visit_count;
  int64_t refcount;
};
static_assert(sizeof(PythonEvent) == 56);

}  // namespace whofreed::protocol
