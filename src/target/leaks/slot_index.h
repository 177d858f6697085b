// Numbers every slot of the agent's heap, so that an address resolves to a node without reading the target.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "target/heap_reader.h"

namespace whofreed::target {

using NodeId = uint32_t;
inline constexpr NodeId kNoNode = UINT32_MAX;

// Throws std::length_error if `count` is too large.
NodeId to_node_id(uint64_t count);

// The slots of spans have the lowest ids, in address order. The page slots follow.
class SlotIndex {
 public:
  struct IndexedSpan {
    protocol::Span span;
    NodeId first_node;
  };

  // Throws std::length_error if the heap has more slots than NodeId can number.
  explicit SlotIndex(const HeapReader& heap);

  [[nodiscard]] size_t get_node_count() const { return first_page_node_ + page_records_.size(); }
  [[nodiscard]] const std::vector<IndexedSpan>& get_spans() const { return spans_; }
  [[nodiscard]] NodeId get_first_page_node() const { return first_page_node_; }
  // Returns null if `node` is a slot of a span.
  [[nodiscard]] const protocol::PageRecord* find_page_record(NodeId node) const {
    return node < first_page_node_ ? nullptr : &page_records_[node - first_page_node_];
  }

  // Returns the node whose slot contains `address`, or kNoNode. The slot may be free.
  [[nodiscard]] NodeId find_node(uint64_t address) const {
    const uint64_t offset = address - address_map_.get_slots_address();
    if (offset / protocol::kSpanUnitBytes >= units_.size()) return find_page_node(address);
    const Unit& unit = units_[offset / protocol::kSpanUnitBytes];
    const uint32_t slot_index =
        (unit.span_offset + static_cast<uint32_t>(offset % protocol::kSpanUnitBytes)) / unit.slot_size;
    return slot_index < unit.slot_count ? unit.first_node + slot_index : kNoNode;
  }

  [[nodiscard]] uint64_t get_block_address(NodeId node) const;
  // Reads one span's metadata at a time, so it is fastest for ascending values of `node`.
  protocol::CallSiteInfo read_allocation_site(NodeId node);

 private:
  struct Unit {
    NodeId first_node = 0;  // of the span
    uint32_t slot_count = 0;
    uint32_t slot_size = 1;
    uint32_t span_offset = 0;
  };
  struct PageClass {
    NodeId first_node = 0;
    size_t record_count = 0;
  };

  void index_spans(const HeapReader& heap);
  [[nodiscard]] NodeId find_page_node(uint64_t address) const;
  [[nodiscard]] const IndexedSpan& find_span(NodeId node) const;

  const Memory& memory_;
  protocol::AddressMap address_map_;
  std::vector<Unit> units_;
  std::vector<IndexedSpan> spans_;
  NodeId first_page_node_ = 0;
  std::array<PageClass, protocol::kPageClassCount> page_classes_{};
  std::vector<protocol::PageRecord> page_records_;
  NodeId first_cached_node_ = 0;
  std::vector<protocol::AllocationMetadata> cached_metadata_;
};

}  // namespace whofreed::target
