#include "target/mappings.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <sstream>

namespace whofreed::target {

std::string describe_unavailable_module(std::string path, bool is_replaced) {
  if (path.ends_with(kDeletedSuffix)) path.resize(path.size() - kDeletedSuffix.size());
  return path +
         (is_replaced ? " is not the file that the process had loaded"
                      : " is missing, or has been replaced") +
         ", so its frames have no symbols.";
}

Mappings::Mappings(std::string_view maps_text) {
  std::istringstream lines{std::string(maps_text)};
  std::istringstream fields;
  for (std::string line; std::getline(lines, line);) {
    fields.clear();
    fields.str(line);
    Mapping mapping;
    uint64_t end = 0;
    char dash = 0;
    std::string permissions;
    std::string ignored;
    fields >> std::hex >> mapping.range.start >> dash >> end >> permissions >> mapping.file_offset >>
        ignored >> ignored;
    if (!fields || permissions.size() < 3 || end <= mapping.range.start) continue;
    std::getline(fields >> std::ws, mapping.path);
    mapping.range.size = end - mapping.range.start;
    mapping.readable = permissions[0] == 'r';
    mapping.writable = permissions[1] == 'w';
    mapping.executable = permissions[2] == 'x';
    mapping.shared = permissions.ends_with('s');
    mappings_.push_back(std::move(mapping));
  }
}

Mappings Mappings::from_descriptor(int descriptor) {
  std::string maps_text;
  std::array<char, 1 << 16> chunk{};
  for (ssize_t read_count = 0; (read_count = ::read(descriptor, chunk.data(), chunk.size())) > 0;)
    maps_text.append(chunk.data(), read_count);
  return Mappings(maps_text);
}

uint64_t Mappings::find_file_start(uint64_t address) const {
  const Mapping* containing = find_mapping(address);
  uint64_t start = 0;
  for (const Mapping* candidate = mappings_.data(); containing != nullptr && candidate <= containing;
       ++candidate) {
    if (start == 0 && !containing->path.empty() && candidate->path == containing->path)
      start = candidate->range.start;
  }
  return start;
}

const Mapping* Mappings::find_mapping(uint64_t address) const {
  const auto upper = std::ranges::upper_bound(mappings_, address, {},
                                              [](const Mapping& mapping) { return mapping.range.start; });
  return upper != mappings_.begin() && std::prev(upper)->range.contains(address) ? &*std::prev(upper)
                                                                                 : nullptr;
}

}  // namespace whofreed::target
