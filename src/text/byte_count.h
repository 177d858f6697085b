// Formats a size in bytes.
#pragma once

#include <cstdint>
#include <format>
#include <string>

namespace whofreed {

// Returns text such as `512 bytes`, `64 KB` or `1.5 GB`.
inline std::string format_byte_count(uint64_t bytes) {
  constexpr uint64_t kKiB = 1024;
  constexpr uint64_t kMiB = kKiB * kKiB;
  constexpr uint64_t kGiB = kKiB * kMiB;
  if (bytes < 10 * kKiB) return std::format("{} bytes", bytes);
  if (bytes < 10 * kMiB) return std::format("{} KB", bytes / kKiB);
  if (bytes < kGiB) return std::format("{} MB", bytes / kMiB);
  return std::format("{:.1f} GB", static_cast<double>(bytes) / kGiB);
}

}  // namespace whofreed
