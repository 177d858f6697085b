// Reads a process's cgroup memory limit and the kernel's OOM kill count.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace whofreed::supervise {

// Supports cgroup v1 and v2.
class MemoryCgroup {
 public:
  // `membership` is the contents of /proc/PID/cgroup.
  explicit MemoryCgroup(const std::string& membership,
                        const std::filesystem::path& root_directory = "/sys/fs/cgroup");
  static std::string read_membership(pid_t pid);

  // Returns the minimum limit in bytes of this cgroup and its ancestors, or nullopt if all are unlimited.
  [[nodiscard]] std::optional<uint64_t> read_memory_limit() const;
  [[nodiscard]] uint64_t read_oom_kill_count() const;

 private:
  std::vector<std::filesystem::path> directories_;  // root first
};

}  // namespace whofreed::supervise
