#include "gpu/ordering_model.h"

#include <algorithm>
#include <bit>

#include "protocol/gpu_records.h"

namespace whofreed::gpu {

void OrderingModel::create_stream(uint64_t stream, uint64_t context, bool is_blocking) {
  destroy_stream(stream);
  streams_[stream] = {.timeline = ++last_timeline_,
                      .context = context,
                      .kind = is_blocking ? StreamKind::kBlocking : StreamKind::kNonBlocking};
}

void OrderingModel::destroy_stream(uint64_t stream) {
  if (const auto node = streams_.extract(stream))
    join(contexts_[node.mapped().context].destroyed_clock, node.mapped().clock);
}

OrderingModel::Stream& OrderingModel::enter_stream(uint64_t handle) {
  Stream& stream = streams_[handle];
  if (stream.timeline == 0) {
    stream.timeline = ++last_timeline_;
    const uint64_t tag = handle & protocol::kStreamTagMask;
    if (tag == protocol::kLegacyStreamTag || tag == protocol::kPerThreadStreamTag) {
      stream.context = (handle - tag) % (uint64_t{1} << protocol::kStreamThreadShift);
      stream.kind = tag == protocol::kLegacyStreamTag ? StreamKind::kLegacy : StreamKind::kBlocking;
    }
  }
  if (stream.kind != StreamKind::kNonBlocking) {
    const Context& context = contexts_[stream.context];
    join(stream.clock, stream.kind == StreamKind::kLegacy ? context.blocking_clock : context.legacy_clock);
  }
  return stream;
}

void OrderingModel::publish_stream(const Stream& stream) {
  if (stream.kind == StreamKind::kNonBlocking) return;
  Context& context = contexts_[stream.context];
  join(stream.kind == StreamKind::kLegacy ? context.legacy_clock : context.blocking_clock, stream.clock);
}

void OrderingModel::join(VectorClock& destination, const VectorClock& source) const {
  for (const auto [timeline, sequence] : source) {
    if (is_complete({timeline, sequence})) continue;
    const auto [entry, is_inserted] = destination.try_emplace(timeline, sequence);
    entry->second = std::max(entry->second, sequence);
    // Pruning at each power of two keeps a join's amortized cost proportional to `source`.
    if (is_inserted && std::has_single_bit(destination.size()))
      std::erase_if(destination, [&](const auto& other) { return is_complete({other.first, other.second}); });
  }
}

Timestamp OrderingModel::submit(uint64_t stream_handle) {
  Stream& stream = enter_stream(stream_handle);
  const uint64_t sequence = ++last_sequence_;
  pending_.try_emplace(stream.timeline, sequence - 1).first->second.last_submitted = sequence;
  stream.clock[stream.timeline] = sequence;
  publish_stream(stream);
  return {stream.timeline, sequence};
}

void OrderingModel::retain_event(uint64_t event) {
  if (const auto found = events_.find(event); found != events_.end()) ++found->second.reference_count;
}

void OrderingModel::release_event(uint64_t event) {
  if (const auto found = events_.find(event); found != events_.end() && --found->second.reference_count == 0)
    events_.erase(found);
}

void OrderingModel::record_event(uint64_t event, uint64_t stream_handle) {
  const Stream& stream = enter_stream(stream_handle);
  publish_stream(stream);
  const auto found = events_.find(event);
  if (found == events_.end()) return;
  found->second.clock.clear();
  join(found->second.clock, stream.clock);
}

void OrderingModel::wait_event(uint64_t stream_handle, uint64_t event) {
  Stream& stream = enter_stream(stream_handle);
  if (const auto found = events_.find(event); found != events_.end()) join(stream.clock, found->second.clock);
  publish_stream(stream);
}

void OrderingModel::complete(VectorClock& clock) {
  for (const auto [timeline, sequence] : clock) {
    const auto found = pending_.find(timeline);
    if (found == pending_.end()) continue;
    PendingRange& range = found->second;
    range.last_completed = std::max(range.last_completed, sequence);
    if (range.last_completed >= range.last_submitted) pending_.erase(found);
  }
  clock.clear();
}

void OrderingModel::complete_event(uint64_t event) {
  if (const auto found = events_.find(event); found != events_.end()) complete(found->second.clock);
}

void OrderingModel::complete_stream(uint64_t stream) { complete(enter_stream(stream).clock); }

void OrderingModel::complete_context(uint64_t context) {
  // A stream whose creation was not observed has context 0, and may belong to any context.
  const auto is_in_context = [&](uint64_t other) { return other == context || other == 0; };
  for (auto& [handle, stream] : streams_) {
    if (is_in_context(stream.context)) complete(stream.clock);
  }
  for (auto& [handle, other] : contexts_) {
    if (is_in_context(handle)) complete(other.destroyed_clock);
  }
}

bool OrderingModel::is_complete(Timestamp operation) const {
  const auto found = pending_.find(operation.timeline);
  return found == pending_.end() || operation.sequence <= found->second.last_completed;
}

bool OrderingModel::is_ordered_before(Timestamp operation, uint64_t stream) {
  if (is_complete(operation)) return true;
  const VectorClock& clock = enter_stream(stream).clock;
  const auto found = clock.find(operation.timeline);
  return found != clock.end() && operation.sequence <= found->second;
}

}  // namespace whofreed::gpu
