#include "diagnose/classify/classify_overflow.h"

#include <algorithm>

#include "protocol/canary.h"
#include "protocol/poison_encoding.h"

namespace whofreed::diagnose {
namespace {

using protocol::Range;
using target::Block;
using target::HeapReader;

// Bounds the walks through adjacent blocks, because the target's records are untrusted.
constexpr size_t kMaxAdjacentBlocks = 100'000;

// Returns the range from the first to the last byte of `range` that differs from `canary`.
std::optional<Range> find_damage(const HeapReader& heap, Range range, protocol::Canary canary) {
  std::optional<Range> damage;
  uint64_t address = range.start;
  for (const char byte :
       heap.get_memory().read_bytes(range.start, std::min(range.size, protocol::kRedzoneBytes))) {
    if (static_cast<uint8_t>(byte) != canary.get_byte(address)) {
      const uint64_t start = damage ? damage->start : address;
      damage = Range{start, address + 1 - start};
    }
    ++address;
  }
  return damage;
}

std::optional<Range> find_leading_damage(const HeapReader& heap, const Block& block) {
  return find_damage(heap, block.leading_canary, protocol::Canary(block.range.start));
}

uint64_t get_canary_end(const Block& block) {
  return block.in_span ? block.slot.end() : block.trailing_canary.end();
}

std::optional<Range> find_trailing_damage(const HeapReader& heap, const Block& block) {
  const protocol::Canary canary(block.slot.end());
  const std::optional<Range> near_damage = find_damage(heap, block.trailing_canary, canary);
  const std::optional<Range> far_damage =
      block.in_span ? find_damage(heap, {block.slot.end() - arch::kWordSize, arch::kWordSize}, canary)
                    : std::nullopt;
  if (!near_damage || !far_damage) return near_damage ? near_damage : far_damage;
  return Range{near_damage->start, far_damage->end() - near_damage->start};
}

// A write may leave its first byte unchanged by chance, and arithmetic its first few.
bool starts_at_block_end(const Block& block, const std::optional<Range>& damage) {
  return damage && damage->start - block.range.end() < sizeof(float);
}

// The slots of a span may leave a gap at its end, which is smaller than a slot.
std::optional<Block> find_previous_block(const HeapReader& heap, const Block& block) {
  const bool may_follow_gap = block.in_span && block.slot.start % protocol::kSpanUnitBytes == 0;
  const size_t max_gap_bytes = may_follow_gap ? 2 * protocol::kSpanUnitBytes : 0;
  for (size_t gap_bytes = 0; gap_bytes <= max_gap_bytes; gap_bytes += 2 * protocol::kBlockAlignment) {
    if (std::optional<Block> previous_block = heap.find_block(block.slot.start - gap_bytes - 1))
      return previous_block;
  }
  return std::nullopt;
}

std::optional<Block> find_next_block(const HeapReader& heap, const Block& block) {
  if (std::optional<Block> next_block = heap.find_block(block.slot.end())) return next_block;
  if (!block.in_span) return std::nullopt;
  // After a gap, the next span starts at one of the next two unit boundaries.
  const uint64_t unit_start = block.slot.end() - (block.slot.end() % protocol::kSpanUnitBytes);
  for (uint64_t address = unit_start + protocol::kSpanUnitBytes; address - block.slot.end() < block.slot.size;
       address += protocol::kSpanUnitBytes) {
    if (std::optional<Block> next_block = heap.find_block(address)) return next_block;
  }
  return std::nullopt;
}

// An underflow that reaches the previous block also damages all of its canaries, and counts as its overflow.
ErrorInfo make_underflow(const Block& block, Range damage) {
  return {HeapOverflowError{.is_underflow = true,
                            .byte_count = block.range.start - damage.start,
                            .is_extent_unknown = damage.start == block.leading_canary.start},
          block};
}

ErrorInfo make_overflow(const HeapReader& heap, const Block& block, Range damage) {
  HeapOverflowError overflow;
  Block last_block = block;
  for (size_t i = 0; i < kMaxAdjacentBlocks && damage.end() == get_canary_end(last_block); ++i) {
    overflow.is_extent_unknown = true;
    const std::optional<Block> next_block = find_next_block(heap, last_block);
    if (!next_block || !find_leading_damage(heap, *next_block)) break;
    if (!next_block->is_freed) overflow.reached_neighbors.push_back(*next_block);
    const std::optional<Range> next_damage = find_trailing_damage(heap, *next_block);
    if (!next_damage || !starts_at_block_end(*next_block, next_damage)) break;
    overflow.is_extent_unknown = false;
    damage = *next_damage;
    last_block = *next_block;
  }
  overflow.byte_count = damage.end() - block.range.end();
  return {overflow, block};
}

uint64_t compute_distance(const Block& block, uint64_t address) {
  return address < block.range.start ? block.range.start - address
                                     : address - std::min(address, block.range.end());
}

}  // namespace

std::optional<ErrorInfo> classify_overflowing_access(const HeapReader& heap, uint64_t fault_address,
                                                     const arch::MemoryAccess& access) {
  const size_t stride = protocol::kPageStrides.at(heap.get_address_map().get_page_class(fault_address));
  std::optional<Block> nearest_block;
  for (const uint64_t address : {fault_address, fault_address - stride, fault_address + stride}) {
    const std::optional<Block> block = heap.find_block(address);
    if (!block) continue;
    // The base register tells which block the program meant. Otherwise the nearest one is assumed.
    const bool has_base = access.base >= block->range.start && access.base <= block->range.end();
    // An overflow that has passed its end guard runs on into the next slot.
    const bool has_passed_guard = address < fault_address && !block->is_freed &&
                                  block->is_end_guard_removed && nearest_block &&
                                  fault_address < nearest_block->range.start;
    if (has_base || has_passed_guard || !nearest_block ||
        compute_distance(*block, fault_address) < compute_distance(*nearest_block, fault_address))
      nearest_block = block;
    if (has_base || has_passed_guard) break;
  }
  if (!nearest_block || nearest_block->is_freed || nearest_block->range.contains(fault_address))
    return std::nullopt;
  const bool is_underflow = fault_address < nearest_block->range.start;
  return ErrorInfo{HeapOverflowError{.is_underflow = is_underflow,
                                     .byte_count = compute_distance(*nearest_block, fault_address),
                                     .access = access},
                   nearest_block};
}

std::optional<ErrorInfo> classify_damaged_canaries(const HeapReader& heap, const Block& block) {
  Block origin = block;
  for (size_t i = 0; i < kMaxAdjacentBlocks; ++i) {
    const std::optional<Range> leading_damage = find_leading_damage(heap, origin);
    if (!leading_damage) break;
    const std::optional<Block> previous_block = find_previous_block(heap, origin);
    if (!previous_block || !starts_at_block_end(*previous_block, find_trailing_damage(heap, *previous_block)))
      return origin.is_freed ? std::nullopt : std::optional(make_underflow(origin, *leading_damage));
    origin = *previous_block;
  }
  const std::optional<Range> damage = find_trailing_damage(heap, origin);
  if (!damage) return std::nullopt;
  if (origin.in_span && !starts_at_block_end(origin, damage) && damage->end() == origin.slot.end()) {
    if (const std::optional<Block> next_block = heap.find_block(origin.slot.end());
        next_block && !next_block->is_freed)
      return make_underflow(*next_block, *damage);
  }
  if (origin.is_freed) return ErrorInfo{UseAfterFreeError{UseAfterFreeError::Detection::kChecksum}, origin};
  return make_overflow(heap, origin, *damage);
}

}  // namespace whofreed::diagnose
