// Replaces glibc's functions that describe and tune its heap, which holds almost nothing under the agent.
#include <malloc.h>

#include <array>
#include <atomic>
#include <bit>
#include <cerrno>
#include <climits>
#include <cstdio>

#include "agent/base/real.h"
#include "agent/heap/fallback_allocator.h"
#include "agent/heap/heap.h"
#include "agent/heap/page_release.h"
#include "agent/heap/reuse_model.h"
#include "agent/heap/statistics.h"

namespace whofreed::agent::hooks {

namespace {

// The layout of mallinfo, and with size_t that of mallinfo2, which the headers of glibc 2.28 lack.
template <class Number>
struct HeapInfo {
  Number arena_bytes;
  Number free_chunk_count;
  Number fastbin_chunk_count;
  Number mapping_count;
  Number mapped_bytes;
  Number unused;
  Number fastbin_bytes;
  Number used_bytes;
  Number free_bytes;
  Number releasable_bytes;
};

struct TuningState {
  std::atomic<bool> is_mmap_disabled = false;
  std::atomic<bool> is_trim_disabled = false;
};
constinit TuningState tuning;

template <class Number>
HeapInfo<Number> collect_heap_info() {
  const heap::Statistics statistics = heap::collect_statistics();
  return {.arena_bytes = static_cast<Number>(statistics.span_bytes + statistics.page_block_bytes),
          .free_chunk_count = static_cast<Number>(statistics.free_slot_count),
          .mapping_count = static_cast<Number>(statistics.large_block_count),
          .mapped_bytes = static_cast<Number>(statistics.large_block_bytes),
          .used_bytes = static_cast<Number>(statistics.live_slot_bytes + statistics.page_block_bytes),
          .free_bytes = static_cast<Number>(statistics.span_bytes - statistics.live_slot_bytes)};
}

}  // namespace

// NOLINTNEXTLINE(misc-use-internal-linkage): an exported function returns it
struct WideHeapInfo {
  std::array<size_t, sizeof(HeapInfo<size_t>) / sizeof(size_t)> fields;
};

WHOFREED_HOOK WideHeapInfo get_wide_heap_info() noexcept asm("mallinfo2");
WideHeapInfo get_wide_heap_info() noexcept {
  return std::bit_cast<WideHeapInfo>(collect_heap_info<size_t>());
}

WHOFREED_HOOK struct mallinfo mallinfo() noexcept {
  return std::bit_cast<struct mallinfo>(collect_heap_info<int>());
}

// The agent has no C++ runtime, and glibc ignores the results too.
// NOLINTBEGIN(cert-err33-c, modernize-use-std-print)
WHOFREED_HOOK void malloc_stats() noexcept {
  const auto info = collect_heap_info<size_t>();
  std::fprintf(stderr,
               "Arena 0:\nsystem bytes     = %10zu\nin use bytes     = %10zu\nTotal (incl. mmap):\n"
               "system bytes     = %10zu\nin use bytes     = %10zu\nmax mmap regions = %10zu\n"
               "max mmap bytes   = %10zu\n",
               info.arena_bytes, info.used_bytes, info.arena_bytes + info.mapped_bytes,
               info.used_bytes + info.mapped_bytes, info.mapping_count, info.mapped_bytes);
}

WHOFREED_HOOK int malloc_info(int options, FILE* stream) noexcept {
  if (options != 0) return EINVAL;
  const auto info = collect_heap_info<size_t>();
  const auto print_totals = [&] {
    std::fprintf(
        stream,
        "<total type=\"fast\" count=\"0\" size=\"0\"/>\n<total type=\"rest\" count=\"%zu\" size=\"%zu\"/>\n",
        info.free_chunk_count, info.free_bytes);
  };
  const auto print_sizes = [&] {
    for (const char* element : {"system type=\"current\"", "system type=\"max\"", "aspace type=\"total\"",
                                "aspace type=\"mprotect\""})
      std::fprintf(stream, "<%s size=\"%zu\"/>\n", element, info.arena_bytes);
  };
  std::fprintf(stream, "<malloc version=\"1\">\n<heap nr=\"0\">\n<sizes>\n</sizes>\n");
  print_totals();
  print_sizes();
  std::fprintf(stream, "</heap>\n");
  print_totals();
  std::fprintf(stream, "<total type=\"mmap\" count=\"%zu\" size=\"%zu\"/>\n", info.mapping_count,
               info.mapped_bytes);
  print_sizes();
  std::fprintf(stream, "</malloc>\n");
  return 0;
}
// NOLINTEND(cert-err33-c, modernize-use-std-print)

WHOFREED_HOOK int malloc_trim(size_t /*padding*/) noexcept { return heap::release_free_memory() ? 1 : 0; }

WHOFREED_HOOK int mallopt(int parameter, int value) noexcept {
  if (heap::fallback_allocator::get_glibc().set_option(parameter, value) == 0) return 0;
  if (parameter == M_MMAP_THRESHOLD) heap::ReuseModel::set_mmap_threshold(value);
  if (parameter == M_MMAP_MAX && value == 0) {
    heap::ReuseModel::set_mmap_threshold(SIZE_MAX);
    tuning.is_mmap_disabled = true;
  }
  if (parameter == M_TRIM_THRESHOLD) tuning.is_trim_disabled = value < 0 || value == INT_MAX;
  if (tuning.is_mmap_disabled && tuning.is_trim_disabled) heap::page_release::forbid_release();
  return 1;
}

WHOFREED_HOOK [[gnu::alias("mallinfo")]] struct mallinfo __libc_mallinfo() noexcept;
WHOFREED_HOOK [[gnu::alias("mallopt")]] int __libc_mallopt(int, int) noexcept;

}  // namespace whofreed::agent::hooks
