#include "diagnose/classify/poison_lookup.h"

#include <algorithm>
#include <tuple>

#include "protocol/poison_encoding.h"

namespace whofreed::diagnose {
namespace {

using protocol::FillPattern;
using protocol::PointerTag;
using target::Block;

// The largest offset, in bytes, that the program may add to a pointer between loading and dereferencing it.
constexpr uint64_t kMaxPointerDisplacement = uint64_t{1} << 24;
constexpr size_t kCandidateScanWords = 64;

struct BlockCandidate {
  Block block;
  int64_t offset = 0;
  uint64_t distance = UINT64_MAX;
  int reference_rank = 0;

  [[nodiscard]] auto get_rank() const { return std::tuple(distance, reference_rank); }
};

// Returns 0 if a register points into `block`, 1 if one of `stack_words` does, and otherwise 2. The thread
// has just read from the source block, so it usually still has that block's address.
int compute_reference_rank(const Block& block, const arch::Registers& registers,
                           const std::vector<uint64_t>& stack_words) {
  const auto points_into_block = [&](uint64_t value) { return block.range.contains(value); };
  if (std::ranges::any_of(registers.values, points_into_block)) return 0;
  return std::ranges::any_of(stack_words, points_into_block) ? 1 : 2;
}

std::optional<ErrorInfo> look_up_tagged_pointer(const target::HeapReader& heap, uint64_t word,
                                                const arch::Registers& registers,
                                                const std::optional<arch::MemoryAccess>& access) {
  using enum UseAfterFreeError::Detection;
  const PointerTag tag = PointerTag::from_word(word);
  const uint64_t pointer = PointerTag::strip_tag(word);
  const auto stack_words = heap.get_memory().read_array<uint64_t>(registers.get_sp(), kCandidateScanWords);
  std::vector<BlockCandidate> candidates;
  for (const Block& block : heap.find_blocks_by_residue(tag.get_residue(), PointerTag::kModulus)) {
    if (!block.is_freed) continue;
    BlockCandidate candidate{.block = block,
                             .reference_rank = compute_reference_rank(block, registers, stack_words)};
    int64_t offset = 0;
    for (const uint64_t stored_word : heap.read_poisoned_words(block)) {
      // Recovery removes the tags in the block, but not those in earlier copies of its words.
      const bool matches_tag = PointerTag::from_word(stored_word) == tag ||
                               (stored_word == PointerTag::strip_tag(stored_word) && block.is_recovered);
      const uint64_t distance = std::max(PointerTag::strip_tag(stored_word), pointer) -
                                std::min(PointerTag::strip_tag(stored_word), pointer);
      if (matches_tag && distance < candidate.distance)
        std::tie(candidate.offset, candidate.distance) = std::pair(offset, distance);
      offset += sizeof stored_word;
    }
    if (candidate.distance <= kMaxPointerDisplacement) candidates.push_back(candidate);
  }
  if (candidates.empty()) {
    // The source block was reused. High bits on a pointer into the instrumented heap still indicate a tag.
    if (!heap.find_block(pointer)) return std::nullopt;
    return ErrorInfo{
        UseAfterFreeError{.detection = kPointerTag, .access = access, .tagged_pointer = TaggedPointer{word}}};
  }
  std::ranges::sort(candidates, {}, &BlockCandidate::get_rank);
  const BlockCandidate& best_candidate = candidates.front();
  const bool is_tied = std::ranges::any_of(candidates, [&](const BlockCandidate& other) {
    return other.get_rank() == best_candidate.get_rank() &&
           other.block.free_site.get_stack_key() != best_candidate.block.free_site.get_stack_key();
  });
  return ErrorInfo{.details = UseAfterFreeError{.detection = kPointerTag,
                                                .offset = best_candidate.offset,
                                                .access = access,
                                                .tagged_pointer = TaggedPointer{word, is_tied}},
                   .block = best_candidate.block};
}

std::optional<ErrorInfo> look_up_fill_pattern(const target::HeapReader& heap, uint64_t word,
                                              bool is_dereference) {
  const FillPattern fill_pattern(word);
  for (const Block& block : heap.find_blocks_by_residue(fill_pattern.get_residue(), FillPattern::kModulus)) {
    if (fill_pattern.matches(block.allocation_site) && fill_pattern.get_offset() < block.slot.size)
      return ErrorInfo{
          UninitializedPointerError{static_cast<int64_t>(fill_pattern.get_offset()), is_dereference}, block};
  }
  return std::nullopt;
}

}  // namespace

std::optional<ErrorInfo> look_up_poisoned_word(const target::HeapReader& heap, uint64_t word,
                                               const arch::Registers& registers,
                                               const std::optional<arch::MemoryAccess>& access) {
  if (PointerTag::from_word(word).is_valid()) return look_up_tagged_pointer(heap, word, registers, access);
  return FillPattern(word).is_valid() ? look_up_fill_pattern(heap, word, access.has_value()) : std::nullopt;
}

}  // namespace whofreed::diagnose
