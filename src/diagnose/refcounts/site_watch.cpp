#include "diagnose/refcounts/site_watch.h"

#include <algorithm>
#include <format>
#include <set>

#include "diagnose/refcounts/refcount_history.h"
#include "diagnose/refcounts/static_refcount_analysis.h"
#include "target/event_builder.h"
#include "target/recorded_stacks.h"

namespace whofreed::diagnose {
namespace {

std::vector<SymbolizedRefcountEvent> read_refcount_history(target::Process& process,
                                                           const target::Block& block) {
  constexpr size_t kMaxRefcountEvents = 2000;
  const std::vector<protocol::RefcountEvent> records = process.get_heap().read_refcount_events();
  std::set<uint64_t> deallocated_blocks;
  for (const protocol::RefcountEvent& record : records) {
    if (record.refcount == 0 && record.block != block.range.start) deallocated_blocks.insert(record.block);
  }
  std::set<std::pair<uint64_t, uint64_t>> normal_lifetime_sites;
  std::vector<SymbolizedRefcountEvent> history;
  for (const protocol::RefcountEvent& record : records) {
    if (deallocated_blocks.contains(record.block))
      normal_lifetime_sites.emplace(record.call_site.get_stack_key(), record.referrer_site.get_stack_key());
  }
  for (const protocol::RefcountEvent& record : records) {
    if (record.block != block.range.start) continue;
    // Pairing increfs with decrefs requires the complete history, so never return a truncated one.
    if (history.size() == kMaxRefcountEvents) return {};
    SymbolizedRefcountEvent& entry = history.emplace_back(SymbolizedRefcountEvent{
        target::make_recorded_event(process, Role::kRefcount, record.call_site), record.delta});
    entry.event.detail = std::format("{:+} to {}{}", record.delta, record.refcount,
                                     record.gil_held != 0 ? "" : ", without the GIL");
    entry.event.count = record.refcount;
    if (record.referrer_site.get_thread_number() != 0)
      entry.referrer_allocation =
          target::make_recorded_event(process, Role::kAllocated, record.referrer_site);
    entry.occurs_in_normal_lifetime = normal_lifetime_sites.contains(
        {record.call_site.get_stack_key(), record.referrer_site.get_stack_key()});
  }
  return history;
}

void add_static_watch_data(target::Process& process, const target::PythonObject& object, Finding& finding) {
  constexpr size_t kMaxRefcountDeltas = 400;
  const target::HeapReader& heap = process.get_heap();
  const uint64_t module_base = process.get_mappings().find_file_start(object.address);
  if (module_base == 0) return;
  finding.watch = std::format(
      "{:x}",
      protocol::WatchedSite::from_static_object(heap.get_memory(), module_base, object.address).get_bits());
  std::vector<protocol::RefcountDelta> deltas = heap.read_refcount_deltas();
  std::ranges::sort(deltas, std::greater(),
                    [](const protocol::RefcountDelta& delta) { return std::abs(delta.delta); });
  deltas.resize(std::min(deltas.size(), kMaxRefcountDeltas));
  std::vector<SymbolizedRefcountDelta> symbolized_deltas;
  symbolized_deltas.reserve(deltas.size());
  for (const protocol::RefcountDelta& delta : deltas)
    symbolized_deltas.push_back({target::make_recorded_event(process, Role::kRefcount, delta.call_site),
                                 delta.delta, delta.last_sequence_number});
  add_underflow_analysis(finding, symbolized_deltas, heap.get_header().refcount_event_count);
}

}  // namespace

void add_watch_data(target::Process& process, const ErrorInfo& error_info, Finding& finding) {
  const bool is_lifetime_error = finding.kind == Kind::kUseAfterFree || finding.kind == Kind::kOverRelease ||
                                 finding.kind == Kind::kDoubleFree;
  if (finding.kind == Kind::kOverRelease && error_info.object && !error_info.block)
    add_static_watch_data(process, *error_info.object, finding);
  if ((!is_lifetime_error && finding.kind != Kind::kHeapOverflow) || !error_info.block ||
      error_info.is_use_after_unmap())
    return;
  const bool has_refcount = is_lifetime_error && error_info.object && error_info.object->has_plain_refcount;
  const auto refcount_offset =
      has_refcount ? std::optional<size_t>(error_info.object->address - error_info.block->range.start)
                   : std::nullopt;
  finding.watch = std::format(
      "{:x}",
      target::make_watched_site(process.get_heap(), error_info.block->allocation_site, refcount_offset)
          .get_bits());
  if (has_refcount) add_refcount_history(finding, read_refcount_history(process, *error_info.block));
}

}  // namespace whofreed::diagnose
