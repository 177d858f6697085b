// Classifies a word as a pointer or a non-pointer, so that pointer tagging does not modify numbers or text.
//
// `zone_ranges` stores the bounding range of the mappings in each 256 GB zone of the address space. Ranges
// that start below 4 GB are excluded, because a non-PIE executable's addresses overlap common integer values.
#pragma once

#include <array>
#include <cstdint>

#include "protocol/process_state.h"

namespace whofreed::agent::inline base::mapped_ranges {

inline constexpr unsigned kZoneBits = 38;
inline constexpr size_t kZoneCount = size_t{1} << (arch::kAddressBits - kZoneBits);

extern constinit std::array<protocol::Range, kZoneCount> zone_ranges;

void add_range(protocol::Range range);
void add_loaded_modules();

inline bool contains(uint64_t word) { return zone_ranges[(word >> kZoneBits) % kZoneCount].contains(word); }

}  // namespace whofreed::agent::inline base::mapped_ranges
