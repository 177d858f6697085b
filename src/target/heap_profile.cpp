#include "target/heap_profile.h"

#include <algorithm>
#include <map>

#include "arch/fibonacci_hash.h"
#include "target/stack_reader.h"
#include "target/thread_table.h"

namespace whofreed::target {
namespace {

using namespace protocol;

constexpr size_t kSampledUnitCount = 256;
constexpr size_t kSampledPageBlockCount = 4096;
constexpr size_t kMaxSites = 24;

struct UsageAccumulator {
  struct SiteEstimate {
    CallSiteInfo call_site;
    double byte_count = 0;
    double block_count = 0;
  };

  std::map<uint64_t, SiteEstimate> sites;
  double overhead_bytes = 0;

  void add_block(CallSiteInfo call_site, uint64_t byte_count, double weight) {
    SiteEstimate& site = sites[call_site.get_stack_key()];
    site = {call_site, site.byte_count + (static_cast<double>(byte_count) * weight),
            site.block_count + weight};
  }
};

// Calls `visitor(index, weight)` for one index per stride. The index is hashed within the stride, so that the
// sample does not alias with a periodic allocation pattern.
template <class Visitor>
void sample_indices(size_t item_count, size_t max_count, Visitor visitor) {
  const size_t stride = std::max<size_t>(item_count / max_count, 1);
  for (size_t stride_start = 0; stride_start < item_count; stride_start += stride)
    visitor(std::min(stride_start + ((arch::compute_fibonacci_hash(stride_start) >> 40) % stride),
                     item_count - 1),
            static_cast<double>(stride));
}

void accumulate_slots(const HeapReader& heap, UsageAccumulator& usage) {
  const Memory& memory = heap.get_memory();
  sample_indices(
      heap.get_header().used_slot_bytes / kSpanUnitBytes, kSampledUnitCount,
      [&](size_t unit_index, double weight) {
        const uint64_t address = heap.get_address_map().get_spans_address() + (unit_index * sizeof(Span));
        const auto span = memory.read<Span>(address - (memory.read<Span>(address).unit_index * sizeof(Span)));
        const size_t slot_count = std::min<size_t>(span.slot_count, kSpanUnitBytes);
        const size_t unit_count = (slot_count * span.slot_size + kSpanUnitBytes - 1) / kSpanUnitBytes;
        weight /= static_cast<double>(std::max<size_t>(unit_count, 1));
        const auto states = memory.read_array<uint8_t>(span.states_address, slot_count);
        const auto metadata = memory.read_array<AllocationMetadata>(span.metadata_address, slot_count);
        for (size_t i = 0; i < slot_count; ++i) {
          const size_t requested_size = states[i] == slot_state::kLive
                                            ? std::min<size_t>(metadata[i].requested_size, span.slot_size)
                                            : 0;
          if (states[i] == slot_state::kLive)
            usage.add_block(metadata[i].allocation_site, requested_size, weight);
          if (states[i] != slot_state::kUnused)
            usage.overhead_bytes +=
                static_cast<double>(span.slot_size - requested_size + sizeof(AllocationMetadata) + 1) *
                weight;
        }
      });
}

void accumulate_page_blocks(const HeapReader& heap, UsageAccumulator& usage) {
  for (size_t page_class = 0; page_class < kPageClassCount; ++page_class) {
    const bool is_large = page_class >= kFirstLargeClass;
    sample_indices(
        heap.get_header().page_record_counts.at(page_class), kSampledPageBlockCount,
        [&](size_t index, double weight) {
          const auto record = heap.get_memory().read<PageRecord>(
              heap.get_address_map().get_page_records_address(page_class) + (index * sizeof(PageRecord)));
          const uint64_t mapped_bytes = uint64_t{record.page_count} * arch::kPageSize;
          const bool is_live = record.state == PageState::kLive;
          if (is_live)
            usage.add_block(record.metadata.allocation_site, std::min(record.size, mapped_bytes), weight);
          // A freed small block's guard replaces its pages, and a live large block's redzone is never
          // touched, so neither counts as overhead.
          if (is_live ? !is_large
                      : record.state == PageState::kPoisoned ||
                            (is_large && record.state == PageState::kProtected))
            usage.overhead_bytes +=
                static_cast<double>(mapped_bytes - (is_live ? std::min(record.size, mapped_bytes) : 0)) *
                weight;
        });
  }
}

void accumulate_mappings(const HeapReader& heap, UsageAccumulator& usage) {
  std::map<uint64_t, MappingEvent> live_mappings;
  std::vector<MappingEvent> events = heap.read_mapping_events();
  std::ranges::reverse(events);
  for (const MappingEvent& event : events) {
    if (event.range.end() < event.range.start) continue;
    live_mappings.erase(live_mappings.lower_bound(event.range.start),
                        live_mappings.lower_bound(event.range.end()));
    if (event.is_anonymous_writable != 0) live_mappings[event.range.start] = event;
  }
  for (const auto& [start, event] : live_mappings) usage.add_block(event.call_site, event.range.size, 1);
}

uint64_t to_saturated_count(double estimate) { return static_cast<uint64_t>(std::min(estimate, 1e18)); }

}  // namespace

HeapProfile collect_heap_profile(Process& process) {
  const HeapReader& heap = process.get_heap();
  UsageAccumulator usage{.overhead_bytes = static_cast<double>(heap.get_header().depot_bytes +
                                                               std::min(heap.get_header().total_copied_bytes,
                                                                        heap.get_header().copy_ring_bytes))};
  accumulate_slots(heap, usage);
  accumulate_page_blocks(heap, usage);
  accumulate_mappings(heap, usage);
  std::vector<UsageAccumulator::SiteEstimate> sites;
  HeapProfile profile{.overhead_bytes = to_saturated_count(usage.overhead_bytes)};
  for (const auto& [key, site] : usage.sites) {
    sites.push_back(site);
    profile.program_bytes += to_saturated_count(site.byte_count);
  }
  std::ranges::sort(sites, std::greater(), &UsageAccumulator::SiteEstimate::byte_count);
  sites.resize(std::min(sites.size(), kMaxSites));
  for (const UsageAccumulator::SiteEstimate& site : sites)
    profile.largest_sites.push_back({ThreadTable(process).identify_thread(site.call_site.get_thread_number()),
                                     load_recorded_stack(process, site.call_site),
                                     to_saturated_count(site.byte_count),
                                     to_saturated_count(site.block_count)});
  return profile;
}

}  // namespace whofreed::target
