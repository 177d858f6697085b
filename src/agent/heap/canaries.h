// Writes and verifies the canaries of live blocks. protocol/canary.h gives their layout.
#pragma once

#include <algorithm>
#include <cstring>

#include "agent/heap/slot.h"
#include "arch/safe_load.h"
#include "protocol/canary.h"

namespace whofreed::agent::heap::canaries {

using protocol::Canary;

inline void write_word(Canary canary, uintptr_t address) {
  const uint64_t word = canary.get_word(address);
  std::memcpy(reinterpret_cast<void*>(address), &word, sizeof word);
}

// Returns 0 if the word at `address` is intact. The program may have protected the page.
[[gnu::always_inline]] inline uint64_t compare_word(Canary canary, uintptr_t address) {
  return arch::safe_load(address) ^ canary.get_word(address);
}

// `slot_end` is the end of a slot or the start of a span.
inline void write_last_word(uintptr_t slot_end) { write_word(Canary(slot_end), slot_end - kWordSize); }

inline void write_after_block(uintptr_t block_end, uintptr_t slot_end) {
  write_word(Canary(slot_end), block_end);
  write_word(Canary(slot_end), std::min(block_end + kWordSize, slot_end - kWordSize));
}

[[gnu::always_inline]] inline bool is_slot_intact(slots::Slot slot) {
  const uintptr_t start = slot.get_start();
  const uintptr_t block_end = start + slot.get_metadata().requested_size;
  const uintptr_t last_word = slot.get_end() - kWordSize;
  const Canary canary(slot.get_end());
  return (compare_word(Canary(start), start - kWordSize) | compare_word(canary, block_end) |
          compare_word(canary, std::min(block_end + kWordSize, last_word)) |
          compare_word(canary, last_word)) == 0;
}

void write_redzones(const protocol::PageRecord& record);
// Writes the part of the redzone that is in the page after the block's pages, which has just become
// accessible.
void extend_redzone(const protocol::PageRecord& record);
// Zeroes the redzone after the block, which is about to grow into it.
void erase_redzone(const protocol::PageRecord& record);

// Each of these reports a damaged canary of a live block, and repairs it. Another thread may free the block
// concurrently. Returns false if the program's data may be corrupt; the caller must then terminate the
// process.
[[nodiscard]] bool verify_slot(slots::Slot slot);
[[nodiscard]] bool verify_redzones(protocol::PageRecord& record);

}  // namespace whofreed::agent::heap::canaries
