// The happens-before relation between queued operations, from streams, events and host synchronization.
//
// Synchronization between host threads is not observed, so all of them share one clock: an operation that any
// thread has seen complete precedes everything that is submitted afterwards.
#pragma once

#include <cstdint>
#include <flat_map>
#include <unordered_map>

namespace whofreed::gpu {

// Identifies one operation. A timeline is one lifetime of a stream handle.
struct Timestamp {
  uint64_t timeline = 0;
  uint64_t sequence = 0;
};

// Streams, events and contexts are the driver's handles. An unknown stream is created on first use.
class OrderingModel {
 public:
  void create_stream(uint64_t stream, uint64_t context, bool is_blocking);
  void destroy_stream(uint64_t stream);
  Timestamp submit(uint64_t stream);

  void create_event(uint64_t event) { events_[event] = {}; }
  void retain_event(uint64_t event);
  void release_event(uint64_t event);
  void forget_event(uint64_t event) { events_.erase(event); }
  [[nodiscard]] bool has_event(uint64_t event) const { return events_.contains(event); }
  // These three ignore an unknown `event`.
  void record_event(uint64_t event, uint64_t stream);
  void wait_event(uint64_t stream, uint64_t event);
  void complete_event(uint64_t event);

  void complete_stream(uint64_t stream);
  void complete_context(uint64_t context);
  void complete_all() { pending_.clear(); }

  [[nodiscard]] bool is_complete(Timestamp operation) const;
  // Whether `operation` finishes before anything that is submitted to `stream` from now on starts.
  [[nodiscard]] bool is_ordered_before(Timestamp operation, uint64_t stream);

 private:
  // The latest preceding sequence number of each timeline.
  using VectorClock = std::flat_map<uint64_t, uint64_t>;

  enum class StreamKind : uint8_t { kNonBlocking, kBlocking, kLegacy };
  struct Stream {
    uint64_t timeline = 0;
    uint64_t context = 0;
    StreamKind kind{};
    VectorClock clock;
  };
  struct Event {
    VectorClock clock;
    uint32_t reference_count = 1;
  };
  struct Context {
    VectorClock legacy_clock;
    VectorClock blocking_clock;   // the join of all blocking streams
    VectorClock destroyed_clock;  // the join of all destroyed streams, whose work still runs
  };
  struct PendingRange {
    uint64_t last_completed = 0;
    uint64_t last_submitted = 0;
  };

  // Returns the stream after its implicit wait for the legacy stream or for the blocking streams.
  Stream& enter_stream(uint64_t handle);
  // Makes the other side of that implicit synchronization wait for `stream`.
  void publish_stream(const Stream& stream);
  void join(VectorClock& destination, const VectorClock& source) const;
  void complete(VectorClock& clock);

  std::unordered_map<uint64_t, Stream> streams_;
  std::unordered_map<uint64_t, Event> events_;
  std::unordered_map<uint64_t, Context> contexts_;
  // By timeline. An absent timeline is complete, which bounds the state by the outstanding work.
  std::unordered_map<uint64_t, PendingRange> pending_;
  uint64_t last_timeline_ = 0;
  uint64_t last_sequence_ = 0;
};

}  // namespace whofreed::gpu
