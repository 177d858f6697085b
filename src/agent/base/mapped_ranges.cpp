#include "agent/base/mapped_ranges.h"

#include <algorithm>

#include "agent/base/elf_image.h"

namespace whofreed::agent::inline base::mapped_ranges {

constinit std::array<protocol::Range, kZoneCount> zone_ranges{};

// Not synchronized: a data race may lose an update of `zone_ranges`, which only leaves some pointers
// untagged.
void add_range(protocol::Range range) {
  constexpr uintptr_t kMinAddress = uintptr_t{1} << 32;
  if (range.start < kMinAddress || range.size == 0) return;
  for (size_t i = range.start >> kZoneBits; i <= (range.end() - 1) >> kZoneBits && i < kZoneCount; ++i) {
    const protocol::Range zone_range = zone_ranges[i];
    uintptr_t merged_start = std::max(range.start, i << kZoneBits);
    uintptr_t merged_end = std::min(range.end(), (i + 1) << kZoneBits);
    if (zone_range.size != 0 && zone_range.start != 0) {
      merged_start = std::min(merged_start, zone_range.start);
      merged_end = std::max(merged_end, zone_range.end());
    }
    if (merged_start != zone_range.start || merged_end != zone_range.end())
      zone_ranges[i] = {merged_start, merged_end - merged_start};
  }
}

void add_loaded_modules() {
  ElfImage::for_each([](const ElfImage& image) { add_range(image.get_address_range()); });
}

}  // namespace whofreed::agent::inline base::mapped_ranges
