// The memory mappings of a process, as listed in /proc/PID/maps.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "protocol/process_state.h"

namespace whofreed::target {

struct Mapping {
  protocol::Range range{};
  uint64_t file_offset = 0;
  bool readable = false;
  bool writable = false;
  bool executable = false;
  bool shared = false;
  std::string path;
};

// The kernel appends this to the path of an unlinked file.
inline constexpr std::string_view kDeletedSuffix = " (deleted)";

// Returns a warning that the file at `path` is missing or, if `is_replaced`, has different contents.
std::string describe_unavailable_module(std::string path, bool is_replaced);

class Mappings {
 public:
  explicit Mappings(std::string_view maps_text);
  // `mappings` must be sorted by address.
  explicit Mappings(std::vector<Mapping> mappings) : mappings_(std::move(mappings)) {}

  // `descriptor` must refer to a /proc/PID/maps file.
  static Mappings from_descriptor(int descriptor);

  [[nodiscard]] const Mapping* find_mapping(uint64_t address) const;
  // Returns the lowest address of the file that is mapped at `address`, or 0.
  [[nodiscard]] uint64_t find_file_start(uint64_t address) const;
  [[nodiscard]] const std::vector<Mapping>& get_all() const { return mappings_; }

 private:
  std::vector<Mapping> mappings_;
};

}  // namespace whofreed::target
