#include "target/leaks/root_ranges.h"

#include <algorithm>
#include <map>

#include "target/live_threads.h"
#include "text/prefix.h"

namespace whofreed::target {
namespace {

bool may_contain_pointers(const Mapping& mapping) {
  // Reading a device's memory can have side effects.
  if (!mapping.readable ||
      (mapping.path.starts_with("/dev/") && !starts_with_any(mapping.path, {"/dev/zero", "/dev/shm/"})))
    return false;
  return mapping.writable || mapping.path.empty() || starts_with_any(mapping.path, {"[anon", "/memfd:"});
}

// A coroutine's stack may be part of a mapping with other data, and adjacent stacks without a guard mapping
// merge. glibc puts a thread's control block at the top of the stack that it maps.
bool is_own_stack(const Mappings& mappings, const Mapping& mapping, const ThreadSample& thread) {
  constexpr uint64_t kMaxControlBlockBytes = 16 * protocol::kKiB;
  if (mapping.path == "[stack]") return true;
  const Mapping* guard = mappings.find_mapping(mapping.range.start - 1);
  return guard != nullptr && !guard->readable && guard->range.size <= 64 * protocol::kKiB &&
         mapping.range.end() - thread.thread_pointer < kMaxControlBlockBytes &&
         mapping.range.size <= 8 * protocol::kMiB;
}

}  // namespace

std::vector<protocol::Range> find_root_ranges(Process& process, std::span<const ThreadSample> threads) {
  constexpr uint64_t kMaxSignalFrameBytes = 32 * protocol::kKiB;
  const protocol::AddressMap& address_map = process.get_heap().get_address_map();
  const Mappings& mappings = process.get_mappings();
  std::vector<protocol::Range> ranges;
  std::map<const Mapping*, uint64_t> used_stack_starts;
  for (const ThreadSample& thread : threads) {
    const uint64_t start = (thread.registers.get_sp() - arch::kStackRedZoneBytes) & ~(arch::kWordSize - 1);
    const Mapping* mapping = thread.has_all_registers ? mappings.find_mapping(start) : nullptr;
    if (mapping == nullptr) continue;
    if (address_map.contains(start) && start < address_map.get_slots_address()) {
      // The thread is in a handler on the agent's signal stack, which has the interrupted registers.
      ranges.push_back({start, kMaxSignalFrameBytes});
    } else if (is_own_stack(mappings, *mapping, thread)) {
      uint64_t& used_start = used_stack_starts.try_emplace(mapping, start).first->second;
      used_start = std::min(used_start, start);
    }
  }
  for (const Mapping& mapping : mappings.get_all()) {
    if (address_map.contains(mapping.range.start) || !may_contain_pointers(mapping)) continue;
    const auto stack = used_stack_starts.find(&mapping);
    const uint64_t start = stack == used_stack_starts.end() ? mapping.range.start : stack->second;
    ranges.push_back({start, mapping.range.end() - start});
  }
  return ranges;
}

PageMap::PageMap(pid_t pid) : file_(open_process_file(pid, "pagemap")) {}

std::vector<protocol::Range> PageMap::find_populated_ranges(protocol::Range range) const {
  using arch::kPageSize;
  constexpr uint64_t kPresentOrSwapped = uint64_t{3} << 62;
  constexpr uint64_t kBatchPageCount = 65'536;
  const LiveMemory entry_reader(file_.get());
  const uint64_t end_page = (range.end() + kPageSize - 1) / kPageSize;
  std::vector<protocol::Range> populated_ranges;
  std::vector<uint64_t> entries;
  for (uint64_t page = range.start / kPageSize; page < end_page;) {
    entries.assign(std::min(kBatchPageCount, end_page - page), kPresentOrSwapped);
    entry_reader.copy_bytes(page * sizeof(uint64_t), std::as_writable_bytes(std::span(entries)));
    for (const uint64_t entry : entries) {
      const uint64_t start = std::max(page * kPageSize, range.start);
      const uint64_t end = std::min(++page * kPageSize, range.end());
      if ((entry & kPresentOrSwapped) == 0) continue;
      if (populated_ranges.empty() || populated_ranges.back().end() != start)
        populated_ranges.push_back({start, 0});
      populated_ranges.back().size += end - start;
    }
  }
  return populated_ranges;
}

}  // namespace whofreed::target
