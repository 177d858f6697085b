// The heap's size, for mallinfo and its kin.
#pragma once

#include <cstddef>

namespace whofreed::agent::heap {

struct Statistics {
  size_t span_bytes = 0;
  size_t live_slot_bytes = 0;
  size_t free_slot_count = 0;
  size_t page_block_bytes = 0;   // of live blocks with their own pages, except the following
  size_t large_block_count = 0;  // live blocks that glibc would have mapped separately
  size_t large_block_bytes = 0;
};

// Takes time in proportion to the number of slots.
Statistics collect_statistics();

}  // namespace whofreed::agent::heap
