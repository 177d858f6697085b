#include "supervise/file_access.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "os/file_reader.h"

namespace whofreed::supervise {

bool is_read_denied(pid_t pid, const std::filesystem::path& path) {
  // The last id of the `Uid:` and `Gid:` lines is the one for file access.
  const std::vector<uint64_t> user_ids = read_status_numbers(pid, "Uid:");
  if (user_ids.empty() || user_ids.back() == 0 || user_ids.back() == geteuid()) return false;
  std::vector<uint64_t> group_ids = read_status_numbers(pid, "Groups:");
  if (const std::vector<uint64_t> ids = read_status_numbers(pid, "Gid:"); !ids.empty())
    group_ids.push_back(ids.back());
  std::filesystem::path prefix;
  for (const std::filesystem::path& component : path) {
    prefix /= component;
    struct stat file_status{};
    if (stat(prefix.c_str(), &file_status) != 0) return false;
    mode_t class_bits = std::ranges::contains(group_ids, file_status.st_gid) ? S_IRWXG : S_IRWXO;
    if (file_status.st_uid == user_ids.back()) class_bits = S_IRWXU;
    const mode_t access_bits =
        S_ISDIR(file_status.st_mode) ? S_IXUSR | S_IXGRP | S_IXOTH : S_IRUSR | S_IRGRP | S_IROTH;
    if ((file_status.st_mode & class_bits & access_bits) == 0) return true;
  }
  return false;
}

}  // namespace whofreed::supervise
