#include "target/heap_reader.h"

#include <algorithm>
#include <format>
#include <stdexcept>

#include "protocol/poison_encoding.h"
#include "protocol/stack_records.h"
#include "runtimes/cpython/layout.h"
#include "runtimes/cpython/supervisor/python_discovery.h"

namespace whofreed::target {

using protocol::kPageStrides;
using protocol::kSpanUnitBytes;
using protocol::PageState;
using protocol::Range;
using protocol::Span;

HeapReader::HeapReader(const Memory& memory, protocol::AddressMap address_map)
    : memory_(memory),
      address_map_(address_map),
      header_(memory.read<protocol::StateHeader>(address_map.get_state_address())),
      // The agent records a version only after it has verified the layout.
      python_layout_(cpython::find_layout(header_.python.minor_version, header_.python.free_threaded != 0)) {
  if (const unsigned version = header_.get_protocol_version(); version != 0 && !has_agent()) {
    throw std::runtime_error(
        std::format("the process has an agent with protocol version {}, but this whofreed uses version {}; "
                    "inspect it with the whofreed that started it",
                    version, protocol::kProtocolVersion));
  }
  header_.used_slot_bytes = std::min(header_.used_slot_bytes, protocol::kWindowBytes);
}

HeapReader::HeapReader(const Memory& memory, const protocol::Interpreter& python)
    : memory_(memory), header_{.python = python}, python_layout_(find_verified_layout(memory, python)) {}

std::optional<Block> HeapReader::find_block(uint64_t address) const {
  if (address - address_map_.get_slots_address() < header_.used_slot_bytes) return find_slot_block(address);
  return address_map_.is_in_page_windows(address) ? find_page_block(address) : std::nullopt;
}

std::optional<Block> HeapReader::find_slot_block(uint64_t address) const {
  const uint64_t unit_address =
      address_map_.get_spans_address() +
      ((address - address_map_.get_slots_address()) / kSpanUnitBytes * sizeof(Span));
  auto span = memory_.read<Span>(unit_address);
  if (span.unit_index != 0) span = memory_.read<Span>(unit_address - (span.unit_index * sizeof(Span)));
  if (span.slot_size == 0) return std::nullopt;
  const uint64_t index = (address - span.start) / span.slot_size;
  if (index >= span.slot_count) return std::nullopt;
  const auto state = memory_.read<uint8_t>(span.states_address + index);
  if (state == protocol::slot_state::kUnused) return std::nullopt;
  const auto metadata = memory_.read<protocol::AllocationMetadata>(
      span.metadata_address + (index * sizeof(protocol::AllocationMetadata)));
  const uint64_t start = span.start + (index * span.slot_size);
  return Block{.range = {start, metadata.requested_size},
               .slot = {start, span.slot_size},
               .allocation_site = metadata.allocation_site,
               .free_site = metadata.free_site,
               .checksum = metadata.checksum,
               .label = metadata.label,
               .context = metadata.context,
               .is_freed = state != protocol::slot_state::kLive,
               .is_recovered = metadata.is_recovered != 0,
               .in_span = true,
               .contents_address = start,
               .leading_canary = {start - arch::kWordSize, arch::kWordSize},
               .trailing_canary = {
                   start + metadata.requested_size,
                   std::min<size_t>(protocol::kSlotCanaryBytes, span.slot_size - metadata.requested_size)}};
}

std::optional<Block> HeapReader::find_page_block(uint64_t address) const {
  const size_t page_class = address_map_.get_page_class(address);
  const size_t index = address_map_.get_page_slot_index(address);
  if (index >= header_.page_record_counts.at(page_class)) return std::nullopt;
  const auto record = memory_.read<protocol::PageRecord>(address_map_.get_page_records_address(page_class) +
                                                         (index * sizeof(protocol::PageRecord)));
  const size_t stride = kPageStrides.at(page_class);
  const Range slot{address_map_.get_pages_address(page_class) + (index * stride), stride};
  if (record.state == PageState::kUnused || !slot.contains(record.start) || record.size > stride)
    return std::nullopt;

  uint64_t contents_address = record.contents_lost != 0 ? 0 : record.start;
  if (record.state == PageState::kProtected && page_class < protocol::kFirstLargeClass) {
    const bool is_copy_available = header_.copy_ring_bytes != 0 && header_.has_copy(record);
    contents_address = is_copy_available ? address_map_.get_copy_ring_address() +
                                               (record.copy_offset % header_.copy_ring_bytes)
                                         : 0;
  }
  const bool has_canaries = record.state == PageState::kLive ||
                            (record.state == PageState::kPoisoned && record.metadata.is_recovered == 0);
  return Block{.range = {record.start, record.size},
               .slot = slot,
               .allocation_site = record.metadata.allocation_site,
               .free_site = record.metadata.free_site,
               .checksum = record.metadata.checksum,
               .label = record.metadata.label,
               .context = record.metadata.context,
               .is_freed = record.state != PageState::kLive,
               .is_recovered = record.metadata.is_recovered != 0,
               .in_span = false,
               .contents_address = contents_address,
               .leading_canary = has_canaries ? record.get_leading_redzone(slot.start) : Range{},
               .trailing_canary = has_canaries ? record.get_trailing_redzone(slot.start) : Range{},
               .is_end_guard_removed = record.end_guard == protocol::EndGuard::kRemoved};
}

std::vector<Block> HeapReader::find_blocks_by_residue(uint64_t residue, uint64_t modulus) const {
  // Sufficient for a 200 GB heap, and bounds the search if the metadata is corrupt.
  constexpr size_t kMaxProbes = 250'000;
  const uint64_t period = modulus * protocol::kBlockAlignment;
  const auto find_next_candidate = [&](uint64_t address) {
    return address + (((residue * protocol::kBlockAlignment) + period - (address % period)) % period);
  };
  std::vector<Range> windows{{address_map_.get_slots_address(), header_.used_slot_bytes}};
  for (size_t i = 0; i < protocol::kPageClassCount; ++i) {
    const uint64_t record_count =
        std::min<uint64_t>(header_.page_record_counts.at(i), protocol::get_page_class_capacity(i));
    windows.push_back({address_map_.get_pages_address(i), record_count * kPageStrides.at(i)});
  }
  std::vector<Block> blocks;
  size_t probe_count = 0;
  for (const Range& window : windows) {
    for (uint64_t address = find_next_candidate(window.start);
         window.contains(address) && probe_count < kMaxProbes; ++probe_count) {
      const std::optional<Block> block = find_block(address);
      if (block && find_next_candidate(block->range.start) == block->range.start) blocks.push_back(*block);
      address = find_next_candidate(std::max(address + 1, block ? block->slot.end() : 0));
    }
  }
  return blocks;
}

std::string HeapReader::read_label(uint16_t label_index) const {
  if (label_index == 0) return {};
  const auto id = memory_.read<protocol::DepotId>(address_map_.get_state_address() +
                                                  offsetof(protocol::ProcessState, labels) +
                                                  (label_index * sizeof(protocol::DepotId)));
  return read_depot_string(id).substr(0, protocol::kMaxLabelLength);
}

std::string HeapReader::read_depot_string(protocol::DepotId id) const {
  constexpr size_t kMaxStringLength = 8192;  // a kernel's mangled name is the longest
  if (id == 0) return {};
  const std::string bytes = memory_.read_bytes(
      address_map_.get_depot_address() + (id * protocol::kDepotGranularity), kMaxStringLength);
  return bytes.substr(0, bytes.find('\0'));
}

std::vector<uint64_t> HeapReader::read_poisoned_words(const Block& block) const {
  if (block.contents_address == 0) return {};
  return memory_.read_array<uint64_t>(block.contents_address,
                                      (std::min(block.range.size, protocol::kPoisonedBytes) + 7) / 8);
}

template <class T>
std::vector<T> HeapReader::read_ring(size_t offset, size_t capacity, uint64_t total_count) const {
  auto ring =
      memory_.read_array<T>(address_map_.get_state_address() + offset, std::min(total_count, capacity));
  if (total_count > ring.size())
    std::rotate(ring.begin(), ring.begin() + static_cast<long>(total_count % ring.size()), ring.end());
  return ring;
}

std::vector<protocol::MappingEvent> HeapReader::read_mapping_events() const {
  auto events = read_ring<protocol::MappingEvent>(offsetof(protocol::ProcessState, mapping_events),
                                                  protocol::kMaxMappingEvents, header_.mapping_event_count);
  std::ranges::reverse(events);
  return events;
}

std::vector<protocol::StackFrameRecord> HeapReader::read_stack_frame_records() const {
  return memory_.read_array<protocol::StackFrameRecord>(
      address_map_.get_state_address() + offsetof(protocol::ProcessState, stack_frames),
      protocol::kMaxStackFrameRecords);
}

std::vector<protocol::RefcountDelta> HeapReader::read_refcount_deltas() const {
  auto deltas = memory_.read_array<protocol::RefcountDelta>(
      address_map_.get_state_address() + offsetof(protocol::ProcessState, refcount_deltas),
      header_.refcount_event_count == 0 ? 0 : protocol::kRefcountDeltaCapacity);
  std::erase_if(deltas, [](const protocol::RefcountDelta& entry) { return entry.delta == 0; });
  return deltas;
}

std::vector<protocol::RefcountEvent> HeapReader::read_refcount_events() const {
  return read_ring<protocol::RefcountEvent>(offsetof(protocol::ProcessState, refcount_events),
                                            protocol::kRefcountEventCapacity, header_.refcount_event_count);
}

}  // namespace whofreed::target
