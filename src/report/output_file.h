// Writes a report to a file, atomically where possible.
#pragma once

#include <filesystem>
#include <string_view>

#include "os/descriptor.h"

namespace whofreed::report {

inline constexpr mode_t kDefaultFileMode = 0666;

bool write_all(const Descriptor& file, std::string_view contents);

// Returns true for a path such as /dev/stderr, which may resolve to a regular file that other processes have
// open.
bool is_device_path(const std::filesystem::path& path);

// Never replaces a file that is not a report. The constructor and write_contents() throw std::runtime_error
// with the path and the cause.
class OutputFile {
 public:
  // Checks that `path` is writable, without modifying it. A new file gets at most the permissions in
  // `max_mode`.
  explicit OutputFile(const std::filesystem::path& path, mode_t max_mode = kDefaultFileMode);

  [[nodiscard]] bool has_previous_report() const;

  // Replaces the file atomically unless `writes_in_place_`, so that a reader never sees a partial write.
  void write_contents(std::string_view contents) const;
  // Like write_contents(), but does nothing if `writes_in_place_`. Returns an errno value, or 0 on success.
  int try_replace_atomically(std::string_view contents) const;

 private:
  [[noreturn]] void throw_write_error(int error) const;
  [[nodiscard]] bool would_destroy_data() const;
  [[nodiscard]] Descriptor create_temporary_file() const;

  mode_t max_mode_;
  std::filesystem::path requested_path_;
  std::filesystem::path resolved_path_;
  std::filesystem::path temporary_path_;
  bool writes_in_place_ = false;  // a pipe, a device, or a file in a read-only directory
};

}  // namespace whofreed::report
