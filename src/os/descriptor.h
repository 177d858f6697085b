// An RAII file descriptor, with functions that open regular files and create pipes.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <system_error>
#include <utility>

namespace whofreed {

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int value) : value_(value) {}
  Descriptor(Descriptor&& other) noexcept : value_(std::exchange(other.value_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    const Descriptor previous(std::exchange(value_, std::exchange(other.value_, -1)));
    return *this;
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (value_ >= 0) close(value_);
  }

  [[nodiscard]] int get() const { return value_; }
  explicit operator bool() const { return value_ >= 0; }

 private:
  int value_ = -1;
};

// Returns an invalid Descriptor unless `path` is a regular file. Use it for paths that come from the target:
// opening a FIFO or a device can block indefinitely.
inline Descriptor open_regular_file(const std::filesystem::path& path) {
  std::error_code ignored;
  return Descriptor(std::filesystem::is_regular_file(path, ignored) ? open(path.c_str(), O_RDONLY | O_CLOEXEC)
                                                                    : -1);
}

struct Pipe {
  Descriptor read_end;
  Descriptor write_end;
};

inline Pipe make_pipe() {
  std::array<int, 2> descriptors{};
  if (pipe2(descriptors.data(), O_CLOEXEC) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot create a pipe");
  return {Descriptor(descriptors[0]), Descriptor(descriptors[1])};
}

}  // namespace whofreed
