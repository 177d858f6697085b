#include "report/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <format>
#include <random>
#include <system_error>

#include "report/recognition.h"

namespace whofreed::report {

namespace fs = std::filesystem;

bool is_device_path(const fs::path& path) {
  return path.parent_path() == "/dev" || path.parent_path() == "/dev/fd";
}

bool write_all(const Descriptor& file, std::string_view contents) {
  while (file && !contents.empty()) {
    const ssize_t bytes_written = TEMP_FAILURE_RETRY(::write(file.get(), contents.data(), contents.size()));
    if (bytes_written < 0) return false;
    contents.remove_prefix(bytes_written);
  }
  return static_cast<bool>(file);
}

OutputFile::OutputFile(const fs::path& path, mode_t max_mode)
    : max_mode_(max_mode), requested_path_(path), resolved_path_(path) {
  writes_in_place_ = path == "/dev/stdout";
  if (writes_in_place_) return;
  std::error_code ignored_error;
  const fs::file_status status = fs::status(path, ignored_error);
  if (fs::is_directory(status)) throw_write_error(EISDIR);
  if (fs::exists(status) && access(path.c_str(), W_OK) != 0) throw_write_error(errno);
  if (would_destroy_data()) throw_write_error(EEXIST);
  writes_in_place_ = fs::exists(status) && (!fs::is_regular_file(status) || is_device_path(path));
  if (writes_in_place_) return;
  if (fs::exists(status)) resolved_path_ = fs::canonical(path);
  // Processes in different containers or on different hosts can share a directory and have the same pid.
  temporary_path_ =
      resolved_path_.parent_path() / std::format(".whofreed-{}-{:x}.tmp", getpid(), std::random_device()());
  if (create_temporary_file()) {
    unlink(temporary_path_.c_str());
  } else if (fs::exists(status)) {
    writes_in_place_ = true;
  } else {
    throw_write_error(errno);
  }
}

// Copies the permissions of an existing file, so that replacing it does not widen access.
Descriptor OutputFile::create_temporary_file() const {
  struct stat file_status{};
  const mode_t mode =
      stat(resolved_path_.c_str(), &file_status) == 0 ? file_status.st_mode & max_mode_ : max_mode_;
  return Descriptor(open(temporary_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
}

bool OutputFile::would_destroy_data() const {
  return !is_device_path(requested_path_) && contains_foreign_data(resolved_path_);
}

bool OutputFile::has_previous_report() const {
  std::error_code error;  // also set if the path is not a regular file
  return !is_device_path(requested_path_) && fs::file_size(resolved_path_, error) != 0 && !error;
}

void OutputFile::write_contents(std::string_view contents) const {
  if (const int error = try_replace_atomically(contents)) throw_write_error(error);
  if (!writes_in_place_) return;
  // Standard output may be a socket, which cannot be opened by path.
  const int open_flags = is_device_path(resolved_path_) ? O_APPEND : O_TRUNC;
  const Descriptor file(resolved_path_ == "/dev/stdout"
                            ? dup(STDOUT_FILENO)
                            : open(resolved_path_.c_str(), O_WRONLY | O_CLOEXEC | open_flags));
  if (!write_all(file, contents)) throw_write_error(errno);
}

int OutputFile::try_replace_atomically(std::string_view contents) const {
  // The command may have written its own data to the path since the constructor checked it.
  if (would_destroy_data()) return EEXIST;
  if (writes_in_place_ || (write_all(create_temporary_file(), contents) &&
                           rename(temporary_path_.c_str(), resolved_path_.c_str()) == 0))
    return 0;
  const int error = errno;
  unlink(temporary_path_.c_str());
  return error;
}

void OutputFile::throw_write_error(int error) const {
  throw std::runtime_error(std::format(
      "cannot write the report to {}: {}", requested_path_.string(),
      error == EEXIST ? "the file exists and is not a whofreed report; delete it or choose another path"
                      : std::generic_category().message(error)));
}

}  // namespace whofreed::report
