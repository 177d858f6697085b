// Predicts whether another process will be able to open a file.
#pragma once

#include <sys/types.h>

#include <filesystem>

namespace whofreed::supervise {

// Returns true if `pid` runs as another user than the supervisor and root, and the mode bits of `path` or of
// a parent directory deny that user access. Access control lists are not considered.
bool is_read_denied(pid_t pid, const std::filesystem::path& path);

}  // namespace whofreed::supervise
