// Anonymous memory at fixed addresses in the AddressMap, mapped on demand.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>

#include "agent/base/pages.h"
#include "agent/base/process.h"

namespace whofreed::agent::inline base {

// A mapping that only grows. The caller must serialize calls to ensure_mapped.
class Region {
 public:
  // kHuge is for densely used regions. It enables huge pages from the second growth step on, so that small
  // processes do not pay for them.
  enum class PageSize : uint8_t { kSmall, kHuge };

  bool ensure_mapped(uintptr_t start, size_t bytes, size_t max_bytes, PageSize page_size = PageSize::kSmall) {
    if (bytes <= mapped_bytes_) return true;
    // Grow in small steps: a process may have hundreds of regions, and all of them count toward RLIMIT_AS.
    const bool use_small_step = page_size == PageSize::kSmall && bytes < kHugePageSize;
    const size_t required_bytes = round_up(bytes, use_small_step ? 256 * kKiB : kHugePageSize);
    if (required_bytes > max_bytes || !map_fixed(start + mapped_bytes_, required_bytes - mapped_bytes_))
      return false;
    const bool use_huge_pages = page_size == PageSize::kHuge && mapped_bytes_ != 0;
    advise_pages(start + mapped_bytes_, required_bytes - mapped_bytes_,
                 use_huge_pages ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    mapped_bytes_ = required_bytes;
    return true;
  }

 private:
  size_t mapped_bytes_ = 0;
};

}  // namespace whofreed::agent::inline base
