// Read access to the memory of another process. All data read from it is untrusted.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

namespace whofreed::target {

class Memory {
 public:
  Memory() = default;
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  virtual ~Memory() = default;

  // Returns the number of bytes copied. The remainder of `out` is unmodified.
  virtual size_t copy_bytes(uint64_t address, std::span<std::byte> out) const = 0;
  // Opens the files that copy_bytes would open on demand, for a process that is about to drop its privileges.
  virtual void open_backing_files() const {}

  // read and read_array return zeros for unreadable memory.
  template <class T>
  [[nodiscard]] T read(uint64_t address) const {
    static_assert(std::is_trivially_copyable_v<T>);
    T value{};
    copy_bytes(address, std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  template <class T>
  [[nodiscard]] std::vector<T> read_array(uint64_t address, size_t count) const {
    std::vector<T> values(count);
    copy_bytes(address, std::as_writable_bytes(std::span(values)));
    return values;
  }

  [[nodiscard]] std::string read_bytes(uint64_t address, size_t count) const {
    std::string bytes(count, '\0');
    bytes.resize(copy_bytes(address, std::as_writable_bytes(std::span(bytes))));
    return bytes;
  }
};

// Reads through a descriptor of /proc/PID/mem. Does not own the descriptor.
class LiveMemory final : public Memory {
 public:
  explicit LiveMemory(int descriptor) : descriptor_(descriptor) {}
  size_t copy_bytes(uint64_t address, std::span<std::byte> out) const override;

 private:
  int descriptor_;
};

}  // namespace whofreed::target
