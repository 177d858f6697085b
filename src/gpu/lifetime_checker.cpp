#include "gpu/lifetime_checker.h"

#include <algorithm>
#include <cstring>

namespace whofreed::gpu {

using protocol::GpuMemory;
using protocol::GpuPointer;
using protocol::GpuRecord;
using protocol::PointerSource;

void LifetimeChecker::replay(std::span<const std::byte> log_bytes) {
  GpuRecord record;
  std::array<GpuPointer, protocol::kMaxGpuPointers> pointers;
  while (log_bytes.size() >= sizeof record) {
    std::memcpy(&record, log_bytes.data(), sizeof record);
    const size_t pointer_bytes = record.pointer_count * sizeof(GpuPointer);
    if (log_bytes.size() < sizeof record + pointer_bytes) return;
    std::memcpy(pointers.data(), log_bytes.data() + sizeof record, pointer_bytes);
    apply(record, std::span(pointers).first(record.pointer_count));
    log_bytes = log_bytes.subspan(sizeof record + pointer_bytes);
  }
}

void LifetimeChecker::apply(const GpuRecord& record, std::span<const GpuPointer> pointers) {
  using enum protocol::GpuRecordType;
  switch (record.type) {
    case kAllocate:
      allocate(record);
      break;
    case kFree:
      free(record);
      break;
    case kSubmit:
      submit(record, pointers);
      break;
    case kLaunchGraph:
      launch_graph(record);
      break;
    case kForget:
      memory_.forget({record.handle, record.size});
      break;
    case kExposeAddress:
      memory_.expose(record.handle);
      break;
    case kDisplace:
      memory_.displace(record.handle, record.owner);
      break;
    case kCreateStream:
      ordering_.create_stream(record.stream, record.handle, (record.flags & GpuRecord::kBlocking) != 0);
      break;
    case kDestroyStream:
      ordering_.destroy_stream(record.stream);
      break;
    case kCreateEvent:
      ordering_.create_event(record.handle);
      break;
    case kRetainEvent:
      ordering_.retain_event(record.handle);
      break;
    case kReleaseEvent:
      ordering_.release_event(record.handle);
      break;
    case kRecordEvent:
      if (!graphs_.capture_event_record(record.handle, record.stream))
        ordering_.record_event(record.handle, record.stream);
      break;
    case kWaitEvent:
      if (graphs_.capture_event_wait(record.stream, record.handle)) break;
      require_event(record);
      ordering_.wait_event(record.stream, record.handle);
      break;
    case kStreamComplete:
      ordering_.complete_stream(record.stream);
      break;
    case kEventComplete:
      require_event(record);
      ordering_.complete_event(record.handle);
      break;
    case kContextComplete:
      record.handle == 0 ? ordering_.complete_all() : ordering_.complete_context(record.handle);
      break;
    case kUnmodeledOrdering:
      ordering_.forget_event(record.handle);
      assume_ordered(record, ModelGap::kUnmodeledOrdering);
      break;
    case kBeginCapture:
      graphs_.begin_capture(record.stream);
      break;
    case kEndCapture:
      graphs_.end_capture(record.stream, record.graph);
      break;
    case kCopyGraph:
      graphs_.copy(record.graph, record.handle);
      break;
    case kDestroyGraph:
      graphs_.destroy(record.graph);
      break;
    case kEditGraph:
      graphs_.invalidate(record.graph);
      gaps_.insert({ModelGap::kEditedGraph, record.function_name});
      break;
  }
}

void LifetimeChecker::require_event(const GpuRecord& record) {
  if (!ordering_.has_event(record.handle)) assume_ordered(record, ModelGap::kUnknownEvent);
}

void LifetimeChecker::assume_ordered(const GpuRecord& record, ModelGap gap) {
  gaps_.insert({gap, record.function_name});
  if (Graph* graph = graphs_.find_destination(record)) {
    graph->has_unmodeled_ordering = true;
  } else {
    ordering_.complete_all();
  }
}

void LifetimeChecker::allocate(const GpuRecord& record) {
  if (record.handle + record.size <= record.handle) return;
  // A graph's private pool reuses memory between replays by design.
  const bool is_private = (record.flags & GpuRecord::kPrivate) != 0 || graphs_.is_capturing();
  if (is_private) gaps_.insert({ModelGap::kPrivatePool});
  Block& block = memory_.allocate(record, is_private);
  if (record.memory != GpuMemory::kPinnedPool || memory_.is_private(block)) return;
  // The host can write the block at once, without any call that could be observed.
  for (const Hazard& hazard : std::exchange(block.hazards, {}))
    violations_.push_back({ViolationType::kHostBuffer, hazard.lifetime, hazard.use.record, record});
}

void LifetimeChecker::free(const GpuRecord& record) {
  for (const std::shared_ptr<Block>& block : memory_.free(record)) {
    if (record.memory != GpuMemory::kHost) continue;
    const auto pending = std::ranges::find_if(
        block->uses, [&](const Use& use) { return !ordering_.is_complete(use.timestamp); });
    if (pending != block->uses.end())
      violations_.push_back({ViolationType::kHostBuffer, block->lifetime, pending->record});
  }
}

// A free is not yet a fault: the program may order the streams at any time before the next owner's first use.
void LifetimeChecker::use_block(Block& block, const Use& use) {
  for (const Hazard& hazard : block.hazards) {
    if (ordering_.is_ordered_before(hazard.use.timestamp, use.record.stream)) continue;
    violations_.push_back({.type = ViolationType::kFreedWhileQueued,
                           .lifetime = hazard.lifetime,
                           .use = hazard.use.record,
                           .reuse = block.lifetime.allocation,
                           .related_operation = use.record});
  }
  memory_.add_use(block, use);
}

LifetimeChecker::EndPointer LifetimeChecker::classify_end_pointer(const Block& block,
                                                                  std::span<const GpuPointer> pointers,
                                                                  size_t index) const {
  const GpuPointer& pointer = pointers[index];
  if (pointer.source != PointerSource::kParameter || block.is_exposed) return EndPointer::kNo;
  const std::shared_ptr<Block> neighbor = memory_.find(pointer.address - 1);
  if (!neighbor || neighbor->lifetime.free) return EndPointer::kNo;
  const protocol::Range range = neighbor->lifetime.get_range();
  if (range.end() != pointer.address) return EndPointer::kNo;
  const auto is_begin = [&](const GpuPointer& earlier) { return range.contains(earlier.address); };
  return std::ranges::any_of(pointers.first(index), is_begin) ? EndPointer::kAfterBegin
                                                              : EndPointer::kPossible;
}

void LifetimeChecker::submit(const GpuRecord& record, std::span<const GpuPointer> pointers) {
  Graph* graph = graphs_.find_destination(record);
  const Timestamp timestamp = graph != nullptr ? Timestamp{} : ordering_.submit(record.stream);
  bool is_blocking = (record.flags & GpuRecord::kBlocking) != 0;
  for (size_t index = 0; index < pointers.size(); ++index) {
    const GpuPointer& pointer = pointers[index];
    std::shared_ptr<Block> block = memory_.find(pointer.address);
    // Pageable memory may occupy the addresses of a freed driver allocation.
    const bool may_be_pageable =
        pointer.source == PointerSource::kHostSource || pointer.source == PointerSource::kHostDestination;
    if (may_be_pageable && block && block->lifetime.free &&
        block->lifetime.allocation.memory != GpuMemory::kPinnedPool) {
      block = nullptr;
    }
    is_blocking = is_blocking || (!block && pointer.source == PointerSource::kHostDestination);
    if (!block || memory_.is_private(*block)) continue;
    // A short field beside leftover bytes forms an arbitrary interior address.
    if (pointer.source == PointerSource::kUniqueWord && pointer.address != block->lifetime.allocation.handle)
      continue;
    const EndPointer end_pointer = classify_end_pointer(*block, pointers, index);
    if (end_pointer == EndPointer::kAfterBegin) continue;
    if (block->lifetime.free) {
      if (pointer.source == PointerSource::kUniqueWord) continue;
      violations_.push_back({.type = ViolationType::kDanglingPointer,
                             .lifetime = block->lifetime,
                             .use = record,
                             .reuse = block->reuse,
                             .is_displaced = block->is_displaced,
                             .pointer = pointer,
                             .is_end_of_live_block = end_pointer == EndPointer::kPossible});
    } else if (graph != nullptr) {
      graph->operations.try_emplace(std::move(block), record);
    } else {
      use_block(*block, {record, timestamp});
    }
  }
  if (is_blocking && graph == nullptr) ordering_.complete_stream(record.stream);
}

void LifetimeChecker::launch_graph(const GpuRecord& record) {
  Graph* graph = graphs_.find(record.graph);
  if (Graph* parent = graphs_.find_destination(record)) {
    if (graph != nullptr) parent->operations.insert_range(graph->operations);
    return;
  }
  const Timestamp timestamp = ordering_.submit(record.stream);
  if (graph == nullptr) return;
  std::erase_if(graph->operations, [&](const auto& entry) { return memory_.is_private(*entry.first); });
  for (const auto& [block, operation] : graph->operations) {
    if (!block->lifetime.free) {
      use_block(*block, {record, timestamp});
      continue;
    }
    violations_.push_back({.type = ViolationType::kGraphReplay,
                           .lifetime = block->lifetime,
                           .use = record,
                           .reuse = block->reuse,
                           .is_displaced = block->is_displaced,
                           .related_operation = operation});
  }
  if (graph->has_unmodeled_ordering) ordering_.complete_all();
}

}  // namespace whofreed::gpu
