#include "supervise/cgroups.h"

#include <format>
#include <fstream>
#include <ranges>

#include "os/file_reader.h"

namespace whofreed::supervise {

namespace fs = std::filesystem;

std::string MemoryCgroup::read_membership(pid_t pid) {
  std::string text;
  std::getline(std::ifstream(std::format("/proc/{}/cgroup", pid)), text, '\0');
  return text;
}

// A container may mount its own cgroup at `root_directory` while `membership` lists the host's longer path,
// so every ancestor is recorded. Reads skip the directories that do not exist.
MemoryCgroup::MemoryCgroup(const std::string& membership, const fs::path& root_directory) {
  const size_t v1_entry_offset = membership.find(":memory:/");
  const size_t entry_offset =
      v1_entry_offset != std::string::npos ? v1_entry_offset : membership.find("0::/");
  if (entry_offset == std::string::npos) return;
  const size_t path_offset = membership.find('/', entry_offset);
  fs::path directory = v1_entry_offset != std::string::npos ? root_directory / "memory" : root_directory;
  for (const fs::path& component :
       fs::path(membership.substr(path_offset, membership.find('\n', path_offset) - path_offset)))
    directories_.push_back(directory /= component.relative_path());
}

std::optional<uint64_t> MemoryCgroup::read_memory_limit() const {
  constexpr uint64_t kUnlimited = uint64_t{1} << 62;
  uint64_t min_limit = kUnlimited;
  for (const fs::path& directory : directories_) {
    for (const char* file_name : {"memory.max", "memory.limit_in_bytes"})
      min_limit = std::min(min_limit, read_number_from_file(directory / file_name).value_or(kUnlimited));
  }
  return min_limit < kUnlimited ? std::optional(min_limit) : std::nullopt;
}

// The kernel counts an OOM kill in the killed process's own cgroup, whichever ancestor's limit caused it.
uint64_t MemoryCgroup::read_oom_kill_count() const {
  for (const fs::path& directory : directories_ | std::views::reverse) {
    for (const char* file_name : {"memory.events", "memory.oom_control"}) {
      if (const auto kill_count = read_number_from_file(directory / file_name, "oom_kill"))
        return *kill_count;
    }
  }
  return read_number_from_file("/proc/vmstat", "oom_kill").value_or(0);
}

}  // namespace whofreed::supervise
