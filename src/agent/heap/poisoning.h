// Writes fill patterns into new blocks, and pointer tags and checksums for freed blocks.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <span>

#include "agent/base/mapped_ranges.h"
#include "agent/base/process.h"
#include "protocol/poison_encoding.h"

namespace whofreed::agent::heap::poisoning {

// Returns the words of a block that poisoning covers. The last word may extend into the padding that follows
// every block.
inline std::span<uint64_t> get_poisoned_words(uintptr_t start, size_t bytes) {
  return {reinterpret_cast<uint64_t*>(start), (std::min(bytes, protocol::kPoisonedBytes) + 7) / 8};
}

inline uint16_t compute_checksum(uintptr_t start, size_t bytes) {
  protocol::Checksum checksum;
  for (const uint64_t word : get_poisoned_words(start, bytes)) checksum.add_word(word);
  return checksum.get_value();
}

// Leaves a partial last word unchanged, because a guard page may follow it.
inline void write_fill_pattern(uintptr_t start, size_t bytes, protocol::CallSiteInfo allocation_site) {
  uint64_t fill_word = protocol::FillPattern::compute_first_word(start, allocation_site);
  for (uint64_t& word : get_poisoned_words(start, bytes & ~(kWordSize - 1))) {
    word = fill_word;
    fill_word += protocol::FillPattern::kWordIncrement;
  }
}

inline constexpr size_t kHeadWordCount = protocol::kPoisonedHeadBytes / kWordSize;

inline uint64_t get_tag_bits(uintptr_t start) {
  return protocol::PointerTag::from_block_address(start).get_bits() & process.tag_mask;
}

[[gnu::always_inline]] inline uint64_t tag_pointer(uint64_t word, uint64_t tag_bits) {
  return word | (tag_bits & -static_cast<uint64_t>(mapped_ranges::contains(word)));
}

// Tags each pointer in the freed block at `start`, and stores the block's checksum.
inline void poison_freed_block(protocol::AllocationMetadata& metadata, uintptr_t start, size_t bytes) {
  const uint64_t tag_bits = get_tag_bits(start);
  protocol::Checksum checksum;
  for (uint64_t& word : get_poisoned_words(start, bytes))
    checksum.add_word(word = tag_pointer(word, tag_bits));
  metadata.checksum = checksum.get_value();
}

// As above, but tags only the head. Returns whether the other words may include a pointer.
[[gnu::always_inline]] inline bool poison_freed_head(protocol::AllocationMetadata& metadata, uintptr_t start,
                                                     size_t bytes) {
  if (bytes <= protocol::kPoisonedHeadBytes) {
    poison_freed_block(metadata, start, bytes);
    return false;
  }
  const uint64_t tag_bits = get_tag_bits(start);
  const std::span<uint64_t> words = get_poisoned_words(start, bytes);
  protocol::Checksum checksum;
  for (uint64_t& word : words.first<kHeadWordCount>()) checksum.add_word(word = tag_pointer(word, tag_bits));
  // mapped_ranges contains no address below this.
  constexpr uint64_t kMinPointer = uint64_t{1} << 32;
  uint64_t min_offset = UINT64_MAX;
  for (const uint64_t word : words.subspan<kHeadWordCount>()) {
    checksum.add_word(word);
    min_offset = std::min(min_offset, word - kMinPointer);
  }
  metadata.checksum = checksum.get_value();
  return min_offset < uint64_t{1} << arch::kAddressBits;
}

inline bool is_tagged_pointer(uint64_t word) {
  return protocol::PointerTag::from_word(word).is_valid() &&
         mapped_ranges::contains(protocol::PointerTag::strip_tag(word));
}

inline void strip_tag(std::span<uint64_t> words, protocol::PointerTag tag) {
  for (uint64_t& word : words) {
    if (protocol::PointerTag::from_word(word) == tag && is_tagged_pointer(word))
      word = protocol::PointerTag::strip_tag(word);
  }
}

// Tags the pointers after the head of a freed block. Returns false, and leaves the block unchanged, if it was
// modified since the free.
[[gnu::always_inline]] inline bool tag_remaining_words(protocol::AllocationMetadata& metadata,
                                                       uintptr_t start, size_t bytes) {
  if (bytes <= protocol::kPoisonedHeadBytes || metadata.is_recovered != 0) return true;
  const uint64_t tag_bits = get_tag_bits(start);
  const std::span<uint64_t> words = get_poisoned_words(start, bytes);
  protocol::Checksum old_checksum;
  for (const uint64_t word : words.first(kHeadWordCount)) old_checksum.add_word(word);
  protocol::Checksum new_checksum = old_checksum;
  for (uint64_t& word : words.subspan(kHeadWordCount)) {
    const uint64_t old_word = word;
    old_checksum.add_word(old_word);
    new_checksum.add_word(word = tag_pointer(old_word, tag_bits));
  }
  if (old_checksum.get_value() == metadata.checksum) [[likely]] {
    metadata.checksum = new_checksum.get_value();
    return true;
  }
  strip_tag(words.subspan(kHeadWordCount), protocol::PointerTag::from_block_address(start));
  return std::atomic_ref(metadata.is_recovered).load(std::memory_order_acquire) != 0;
}

// Removes the pointer tags from a freed block, which restores its original contents, and disables its
// checksum verification.
inline void unpoison_block(protocol::AllocationMetadata& metadata, uintptr_t start, size_t bytes) {
  std::atomic_ref(metadata.is_recovered).store(1, std::memory_order_seq_cst);
  strip_tag(get_poisoned_words(start, bytes), protocol::PointerTag::from_block_address(start));
}

inline bool has_checksum_mismatch(const protocol::AllocationMetadata& metadata, uintptr_t start,
                                  size_t bytes) {
  const auto is_recovered = [&] {
    return std::atomic_ref(metadata.is_recovered).load(std::memory_order_acquire) != 0;
  };
  return !is_recovered() && compute_checksum(start, bytes) != metadata.checksum && !is_recovered();
}

}  // namespace whofreed::agent::heap::poisoning
