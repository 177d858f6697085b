// Reads text files: a user's file as a whole, or numbers from a file in /proc or /sys.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <ios>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whofreed {

// Throws std::runtime_error with `path` and the cause if the read fails or the size exceeds `max_megabytes`.
std::string read_file(const std::string& path, size_t max_megabytes = 4);

// Returns the number that follows the token `key` in `path`, or the leading number if `key` is empty.
std::optional<uint64_t> read_number_from_file(const std::filesystem::path& path, std::string_view key = {});

// Returns the numbers in the line of /proc/PID/status that starts with `key`.
std::vector<uint64_t> read_status_numbers(pid_t pid, std::string_view key,
                                          std::ios::fmtflags base = std::ios::dec);

}  // namespace whofreed
