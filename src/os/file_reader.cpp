#include "os/file_reader.h"

#include <array>
#include <cerrno>
#include <format>
#include <fstream>
#include <sstream>
#include <system_error>

namespace whofreed {

// Reads in chunks, because `path` may be a pipe or an endless device.
std::string read_file(const std::string& path, size_t max_megabytes) {
  const auto validate_size = [&](uintmax_t size) {
    if (size > max_megabytes << 20)
      throw std::runtime_error(std::format("cannot read {}: it is larger than {} MB", path, max_megabytes));
  };
  std::error_code error;
  if (const uintmax_t file_size = std::filesystem::file_size(path, error); !error) validate_size(file_size);
  std::ifstream stream(path, std::ios::binary);
  std::string contents;
  for (std::array<char, 1 << 16> chunk{}; stream;) {
    const size_t chunk_size = stream.read(chunk.data(), chunk.size()).gcount();
    validate_size(contents.size() + chunk_size);
    contents.append(chunk.data(), chunk_size);
  }
  if (!stream.eof()) throw std::system_error(errno, std::generic_category(), "cannot read " + path);
  return contents;
}

std::optional<uint64_t> read_number_from_file(const std::filesystem::path& path, std::string_view key) {
  std::ifstream stream(path);
  for (std::string token; token != key && stream >> token;) {
  }
  uint64_t value = 0;
  return stream >> value ? std::optional(value) : std::nullopt;
}

std::vector<uint64_t> read_status_numbers(pid_t pid, std::string_view key, std::ios::fmtflags base) {
  std::ifstream status_file(std::format("/proc/{}/status", pid));
  for (std::string line; std::getline(status_file, line);) {
    if (!line.starts_with(key)) continue;
    std::istringstream fields(line.substr(key.size()));
    fields.setf(base, std::ios::basefield);
    std::vector<uint64_t> numbers;
    for (uint64_t number = 0; fields >> number;) numbers.push_back(number);
    return numbers;
  }
  return {};
}

}  // namespace whofreed
