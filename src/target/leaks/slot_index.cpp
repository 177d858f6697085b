#include "target/leaks/slot_index.h"

#include <algorithm>
#include <format>
#include <stdexcept>

#include "protocol/poison_encoding.h"

namespace whofreed::target {
namespace {

// Appends at most `entry_count` entries to `table`. The count is untrusted, so this stops at unmapped memory.
template <class Entry>
void append_table(const Memory& memory, uint64_t address, size_t entry_count, std::vector<Entry>& table) {
  constexpr size_t kBatchSize = 16'384;
  for (size_t index = 0; index < entry_count; index += kBatchSize) {
    const size_t previous_size = table.size();
    table.resize(previous_size + std::min(kBatchSize, entry_count - index));
    const auto batch = std::as_writable_bytes(std::span(table).subspan(previous_size));
    const size_t copied_bytes = memory.copy_bytes(address + (index * sizeof(Entry)), batch);
    table.resize(previous_size + (copied_bytes / sizeof(Entry)));
    if (copied_bytes != batch.size()) return;
  }
}

}  // namespace

NodeId to_node_id(uint64_t count) {
  constexpr uint64_t kMaxCount = 4'000'000'000;
  if (count > kMaxCount)
    throw std::length_error(std::format("its heap has over {} slots or pointers", kMaxCount));
  return count;
}

SlotIndex::SlotIndex(const HeapReader& heap)
    : memory_(heap.get_memory()), address_map_(heap.get_address_map()) {
  index_spans(heap);
  for (size_t page_class = 0; page_class < protocol::kPageClassCount; ++page_class) {
    const NodeId first_node = get_node_count();
    append_table(memory_, address_map_.get_page_records_address(page_class),
                 std::min<size_t>(heap.get_header().page_record_counts.at(page_class),
                                  protocol::get_page_class_capacity(page_class)),
                 page_records_);
    page_classes_.at(page_class) = {first_node, to_node_id(get_node_count()) - first_node};
    for (protocol::PageRecord& record : std::span(page_records_).subspan(first_node - first_page_node_))
      record.size = std::min<uint64_t>(record.size, protocol::kPageStrides.at(page_class));
  }
}

void SlotIndex::index_spans(const HeapReader& heap) {
  using protocol::kSpanUnitBytes;
  constexpr uint64_t kMaxSpanBytes = 16 * protocol::kMiB;
  std::vector<protocol::Span> table;
  append_table(memory_, address_map_.get_spans_address(), heap.get_header().used_slot_bytes / kSpanUnitBytes,
               table);
  units_.resize(table.size());
  for (size_t first_unit = 0; first_unit < table.size();) {
    const protocol::Span& span = table[first_unit];
    const uint64_t span_bytes = uint64_t{span.slot_count} * span.slot_size;
    const size_t unit_count = (span_bytes + kSpanUnitBytes - 1) / kSpanUnitBytes;
    if (span.unit_index != 0 || span_bytes == 0 || span_bytes > kMaxSpanBytes ||
        span.slot_size % protocol::kBlockAlignment != 0 || unit_count > table.size() - first_unit ||
        span.start != address_map_.get_slots_address() + (first_unit * kSpanUnitBytes)) {
      ++first_unit;
      continue;
    }
    for (size_t i = 0; i < unit_count; ++i)
      units_[first_unit + i] = {first_page_node_, span.slot_count, span.slot_size,
                                static_cast<uint32_t>(i * kSpanUnitBytes)};
    spans_.push_back({span, first_page_node_});
    first_page_node_ = to_node_id(uint64_t{first_page_node_} + span.slot_count);
    first_unit += unit_count;
  }
}

NodeId SlotIndex::find_page_node(uint64_t address) const {
  if (!address_map_.is_in_page_windows(address)) return kNoNode;
  const PageClass& page_class = page_classes_.at(address_map_.get_page_class(address));
  if (page_class.record_count == 0) return kNoNode;
  const size_t record_index = address_map_.get_page_slot_index(address);
  return record_index < page_class.record_count ? page_class.first_node + record_index : kNoNode;
}

const SlotIndex::IndexedSpan& SlotIndex::find_span(NodeId node) const {
  return *std::prev(std::ranges::upper_bound(spans_, node, {}, &IndexedSpan::first_node));
}

uint64_t SlotIndex::get_block_address(NodeId node) const {
  if (const protocol::PageRecord* record = find_page_record(node)) return record->start;
  const auto& [span, first_node] = find_span(node);
  return span.start + (uint64_t{node - first_node} * span.slot_size);
}

protocol::CallSiteInfo SlotIndex::read_allocation_site(NodeId node) {
  if (const protocol::PageRecord* record = find_page_record(node)) return record->metadata.allocation_site;
  if (node - first_cached_node_ >= cached_metadata_.size()) {
    const auto& [span, first_node] = find_span(node);
    first_cached_node_ = first_node;
    cached_metadata_ =
        memory_.read_array<protocol::AllocationMetadata>(span.metadata_address, span.slot_count);
  }
  return cached_metadata_[node - first_cached_node_].allocation_site;
}

}  // namespace whofreed::target
