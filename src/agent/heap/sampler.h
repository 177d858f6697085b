// Selects the small blocks that get guard pages in a plain run: the first few from each allocation site, then
// those whose allocation count is a power of two.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>

#include "agent/stacks/capture.h"
#include "arch/fibonacci_hash.h"

namespace whofreed::agent::heap {

class Sampler {
 public:
  bool should_sample(stacks::CapturedCallSite allocation_site) {
    constexpr uint16_t kAlwaysSampledCount = 4;
    const uint64_t hash = arch::compute_fibonacci_hash(allocation_site.info.get_stack_key());
    SiteCounter& counter = counters_[hash >> (64 - kIndexBits)];
    const auto hash_tag = static_cast<uint16_t>(hash >> 32);
    const uint16_t allocation_count = counter.hash_tag == hash_tag ? counter.allocation_count + 1 : 1;
    counter = {hash_tag, allocation_count};
    const bool is_due = allocation_count <= kAlwaysSampledCount || std::has_single_bit(allocation_count);
    return (is_due || suspect_count.load(std::memory_order_relaxed) != 0) &&
           try_consume_budget(allocation_site, is_due);
  }

  // Call when a block from `allocation_site` has a damaged checksum or canary. Guarding later blocks from
  // that site identifies the writing instruction if the write recurs.
  static void add_suspect_site(protocol::CallSiteInfo allocation_site);

 private:
  static constexpr unsigned kIndexBits = 12;

  struct SiteCounter {
    uint16_t hash_tag;
    uint16_t allocation_count;
  };

  static bool try_consume_budget(stacks::CapturedCallSite allocation_site, bool is_due);

  static inline constinit std::atomic<size_t> suspect_count = 0;
  std::array<SiteCounter, size_t{1} << kIndexBits> counters_;
};

}  // namespace whofreed::agent::heap
